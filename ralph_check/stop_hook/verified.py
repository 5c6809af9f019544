"""The hook's work that needs the ledger: stepping a run of ours, and recording endings."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ralph_check.completion.relay import drift_note, relay_text
from ralph_check.hosts.stop_event import StopEvent
from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.store import Ledger, open_ledger, runs_folder
from ralph_check.loop.status import run_of
from ralph_check.loop.step import ON_END_SECONDS, Step, Turn, end_run, step_or_repeat
from ralph_check.state.file import State
from ralph_check.state.switches import pause_state, remove_state
from ralph_check.stop_hook.replies import HookReply, go_on
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.files import Lock, lock_beside
from ralph_check.system.project import Project
from ralph_check.system.text import one_line

_WAIT_FOR_OTHER_STOP_SECONDS = 60


def _project(state: State) -> Project:
    return Project.whatever_its_settings(Path(state.path).parents[1].resolve())


def _seconds_to_verify(event: StopEvent, root: Path) -> float:
    """The part of our registered timeout that verify commands may use. Past the timeout, a block is lost."""
    timeout = event.seconds_allowed(str(root))
    return timeout - min(ON_END_SECONDS, timeout * 0.4)


def _announce(state: State, ending: str, reason: str, extra: str = "") -> HookReply | None:
    return HookReply(
        f"{ending}: the loop has ended at iteration {state.iteration}: "
        f"{reason.removeprefix('stop; ')}{extra and '; '}{extra}"
    )


def step_run(state: State, event: StopEvent, promised: bool, started: float) -> HookReply | None:
    session, waiting = event.session, event.is_waiting
    project = _project(state)
    # The state file itself stays unlocked while verify commands run, so that pause and cancel work.
    with Lock(runs_folder(project.root), _WAIT_FOR_OTHER_STOP_SECONDS), open_ledger(project.root) as ledger:
        if not os.path.exists(state.path):
            return None
        state = State(state.path)
        run = ledger.head(state.run_id)
        if run is None:
            raise RalphError(f"the ledger lacks the run {state.run_id}", "cancel the loop and arm it again")
        if session and not run.session_id:
            ledger.set_owner(run.id, session)
        turn = Turn(state.iteration, closing=True, cap=state.max_iterations, promised=promised, waiting=waiting)
        if run.terms.verify or run.terms.on_end:
            turn = turn._replace(deadline=started + _seconds_to_verify(event, project.root))
        result = step_or_repeat(project, ledger, run, turn)
        if not result.ending:
            return _feed_back(project, state, session, result)
        if result.ending == "stop_error":
            pause_state(state.path)
        else:
            remove_state(state.path)
    notes = [result.complaint, drift_note(result.reading.drift)]
    return _announce(state, result.ending, result.reason, "; ".join(filter(None, notes)))


def _feed_back(project: Project, stepped: State, session: str, result: Step) -> HookReply | None:
    refusal = "The promise was refused, because the work is not complete.\n" if result.refused else ""
    note = f"{'promise refused; ' if result.refused else ''}{one_line(result.reason)}"
    with lock_beside(stepped.path):
        state = State(stepped.path) if os.path.exists(stepped.path) else None
        if not state or not state.active or state.run_id != stepped.run_id:
            return HookReply("the loop was paused, cancelled or replaced while this turn was being checked")
        return go_on(state, session, refusal + relay_text(result.reading, project), note)


@contextlib.contextmanager
def _on_record(state: State) -> Iterator[tuple[Project, Ledger, Run]]:
    project = _project(state)
    with open_ledger(project.root, create=True) as ledger:
        with ledger.transaction():
            run = run_of(project, ledger, state)
            if not ledger.run(run.id):
                ledger.add(run)
        yield project, ledger, run


def record_ending(state: State, ending: str, reason: str) -> str:
    with _on_record(state) as (project, ledger, run):
        if not state.run_id:
            ledger.record(Iteration.unmeasured(run.id, state.iteration, ending), replace=False)
        return end_run(project, ledger, run, ending, reason)


def announce_plain_ending(state: State, promised: bool) -> HookReply | None:
    ending, reason = "max_iterations", f"the cap of {state.max_iterations} was reached without the promise"
    if promised:
        ending, reason = "complete", "the agent gave the promise, which nothing verified"
    try:
        complaint = record_ending(state, ending, reason)
    except Exception as error:
        complaint = f"this could not be recorded: {explain(error).cause}"
    return _announce(state, ending, reason, complaint)


def record_api_error(state: State, error: str) -> None:
    # The client shows nothing of a StopFailure hook, so there is nobody to tell if the ledger refuses.
    with contextlib.suppress(RalphError), _on_record(state) as (_, ledger, run):
        ledger.set_interruption(run.id, f"an API error ended the turn ({one_line(error)})")
