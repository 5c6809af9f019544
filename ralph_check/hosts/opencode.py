"""What `opencode run` reports of its work. It can be the runner's agent, but has no Stop hook."""

import re
import time
from typing import Any

from ralph_check.hosts.agents.output import GRACE_SECONDS, AgentResult, Reader, amount_in, count_in
from ralph_check.system.documents import mapping
from ralph_check.system.process import Finished
from ralph_check.vocabulary import AgentFault


class OpencodeReader(Reader):
    """See `Reader` for the contract of each method."""

    headless = ("run", "--format", "json")
    reports = ("tokens", "cost", "context")
    _awaits_model = True

    def result(self, done: Finished) -> AgentResult:
        # It waits out a limit by itself, for as long as the provider asks, and says nothing of that.
        result, silence = super().result(done), time.monotonic() - self.heard_at
        if result.fault is AgentFault.TIMEOUT and self._awaits_model and silence > max(GRACE_SECONDS, done.seconds / 2):
            message = f"{result.message}, and had no answer from its model for the last {silence:.0f} s"
            return result._replace(fault=AgentFault.OUTAGE, message=message, waited=silence)
        return result

    def event(self, event: dict[str, Any]) -> None:
        part = mapping(event.get("part"))
        self._awaits_model = event.get("type") == "step_finish"
        self.is_at_its_end = event.get("type") == "error" or part.get("reason") == "stop"
        if event.get("type") == "text":
            self.say(part.get("text", ""))
        elif event.get("type") == "tool_use" and re.search(
            "permission|prevents you", str(mapping(part.get("state")).get("error"))
        ):
            self.deny(part.get("tool"))
        elif event.get("type") == "step_finish":
            tokens = mapping(part.get("tokens"))
            request = count_in(tokens.get("input")) + sum(map(count_in, mapping(tokens.get("cache")).values()))
            used = request + count_in(tokens.get("output")) + count_in(tokens.get("reasoning"))
            self.finished = True
            self.seen = self.seen._replace(
                tokens=(self.seen.tokens or 0) + used,
                cost=(self.seen.cost or 0) + amount_in(part.get("cost")),
                context_used=request,
            )
