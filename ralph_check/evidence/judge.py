"""Judging stories when they are marked: refusing them, or accepting each with a grade and its review items."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ralph_check.evidence.binding import Binder, commands_of, criteria_without_test, settings_of
from ralph_check.evidence.bound_checks import CheckOutcome, CheckRun, check_names
from ralph_check.evidence.change import Change
from ralph_check.evidence.earlier_tests import broken_earlier_tests
from ralph_check.evidence.ignored_files import needed_ignored_files
from ralph_check.evidence.lost_work import undone_stories
from ralph_check.evidence.new_tests import FailedBefore, idle_new_tests, shown_by_new_tests, turned_green
from ralph_check.evidence.red_suite import why_red_refuses
from ralph_check.evidence.test_reports import passes
from ralph_check.evidence.trials import NotCheckedError, Trials, merged
from ralph_check.evidence.verify import Verification, all_green
from ralph_check.ledger.evidence import BoundCheck, EvidenceLog, Refusal, ReviewItem, StoryEvidence
from ralph_check.plans.model import COMPLETE, REQUEST, Story
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Grade, ReviewKind

_MOST_TESTS_KEPT = 50
_REVIEW_OF_CHECK = {
    CheckOutcome.FLAKY: ReviewKind.FLAKY_CHECK,
    CheckOutcome.ONLY_AS_CHANGED: ReviewKind.CHECK_CHANGED,
    CheckOutcome.NOT_CHECKED: ReviewKind.NOT_CHECKED,
}
_ALWAYS_TOLD = (ReviewKind.EARLIER_TEST, ReviewKind.CHECK_CHANGED)
_IF_MEANT = "fix that; or, if the story is meant to change this, mark it done again, and a person will review it"


class Claim(NamedTuple):
    """The stories that are said to be done, among all of the run's."""

    stories: Sequence[Story]
    among: Sequence[Story]
    may_tell: bool = True
    """An iteration is left in which the agent could act on what it is told."""
    closing: bool = True
    """The iteration is over, so what the agent is told reaches it only with its next prompt."""


class Judge:
    """Gives one judgement of the project as it stands. `results` are those of the verify commands on it."""

    def __init__(self, trials: Trials, log: EvidenceLog, claim: Claim, results: Sequence[Verification]) -> None:
        self._trials, self._log, self._claim, self._results = trials, log, claim, results
        self._terms, trials.expected = trials.terms.evidence, results
        self._binder = Binder(claim.among)
        self._report = merged(results)
        self._now = ""
        self._review: list[ReviewItem] = []
        self._failed_checks = dict(log.failed_checks)

    def _refused(self, stories: Sequence[Story], reasons: Sequence[str], output: str = "") -> EvidenceLog:
        refusal = Refusal([story.key for story in stories], reasons, output)
        return self._log._replace(
            refusal=refusal, failed_checks=self._failed_checks, control=self._trials.lasting_control
        )

    def _checks_of(self, story: Story) -> Sequence[BoundCheck]:
        """A story that was added to the plan after launch may have a command that was never seen to fail."""
        bound = self._log.checks.get(story.key, ())
        known = {check.command for check in bound if not check.in_suite}
        commands = commands_of(self._terms, story).items()
        return [*bound, *(BoundCheck(command, author) for command, author in commands if command not in known)]

    def _refusal_by_checks(self, story: Story, before: str) -> EvidenceLog | None:
        for check in self._checks_of(story):
            run = CheckRun(self._trials, check, story, self._binder, self._now, self._results)
            outcome, text, output = run.result(before, settings_of(self._terms, story).may_change)
            if outcome is CheckOutcome.FAILED:
                self._failed_checks[story.key] = self._now
                return self._refused([story], [text], output)
            if outcome is not CheckOutcome.PASSED:
                item = ReviewItem(_REVIEW_OF_CHECK[outcome], story.id, text, output)
                self._review.append(item._replace(before=before, after=self._now))
        if self._now and self._failed_checks.pop(story.key, None) == self._now:
            text = "its check failed and then passed, with no file changed"
            self._review.append(ReviewItem(ReviewKind.FLAKY_CHECK, story.id, text))
        return None

    def _note(self, stories: Sequence[Story], kind: ReviewKind, text: str, output: str = "") -> None:
        self._review += [ReviewItem(kind, story.id, text, output) for story in stories]

    def _note_tests(self, stories: Sequence[Story], item: ReviewItem, change: Change, files: Sequence[str]) -> None:
        """Note an item that is about a change to some tests, which a report can then show."""
        item = item._replace(before=change.before, after=change.after, files=tuple(files[:_MOST_TESTS_KEPT]))
        self._review += [item._replace(story=story.id) for story in stories]

    def _review_change(self, stories: Sequence[Story], change: Change) -> None:
        may_change = [pattern for story in stories for pattern in settings_of(self._terms, story).may_change]
        try:
            if broken := broken_earlier_tests(self._trials, change, self._results, may_change):
                item = ReviewItem(ReviewKind.EARLIER_TEST, "", broken.text, broken.output)
                self._note_tests(stories, item, change, change.bearing_on_earlier_tests)
        except NotCheckedError as error:
            changed = some_of(change.bearing_on_earlier_tests, 3)
            item = ReviewItem(ReviewKind.NOT_CHECKED, "", f"not checked: the earlier form of {changed}, since {error}")
            self._note_tests(stories, item, change, change.bearing_on_earlier_tests)
        try:
            needed, output = needed_ignored_files(self._trials, self._now, self._results)
        except NotCheckedError as error:
            self._note(
                stories, ReviewKind.NOT_CHECKED, f"not checked: whether new ignored files are needed, since {error}"
            )
        else:
            if needed:
                text = f"it passes only with ignored files that were made during the run: {some_of(needed, 3)}"
                self._note(stories, ReviewKind.IGNORED_FILE, text, output)

    def _shown(self, change: Change) -> FailedBefore:
        """Raises NotCheckedError if the new tests cannot be run on the earlier code."""
        if all(self._log.failing_checks(story.key) for story in self._claim.stories):
            return FailedBefore()
        # Another story's acceptance test may turn green along the way, and says nothing of these.
        keys = {story.key for story in self._claim.stories}
        green = [
            test
            for test in turned_green(self._trials, self._results)
            if keys & (bound := self._binder.stories_of(test)) or not bound
        ]
        return (
            FailedBefore(green) if green and change.edits else shown_by_new_tests(self._trials, change, self._results)
        )

    def _graded(self, story: Story, shown: FailedBefore, change: Change | None, not_checked: str) -> StoryEvidence:
        ran_something = bool(self._results or self._checks_of(story))
        evidence = StoryEvidence(
            id=story.id,
            grade=Grade.PASSING if ran_something else Grade.MARKED,
            title=story.title,
            not_checked=not_checked,
            criteria_without_test=criteria_without_test(story, passes(self._report)),
            before=self._log.tree,
            after=self._now,
            checked_at=self._now,
        )
        if proof := self._log.failing_checks(story.key):
            return evidence._replace(
                grade=Grade.PROVEN,
                tests=[name for check in proof for name in check_names(check)][:_MOST_TESTS_KEPT],
                files=[path for check in proof for path in check.files][:_MOST_TESTS_KEPT],
                authors=list(dict.fromkeys(check.author for check in proof)),
            )
        if len(self._claim.stories) > 1:
            # They share one change, so a test speaks only for the story that it is bound to.
            shown = FailedBefore([test for test in shown.tests if story.key in self._binder.stories_of(test)])
        if change is None or not (shown.tests or shown.commands):
            return evidence
        return evidence._replace(
            grade=Grade.TESTED,
            tests=([test.id for test in shown.tests] or list(shown.commands))[:_MOST_TESTS_KEPT],
            files=(sorted({test.file for test in shown.tests} - {""}) or change.written_tests)[:_MOST_TESTS_KEPT],
        )

    def _examine(self) -> list[StoryEvidence]:
        stories = self._claim.stories
        change, shown, not_checked = None, FailedBefore(), ""
        try:
            change = self._trials.change(self._log.tree, self._now)
            self._review_change(stories, change)
            shown = self._shown(change)
        except NotCheckedError as error:
            not_checked = f"{'its new tests on the earlier code' if change else 'what it changed'}, since {error}"
        if change and not self._results and (changed := change.bearing_on_earlier_tests):
            not_checked = f"the earlier form of {some_of(changed, 3)}, since there is no verify command"
        if change and not change.edits:
            # The work of a story that has parts may all be theirs.
            without_parts = [story for story in stories if not story.parts]
            self._note(without_parts, ReviewKind.NO_CHANGE, "it is marked done, but changed no file")
        elif change and not shown.tests and (idle := idle_new_tests(self._trials, change, self._results)):
            text = f"none of its new tests runs and passes: {some_of(idle, 3)}"
            self._note_tests(stories, ReviewItem(ReviewKind.NEW_TESTS_NOT_RUN, "", text), change, change.written_tests)
        graded = {story.key: self._graded(story, shown, change, not_checked) for story in stories}
        for story in reversed(stories):
            has_no_work_of_its_own = (change is not None and not change.edits) or not graded.keys().isdisjoint(
                story.parts
            )
            if story.parts and has_no_work_of_its_own:
                graded[story.key] = self._with_grade_of_parts(story, graded)
        return list(graded.values())

    def _with_grade_of_parts(self, story: Story, graded: Mapping[str, StoryEvidence]) -> StoryEvidence:
        """A story that is no more than its parts is known as well as the least of them."""
        own, parts = graded[story.key], [graded.get(each) or self._log.stories.get(each) for each in story.parts]
        # A part that was done before the run has had no judgement.
        least = min(
            (part.grade if part and not part.review else own.grade for part in parts), key=lambda each: each.rank
        )
        return own._replace(grade=least) if least.rank > own.grade.rank else own

    def _telling(self, stories: Sequence[Story]) -> EvidenceLog | None:
        """A refusal that tells the agent, once, what will go to a person unless it is mended."""
        log, claim = self._log, self._claim
        items = [
            item
            for item in self._review
            if item.kind in _ALWAYS_TOLD or (self._terms.require and item.kind is not ReviewKind.NOT_CHECKED)
        ]
        news = {f"{item.story} {item.kind}" for item in items} - set(log.told)
        # The check that opens an iteration comes before the agent has acted on what the last one ended with.
        is_too_early = log.has_unread_news and not claim.closing
        if not items or not claim.may_tell or not (news or is_too_early):
            return None
        reasons = [*dict.fromkeys(item.text for item in items), _IF_MEANT]
        refused = self._refused(stories, reasons, items[0].output)
        return refused._replace(told=[*log.told, *sorted(news)], has_unread_news=claim.closing)

    def _lacking_tests(self, graded: Sequence[StoryEvidence]) -> Iterator[Story]:
        """The stories that the agent could bring up to the required grade, by writing a test."""
        if self._terms.require is Grade.TESTED and self._results and not self._review:
            for story, evidence in zip(self._claim.stories, graded, strict=True):
                if evidence.grade is Grade.PASSING and not evidence.not_checked:
                    yield story

    def _accepted(self, stories: Sequence[Story], graded: Sequence[StoryEvidence]) -> EvidenceLog:
        judged = dict(self._log.stories)
        for story, evidence in zip(stories, graded, strict=True):
            known = {(item.kind, item.text) for item in evidence.review}
            found = [item for item in self._review if item.story == story.id and (item.kind, item.text) not in known]
            judged[story.key] = evidence._replace(review=[*evidence.review, *found])
        return self._log._replace(
            tree=self._now,
            suite=self._trials.save_suite(self._results),
            is_green=all_green(self._results),
            control=self._trials.lasting_control,
            stories=judged,
            failed_checks=self._failed_checks,
            told=(),
            has_unread_news=False,
            refusal=None,
        )

    def of_claim(self) -> EvidenceLog:
        """The log with the claimed stories in it, or else with the refusal."""
        stories = self._claim.stories
        done = {story.key for story in (*stories, *(each for each in self._claim.among if each.status == COMPLETE))}
        why = why_red_refuses(self._trials.before, self._results, self._binder, done)
        red = next((result for result in self._results if not result.passed), None)
        # A request is its own finish, which needs everything green.
        if red and (why is not None or REQUEST in stories):
            reason = "; ".join(filter(None, [f"{red.command} {red.result}", why]))
            refusal = Refusal([story.key for story in stories], [reason], red.output, is_for_red_suite=True)
            return self._log._replace(refusal=refusal)
        self._now = self._trials.save_tree()
        for story in stories:
            if refused := self._refusal_by_checks(story, self._log.tree):
                return refused
        graded = self._examine()
        if lacking := list(self._lacking_tests(graded)):
            reason = (
                "the grade tested is required, so write a test with an assertion that fails without the story's code"
            )
            return self._refused(
                lacking, [f"{reason}, with the story's id in its name" if len(stories) > 1 else reason]
            )
        return self._telling(stories) or self._accepted(stories, graded)

    def of_finish(self) -> EvidenceLog:
        """The log once the finish is judged: what changed after the last story, and every done story's checks."""
        log, done = self._log, self._claim.stories
        self._now = self._trials.save_tree()
        by_key = {story.key: story for story in done}
        worked_on = [by_key[key] for key, evidence in log.stories.items() if key in by_key and evidence.after]
        last = (worked_on or done)[-1]
        unjudged = StoryEvidence("", Grade.PASSING if self._results else Grade.MARKED)
        graded = [log.stories.get(story.key) or unjudged._replace(id=story.id, title=story.title) for story in done]
        for story, evidence in zip(done, graded, strict=True):
            is_due = not self._now or evidence.checked_at != self._now
            if is_due and (refused := self._refusal_by_checks(story, self._now)):
                return refused
        if log.tree and self._now not in ("", log.tree):
            try:
                self._review_change([last], self._trials.change(log.tree, self._now))
            except NotCheckedError as error:
                self._note([last], ReviewKind.NOT_CHECKED, f"not checked: what changed after it, since {error}")
        undone = undone_stories(self._trials.trees, self._trials.rules, log, "", self._now) if self._now else []
        text = "it is marked done, but every file that it changed is back as it was"
        self._note([by_key[key] for key in undone if key in by_key], ReviewKind.NO_CHANGE, text)
        for place, (story, evidence) in enumerate(zip(done, graded, strict=True)):
            # One that was done before launch has now passed its own check, if it has one.
            is_raised = evidence.grade is Grade.MARKED and self._checks_of(story)
            graded[place] = evidence._replace(
                grade=Grade.PASSING if is_raised else evidence.grade, checked_at=self._now
            )
        return self._telling([last]) or self._accepted(done, graded)
