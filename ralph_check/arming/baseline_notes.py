"""The baseline of a loop that is about to be armed, and what the person should know of it."""

import time
from collections.abc import Callable, Iterable

from ralph_check.arming.questions import RefusedError
from ralph_check.evidence.commands.unworkable import UnworkableError
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.caller import is_called_by_agent
from ralph_check.loop.handover.takeover import taken_over
from ralph_check.loop.judgement.run_baseline import launch_evidence, with_users_work_since
from ralph_check.loop.judgement.run_trials import verifier_for
from ralph_check.plans.model import Plan
from ralph_check.preflight.notes import Note, Topic
from ralph_check.probe.verdict import not_ready
from ralph_check.system.activity import doing
from ralph_check.system.project import Project
from ralph_check.vocabulary import Level


def _is_same_work(run: Run, earlier: Run) -> bool:
    return (run.terms.plan_path, run.terms.request) == (earlier.terms.plan_path, earlier.terms.request)


def with_baseline(
    project: Project,
    run: Run,
    plan: Plan | None,
    resumed: Run | None,
    is_typed: bool,
    seconds: float,
    tell: Callable[[Iterable[Note]], None],
) -> Run:
    """The run with its baseline, whose commands run for `seconds` at most if they are due.

    `is_typed` says that a person gave the command, though it comes from inside a session. Raises RefusedError if
    a verify command cannot work.
    """
    resumed = resumed if resumed and _is_same_work(run, resumed) else None
    with open_ledger(project.root) as ledger:
        run = taken_over(project, ledger, run, plan, resumed, not is_typed and is_called_by_agent(project, ledger))
    assert run.evidence
    log = with_users_work_since(project, run.terms, resumed, run.evidence) if resumed else run.evidence
    tell(
        Note(Topic.BASELINE, Level.WARN, f"a person will be asked to review this: {each.text}")
        for each in run.baseline.narrowed
    )
    if log.needs_baseline:
        if run.terms.verify:
            tell([Note(Topic.BASELINE, Level.OK, "running the verify commands once, to see what already fails")])
        verifier = verifier_for(project, run.terms)._replace(deadline=time.monotonic() + seconds)
        try:
            with doing("taking the baseline"):
                log, warnings = launch_evidence(project, run._replace(evidence=log), plan, verifier)
        except UnworkableError as error:
            raise RefusedError(not_ready(str(error))) from error
        if log.is_green:
            tell([Note(Topic.BASELINE, Level.OK, "the verify commands pass")])
        tell(Note(Topic.BASELINE, Level.WARN, text) for text in warnings)
    return run._replace(evidence=log._replace(left_at=None))
