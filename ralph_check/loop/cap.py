"""Fitting a run's cap on iterations to its plan."""

from collections.abc import Iterator

from ralph_check.completion.traversal import traverse
from ralph_check.plans.model import PENDING, Plan, Scope
from ralph_check.system.text import counted

_TRIES_FOR_EACH = 2


def iterations_needed(plan: Plan | None, scope: Scope, tests_first: bool = False) -> int:
    """The fewest that the open stories take: one each, and with `tests_first` another for each one's check."""
    stories = traverse(plan, scope).stories if plan else ()
    return sum(story.status == PENDING for story in stories) * (2 if tests_first else 1)


def default_cap(least: int, needed: int) -> int:
    """The cap where the user has given none."""
    return max(least, needed * _TRIES_FOR_EACH)


def cap_warnings(cap: int, used: int, needed: int) -> Iterator[str]:
    """A warning, if what is left of a cap is too little."""
    if cap and 0 < cap - used < needed:
        left = counted(cap - used, "iteration")
        yield f"the cap leaves {left}, and the open stories take at least {needed}; raise --max-iterations"
