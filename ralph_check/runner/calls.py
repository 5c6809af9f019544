"""Calling the agent for one iteration, and waiting out rate limits, which cost no iteration."""

import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ralph_check.runner.agent_output import AgentResult
from ralph_check.runner.agents import Agent
from ralph_check.runner.options import Checkpoint
from ralph_check.system.process import kill_tagged, new_tag
from ralph_check.system.text import duration

_FIRST_RATE_LIMIT_WAIT = 5.0
_LONGEST_RATE_LIMIT_WAIT = 600.0


class Caller(NamedTuple):
    agent: Agent
    timeout: float
    patience: float
    """How long to wait out rate limits in one iteration."""
    deadline: float
    """When the run's time budget ends, on the monotonic clock."""
    halt: threading.Event

    def time_left(self) -> float:
        return self.deadline - time.monotonic()

    def call(
        self, prompt: str, cwd: Path, env: dict[str, str], on_text: Callable[[str], None], note: Callable[[str], None]
    ) -> AgentResult:
        spent, pause, patience = Checkpoint(), _FIRST_RATE_LIMIT_WAIT, self.patience
        while True:
            tag, timeout = new_tag(), min(self.timeout or math.inf, self.time_left())
            outcome = self.agent.call(prompt, cwd, timeout, env | {tag: "1"}, on_text, self.halt.is_set)
            kill_tagged(tag)
            spent.spend(outcome)
            pause = min(pause, patience, self.time_left(), _LONGEST_RATE_LIMIT_WAIT)
            if outcome.fault != "rate_limit" or pause <= 0 or self.halt.is_set():
                break
            note(f"the agent is rate limited; waiting {duration(pause)}")
            if self.halt.wait(pause):
                break
            pause, patience = pause * 2, patience - pause
        return outcome._replace(tokens=spent.tokens, cost=spent.cost)
