"""Which run is current, from the ledger, the state files and the runner's lock. Nothing here writes."""

import contextlib
import os
from typing import NamedTuple

from ralph_check.ledger.records import Run, Terms, new_run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.decide import Limits, Measurement, decide
from ralph_check.loop.run_terms import unlaunched_evidence_terms
from ralph_check.loop.runs.runner_lock import runner_is_alive
from ralph_check.loop.runs.transitions import Command, Phase, require
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.plans.model import Scope
from ralph_check.state.file import State, read_state, state_paths
from ralph_check.system.errors import LedgerError, RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import Ending, RunKind, ScopeMode


class Standing(NamedTuple):
    """A run and its phase, with the state file that arms it if one does."""

    run: Run
    phase: Phase
    state_file: State | None = None


class Survey(NamedTuple):
    """A project's runs as they really stand, which the ledger may not have caught up with."""

    open: tuple[Standing, ...]
    """The current one first. There is a second only where another tool has added it."""
    current: Standing | None
    """The open run, or else the one that ended last."""
    lapsed: tuple[Run, ...]
    """Runs that are open on record and are over, each with the ending that it is due."""
    revived: tuple[Run, ...]
    """Loops that were given up because their state file went, and whose file is back."""
    unreadable: RalphError | None
    """What is wrong with a state file that cannot be read, unless the other one arms a run of ours."""

    @property
    def phase(self) -> Phase:
        """The phase of the current run."""
        return self.current.phase if self.current else Phase.NO_RUN

    def require_room(self, command: Command) -> None:
        """Raise RalphError unless every open run allows this launch."""
        for standing in self.open:
            require(standing.phase, command)


def ended_phase(run: Run) -> Phase:
    """The phase of a run that has ended."""
    if run.ending is Ending.COMPLETE:
        return Phase.COMPLETE
    return Phase.CLOSED if run.is_finished else Phase.STOPPED


def _is_record_of(state: State, run: Run, ledger: Ledger) -> bool:
    """Whether a run on record is this loop of another tool's, which has no id and whose prompt may be used again."""
    if run.is_ours or run.terms.request != state.prompt or run.terms.armed_at not in ("", state.started_at):
        return False
    if any(entry.number > state.iteration for entry in ledger.recent(run.id, 1)):
        return False
    # An error is the one ending after which we leave the file, paused.
    return run.conclusion is None or (run.ending is Ending.STOP_ERROR and not state.active)


def loop_of(project: Project, ledger: Ledger, state: State) -> Run:
    """The run behind a state file. For a loop that another tool armed, that may be one that is not on record."""
    if state.run_id and (run := ledger.head(state.run_id)):
        return run
    settings = project.settings
    terms = Terms(
        scope=Scope(ScopeMode.REQUEST),
        request=state.prompt,
        phrase=state.phrase,
        verify=settings.verify,
        verify_timeout=settings.verify_timeout,
        max_iterations=state.max_iterations,
        on_end=settings.on_end,
        state_file=state.dialect.file,
        armed_at=state.started_at,
        evidence=unlaunched_evidence_terms(settings, Work()),
    )
    for run in filter(None, [*ledger.open_runs(), ledger.latest()]):
        if _is_record_of(state, run, ledger):
            # It had no launch to fix its terms, so the settings apply. Removing the verify setting drops no check.
            return run._replace(terms=terms._replace(verify=terms.verify or run.terms.verify))
    return new_run(RunKind.LOOP, terms, state.owner)._replace(updated_at=0)


def require_on_record(run: Run, state: State) -> None:
    """Raise RalphError if a state file names a run of ours that the ledger lacks, whose terms are therefore lost."""
    if state.run_id and not run.is_ours:
        raise RalphError(
            f"the state file {state.path} is for the run {state.run_id}, and the ledger has no record of that run",
            "cancel the loop and arm it again",
        )


def _armed_loops(project: Project, ledger: Ledger) -> tuple[list[tuple[Run, State]], RalphError | None]:
    loops, unreadable = [], None
    for path in state_paths(project.root):
        try:
            state = read_state(project.root, path)
            loops.append((loop_of(project, ledger, state), state))
        except LedgerError:
            raise
        except RalphError as error:
            unreadable = error
    if any(state.run_id for _, state in loops):
        return loops, None
    return loops, unreadable


def _is_back(ledger: Ledger, run: Run) -> bool:
    """Whether an armed loop was given up only because its file was away, as during a `git stash -u`."""
    return run.conclusion is not None and run.conclusion.cause is Cause.STATE_GONE and not ledger.added_after(run)


def _without_state_file(ledger: Ledger, run: Run) -> Run:
    """The run with the ending that it is due. Whichever that is, its cause is the file, which may yet come back."""
    limits = Limits.of(run.terms)
    history = ledger.recent(run.id, limits.history_needed)
    iteration = history[-1].number if history else 0
    if history and (history[-1].closing or iteration > limits.max_iterations):
        # The loop went on from there, so that was not the cap, whatever it was at launch.
        limits = limits._replace(max_iterations=0)
    conclusion = decide(Measurement(iteration, left=Cause.STATE_GONE), history, limits)
    assert conclusion
    if conclusion.cause is not Cause.STATE_GONE:
        conclusion = Conclusion(
            conclusion.verdict, Cause.STATE_GONE, conclusion.remedy, pending=conclusion._replace(remedy=None)
        )
    return run._replace(conclusion=conclusion)


def last_sign_of_life(run: Run, state_file: State | None) -> float:
    """When an open run last did anything. Another tool's hook leaves no sign but its write to the state file."""
    with contextlib.suppress(OSError):
        if state_file and not run.conclusion:
            return max(run.updated_at, os.path.getmtime(state_file.path))
    return run.updated_at


def _precedence(standing: Standing) -> tuple[bool, bool, bool, float]:
    """A live runner comes first, then an armed loop of ours, then another tool's, then the most recently active."""
    run, phase, state_file = standing
    is_armed = phase is Phase.LOOP_ARMED
    return phase is Phase.RUNNER_ALIVE, is_armed and run.is_ours, is_armed, last_sign_of_life(run, state_file)


def _last_ended(ledger: Ledger, armed: list[tuple[Run, State]], lapsed: list[Run]) -> Standing | None:
    """The current run where none is open: one that another tool's hook has yet to let go of, or else the latest."""
    for run, state in armed:
        if state.active:
            return Standing(run, ended_phase(run), state)
    latest = ledger.latest()
    if latest is None:
        return None
    latest = next((run for run in lapsed if run.id == latest.id), latest)
    return Standing(latest, ended_phase(latest), next((state for run, state in armed if run.id == latest.id), None))


def survey(project: Project, ledger: Ledger, as_runner: bool = False) -> Survey:
    """Find the current run. `as_runner` says that the caller holds the runner's lock, so no other runner lives."""
    armed, unreadable = _armed_loops(project, ledger)
    standings, lapsed, revived = [], [], []
    for run, state in armed:
        if _is_back(ledger, run):
            revived.append(run)
        elif run.conclusion:
            continue
        phase = Phase.LOOP_ARMED if state.active else Phase.LOOP_PAUSED
        standings.append(Standing(run._replace(conclusion=None), phase, state))
    for run in ledger.open_runs():
        if any(standing.run.id == run.id for standing in standings):
            continue
        if run.kind is RunKind.LOOP and unreadable:
            standings.append(Standing(run, Phase.LOOP_ARMED))
        elif run.kind is RunKind.LOOP:
            lapsed.append(_without_state_file(ledger, run))
        elif any(later.is_ours for later in ledger.added_after(run)):
            lapsed.append(run._replace(conclusion=Conclusion(Ending.ABANDONED, Cause.REPLACED)))
        elif not as_runner and runner_is_alive(project.root):
            standings.append(Standing(run, Phase.RUNNER_ALIVE))
        else:
            standings.append(Standing(run, Phase.RUNNER_GONE))
    standings.sort(key=_precedence, reverse=True)
    current = standings[0] if standings else _last_ended(ledger, armed, lapsed)
    return Survey(tuple(standings), current, tuple(lapsed), tuple(revived), unreadable)
