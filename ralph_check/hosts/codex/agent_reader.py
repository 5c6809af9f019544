"""What `codex exec` reports of its work."""

import re
from typing import Any

from ralph_check.hosts.agents.output import AgentResult, Reader, count_in
from ralph_check.system.documents import mapping
from ralph_check.system.process import Finished


class CodexReader(Reader):
    """See `Reader` for the contract of each method."""

    headless = ("exec", "--json", "--skip-git-repo-check")
    reports = ("tokens",)

    def event(self, event: dict[str, Any]) -> None:
        item = mapping(event.get("item"))
        self.is_at_its_end = event.get("type") in ("turn.completed", "turn.failed")
        if event.get("type") == "item.completed" and item.get("type") == "agent_message":
            self.say(item.get("text", ""))
        elif event.get("type") == "item.completed" and item.get("status") == "declined":
            self.deny(item.get("type"))
        elif event.get("type") == "turn.completed":
            # Its input count includes the cached tokens.
            used = sum(count_in(mapping(event.get("usage")).get(key)) for key in ("input_tokens", "output_tokens"))
            self.finished, self.seen = True, self.seen._replace(tokens=(self.seen.tokens or 0) + used)

    def result(self, done: Finished) -> AgentResult:
        # In its events, an edit that nobody could approve looks like any other that failed.
        for action in re.findall(r'"([a-z ]+) approval is not supported in exec mode', done.stderr):
            self.deny(action)
        return super().result(done)
