"""A Stop payload of Claude Code's, and our hook's reply to it."""

import json
import os

from ralph_check.hosts.claude.transcript import denied_in_turn, turn_gives_promise
from ralph_check.hosts.stop_event import Payload, StopEvent

SESSION_VARIABLE = "CLAUDE_CODE_SESSION_ID"
_CONTEXT_LIMIT = 10_000


def fits_as_context(text: str) -> bool:
    """Whether the model gets this `additionalContext` whole, and not as a preview. The client counts as JavaScript."""
    return len(text.encode("utf-16-le", errors="replace")) // 2 <= _CONTEXT_LIMIT


def session_here() -> str:
    """The id of the session that this process was started from; empty if there is none."""
    return os.environ.get(SESSION_VARIABLE, "")


def client_pid_here() -> int:
    """The pid of the client that this process was started from; 0 if there is none."""
    pid = os.environ.get("CLAUDE_PID", "")
    return int(pid) if pid.isdecimal() else 0


class ClaudeStopEvent(StopEvent):
    """A Stop, SubagentStop or StopFailure event."""

    def __init__(self, payload: Payload) -> None:
        self._payload = payload
        name = payload.get("hook_event_name", "Stop")
        self.session = "".join(str(payload.get("session_id") or session_here()).split())
        self.ends_turn = name == "Stop"
        self.last_words = str(payload.get("last_assistant_message") or "")
        self.client_pid = client_pid_here()
        if name == "StopFailure":
            self.api_error = f"{payload.get('error', 'unknown')}: {payload.get('last_assistant_message', '')}"

    def gives_promise(self, phrase: str, bare_counts: bool) -> bool:
        return turn_gives_promise(self._payload, phrase, bare_counts)

    def denied_tools(self) -> list[str]:
        return denied_in_turn(self._payload)

    def background_work(self) -> list[str]:
        from ralph_check.hosts.claude.background import (  # A plain loop has no use for it.
            running_tasks,
            unheard_endings,
        )

        return list(dict.fromkeys([*running_tasks(self._payload), *unheard_endings(self._payload)]))

    def await_background_work(self, seconds: float) -> list[str]:
        from ralph_check.hosts.claude.background import await_ending

        # Only a client that is running and keeps a transcript can be seen to finish a task.
        is_watchable = self.client_pid and os.path.isfile(str(self._payload.get("transcript_path")))
        return await_ending(self._payload, seconds if is_watchable else 0)

    def seconds_allowed(self, root: str) -> float:
        # Imported here, since most stops run no command and need no limit.
        from ralph_check.hosts.claude.client_settings import our_hook_timeout

        return our_hook_timeout(os.environ.get("CLAUDE_PROJECT_DIR") or root)

    def reply(self, message: str, feedback: str | None, must_block: bool = True) -> str:
        # Clients before 2.1.163 ignore the context, and the loop would die. No payload names its client's version,
        # but `prompt_id` came later than that.
        if feedback is None or must_block or not self._payload.get("prompt_id") or not fits_as_context(feedback):
            return super().reply(message, feedback)
        context = {"hookEventName": "Stop", "additionalContext": feedback}
        return json.dumps({"hookSpecificOutput": context, "systemMessage": message}) + "\n"
