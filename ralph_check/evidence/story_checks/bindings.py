"""Which story a test or a table of the settings is for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.grades import lowest
from ralph_check.model.results import Report, ReportedTest
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.model import REQUEST, Story
from ralph_check.system.settings import StorySettings
from ralph_check.vocabulary import Author, Grade

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|\d+")
_Words = tuple[str, ...]


def _words(text: str) -> _Words:
    """`US-002`, `us_002` and `Us2` have the same words."""
    return tuple(word.lower().lstrip("0") or "0" for word in _WORD.findall(text))


def _words_in_a_test_name(name: str) -> _Words:
    words = _words(name)
    # A bare number is in the name of many a test, and so is the word "request".
    if name == REQUEST.id or (len(words) < 3 and all(word.isdigit() for word in words)):
        return ("story", *words)
    return words


def is_named(story: Story, name: str) -> bool:
    """Whether a marker or a table of the settings means this story."""
    return (
        name.lower() in (story.id.lower(), story.ref.lower(), story.title.lower())
        or _words(name) == _words(story.ref) != ()
    )


def settings_of(terms: EvidenceTerms, story: Story) -> StorySettings:
    """A story's table in the settings, as it stood at launch."""
    tables = [table for name, table in terms.stories.items() if is_named(story, name)]
    return StorySettings(
        verify=[command for table in tables for command in table.verify],
        may_change=[pattern for table in tables for pattern in table.may_change],
        require=next((table.require for table in tables if table.require), None),
    )


def required_grade(terms: EvidenceTerms, story: Story, evidence: StoryEvidence | None = None) -> Grade | None:
    """The grade that a story must have. One that needs no test, by its `evidence`, needs no grade that rests on one."""
    required = settings_of(terms, story).require or terms.require
    if required and evidence and not evidence.needs_test:
        return lowest(required, Grade.PASSING)
    return required


def commands_of(terms: EvidenceTerms, story: Story) -> dict[str, Author]:
    """The commands that are a story's own check, each with where it came from."""
    commands = dict.fromkeys(terms.plan_commands.get(story.key, ()), Author.PLAN)
    return commands | dict.fromkeys(settings_of(terms, story).verify, Author.SETTINGS)


class Binder:
    """Finds the tests that are bound to some stories, in time that does not grow with their number."""

    def __init__(self, stories: Iterable[Story]) -> None:
        self._by_marker: dict[_Words, str] = {}
        self._by_name: dict[_Words, str] = {}
        for story in stories:
            for name in (story.id, story.ref):
                self._by_marker[_words(name)] = story.key
                self._by_name[_words_in_a_test_name(name)] = story.key
        self._lengths = sorted({len(words) for words in self._by_name}, reverse=True)
        self._first_words = {words[0] for words in self._by_name}

    def _named_in(self, name: str) -> Iterator[str]:
        words = _words(name)
        for start, word in enumerate(words):
            if word not in self._first_words:
                continue
            # The longest id wins, so that a test of US-1.2 is not also one of US-1.
            for length in self._lengths:
                if key := self._by_name.get(words[start : start + length]):
                    yield key
                    break

    def stories_of(self, test: ReportedTest) -> set[str]:
        """The keys of the stories that a test is bound to. A marker overrules the name."""
        marked = {self._by_marker.get(_words(story), "") for story, _ in test.markers} - {""}
        if marked and not test.names:
            return marked
        return marked | {key for name in (test.id, *test.names) for key in self._named_in(name)}

    def tests_by_story(self, report: Report) -> dict[str, list[ReportedTest]]:
        """The bound tests of a report, by the key of their story."""
        bound = defaultdict(list)
        for test in report.values():
            for key in self.stories_of(test):
                bound[key].append(test)
        return bound


def tests_by_criterion(story: Story, tests: Iterable[ReportedTest]) -> dict[int, list[str]]:
    """By the number of each criterion, those of these tests that are bound to it. Empty if none is bound to any."""
    bound = [
        (criterion.lower(), test.id)
        for test in tests
        for name, criterion in test.markers
        if criterion and is_named(story, name)
    ]
    return {
        number: [test for name, test in bound if name in (str(number), criterion.id.lower())]
        for number, criterion in enumerate(story.criteria if bound else (), 1)
    }
