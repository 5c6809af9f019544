"""The means with which a run's commands are tried, and what is kept of them for its next judgement."""

import functools

from ralph_check.evidence.commands.trials import Trials
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.ledger.records import Terms
from ralph_check.ledger.saved_trees import trees_of, trials_folder
from ralph_check.ledger.suites import load_memory, load_suite, save_memory
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.evidence import EvidenceLog
from ralph_check.reviewer.reviewer_call import Reviewer
from ralph_check.system.folders import short_name
from ralph_check.system.project import Project


def verifier_for(project: Project, terms: Terms) -> Verifier:
    """How a run's commands are run."""
    return Verifier(project.root, terms.verify_timeout, terms.evidence.junit)


def trials_for(project: Project, terms: Terms, log: EvidenceLog, verifier: Verifier, run_id: str = "") -> Trials:
    """What one judgement works with. Given a run, it reuses the results that `remember` has kept for that."""
    root, name = project.root, f"{run_id}-{short_name(verifier.root)}"
    trials = Trials(
        verifier,
        terms.standards,
        trees_of(root, None if verifier.root == root else verifier.root),
        file_rules(project, terms, log),
        trials_folder(root),
        last_suite=load_suite(root, log.suite),
        earlier=functools.partial(load_memory, root, name) if run_id else None,
    )
    trials.workspace = log.workspace
    return trials


def reviewer_for(project: Project, trials: Trials, log: EvidenceLog, by_agent: bool = False) -> Reviewer | None:
    """The run's reviewer, if it has one."""
    if not trials.terms.evidence.reviewer:
        return None
    return Reviewer(project.root, trials, log.reviewer, log.launch_tree, by_agent)


def remember(project: Project, run_id: str, trials: Trials, with_failures: bool) -> None:
    """Keep a judgement's results. A failure that the agent must mend is left out: its cause may lie elsewhere."""
    if (memory := trials.known.for_later(with_failures)) is not None:
        save_memory(project.root, f"{run_id}-{short_name(trials.root)}", memory)


def leaves_nothing_to_mend(log: EvidenceLog) -> bool:
    """Whether the same claim, on the same files, would be accepted."""
    return log.refusal is None or log.refusal.is_only_a_warning
