"""`--ralph-complete`: an item for each story, untraced requirement and verify command."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import pytest

from ralph_check.completion.reading import Reading
from ralph_check.completion.required_grade import requirement_missed
from ralph_check.evidence.story_checks.bindings import required_grade
from ralph_check.loop.check import Depth, check
from ralph_check.model.conclusion import Cause, Conclusion, Remedy
from ralph_check.model.evidence import StoryEvidence
from ralph_check.plans.model import COMPLETE, OPTIONAL, Story
from ralph_check.pytest_plugin.mode import ItemResult, Mode, new_item
from ralph_check.reports.check_response import check_response, ping_response
from ralph_check.reports.response import Response
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Ending, Outcome, Verdict


class CompleteMode(Mode):
    """The completion check. Its items come from the marks, and are judged once the whole check has run."""

    def _take(self, depth: Depth) -> None:
        self._reading = check(self.project, self.work(), depth)
        self._evidence = {story.id: story for story in self._reading.log.shown.stories}
        self._open_by_story = defaultdict(list)
        for item in self._reading.open:
            self._open_by_story[item.story_id].append(item)

    def _judge_evidence(self, story: Story, found: StoryEvidence) -> ItemResult:
        required = required_grade(self._reading.terms, story)
        review = [item.text for item in self._reading.log.shown.review if item.story == story.id]
        properties = (*found.facts().items(), *(("review", text) for text in review))
        if required and (review or requirement_missed(self._reading.terms, story, found)):
            return ItemResult(Outcome.FAIL, "\n".join([f"{required} is required", *review]), properties=properties)
        return ItemResult(Outcome.PASS, properties=properties)

    def _judge_story(self, story: Story) -> ItemResult:
        if story.id in self._open_by_story:
            return ItemResult(Outcome.FAIL, "\n".join(item.text for item in self._open_by_story[story.id]))
        if evidence := self._evidence.get(story.id):
            return self._judge_evidence(story, evidence)
        if story.status == COMPLETE:
            return ItemResult(Outcome.PASS)
        return ItemResult(Outcome.SKIP, OPTIONAL if story.status == OPTIONAL else "retired")

    def _judge_command(self, command: str) -> ItemResult:
        for each in self._reading.verification:
            if each.command == command:
                outcome = Outcome.PASS if each.passed else Outcome.FAIL
                return ItemResult(outcome, f"{each.result}\n{each.output}", each.seconds)
        return ItemResult(Outcome.SKIP, "it runs only when every story is marked done")

    def _items(self, reading: Reading) -> Iterator[pytest.Item]:
        for item in reading.open:
            if not item.story_id:
                failed = partial(ItemResult, Outcome.FAIL, item.text)
                yield new_item(self.session, item.kind, one_line(item.text, 80), failed)
        for story in reading.scope.stories(reading.plan) if reading.plan else ():
            yield new_item(self.session, "story", one_line(story.label, 80), partial(self._judge_story, story))
        for command in reading.verify_commands:
            yield new_item(self.session, "verify", command, partial(self._judge_command, command))

    def collect(self) -> Sequence[pytest.Item]:
        if ping_response():
            return []
        self._take(Depth.MARKS)
        return list(self._items(self._reading))

    def begin(self, selected: Sequence[pytest.Item], whole: bool) -> None:
        if not ping_response():
            # A narrowed run has no verdict to give, so it must not step the loop.
            self._take(Depth.RECORD if whole else Depth.VERIFY)

    def conclude(self, ran: Sequence[pytest.Item], whole: bool) -> Response:
        if ping := ping_response():
            return ping
        reading = self._reading
        if reading.verdict is Ending.COMPLETE and not whole:
            reading = reading._replace(
                conclusion=Conclusion(Verdict.COULD_NOT_RUN, Cause.NARROWED, Remedy.RUN_EVERY_ITEM)
            )
        return check_response(self.project, reading, self.verbose, bool(self.option.ralph_json))
