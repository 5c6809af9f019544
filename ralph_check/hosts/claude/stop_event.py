"""A Stop payload of Claude Code's, and our hook's reply to it."""

import json
import os

from ralph_check.hosts.claude.transcript import turn_gives_promise
from ralph_check.hosts.stop_event import StopEvent

SESSION_VARIABLE = "CLAUDE_CODE_SESSION_ID"


def _payload(data: bytes) -> dict[str, object]:
    try:
        payload = json.loads(data.decode("utf-8-sig", errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return {}
    return payload if isinstance(payload, dict) else {}


class ClaudeStopEvent(StopEvent):
    """A Stop, SubagentStop or StopFailure event."""

    def __init__(self, data: bytes) -> None:
        self._payload = payload = _payload(data)
        name = payload.get("hook_event_name", "Stop")
        self.session = "".join(str(payload.get("session_id") or os.environ.get(SESSION_VARIABLE, "")).split())
        self.ends_turn = name == "Stop"
        self.is_waiting = bool(payload.get("background_tasks"))
        self.api_error = ""
        if name == "StopFailure":
            self.api_error = f"{payload.get('error', 'unknown')}: {payload.get('last_assistant_message', '')}"

    def gives_promise(self, phrase: str, bare_counts: bool) -> bool:
        return turn_gives_promise(self._payload, phrase, bare_counts)

    def seconds_allowed(self, root: str) -> float:
        # Imported here, since most stops run no command and need no limit.
        from ralph_check.hosts.claude.settings import our_hook_timeout

        return our_hook_timeout(os.environ.get("CLAUDE_PROJECT_DIR") or root)

    def reply(self, message: str, feedback: str | None) -> str:
        fields = {} if feedback is None else {"decision": "block", "reason": feedback}
        return json.dumps({**fields, "systemMessage": message}) + "\n"
