"""The answer to "is it done?", as a value."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.evidence.verify import Verification
from ralph_check.plans.model import Plan, Scope, Story
from ralph_check.system.text import counted, one_line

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


def with_verification(reading: Reading, results: Sequence[Verification]) -> Reading:
    """A reading whose marks say complete, once the verify commands have had their say."""
    if not results:
        return reading
    reading = reading._replace(verification=tuple(results))
    if failed := [each for each in results if not each.passed]:
        items = tuple(Open("verify", each.command, f"{each.command} {each.result}") for each in failed)
        action = f"make the verify command pass: {one_line(failed[0].command)} ({failed[0].result})"
        return reading._replace(verdict="work", action=action, open=items + reading.open)
    return reading._replace(
        action=reading.action.replace(MARKS_ONLY, f"verified by {counted(len(results), 'command')}")
    )
