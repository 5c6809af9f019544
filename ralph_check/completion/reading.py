"""The answer to "is it done?", as a value."""

from typing import NamedTuple

from ralph_check.plans.model import Plan, Story
from ralph_check.plans.scope import Scope

MARKS_ONLY = "this adds up marks and verifies nothing"

EXIT_CODES = {
    "complete": 0,
    **dict.fromkeys(("work", "plan", "cancelled", "abandoned", "context_full"), 1),
    **dict.fromkeys(("max_iterations", "max_tokens", "max_cost", "max_time"), 1),
    "could_not_run": 2,
    **dict.fromkeys(("stop_unverifiable", "stop_blocked", "stop_empty", "stop_stalled", "no_epics"), 3),
    **dict.fromkeys(("stop_stuck", "stop_error"), 3),
}


class Open(NamedTuple):
    """One thing that stands between the plan and complete."""

    kind: str
    """`story`, `row`, `unverifiable`, `blocked`, `requirement`, `epic`, `removed` or `verify`."""
    id: str
    text: str
    story_id: str = ""


class Verification(NamedTuple):
    command: str
    passed: bool
    result: str
    output: str = ""
    seconds: float = 0


class Reading(NamedTuple):
    verdict: str
    action: str
    scope: Scope
    counts: dict[str, int]
    plan: Plan | None = None
    ready: tuple[Story, ...] = ()
    """The stories that can be worked now, best first."""
    open: tuple[Open, ...] = ()
    warnings: tuple[str, ...] = ()
    drift: tuple[str, ...] = ()
    verify_commands: tuple[str, ...] = ()
    verification: tuple[Verification, ...] = ()

    @property
    def next(self) -> Story | None:
        return self.ready[0] if self.ready and self.verdict == "work" else None

    @property
    def verified(self) -> bool:
        return self.verdict == "complete" and bool(self.verification)

    @property
    def is_ending(self) -> bool:
        return EXIT_CODES[self.verdict] in (0, 3)
