"""Answering one Stop. A loop that another tool armed is served here; a run of ours goes to `verified`."""

import json
import os
import time

from ralph_check.protocol.state import JSON_ACTIVE, JSON_CURRENT, State
from ralph_check.protocol.transcript import turn_gives_promise
from ralph_check.stop_hook.replies import Reply, go_on, tell
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.files import lock_beside

_MOST_ERRORS = 3


def _payload(data: bytes) -> dict[str, object]:
    try:
        payload = json.loads(data.decode("utf-8-sig", errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return {}
    return payload if isinstance(payload, dict) else {}


def _why_not_ours(state: State, session: str) -> str:
    if state.owner and state.owner != session:
        return (
            f"the loop in {state.path} belongs to another session, "
            "so it is left alone; ralph-check resume takes it over"
        )
    if not state.active:
        return f"the loop in {state.path} is paused; ralph-check resume carries it on"
    state.validate()
    return ""


def _choose(found: list[tuple[str, bool]], session: str) -> tuple[State | None, str]:
    """The loop that this session is to run, or else what to tell the person."""
    runnable, notes = [], []
    for path, may_claim in found:
        try:
            state = State(path)
            if state.layout is JSON_ACTIVE or not (may_claim or (state.owner and state.owner == session)):
                continue
            note = _why_not_ours(state, session)
        except RalphError as error:
            note = f"the loop has stopped and its state is kept: {error}" if os.path.exists(path) else ""
        else:
            runnable += [] if note else [state]
        notes.append(note)
    return min(runnable, key=lambda state: not state.owner, default=None), next(filter(None, notes), "")


def _stop(path: str, payload: dict[str, object], session: str, started: float) -> Reply:
    with lock_beside(path):
        # Another stop may have claimed or ended the loop since it was chosen.
        if not os.path.exists(path):
            return {}
        state = State(path)
        if note := _why_not_ours(state, session):
            return tell(note)
        promised = turn_gives_promise(payload, state.phrase, bare_counts=state.layout is JSON_CURRENT)
        if state.run_id:
            if session and not state.owner:
                state.save({"session_id": session})
        elif promised or 0 < state.max_iterations <= state.iteration:
            os.unlink(path)
        else:
            return go_on(state, session)
    # Only now are the ledger and the plan readers worth their import time.
    from ralph_check.stop_hook import verified

    if state.run_id:
        return verified.step_run(state, session, promised, bool(payload.get("background_tasks")), started)
    return verified.announce_plain_ending(state, promised)


def _after_error(path: str, session: str, error: RalphError) -> Reply:
    """Keep the loop going a few times, and then stop it aloud with its state kept."""
    reason = f"the loop has stopped on an error, and its state is kept: {error}"
    try:
        with lock_beside(path):
            state = State(path)
            if state.errors < _MOST_ERRORS and not 0 < state.max_iterations <= state.iteration:
                note = f"the hook met an error, so this turn was not checked: {error}"
                return go_on(state, session, f"ralph-check: {note}", note, state.errors + 1)
            state.save({"active": False})
        from ralph_check.stop_hook import verified

        verified.record_ending(state, "stop_error", reason)
    except Exception:
        # A turn that cannot be counted must not go on, or the cap would never come.
        return tell(reason)
    return tell(reason)


def respond(data: bytes, found: list[tuple[str, bool]]) -> str:
    """The hook's whole output."""
    started, payload = time.monotonic(), _payload(data)
    session = "".join(str(payload.get("session_id") or os.environ.get("CLAUDE_CODE_SESSION_ID", "")).split())
    event = payload.get("hook_event_name", "Stop")
    state, note = _choose(found, session)
    reply = tell(note) if note and event == "Stop" else {}
    if state and event == "StopFailure":
        from ralph_check.stop_hook import verified

        verified.record_api_error(
            state, f"{payload.get('error', 'unknown')}: {payload.get('last_assistant_message', '')}"
        )
    elif state and event == "Stop":
        try:
            reply = _stop(state.path, payload, session, started)
        except Exception as error:
            reply = _after_error(state.path, session, explain(error))
    return json.dumps(reply) + "\n" if reply else ""
