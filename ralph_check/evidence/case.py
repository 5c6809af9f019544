"""What a judge is given, and what every source of evidence works from."""

import functools
from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.trials import NotCheckedError, Trials
from ralph_check.evidence.story_checks.bindings import Binder, settings_of
from ralph_check.evidence.story_words import is_checkpoint, named_after
from ralph_check.model.evidence import BoundCheck, StoryEvidence
from ralph_check.model.findings import Finding
from ralph_check.model.results import Report, ReportedTest, SuiteState, Verification
from ralph_check.model.terms import Standards
from ralph_check.plans.model import Story
from ralph_check.test_runners.reports import merged


class Before(NamedTuple):
    """The project before the work: its saved tree, and how the verify commands did on it."""

    tree: str = ""
    suite: SuiteState = SuiteState()


class Occasion(Enum):
    """How much a claim asks of the judge."""

    MARKING = auto()
    """Whether the commands pass as the project stands. What has changed is not looked at."""
    STORY = auto()
    FINISH = auto()
    """The stories were each judged already. What has changed since counts as the last one's."""


class Claim(NamedTuple):
    """The stories that are said to be done, among all that are in scope."""

    stories: Sequence[Story]
    among: Sequence[Story]
    checks: Mapping[str, Sequence[BoundCheck]] = {}
    """Those that must pass, by `Story.key`."""
    occasion: Occasion = Occasion.STORY
    at_launch: Mapping[str, Story] = {}
    """By the same, the stories that were there at launch, in the words that they had then."""
    sent_back_for: Mapping[str, Sequence[Finding]] = {}
    """By the same, what earlier claims were refused for."""
    previous: tuple[Story, StoryEvidence] | None = None
    """The story whose change was accepted last, and what was found of it."""
    awaited: Collection[str] = ()
    """The tests, files and commands that may fail, since they are the check of a story that is yet to be built."""
    changes_tests: bool = False
    """The agent says that it has changed a test on purpose."""

    def as_asked(self, story: Story) -> Story:
        """A story as the agent got it, or as it stands if the agent added it."""
        return self.at_launch.get(story.key, story)

    def is_checkpoint(self, story: Story) -> bool:
        """Whether the plan at launch had a task for a checkpoint. The agent cannot make one so."""
        return story.key in self.at_launch and is_checkpoint(self.at_launch[story.key])


class Case:
    """One claim under judgement. `found` holds what the sources have found so far."""

    def __init__(self, before: Before, trials: Trials, claim: Claim, terms: Standards) -> None:
        self.before, self.trials, self.claim, self.terms = before, trials, claim, terms
        self.binder = Binder(claim.among)
        self.found: list[Finding] = []

    @property
    def authors(self) -> Sequence[Story]:
        """The stories whose work the change is."""
        return self.claim.stories[-1:] if self.claim.occasion is Occasion.FINISH else self.claim.stories

    @functools.cached_property
    def asked(self) -> list[Story]:
        """The same, in their words at launch. What the agent has added to the plan asks for nothing."""
        return [self.claim.at_launch[story.key] for story in self.authors if story.key in self.claim.at_launch]

    def owners_of(self, test: ReportedTest, stories: Sequence[Story]) -> set[str]:
        """The keys of the stories that a test is bound to, or else of that one of `stories` that it is named after."""
        if bound := self.binder.stories_of(test):
            return bound
        story = named_after(test.id, stories)
        return {story.key} if story else set()

    @functools.cached_property
    def results(self) -> Sequence[Verification]:
        """Those of the verify commands, on the project as it stands."""
        return self.trials.verify()

    @functools.cached_property
    def tests_now(self) -> Report:
        """Their reports, as one."""
        return merged(self.results)

    @functools.cached_property
    def tests_before(self) -> Report:
        """The same, before the work."""
        return self.before.suite.tests()

    @functools.cached_property
    def change(self) -> Change:
        """The work. Raises NotCheckedError if either tree is missing."""
        return self.trials.change(self.before.tree, self.trials.tree)

    @property
    def has_change(self) -> bool:
        """Whether `change` is known."""
        try:
            return self.change is not None
        except NotCheckedError:
            return False

    def may_change(self, *stories: Story) -> list[str]:
        """The patterns of the tests that these stories are meant to change."""
        return [pattern for story in stories for pattern in settings_of(self.terms.evidence, story).may_change]
