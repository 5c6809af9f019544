"""GitHub Copilot CLI, which runs the hooks in Claude Code's project settings, and under which we run no loop."""

import json
import os

from ralph_check.hosts.stop_event import StopEvent

NOT_SERVED = (
    "GitHub Copilot CLI cannot run this loop, so our hook leaves it alone: Copilot does not pass the agent's reply to "
    "a hook, and it silently ends a loop after nine turns; use Claude Code, Codex or Gemini, or ralph-check run"
)


def is_its_shell() -> bool:
    """Whether this process was started by Copilot's agent."""
    return bool(os.environ.get("COPILOT_AGENT_SESSION_ID"))


class CopilotStopEvent(StopEvent):
    """A stop that we answer only to say why we leave the loop alone."""

    session = last_words = ""
    ends_turn = True
    refusal = NOT_SERVED

    def gives_promise(self, phrase: str, bare_counts: bool) -> bool:
        return False

    def denied_tools(self) -> list[str]:
        return []

    def seconds_allowed(self, root: str) -> float:
        return 30

    def reply(self, message: str, feedback: str | None, must_block: bool = True) -> str:
        # Copilot shows a hook's line of progress, and not its systemMessage.
        return json.dumps({"type": "progress", "message": message, "systemMessage": message}) + "\n"
