"""What our hook says to the client, and counting the turn that it lets go on."""

import time

from ralph_check.protocol.state import ERRORS_KEY, JSON_CURRENT, State, Value
from ralph_check.system.text import one_line, without_promise_tags

Reply = dict[str, str]


def tell(message: str) -> Reply:
    """Let the turn end, with a message for the person."""
    return {"systemMessage": without_promise_tags(f"ralph-check: {one_line(message, 1200)}")}


def go_on(state: State, session: str, addition: str = "", note: str = "", errors: int | None = None) -> Reply:
    """Count the turn and feed the prompt back. The caller has held the lock since it read `state`."""
    number = state.iteration + 1
    changes: dict[str, Value] = {state.layout.counter: number, ERRORS_KEY: errors}
    if session and not state.owner:
        changes["session_id"] = session
    if state.layout is JSON_CURRENT:
        changes["last_continued_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    state.save(changes)
    of = f" of {state.max_iterations}" if state.max_iterations else ""
    return {
        "decision": "block",
        "reason": f"{state.prompt}\n\n{without_promise_tags(addition)}" if addition else state.prompt,
        **tell(f"iteration {number}{of}{note and '; '}{note}"),
    }
