"""Giving the user back the uncommitted work that a run's agent discarded."""

from ralph_check.ledger.records import Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.loop.handover.users_work import Restored, bring_back, discarded
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.tree.saved import Edit


def still_discarded(project: Project, run: Run) -> dict[str, Edit]:
    """The user's change to each file that has lost it. What goes after the run has ended is their own doing."""
    log = run.evidence
    if log is None or not log.users_work or (run.conclusion and not log.discarded):
        return {}
    try:
        lost = discarded(trees_of(project.root), log.users_work)
    except (RalphError, OSError):
        return {}
    return {path: edit for path, edit in lost.items() if not run.conclusion or path in log.discarded}


def restore(lifecycle: Lifecycle, run: Run) -> Restored:
    """Bring back all that is `still_discarded`. Raises RalphError if a file cannot be written."""
    restored = bring_back(trees_of(lifecycle.project.root), still_discarded(lifecycle.project, run))
    if run.evidence and run.evidence.discarded:
        lifecycle.save_evidence(run, run.evidence._replace(discarded=()))
    return restored
