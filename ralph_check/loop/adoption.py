"""Finding an earlier run, and taking it over so that exactly one session owns it."""

import time
from typing import NamedTuple

from ralph_check.ledger.records import LOOP, Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.foreign_runs import dpm_status
from ralph_check.loop.status import Status, current_status
from ralph_check.plans.dpm.format import DPM
from ralph_check.plans.dpm.runs import read_dpm_runs
from ralph_check.plans.format import PlanFile
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project


class Earlier(NamedTuple):
    status: Status
    sessions_with_state: frozenset[str] = frozenset()
    """Sessions that own a run in DPM's rows."""


def earlier_loop(project: Project, ledger: Ledger, file: PlanFile | None) -> Earlier | None:
    """The newest loop, in our ledger or in the DPM plan's own rows."""
    ours = current_status(project, ledger)
    candidates = [ours] if ours and ours.run.kind == LOOP else []
    rows = [row for row in read_dpm_runs(file.path) if row.state is not None] if file and file.format is DPM else []
    heads = [row for row in rows if not row.superseded]
    # Once we have a loop of our own on record, DPM's rows are history unless they have been written since.
    if file and heads and not ledger.run(f"dpm:{heads[-1].id}"):
        candidates.append(dpm_status(project, file, heads[-1]))
    newest = max(candidates, key=lambda status: status.run.updated_at, default=None)
    return Earlier(newest, frozenset(row.id for row in rows)) if newest else None


def require_resumable(status: Status) -> None:
    if status.ending == "complete":
        raise RalphError("the earlier run is complete, so there is nothing to resume", "begin a new run")
    if (status.run.checkpoint or {}).get("closed"):
        raise RalphError("the earlier run was closed for good by cancel --force", "begin a new run")


def keep_on_record(ledger: Ledger, status: Status) -> None:
    """Make sure that a run which so far is known only from another tool's file is in the ledger."""
    if not ledger.run(status.run.id):
        ledger.add(status.run._replace(updated_at=status.run.updated_at or time.time()))
        for entry in status.iterations:
            ledger.record(entry, replace=False)


def close_unfinished(ledger: Ledger, status: Status, reason: str) -> None:
    """Give an earlier run its ending before a new one takes its place."""
    if ledger.run(status.run.id):
        ledger.end(
            status.run.id,
            status.ending or "abandoned",
            status.reason if status.ending else reason,
            status.run.updated_at,
        )


def require_adoptable(ledger: Ledger, earlier: Earlier, session_id: str) -> None:
    run = earlier.status.run
    if successor := ledger.successor(run.id):
        owner = f" by session {successor.session_id}" if successor.session_id else ""
        raise RalphError(f"the run {run.id} was already adopted{owner}", "see ralph-check status")
    if session_id and session_id not in (run.session_id, run.id.removeprefix("dpm:")):
        own = ledger.of_session(session_id)
        if session_id in earlier.sessions_with_state or (own and own.id not in {each.id for each in ledger.chain(run)}):
            raise RalphError(
                f"the session {session_id} already has a run of its own", "resume from a new session, or pass --fresh"
            )


def adopt(ledger: Ledger, earlier: Earlier, run: Run) -> None:
    """Add `run` as the one successor of an earlier run, or raise. It never falls back to a fresh start."""
    status = earlier.status
    with ledger.transaction():
        require_adoptable(ledger, earlier, run.session_id)
        keep_on_record(ledger, status)
        close_unfinished(ledger, status, f"it was {status.status} when it was resumed")
        ledger.add(run._replace(predecessor=status.run.id))
        # Resuming a run that its skips had blocked means trying those stories again.
        for story_id, reason in ledger.skips(status.run.id).items() if status.ending != "stop_blocked" else ():
            ledger.skip(run.id, story_id, reason)
