"""How long to wait out a usage limit or an outage. Neither costs an iteration or an attempt."""

import math
import time
from typing import NamedTuple

from ralph_check.hosts.agents.output import AgentResult
from ralph_check.system.text import duration, one_line
from ralph_check.vocabulary import AgentFault

TEMPORARY_FAULTS = (AgentFault.RATE_LIMIT, AgentFault.OUTAGE)
_FIRST_PAUSE = 5.0
_LONGEST_PAUSE = 600.0
# Long enough for a five-hour limit whose end is not given.
_LONGEST_BLIND_WAIT = 6 * 3600.0
_AFTER_RESET = 1.0


def clock_time(moment: float) -> str:
    """A moment on the wall clock, in the local zone."""
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(moment))


class Wait(NamedTuple):
    """One iteration's waiting so far. It goes by the wall clock, which runs on while a laptop sleeps."""

    until: float = 0
    waited: float = 0
    blind_pause: float = 0
    """The last pause that was taken for want of a reset time."""

    def after(self, result: AgentResult, bound: float | None) -> "Wait | None":
        """The wait that follows a temporary fault; None if the user's `bound` on all the waiting allows no more."""
        now = time.time()
        if result.resets_at:
            pause = max(0, result.resets_at - now)
            if self.waited + pause > (math.inf if bound is None else bound):
                return None
            return self._replace(until=now + pause + _AFTER_RESET, waited=0 if bound is None else self.waited + pause)
        waited = self.waited + result.waited
        left = (_LONGEST_BLIND_WAIT if bound is None else bound) - waited
        pause = min(self.blind_pause * 2 or _FIRST_PAUSE, _LONGEST_PAUSE, left)
        return Wait(now + pause, waited + pause, pause) if pause > 0 else None

    def announcement(self, result: AgentResult) -> str:
        """What a person is told when this wait begins."""
        what = "the agent is rate limited" if result.fault is AgentFault.RATE_LIMIT else "the provider is not answering"
        if result.resets_at:
            what += f" until {clock_time(result.resets_at)}"
        return f"{what}; waiting {duration(self.until - time.time())} ({one_line(result.message, 200)})"
