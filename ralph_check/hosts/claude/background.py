"""The work that Claude Code has in the background when a turn ends."""

import re
import time

from ralph_check.hosts.claude.transcript import transcript_tail
from ralph_check.hosts.stop_event import Payload, objects_in, records_backwards
from ralph_check.model.background import is_service

_POLL_SECONDS = 0.5


def _field(notice: str, name: str) -> str:
    found = re.search(rf"(?s)<{name}>(.*?)</{name}>", notice)
    return found[1] if found else ""


def unheard_endings(payload: Payload) -> dict[str, str]:
    """How each task has ended, by its id, if the model has yet to be told.

    The client keeps such a notice until the next tool call, or until a turn ends that no hook carries on. So an agent
    in a loop that only says that it is waiting would never get it.
    """
    tail, endings = transcript_tail(payload), {}
    for record in records_backwards(tail if b'"enqueue"' in tail else b""):
        if record.get("type") != "queue-operation":
            continue
        if record.get("operation") != "enqueue":
            break
        notice = str(record.get("content"))
        if task := _field(notice, "task-id"):
            endings[task] = f"{_field(notice, 'summary')}. Its output is in {_field(notice, 'output-file')}"
    return endings


def running_tasks(payload: Payload) -> list[str]:
    """The ids of those that may yet end."""
    tasks = objects_in(payload.get("background_tasks"))
    return [str(task.get("id")) for task in tasks if not is_service(str(task.get("command", "")))]


def await_ending(payload: Payload, seconds: float) -> list[str]:
    """Wait that long at most for a task to end, and return the endings that the model has yet to hear."""
    deadline = time.monotonic() + seconds
    while not (endings := unheard_endings(payload)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return list(endings.values())
