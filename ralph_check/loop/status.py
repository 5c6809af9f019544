"""Where a run stands, with its history. Nothing here writes."""

import time
from typing import NamedTuple

from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.survey import Standing, last_sign_of_life, survey
from ralph_check.loop.transitions import Phase
from ralph_check.state.file import State
from ralph_check.system.project import Project
from ralph_check.vocabulary import Ending, RunState


class Status(NamedTuple):
    """A run as `status` shows it. `iterations` includes those of the runs that it resumed."""

    state: RunState
    phase: Phase
    run: Run
    iteration: int
    max_iterations: int
    iterations: tuple[Iteration, ...]
    idle_seconds: float
    state_file: State | None = None

    @property
    def ending(self) -> Ending | None:
        """How it ended; None while it is open."""
        return self.run.ending

    @property
    def verdict(self) -> Ending | RunState:
        """Its ending, or its state while it has none."""
        return self.ending or self.state


def _state(standing: Standing, last_sign: float, silent_after: float) -> RunState:
    run = standing.run
    if run.conclusion:
        return RunState.ENDED
    if standing.phase is Phase.LOOP_PAUSED:
        return RunState.PAUSED
    # A later write to the state file shows that the loop has gone on since the interruption.
    if standing.phase is Phase.RUNNER_GONE or (run.interruption and last_sign <= run.updated_at):
        return RunState.INTERRUPTED
    if 0 < silent_after < time.time() - last_sign:
        return RunState.SILENT
    return RunState.RUNNING


def status_of(project: Project, ledger: Ledger, standing: Standing) -> Status:
    """A run's status. While a loop is open, its state file has the count and the cap."""
    run, phase, state_file = standing
    entries = tuple(ledger.history(run))
    iteration, cap = max((entry.number for entry in entries), default=0), run.terms.max_iterations
    if state_file and not run.conclusion:
        iteration, cap = state_file.iteration, state_file.max_iterations
    last_sign = last_sign_of_life(run, state_file)
    return Status(
        state=_state(standing, last_sign, project.settings.silent_after),
        phase=phase,
        run=run,
        iteration=iteration,
        max_iterations=cap,
        iterations=entries,
        idle_seconds=max(0, time.time() - last_sign),
        state_file=state_file,
    )


def current_status(project: Project, ledger: Ledger) -> Status | None:
    """The current run's status; None if nothing has run. Raises RalphError if its state file cannot be read."""
    found = survey(project, ledger)
    if found.unreadable:
        raise found.unreadable
    return status_of(project, ledger, found.current) if found.current else None
