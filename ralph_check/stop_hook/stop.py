"""Answering one Stop. A plain turn of another tool's loop is served here, and all else goes to `recorded_stop`."""

import os
import time

from ralph_check.hosts.detection import read_stop_event
from ralph_check.hosts.stop_event import StopEvent
from ralph_check.state.dialect import JSON_ACTIVE
from ralph_check.state.file import UNFINISHED_TURN, UNWATCHED_SECONDS, State
from ralph_check.stop_hook.our_replies import HookReply, go_on
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.files import lock_beside, read_tail


def _why_not_ours(state: State, session: str) -> str:
    if state.owner and state.owner != session:
        return (
            f"the loop in {state.path} belongs to another session, "
            "so it is left alone; ralph-check resume takes it over"
        )
    if not state.active:
        return f"the loop in {state.path} is paused; ralph-check resume continues it"
    state.validate()
    return ""


def _choose(found: list[tuple[str, bool]], session: str, ends_turn: bool) -> tuple[State | None, str]:
    """The loop that this session is to run, or else what to tell the person."""
    runnable, notes = [], []
    for path, may_claim in found:
        try:
            state = State(path)
            is_own = bool(state.owner) and state.owner == session
            if state.dialect is JSON_ACTIVE or not (may_claim or is_own):
                continue
            if note := _why_not_ours(state, session):
                notes.append(note)
                if is_own and state.run_id and ends_turn:
                    from ralph_check.stop_hook.recorded_stop import record_pause

                    record_pause(state)
            else:
                runnable.append(state)
        except RalphError as error:
            if os.path.exists(path):
                notes.append(f"the loop has stopped and its state is kept: {error}")
    # A loop that this session owns comes before one that it could claim.
    return min(runnable, key=lambda state: not state.owner, default=None), next(iter(notes), "")


def _stop(path: str, event: StopEvent, started: float) -> HookReply | None:
    with lock_beside(path):
        # Another stop may have claimed or ended the loop since it was chosen.
        if not os.path.exists(path):
            return None
        state = State(path)
        if note := _why_not_ours(state, event.session):
            return HookReply(note)
        event.read_on_from(state.bookmark)
        promised = event.gives_promise(state.phrase, bare_counts=state.dialect.signal_is_bare)
        # Another tool's loop has no plan and no stall limit, so only the promise or the cap can end it.
        if not state.run_id and not promised and not state.is_last_iteration:
            return go_on(state, event)
        if event.session and not state.owner:
            state.save({state.dialect.key("session"): event.session})
    # Only now are the ledger and the plan readers worth their import time.
    from ralph_check.stop_hook.recorded_stop import step_at_stop

    return step_at_stop(state, event, promised, started)


def _after_error(path: str, event: StopEvent, error: RalphError) -> HookReply:
    stopped = HookReply(f"the loop has stopped on an error, and its state is kept: {error}")
    try:
        from ralph_check.stop_hook.unchecked_turn import go_on_or_stop

        return go_on_or_stop(path, event, error) or stopped
    except Exception:
        # A turn that cannot be counted must not go on, or the cap would never come.
        return stopped


def _end_unfinished_turn(marker: str, session: str) -> None:
    try:
        if time.time() - os.path.getmtime(marker) > UNWATCHED_SECONDS:
            os.unlink(marker)
        elif read_tail(marker, 1000) in (b"", os.fsencode(session)):
            from ralph_check.stop_hook.recorded_stop import record_end_of_turn

            record_end_of_turn(marker.removesuffix(UNFINISHED_TURN))
    except OSError:
        # Another stop has been quicker.
        return


def _reply_to(event: StopEvent, found: list[tuple[str, bool]], started: float) -> HookReply | None:
    if event.refusal:
        return HookReply(event.refusal)
    for path, _ in found:
        if path.endswith(UNFINISHED_TURN) and (event.ends_turn or event.api_error):
            _end_unfinished_turn(path, event.session)
    state_files = [(path, may_claim) for path, may_claim in found if not path.endswith(UNFINISHED_TURN)]
    state, note = _choose(state_files, event.session, event.ends_turn)
    if state and event.api_error:
        from ralph_check.stop_hook.recorded_stop import record_api_error

        record_api_error(state, event.api_error)
    if not event.ends_turn:
        return None
    if state is None:
        return HookReply(note) if note else None
    try:
        return _stop(state.path, event, started)
    except Exception as error:
        return _after_error(state.path, event, explain(error))


def respond(payload: bytes, found: list[tuple[str, bool]]) -> str:
    """The hook's whole output. `found` holds each state file in sight, and whether it may be claimed."""
    started, event = time.monotonic(), read_stop_event(payload)
    reply = _reply_to(event, found, started)
    return event.reply(reply.message, reply.feedback, reply.must_block) if reply else ""


def respond_after_clean(payload: bytes, project: str) -> str:
    """The hook's whole output where `git clean -x` has taken the records, and perhaps a loop's state file too."""
    from ralph_check.stop_hook.recorded_stop import record_cleaned_loop

    event = read_stop_event(payload)
    reply = None if event.refusal else record_cleaned_loop(project)
    return event.reply(reply.message, reply.feedback, reply.must_block) if reply else ""
