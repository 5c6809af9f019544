"""Finding an earlier run, and whether a session may take it over. Nothing here writes."""

from typing import NamedTuple

from ralph_check.ledger.store import Ledger
from ralph_check.loop.runs.foreign_runs import dpm_run_id, dpm_status
from ralph_check.loop.runs.status import Status, current_status
from ralph_check.loop.runs.survey import Survey
from ralph_check.loop.runs.transitions import Command, require
from ralph_check.plans.dpm.format import DPM
from ralph_check.plans.dpm.runs import DpmRun, read_dpm_runs
from ralph_check.plans.format import PlanFile
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.vocabulary import RunKind


class Earlier(NamedTuple):
    """A run that a new one could resume."""

    status: Status
    sessions_with_state: frozenset[str] = frozenset()
    """Sessions that own a run in DPM's rows."""

    def require_adoptable(self, ledger: Ledger, session_id: str) -> None:
        """Raise RalphError unless this session may resume the run. A run is resumed once, and a session has one run."""
        run = self.status.run
        require(self.status.phase, Command.RESUME)
        if successor := ledger.successor(run.id):
            owner = f" by session {successor.session_id}" if successor.session_id else ""
            raise RalphError(f"the run {run.id} was already adopted{owner}", "see ralph-check status")
        if not session_id or session_id == run.session_id or dpm_run_id(session_id) == run.id:
            return
        own = ledger.of_session(session_id)
        owns_another = own is not None and own.id not in {each.id for each in ledger.chain(run)}
        if owns_another or session_id in self.sessions_with_state:
            raise RalphError(
                f"the session {session_id} already has a run of its own", "resume from a new session, or pass --fresh"
            )


def _loop_in_dpm(project: Project, ledger: Ledger, file: PlanFile, rows: list[DpmRun]) -> Status | None:
    heads = [row for row in rows if not row.superseded]
    if not heads or ledger.run(dpm_run_id(heads[-1].id)):
        return None
    return dpm_status(project, file, heads[-1])


def earlier_loop(project: Project, ledger: Ledger, found: Survey, file: PlanFile | None) -> Earlier | None:
    """The newest loop: the current run if that is one, or one that the DPM plan's own rows record."""
    current = current_status(project, ledger, found)
    loops = [current] if current and current.run.kind is RunKind.LOOP else []
    rows: list[DpmRun] = []
    if file and file.format is DPM:
        rows = [row for row in read_dpm_runs(file.path) if row.state is not None]
        if in_dpm := _loop_in_dpm(project, ledger, file, rows):
            loops.append(in_dpm)
    if not loops:
        return None
    newest = max(loops, key=lambda status: status.run.updated_at)
    return Earlier(newest, frozenset(row.id for row in rows))
