"""Giving the user back the uncommitted work that a run's agent discarded."""

from ralph_check.ledger.records import Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.loop.handover.ignored_copies import IgnoredFiles
from ralph_check.loop.handover.users_work import Restored, bring_back, discarded, discarded_files
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.model.evidence import EvidenceLog
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project


def still_discarded(project: Project, run: Run) -> list[str]:
    """The files that have lost work of the user's. What goes after the run has ended is their own doing."""
    log = run.evidence
    if log is None or (run.conclusion and not log.discarded):
        return []
    trees = trees_of(project.root)
    try:
        if not run.conclusion:
            return discarded_files(trees, log)
        lost = {*discarded(trees, log.users_work), *IgnoredFiles(trees, log.ignored_files).changed()}
    except (RalphError, OSError):
        return []
    return [path for path in log.discarded if path in lost]


def restore(lifecycle: Lifecycle, run: Run) -> Restored:
    """Bring back all that is `still_discarded`. Raises RalphError if a file cannot be written."""
    project = lifecycle.project
    restored = bring_back(trees_of(project.root), run.evidence or EvidenceLog(), still_discarded(project, run))
    if run.evidence and run.evidence.discarded:
        lifecycle.save_evidence(run, run.evidence._replace(discarded=()))
        lifecycle.prune_copies()
    return restored
