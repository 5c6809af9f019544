"""What Gemini CLI reports of its work when it runs headless."""

import re
from collections.abc import Callable
from typing import Any

from ralph_check.hosts.agents.output import AgentResult, Reader, count_in
from ralph_check.system.documents import mapping
from ralph_check.system.process import Finished
from ralph_check.vocabulary import AgentFault


class GeminiReader(Reader):
    """See `Reader` for the contract of each method."""

    headless = ("--output-format=stream-json",)
    reports = ("tokens",)
    _UNTRUSTED_FOLDER = 55

    def __init__(self, on_text: Callable[[str], None], role: str = "agent") -> None:
        super().__init__(on_text, role)
        self._unfinished_line = ""
        self._tools: dict[str, str] = {}

    def _end_message(self) -> None:
        if self._unfinished_line:
            self.say(self._unfinished_line)
        self._unfinished_line = ""

    def event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        self.is_at_its_end = kind == "result"
        if kind == "message" and event.get("role") == "assistant":
            # A message comes in pieces, which may end in the middle of a word.
            lines, _, self._unfinished_line = f"{self._unfinished_line}{event.get('content', '')}".rpartition("\n")
            if lines:
                self.say(lines)
            return
        self._end_message()
        if kind == "tool_use":
            self._tools[str(event.get("tool_id"))] = str(event.get("tool_name"))
        elif kind == "tool_result":
            tool = self._tools.pop(str(event.get("tool_id")), "a tool")
            if mapping(event.get("error")).get("type") == "policy_violation" or self._is_withheld(tool, event):
                self.deny(tool)
        elif kind == "result":
            # Its total counts cached input and thoughts.
            self.finished = True
            self.seen = self.seen._replace(tokens=count_in(mapping(event.get("stats")).get("total_tokens")))

    def _is_withheld(self, tool: str, event: dict[str, Any]) -> bool:
        """Headless, it does not even offer the tools that would need approval."""
        is_unknown = mapping(event.get("error")).get("type") == "tool_not_registered"
        return is_unknown and tool in ("run_shell_command", "write_file", "replace")

    def result(self, done: Finished) -> AgentResult:
        self._end_message()
        # Only its log gives the HTTP status, both of a failure and of the tries that it is still waiting out.
        if (statuses := re.findall(r"\bstatus:? (\d{3})\b", done.stderr)) and (self.error or not self.finished):
            self.status = int(statuses[-1])
        result = super().result(done)
        if done.exit_code == self._UNTRUSTED_FOLDER:
            message = "Gemini does not trust this folder; trust it, or use --agent 'gemini --skip-trust'"
            return result._replace(fault=AgentFault.COMMAND_LINE, message=message)
        return result
