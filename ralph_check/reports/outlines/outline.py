"""What a report says, and in which order. The terminal, the page and markdown each lay this out."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from ralph_check.model.findings import ReviewItem
from ralph_check.model.opinions import CriterionRead
from ralph_check.summary.changes import FilePatch
from ralph_check.summary.chart import Point
from ralph_check.vocabulary import Merge


class Tone(StrEnum):
    """How a result is coloured."""

    GOOD = "good"
    WARN = "warn"
    BAD = "bad"
    PLAIN = "soft"


WHAT_WAS_ASKED = "What was asked for"
TONES = {Merge.NO: Tone.BAD, Merge.READ: Tone.WARN, Merge.YES: Tone.GOOD}


class Excerpt(NamedTuple):
    """Words, output or a patch, which is shown line by line."""

    title: str
    text: str
    is_diff: bool = False
    is_output: bool = False


class Item(NamedTuple):
    """One entry of a list, and the evidence that it opens on. `story` is the id of the one that it is about."""

    text: str
    excerpts: Sequence[Excerpt] = ()
    story: str = ""

    @property
    def is_a_changed_test(self) -> bool:
        """Whether it is to be held against what was asked for."""
        return any(each.title == WHAT_WAS_ASKED for each in self.excerpts)


Lists = dict[str, list[Item]]
"""Lists by their titles. None is empty."""


class CriterionRow(NamedTuple):
    """A criterion, the reviewer's word on it, and the tests that are bound to it."""

    text: str
    read: CriterionRead | None = None
    tests: Sequence[str] = ()
    lacks_a_test: bool = False
    """Other criteria of its story have one."""


class StoryOutline(NamedTuple):
    """All that a reader of one story needs."""

    id: str
    label: str
    merge: Merge
    tone: Tone
    """That of its grade."""
    cells: dict[str, str]
    """Its row in the table, by the name of each column."""
    urgency: tuple[int, ...]
    """Those that most need a person have the lowest."""
    reasons: Sequence[str]
    description: str
    criteria: Sequence[CriterionRow]
    items: Sequence[Item]
    findings: Sequence[ReviewItem]
    closing_words: Sequence[str]
    details: Lists
    commands: dict[str, str]
    """By what each is for."""
    changes: tuple[tuple[str, str], ...]
    """Stories that were built together have the same."""
    patches: Callable[[], Sequence[FilePatch]]

    @property
    def all_details(self) -> Lists:
        """With its criteria, for a report that has no other place for them."""
        criteria = [f"{row.text} (no test)" if row.lacks_a_test else row.text for row in self.criteria]
        read = [each for row in self.criteria if (each := row.read)]
        opinions = [f"{each.number}: {'met' if each.is_met else 'not met'}. {each.why}" for each in read]
        return lists({"Criteria": criteria, "The reviewer, on each criterion": opinions}) | self.details


class ReportOutline(NamedTuple):
    """A whole report."""

    verdict: str
    tone: Tone
    reason: str
    answer: str
    """To the question whether the work can be merged."""
    facts: list[str]
    before_stories: Lists
    story_notes: Lists
    """What to read each story for, and what its agent said. The page has both in each story's own section."""
    stories: list[StoryOutline]
    after_stories: Lists
    points: Sequence[Point] = ()
    iterations: Sequence[str] = ()

    @property
    def columns(self) -> list[str]:
        """Those in which some story has something."""
        names = self.stories[0].cells if self.stories else ()
        return [name for name in names if any(story.cells[name] for story in self.stories)]


def lists(texts: dict[str, Sequence[str | Item]]) -> Lists:
    """Some lists, without their empty entries, and without those that are then empty."""
    items = {
        title: [Item(each) if isinstance(each, str) else each for each in listed if each]
        for title, listed in texts.items()
    }
    return {title: listed for title, listed in items.items() if listed}


def excerpts(*given: Excerpt) -> list[Excerpt]:
    """Those that have something to show."""
    return [each for each in given if each.text.strip()]
