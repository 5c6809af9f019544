"""The points of a report's chart: how many stories stood at each grade after each iteration."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from ralph_check.ledger.records import Iteration
from ralph_check.loop.decide import are_alike
from ralph_check.summary.story_summaries import StoryState, StorySummary
from ralph_check.vocabulary import Grade


class Highlight(StrEnum):
    """What a chart points out about an iteration."""

    REFUSED = "refused"
    SENT_BACK = "sent_back"
    STALLED = "stalled"
    RESUMED = "resumed"


class Point(NamedTuple):
    """One iteration. A story counts at the grade that it ended with, and as `marked` until it was accepted."""

    number: int
    open: int
    grades: Mapping[Grade, int]
    cost: float
    highlights: tuple[Highlight, ...]

    @property
    def stories(self) -> int:
        """How many there were."""
        return self.open + sum(self.grades.values())


def _highlights(entry: Iteration, before: Iteration | None) -> Iterator[Highlight]:
    if entry.refused:
        yield Highlight.REFUSED
    is_unchanged = before and entry.tree and are_alike([before, entry])
    # A refusal stands until the agent acts, and is news only the first time.
    if entry.sent_back and not (is_unchanged and before and before.sent_back):
        yield Highlight.SENT_BACK
    elif is_unchanged:
        yield Highlight.STALLED
    if before and before.run_id != entry.run_id:
        yield Highlight.RESUMED


def _grades_by_iteration(stories: Sequence[StorySummary], last: int) -> dict[int, list[Grade]]:
    earned = defaultdict(list)
    for story in stories:
        if story.grade and story.state is StoryState.DONE_BEFORE:
            earned[0].append(story.grade)
        elif story.grade and story.state is StoryState.DONE:
            earned[min(last, story.accepted_in or last)].append(story.grade)
    return earned


def chart_points(entries: Sequence[Iteration], stories: Sequence[StorySummary]) -> Iterator[Point]:
    """A point for each iteration."""
    waiting = sorted(_grades_by_iteration(stories, entries[-1].number).items(), reverse=True) if entries else []
    accepted, before, total, done = Counter[Grade](), None, 0, 0
    for entry in entries:
        while waiting and waiting[-1][0] <= entry.number:
            accepted.update(waiting.pop()[1])
        # An iteration whose check could not run has no counts, and the work did not vanish with them.
        if counts := entry.counts:
            total = counts.get("stories", 0) + counts.get("subtasks", 0)
            done = counts.get("stories_done", 0) + counts.get("subtasks_done", 0)
        grades = accepted + Counter({Grade.MARKED: max(0, done - accepted.total())})
        cost = entry.attempt.cost if entry.attempt else None
        # A request has no stories to count, so its grade is left out.
        yield Point(
            number=entry.number,
            open=total - done,
            grades=grades if total else {},
            cost=cost or 0,
            highlights=tuple(_highlights(entry, before)),
        )
        before = entry
