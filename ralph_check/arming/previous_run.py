"""What `arm` makes of the run that came before: resuming it, or leaving it behind."""

import contextlib

from ralph_check.ledger.store import open_ledger
from ralph_check.loop.runs.adoption import Earlier, earlier_loop
from ralph_check.loop.runs.status import Status
from ralph_check.loop.runs.survey import Survey
from ralph_check.plans.locate import locate_plan
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import RunState

# Two resumes that start together may not overlap, so a run adopted this recently still counts as contested.
_CONTESTED_SECONDS = 60


def find_earlier(project: Project, work: Work, found: Survey) -> Earlier | None:
    """The loop that could be resumed. DPM's rows count unless the flags name other work."""
    file = None
    if not (work.request or work.request_file):
        # The earlier run may be a request, which needs no plan. If it is not, drafting says what is wrong.
        with contextlib.suppress(RalphError):
            file = locate_plan(project, work)
    with open_ledger(project.root) as ledger:
        return earlier_loop(project, ledger, found, file)


def require_uncontested(status: Status, session: str) -> None:
    """Raise RalphError if another session has only just resumed this run."""
    run = status.run
    is_fresh = status.state is RunState.RUNNING and status.idle_seconds < _CONTESTED_SECONDS
    if run.predecessor and is_fresh and run.session_id != session:
        raise RalphError(
            f"the run was already adopted by session {run.session_id or 'unknown'}", "pass --replace to take it over"
        )


def next_iteration(status: Status) -> int:
    """The iteration at which a resumed run goes on: the one under way, unless that is on record already."""
    recorded = status.iterations[-1].number if status.iterations else 0
    return max(status.iteration, recorded + 1)
