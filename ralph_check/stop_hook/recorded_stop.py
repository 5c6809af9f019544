"""The hook's work that needs the ledger: stepping a loop, and recording what cuts one short."""

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

from ralph_check.hosts.stop_event import StopEvent
from ralph_check.ledger.records import RECENT_ITERATIONS, agent_notes, denied_note
from ralph_check.ledger.store import empty_ledger, open_ledger, runs_folder
from ralph_check.loop.runs.lifecycle import Lifecycle, open_lifecycle, stop_on_error
from ralph_check.loop.runs.survey import loop_of, require_on_record
from ralph_check.loop.step import Step, step_loop
from ralph_check.loop.turn import Turn
from ralph_check.model.conclusion import Cause, Conclusion, reason_text
from ralph_check.model.drift import drift_note
from ralph_check.model.evidence import discarded_note
from ralph_check.reports.relay import relay_text
from ralph_check.state.file import State
from ralph_check.stop_hook.our_replies import HookReply, go_on, go_on_waiting
from ralph_check.system.client_process import client_process
from ralph_check.system.errors import LedgerError, RalphError
from ralph_check.system.files import Lock, lock_beside
from ralph_check.system.project import Project
from ralph_check.system.settings import ON_END_SECONDS
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Ending, Verdict

_WAIT_FOR_OTHER_STOP_SECONDS = 60
# Then the agent gets a turn, since it may not be waiting at all. That also keeps the model's prompt cached.
_WAIT_FOR_BACKGROUND_SECONDS = 120
_LET_GO = "the loop was paused, cancelled or replaced while this turn was being checked"


def _root(state: State) -> Path:
    return Path(state.path).parents[1].resolve()


def _deadline(event: StopEvent, root: Path, started: float) -> float:
    """When our commands must be over. Past the hook's registered timeout the host drops the reply, block and all."""
    timeout = event.seconds_allowed(str(root))
    return started + timeout - min(ON_END_SECONDS, timeout * 0.4)


def _announcement(state: State, conclusion: Conclusion, notes: Iterable[str]) -> HookReply:
    ended = f"{conclusion.verdict}: the loop has ended at iteration {state.iteration}: {reason_text(conclusion)}"
    return HookReply("; ".join(filter(None, [ended, *notes])))


def _feed_back(project: Project, stepped: State, event: StopEvent, step: Step) -> HookReply:
    reading = step.reading._replace(session=event.session)
    addition, note = relay_text(reading, project), one_line(reason_text(step.reading.conclusion))
    if step.entry.refused:
        addition = f"The promise was refused, because the work is not complete.\n{addition}"
        note = f"promise refused; {note}"
    if step.entry.denied:
        note += f"; {denied_note(step.entry.denied)}"
    with lock_beside(stepped.path):
        state = stepped.reread()
        if state is None or not state.active:
            return HookReply(_LET_GO)
        return go_on(state, event, addition, note)


def _after_waiting(stepped: State, event: StopEvent, deadline: float) -> HookReply:
    """Hold the stop, so that waiting costs few calls. Let through, it would wait for ever for a server."""
    endings = event.await_background_work(min(_WAIT_FOR_BACKGROUND_SECONDS, deadline - time.monotonic()))
    state = stepped.reread()
    return go_on_waiting(state, endings) if state and state.active else HookReply(_LET_GO)


def _step(lifecycle: Lifecycle, chosen: State, event: StopEvent, promised: bool, started: float) -> HookReply | None:
    # Another stop may have counted a turn, or ended the loop, while we waited for it.
    state = chosen.reread()
    if state is None:
        return None
    project = lifecycle.project
    run = loop_of(project, lifecycle.ledger, state)
    require_on_record(run, state)
    # An open run of ours that has its state file leaves nothing to catch up with, and that is nearly every stop.
    if run.conclusion or not run.is_ours:
        lifecycle.catch_up()
        run = loop_of(project, lifecycle.ledger, state)
    if run.is_ours:
        lifecycle.claim(run, event.session)
    evidence = run.terms.evidence
    if run.terms.verify or run.terms.on_end or evidence.stories or evidence.plan_commands or evidence.reviewer:
        lifecycle.deadline = _deadline(event, project.root, started)
    turn = Turn(
        state.iteration,
        promised=promised,
        background=event.background_work(),
        deadline=lifecycle.deadline,
        last_words=event.last_words,
        denied=event.denied_tools(),
        client=client_process(event.client_pid),
    )
    step = step_loop(lifecycle, run, state, turn)
    if step.conclusion is None and step.entry.waiting:
        return _after_waiting(state, event, _deadline(event, project.root, started))
    if step.conclusion is None:
        return _feed_back(project, state, event, step)
    lifecycle.release(state, step.conclusion)
    from ralph_check.model.merge import merge_answer  # Most stops end nothing.

    shown = step.reading.log.shown
    merge = merge_answer(shown, step.conclusion.ending).note() if run.is_ours else ""
    # A check may have ended the run already, and the agent may have tidied the checkout since.
    if run.conclusion:
        lifecycle.note_stop(run)
    discarded = discarded_note(run.id, lifecycle.note_discarded(run))
    notes = [discarded, event.outlives_the_loop(), merge, shown.note(step.conclusion), *lifecycle.warnings]
    if step.conclusion.ending is not Ending.COMPLETE:
        notes += agent_notes(lifecycle.ledger.leading_to(step.entry, RECENT_ITERATIONS))
    return _announcement(state, step.conclusion, [*notes, drift_note(step.reading.drift)])


def step_at_stop(state: State, event: StopEvent, promised: bool, started: float) -> HookReply | None:
    """Measure the turn, and end the loop or feed the verdict back. `started` is on the monotonic clock."""
    root, is_ours = _root(state), bool(state.run_id)
    # Another tool's loop takes its verify commands from the settings, so its promise waits until they can be read.
    project = Project.at(root) if promised and not is_ours else Project.ignoring_bad_settings(root)
    try:
        # Stops take turns. The state file itself stays unlocked meanwhile, so that pause and cancel work.
        with Lock(runs_folder(root), _WAIT_FOR_OTHER_STOP_SECONDS), open_ledger(root, create=not is_ours) as ledger:
            lifecycle = Lifecycle(project, ledger)
            reply = _step(lifecycle, state, event, promised, started)
            if is_ours and (reply is None or reply.feedback is None):
                # The loop may have been cancelled while this stop was being checked.
                lifecycle.note_end_of_turn()
            return reply
    except LedgerError as error:
        if is_ours:
            raise
        # Such a loop has no terms in the ledger, so it can be judged without one.
        with empty_ledger() as ledger:
            lifecycle = Lifecycle(project, ledger)
            lifecycle.warnings.append(f"this could not be recorded: {error.cause}")
            return _step(lifecycle, state, event, promised, started)


def end_on_error(state: State, conclusion: Conclusion) -> None:
    """Pause a loop that the hook cannot check, and record that if the ledger allows."""
    stop_on_error(Project.ignoring_bad_settings(_root(state)), state, conclusion)


def record_api_error(state: State, error: str) -> None:
    """Note that an API error ended the turn. No Stop follows one, so the loop waits for a person."""
    project = Project.ignoring_bad_settings(_root(state))
    # The host shows nothing of this hook's reply, so there is nobody to tell if the ledger refuses.
    with contextlib.suppress(RalphError), open_lifecycle(project, create=True) as lifecycle:
        why = Conclusion(Verdict.COULD_NOT_RUN, Cause.API_ERROR, detail=error)
        lifecycle.interrupt(loop_of(project, lifecycle.ledger, state), why)


def record_pause(state: State) -> None:
    """Note that the turn in which a loop was paused is over."""
    project = Project.ignoring_bad_settings(_root(state))
    with contextlib.suppress(RalphError), open_ledger(project.root) as ledger:
        Lifecycle(project, ledger).note_stop(loop_of(project, ledger, state), unless_noted=True)


def record_end_of_turn(folder: str) -> None:
    """Note that the turn in which a loop was disarmed is over."""
    project = Project.ignoring_bad_settings(Path(folder).resolve())
    with contextlib.suppress(RalphError), open_ledger(project.root) as ledger:
        Lifecycle(project, ledger).note_end_of_turn()


def record_cleaned_loop(folder: str) -> HookReply | None:
    """Put the records back, and end the loop whose state file went with them, if there was one."""
    project = Project.ignoring_bad_settings(Path(folder).resolve())
    with contextlib.suppress(RalphError, OSError), open_ledger(project.root) as ledger:
        lifecycle = Lifecycle(project, ledger)
        if lifecycle.found.lapsed:
            lifecycle.catch_up()
            ended = "the loop has ended, since its state file was cleaned away; ralph-check resume continues it"
            return HookReply("; ".join([ended, *lifecycle.warnings]))
    return None
