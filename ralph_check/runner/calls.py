"""Calling the agent for one iteration, and waiting out rate limits, which cost no iteration."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.runner.agent_output import AgentResult
from ralph_check.runner.agents import Agent
from ralph_check.system.descendants import kill_tagged, new_tag
from ralph_check.system.text import duration
from ralph_check.vocabulary import AgentFault

_FIRST_RATE_LIMIT_WAIT = 5.0
_LONGEST_RATE_LIMIT_WAIT = 600.0


class Caller(NamedTuple):
    """Calls one run's agent, from any thread, until `halt` is set."""

    agent: Agent
    timeout: float
    rate_limit_wait: float
    """How long to wait out rate limits in one iteration."""
    deadline: float
    """When the run's time budget ends, on the monotonic clock."""
    halt: threading.Event

    def time_left(self) -> float:
        """The seconds that are left of the run's time budget."""
        return self.deadline - time.monotonic()

    def call(
        self, prompt: str, cwd: Path, env: dict[str, str], on_text: Callable[[str], None], note: Callable[[str], None]
    ) -> AgentResult:
        """One iteration's result, with the usage of every try."""
        spent, pause, wait_left = Checkpoint(), _FIRST_RATE_LIMIT_WAIT, self.rate_limit_wait
        while True:
            tag, timeout = new_tag(), min(self.timeout or math.inf, self.time_left())
            result = self.agent.call(prompt, cwd, timeout, env | {tag: "1"}, on_text, self.halt.is_set)
            kill_tagged(tag)
            spent.spend(result.tokens, result.cost)
            pause = min(pause, wait_left, self.time_left(), _LONGEST_RATE_LIMIT_WAIT)
            if result.fault is not AgentFault.RATE_LIMIT or pause <= 0 or self.halt.is_set():
                break
            note(f"the agent is rate limited; waiting {duration(pause)}")
            if self.halt.wait(pause):
                break
            pause, wait_left = pause * 2, wait_left - pause
        return result._replace(tokens=spent.tokens, cost=spent.cost)
