"""Finding the spans of a branch that a run, or the last review, has judged on the very same files."""

import functools
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ralph_check.ledger.reviews import Stretch
from ralph_check.review.branches.branch import Branch
from ralph_check.system.errors import RalphError


class Reused(NamedTuple):
    """Stretches that stand in for the spans before the one numbered `until`."""

    stretches: Sequence[Stretch]
    until: int


class _Finder:
    def __init__(self, branch: Branch, stretches: Sequence[Stretch]) -> None:
        self._branch, self._same = branch, functools.cache(branch.has_same_work)
        self._stretches = [each for each in stretches if each.stories.keys() <= set(branch.claimed)]
        self._is_whole = functools.cache(self._has_no_gap)

    def _has_no_gap(self, number: int) -> bool:
        """What the owner changed between two of its stories was judged by nobody. Its trees must still be there too."""
        changes = list(dict.fromkeys((each.before, each.after) for each in self._stretches[number].stories.values()))
        try:
            for before, after in changes:
                self._branch.trees.edits(before, after)
        except RalphError:
            return False
        return all(one[0] == other[0] or self._same(one[1], other[0]) for one, other in pairwise(changes))

    def _chains(self, tree: str, first: Sequence[str]) -> Iterator[list[Stretch]]:
        """From a tree on, one stretch more each time. A plain run commits nothing, so one span may hold several."""
        chain: list[Stretch] = []
        unused = list(range(len(self._stretches)))
        while True:
            likely = (each for each in unused if chain or not self._stretches[each].stories.keys().isdisjoint(first))
            starting = (each for each in likely if self._same(tree, self._stretches[each].start))
            if (number := next(filter(self._is_whole, starting), None)) is None:
                return
            unused.remove(number)
            chain, tree = [*chain, self._stretches[number]], self._stretches[number].end
            yield chain

    def from_span(self, start: int) -> Reused | None:
        """The longest reuse that begins with a span."""
        branch, found = self._branch, None
        spans = branch.spans
        for chain in self._chains(branch.tree_before(spans[start]), spans[start].stories):
            judged, claimed = {key for each in chain for key in each.stories}, set[str]()
            for number in range(start, len(spans)):
                claimed.update(spans[number].stories)
                # A run's last story answers for what came after it.
                ends = [branch.tree_after(spans[number]), *([branch.history.tree] if number + 1 == len(spans) else [])]
                if claimed == judged and any(self._same(chain[-1].end, end) for end in ends):
                    found = Reused(chain, number + 1)
        return found


def find_reuse(branch: Branch, stretches: Sequence[Stretch]) -> dict[int, Reused]:
    """By the number of the span that each begins with. Of two `stretches` that fit, the first is taken."""
    finder, reuse, number = _Finder(branch, stretches), {}, 0
    while number < len(branch.spans):
        if found := finder.from_span(number):
            reuse[number] = found
        number = found.until if found else number + 1
    return reuse
