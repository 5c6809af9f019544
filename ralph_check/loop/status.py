"""Where a project's run stands, from its ledger and its state file. Nothing here writes."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.records import LOOP, RUNNER, Iteration, Run, Terms
from ralph_check.ledger.store import RUNS_FOLDER, Ledger, new_run
from ralph_check.state.file import State, armed_state
from ralph_check.system.files import Lock, LockBusyError
from ralph_check.system.project import Project
from ralph_check.system.text import duration

RUNNER_LOCK = f"{RUNS_FOLDER}/runner.pid"


class Status(NamedTuple):
    status: str
    ending: str | None
    reason: str
    run: Run
    iteration: int
    max_iterations: int
    iterations: tuple[Iteration, ...]
    idle_seconds: float
    state: State | None = None


def runner_is_alive(root: Path) -> bool:
    try:
        with Lock(root / RUNNER_LOCK, wait=0.05):
            return False
    except LockBusyError:
        return True
    except OSError:
        return False


def run_of(project: Project, ledger: Ledger, state: State) -> Run:
    """The run behind a state file. For a loop that another tool armed, that may be one not yet recorded."""
    if state.run_id and (run := ledger.head(state.run_id)):
        return run
    terms = Terms(
        scope={"mode": "request"},
        request=state.prompt,
        phrase=state.phrase,
        max_iterations=state.max_iterations,
        on_end=project.settings.on_end,
        state_file=state.dialect.file,
    )
    latest = ledger.latest()
    if latest and not latest.ending and not latest.baseline and latest.terms.request == state.prompt:
        return latest
    return new_run(LOOP, state.owner, terms, {})._replace(updated_at=0)


def _without_state(run: Run, iteration: int) -> tuple[str, str | None, str]:
    if 0 < run.terms.max_iterations <= iteration:
        return (
            "ended",
            "max_iterations",
            f"the state file went at the cap of {run.terms.max_iterations}, with the work not complete",
        )
    return (
        "ended",
        "abandoned",
        "the state file is gone and no ending was recorded, so the work is not known to be complete",
    )


def status_of(project: Project, ledger: Ledger, run: Run, state: State | None) -> Status:
    entries = tuple(ledger.history(run))
    iteration = max((entry.number for entry in entries), default=0)
    last_sign = max(run.updated_at, os.path.getmtime(state.path) if state and not run.ending else 0)
    idle = max(0, time.time() - last_sign)
    found: tuple[str, str | None, str]
    if run.ending:
        found = "ended", run.ending, run.reason
    elif run.kind == RUNNER and not runner_is_alive(project.root):
        found = "interrupted", None, run.interruption or "the runner is gone"
    elif run.kind == LOOP and not state:
        found = _without_state(run, iteration)
    elif state and not state.active:
        found = "paused", None, "the state file says active: false"
    elif run.interruption and last_sign <= run.updated_at:
        found = "interrupted", None, run.interruption
    elif idle > project.settings.silent_after > 0:
        found = "silent", None, f"it is armed, but there has been no iteration for {duration(idle)}"
    else:
        found = "running", None, f"{'the last iteration was' if entries else 'it began'} {duration(idle)} ago"
    if state and not run.ending:
        return Status(*found, run, state.iteration, state.max_iterations, entries, idle, state)
    return Status(*found, run, iteration, run.terms.max_iterations, entries, idle, state)


def current_status(project: Project, ledger: Ledger) -> Status | None:
    """The armed loop, else the latest run; None if there has been neither."""
    state, latest = armed_state(project.root), ledger.latest()
    if state and not (latest and latest.kind == RUNNER and latest.updated_at > os.path.getmtime(state.path)):
        return status_of(project, ledger, run_of(project, ledger, state), state)
    return status_of(project, ledger, latest, None) if latest else None
