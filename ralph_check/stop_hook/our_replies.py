"""What our hook says to the host, and counting the turn that it lets go on."""

import time

from ralph_check.hosts.stop_event import StopEvent
from ralph_check.state.dialect import JSON_CURRENT
from ralph_check.state.fields import Value
from ralph_check.state.file import BOOKMARK_KEY, ERRORS_KEY, State
from ralph_check.system.text import one_line, without_promise_tags


class HookReply:
    """A message for the person, and `feedback` for the model if the loop is to go on."""

    def __init__(self, message: str, feedback: str | None = None, must_block: bool = True) -> None:
        self.message = without_promise_tags(f"ralph-check: {one_line(message, 1200)}")
        self.feedback = feedback
        self.must_block = must_block


def go_on_waiting(state: State, endings: list[str]) -> HookReply:
    """Carry on with the same iteration. The agent has had its prompt, so it is only told of its background work."""
    news = [f"Your background work has ended: {one_line(each, 600)}" for each in endings]
    advice = f"Go on with the loop's prompt, which is in {state.path}."
    if not news:
        news, advice = ["Your background work is still running."], f"To wait for it, end your turn. Otherwise: {advice}"
    message = f"still in iteration {state.iteration}: a turn that waits for background work is not counted"
    return HookReply(message, without_promise_tags("\n".join([*news, advice])), must_block=False)


def go_on(state: State, event: StopEvent, addition: str = "", note: str = "", errors: int | None = None) -> HookReply:
    """Count the turn and feed the prompt back. The caller has held the lock since it read `state`."""
    dialect, number = state.dialect, state.iteration + 1
    changes: dict[str, Value] = {dialect.key("iteration"): number, ERRORS_KEY: errors}
    if event.bookmark:
        changes[BOOKMARK_KEY] = event.bookmark
    if event.session and not state.owner:
        changes[dialect.key("session")] = event.session
    if dialect is JSON_CURRENT:
        changes["last_continued_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    state.save(changes)
    message = f"iteration {number}"
    if state.max_iterations:
        message += f" of {state.max_iterations}"
    if note:
        message += f"; {note}"
    ending = f"\n\n{without_promise_tags(addition)}" if addition else ""
    feedback = state.prompt + ending
    if not event.takes_whole(feedback):
        feedback = f"The prompt is too long to be given here. Read all of it in {state.path}, and go on.{ending}"
    # Whatever armed another tool's loop may go by the block that its own hook would have given.
    return HookReply(message, feedback, must_block=not state.run_id)
