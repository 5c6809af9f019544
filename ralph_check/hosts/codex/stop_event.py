"""A Stop payload of Codex's, and the turn that it closes."""

import os
from collections.abc import Iterator

from ralph_check.hosts.stop_event import Payload, StopEvent, json_object, objects_in, records_backwards, unescaped
from ralph_check.state.promise import gives_promise
from ralph_check.system.files import MEGABYTE, read_tail

TEXT_LIMIT = 10_000
"""The bytes of a hook's reason or context that the model gets. From a longer one the middle is cut out."""

# A promise closes a turn, so it lies near the end however long the session has been.
_WINDOW = MEGABYTE
_REFUSALS = ("exec_command failed", "approval policy is", "patch rejected")


def fits(text: str) -> bool:
    """Whether the model gets a hook's text whole."""
    return len(text.encode(errors="replace")) <= TEXT_LIMIT


def session_here() -> str:
    """The id of the session that this process was started from; empty if there is none."""
    return os.environ.get("CODEX_SESSION_ID") or os.environ.get("CODEX_THREAD_ID", "")


def _turn_items(tail: bytes) -> Iterator[Payload]:
    """What the model said and did since the last prompt or the last block, newest first."""
    for record in records_backwards(tail):
        item = record.get("payload")
        if record.get("type") == "response_item" and isinstance(item, dict):
            if item.get("role") == "user":
                return
            yield item


class CodexStopEvent(StopEvent):
    """A Stop or SubagentStop event."""

    def __init__(self, payload: Payload) -> None:
        self._transcript = str(payload.get("transcript_path") or "")
        self.session = "".join(str(payload.get("session_id") or "").split())
        self.ends_turn = payload.get("hook_event_name", "Stop") == "Stop"
        self.last_words = unescaped(str(payload.get("last_assistant_message") or ""))

    def gives_promise(self, phrase: str, bare_counts: bool) -> bool:
        if gives_promise(self.last_words, phrase, bare_counts):
            return True
        tail = read_tail(self._transcript, _WINDOW)
        if not bare_counts and b"promise" not in tail:
            return False
        replies = (item for item in _turn_items(tail) if item.get("role") == "assistant")
        texts = (str(part.get("text", "")) for reply in replies for part in objects_in(reply.get("content")))
        return any(gives_promise(unescaped(text), phrase, bare_counts) for text in texts)

    def denied_tools(self) -> list[str]:
        tail = read_tail(self._transcript, _WINDOW)
        if b"eject" not in tail:
            return []
        refused, calls = set(), []
        for item in _turn_items(tail):
            output = str(item.get("output", ""))[:400]
            if output.startswith(_REFUSALS) and "eject" in output:
                refused.add(str(item.get("call_id")))
            elif "name" in item and str(item.get("call_id")) in refused:
                command = json_object(str(item.get("arguments")).encode(errors="replace")).get("cmd")
                calls.append(f"{item['name']}({command})" if command else str(item["name"]))
        return list(dict.fromkeys(reversed(calls)))

    def seconds_allowed(self, root: str) -> float:
        # Imported here, since most stops run no command and need no limit.
        from ralph_check.hosts.codex.hook_files import our_hook_timeout

        return our_hook_timeout(root)

    def takes_whole(self, feedback: str) -> bool:
        return fits(feedback)

    def outlives_the_loop(self) -> str:
        from ralph_check.hosts.codex.goals import goal_warning

        return goal_warning(self.session)
