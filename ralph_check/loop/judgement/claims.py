"""What is done with a judge's findings: the story is sent back, or accepted with its grade and review items."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ralph_check.completion.plan_drift import as_asked
from ralph_check.evidence.case import Before, Claim, Occasion
from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.changes.lost_work import undone_stories
from ralph_check.evidence.commands.trials import NotCheckedError, Trials
from ralph_check.evidence.judge import judge
from ralph_check.evidence.signs.in_change import Signs
from ralph_check.evidence.story_checks.bindings import tests_by_criterion
from ralph_check.evidence.story_checks.bound_checks import checks_of
from ralph_check.evidence.story_checks.test_tasks import last_builder
from ralph_check.evidence.story_checks.tests_first import awaited, with_test_tasks, without_met
from ralph_check.ledger.records import Run
from ralph_check.ledger.suites import load_refused_marks, load_suite, save_suite
from ralph_check.loop.judgement.feedback import FeedbackContext, lacks_a_test, sent_back, told
from ralph_check.loop.judgement.reviewer_rounds import ReviewerRounds, after_later_work
from ralph_check.model.evidence import EvidenceLog, StoryEvidence
from ralph_check.model.findings import (
    MOST_NAMED,
    BuiltEarlier,
    CheckChangedItsMind,
    CheckFails,
    ChecklistOpen,
    CheckMet,
    FailedWithoutTheCode,
    Finding,
    FromReviewer,
    NoTestShowsIt,
    NotTried,
    Objection,
    PassedOnRetry,
    ReviewItem,
    Sign,
    Support,
    WorkUndone,
    by_story,
)
from ralph_check.model.grades import grade, highest, lowest
from ralph_check.model.results import ReportedTest, SuiteState, all_green
from ralph_check.plans.model import REQUEST, Story
from ralph_check.plans.named_in_request import tasks_left
from ralph_check.plans.story_names import name_of
from ralph_check.reviewer.reviewer_call import Reviewer
from ralph_check.system.project import Project
from ralph_check.system.text import one_line
from ralph_check.test_runners.reports import merged, passes
from ralph_check.vocabulary import Grade, ReviewKind


def _evidence(story: Story, own: Sequence[Finding], marked: Sequence[ReportedTest]) -> StoryEvidence:
    """What its own findings say of a story. `marked` are the passing tests that have a marker."""
    met = [each for each in own if isinstance(each, CheckMet)]
    support: Sequence[Support] = met or [each for each in own if isinstance(each, FailedWithoutTheCode)]
    bound = tests_by_criterion(story, marked)
    return StoryEvidence(
        id=story.id,
        grade=grade(each for each in own if isinstance(each, Support)),
        title=story.title,
        tests=[name for each in support for name in each.tests][:MOST_NAMED],
        files=list(dict.fromkeys(path for each in support for path in each.files))[:MOST_NAMED],
        authors=list(dict.fromkeys(each.author for each in met)),
        criteria_without_test=[number for number, tests in bound.items() if not tests],
        tests_by_criterion={str(number): tests[:MOST_NAMED] for number, tests in bound.items() if tests},
        not_tried=next((each for each in own if isinstance(each, NotTried)), None),
        review=[each for each in own if isinstance(each, ReviewItem)],
        flaky=[name for each in own if isinstance(each, PassedOnRetry) for name in each.tests],
        was_built=True,
    )


def _with_items(found: StoryEvidence, items: Sequence[ReviewItem]) -> StoryEvidence:
    return found._replace(review=list(dict.fromkeys([*found.review, *items])))


class ClaimContext(NamedTuple):
    """What a settlement needs beside the log. Stories go by `Story.key`."""

    among: Sequence[Story]
    """All that are in scope."""
    at_launch: Mapping[str, Story]
    suite: Callable[[], SuiteState]
    """Gives the state of the suite on the log's tree."""
    keep_suite: Callable[[SuiteState], str] = lambda _: ""
    """Saves the next such state, and returns its name."""
    refused_marks: Mapping[str, Sequence[Finding]] = {}
    request: str = ""
    """What the run was asked for, if it has no plan."""


class Settlement:
    """One judgement of some stories, against all that the `log` knows."""

    def __init__(
        self,
        log: EvidenceLog,
        context: ClaimContext,
        trials: Trials,
        feedback: FeedbackContext,
        reviewer: Reviewer | None = None,
    ) -> None:
        self._log, self._context = log, context
        self._among, self._at_launch = context.among, context.at_launch
        self._trials, self._feedback, self._reviewer = trials, feedback, reviewer
        self._checks = log.checks

    def _previous(self) -> tuple[Story, StoryEvidence] | None:
        """Stories that changed nothing share the `before` of the change that holds their work, and come after it."""
        built = [(key, each) for key, each in self._log.stories.items() if each.is_of_this_run]
        for key, found in built:
            _, last = built[-1]
            if found.before == last.before and key in self._at_launch:
                return self._at_launch[key], found
        return None

    def _claim(self, stories: Sequence[Story], checked: Sequence[Story], occasion: Occasion) -> Claim:
        log, marks = self._log, self._context.refused_marks
        return Claim(
            stories,
            self._among,
            checks=checks_of(checked, self._trials.terms.evidence, self._checks),
            occasion=occasion,
            at_launch=self._at_launch,
            sent_back_for={each.key: [*log.claims.get(each.key, ()), *marks.get(each.key, ())] for each in stories},
            previous=self._previous(),
            awaited=awaited(self._checks, stories),
            changes_tests=self._feedback.changes_tests,
        )

    @functools.cached_property
    def _before(self) -> Before:
        return Before(self._log.tree, self._context.suite())

    def _as_asked(self, stories: Sequence[Story]) -> list[Story]:
        """In their words at launch, so that the agent cannot make a test task of one."""
        return [self._at_launch.get(each.key, each._replace(title=""))._replace(status=each.status) for each in stories]

    def _judge(self, claim: Claim) -> list[Finding]:
        findings = judge(self._before, self._trials, claim, self._trials.terms)
        return list(dict.fromkeys([*findings, *self._found_before(claim.stories)]))

    @functools.cached_property
    def _change(self) -> Change | None:
        """The work under judgement, if it is known."""
        with contextlib.suppress(NotCheckedError):
            return self._trials.change(self._log.tree, self._trials.tree)
        return None

    def _differs(self, tree: str, paths: Sequence[str] = ()) -> bool:
        """Whether the work, or some files of it, may have changed since a tree."""
        try:
            edits = self._trials.change(tree, self._trials.tree).edits
        except NotCheckedError:
            return True
        return any(path in edits for path in paths) if paths else bool(edits)

    def _found_before(self, stories: Sequence[Story]) -> Iterator[Finding]:
        """What was found of these very files stays found, whatever a second judgement makes of them."""
        for story in stories:
            for finding in self._log.claims.get(story.key, ()):
                # The plan's marks and words are no part of the work, and are simply read again.
                is_of_the_work = isinstance(finding, ReviewItem) and finding.kind is not ReviewKind.LEFT_UNDONE
                if is_of_the_work and not self._differs(finding.after):
                    yield finding.replace(story=story.id)
                elif isinstance(finding, CheckFails) and finding.after == self._trials.tree != "":
                    yield CheckChangedItsMind(story=story.id)

    @property
    def _log_so_far(self) -> EvidenceLog:
        log = self._log._replace(workspace=self._trials.workspace)
        return log._replace(reviewer=self._reviewer.log) if self._reviewer else log

    def _objected_to(self, stories: Sequence[Story], findings: Sequence[Finding]) -> EvidenceLog | None:
        objections = [each for each in findings if isinstance(each, Objection)]
        return sent_back(self._log_so_far, stories, objections) if objections else None

    def _told(self, stories: Mapping[Story, StoryEvidence], findings: Sequence[Finding]) -> EvidenceLog | None:
        return told(self._log_so_far, stories, findings, self._trials.terms, self._feedback)

    def _rounds(self, judged: Mapping[str, StoryEvidence]) -> ReviewerRounds | None:
        stories = {each.key: self._at_launch.get(each.key, each) for each in self._among}
        return ReviewerRounds(self._reviewer, self._trials, stories, judged) if self._reviewer else None

    def _is_unmended(self, item: ReviewItem, found: StoryEvidence) -> bool:
        """Of a story that has been built again: whether an item from last time still holds."""
        if isinstance(item, FromReviewer):
            return found.opinion is None
        if isinstance(item, Sign):
            return not self._is_taken_out(item)
        if item.files:
            return self._differs(item.before, item.files)
        return item.kind not in (ReviewKind.NO_CHANGE, ReviewKind.LEFT_UNDONE)

    @functools.cached_property
    def _signs(self) -> Signs | None:
        return Signs(self._change) if self._change else None

    def _is_taken_out(self, item: ReviewItem) -> bool:
        """One story may lay a stub down that a later one fills in."""
        change = self._change
        if not isinstance(item, Sign) or change is None or item.files[0] not in change.edits:
            return False
        is_test_removed = item.kind is ReviewKind.TEST_SWITCHED_OFF and change.tests_gained < 0
        return not is_test_removed and self._signs is not None and self._signs.takes_out(item)

    def earlier_stories(self, items: Sequence[ReviewItem] = ()) -> dict[str, StoryEvidence]:
        """Those that were accepted before, as the work under judgement leaves them. It has these `items`."""
        judged, change = dict(self._log.stories), self._change
        if change is None or not change.edits:
            return judged
        for key, found in judged.items():
            found = found._replace(review=[item for item in found.review if not self._is_taken_out(item)])
            judged[key] = after_later_work(self._trials, found, change, items)
        return judged

    def _accepted(self, judged: Mapping[str, StoryEvidence], stories: Sequence[Story]) -> EvidenceLog:
        log, results, judged = self._log_so_far, self._trials.verify(), dict(judged)
        former = list(log.former)
        for story in stories:
            last_time = [each for each in former if (each.id, each.title) == (story.id, story.title)]
            former = [each for each in former if each not in last_time]
            found = judged[story.key]
            items = [item for each in last_time for item in each.review if self._is_unmended(item, found)]
            judged[story.key] = _with_items(found, items)
        if change := self._change:
            former = [after_later_work(self._trials, each, change, ()) for each in former]
        suite = self._trials.suite_state(results)
        unused = {key: opinions for key, opinions in log.reviewer.opinions.items() if key not in judged}
        return log._replace(
            tree=self._trials.tree,
            suite=self._context.keep_suite(suite),
            old_failures=suite.red_since_launch[:MOST_NAMED],
            is_green=all_green(results),
            checks=without_met(self._checks, stories),
            stories=judged,
            former=former,
            claims={key: findings for key, findings in log.claims.items() if key not in judged},
            reviewer=log.reviewer._replace(opinions=unused),
            has_unread_news=False,
            refusal=None,
        )

    def _with_earlier_building(self, found: StoryEvidence) -> StoryEvidence:
        """A story that was opened again is all of its changes, and keeps a grade whose tests are as they were."""
        last = next((each for each in self._log.former if (each.id, each.title) == (found.id, found.title)), None)
        if last is None or not last.changes or not self._has_trees(last.changes):
            return found
        found = found._replace(earlier_changes=last.changes)
        results = self._trials.verify()
        passing = {*(each.command for each in results if each.passed), *(each.id for each in passes(merged(results)))}
        is_as_it_was = last.files and passing.issuperset(last.tests) and not self._differs(last.after, last.files)
        if is_as_it_was and last.grade.rank > found.grade.rank:
            return found._replace(grade=last.grade, tests=last.tests, files=last.files, authors=last.authors)
        return found

    def _has_trees(self, changes: Sequence[tuple[str, str]]) -> bool:
        try:
            return all(self._trials.change(*pair) for pair in changes)
        except NotCheckedError:
            return False

    def _with_grades_of_parts(self, graded: dict[Story, StoryEvidence]) -> None:
        """A story that is no more than its parts is known as well as the least of those that need a test."""
        known = {**self._log.stories, **{story.key: each for story, each in graded.items()}}
        claimed = {story.key for story in graded}
        for story in (story for story in reversed(graded) if story.parts):
            if claimed.isdisjoint(story.parts) and self._differs(self._log.tree):
                continue
            own = graded[story]
            # A part that was done before the run has had no judgement.
            parts = [known[key] if key in known and not known[key].review else own for key in story.parts]
            grades = [part.grade for part in parts if part.needs_test or part.grade.rank > Grade.PASSING.rank]
            own = own._replace(grade=highest(own.grade, lowest(*grades))) if grades else own
            graded[story] = known[story.key] = own._replace(has_nothing_to_test=not grades)

    def _read(self, graded: dict[Story, StoryEvidence]) -> None:
        rounds = self._rounds({**self._log.stories, **{story.key: each for story, each in graded.items()}})
        if rounds is None:
            return
        for story, found in graded.items():
            # What the reviewer said of these very files in an earlier launch stands beside what it says now.
            standing = [item for item in found.review if isinstance(item, FromReviewer)]
            found = rounds.read(story.key, found)
            if found.opinion is None:
                standing = [each for each in self._log.claims.get(story.key, ()) if isinstance(each, FromReviewer)]
            graded[story] = _with_items(found, standing)

    def _text_before(self, path: str) -> str:
        """A file as it was before the work under judgement; empty unless that has changed it."""
        if self._change is None or path not in self._change.edits:
            return ""
        return self._change.texts([path])[path][0]

    def _open_checklists(self) -> Iterator[Finding]:
        for path, tasks in tasks_left(self._trials.root, self._context.request, self._text_before).items():
            first = [one_line(name_of(each.ref, each.title), 80) for each in tasks[:3]]
            yield ChecklistOpen(story=REQUEST.id, path=path, count=len(tasks), tasks=first)

    def _missing_tests(self, graded: Mapping[Story, StoryEvidence]) -> Iterator[Finding]:
        # Nobody can write a test that fails without a change to a README.
        is_testable = self._change is None or any(not path.endswith((".md", ".rst")) for path in self._change.edits)
        for story, found in graded.items():
            if is_testable and lacks_a_test(story, found, self._trials.terms):
                yield NoTestShowsIt(story=story.id, needs_id=len(graded) > 1, after=self._trials.tree)

    def of_claim(self, stories: Sequence[Story]) -> EvidenceLog:
        """The log with these stories in it, or else with their refusal. Raises OutOfTimeError as `judge` does."""
        asked, among = self._as_asked(stories), self._as_asked(self._among)
        self._checks = with_test_tasks(self._log.checks, asked, among, self._before, self._trials)
        claim = self._claim(stories, stories, Occasion.STORY)
        findings = [*self._judge(claim), *self._open_checklists()]
        if refused := self._objected_to(stories, findings):
            return refused
        found, now = by_story(findings), self._trials.tree
        marked = [test for test in passes(merged(self._trials.verify())) if test.markers]
        has_code = self._change is None or bool(self._change.product_code)
        graded = {}
        for story, as_at_launch in zip(stories, asked, strict=True):
            own = found[story.id]
            wrote_check = bool(claim.awaited) and last_builder(as_at_launch, among) is not None
            before = next((each.before for each in own if isinstance(each, BuiltEarlier)), self._log.tree)
            graded[story] = _evidence(story, own, marked)._replace(
                before=before,
                after=now,
                checked_at=now,
                has_nothing_to_test=wrote_check or (claim.is_checkpoint(story) and not has_code),
            )
        graded = {story: self._with_earlier_building(each) for story, each in graded.items()}
        self._read(graded)
        self._with_grades_of_parts(graded)
        items = [item for each in graded.values() for item in each.review]
        if refused := self._told(graded, [*items, *self._missing_tests(graded)]):
            return refused
        judged = self.earlier_stories(items) | {story.key: each for story, each in graded.items()}
        return self._accepted(judged, stories)

    def _with_late_work(self, found: StoryEvidence) -> StoryEvidence:
        """The last story answers for what was changed after it, which its reader has not seen."""
        if not found.is_of_this_run or not self._differs(self._log.tree):
            return found
        return found.outdated()._replace(after=self._trials.tree)

    def of_finish(self, done: Sequence[Story]) -> EvidenceLog:
        """The same for the finish: what changed after the last story, and every done story's checks."""
        log, trials, now = self._log, self._trials, self._trials.tree
        by_key = {story.key: story for story in done}
        worked_on = [by_key[key] for key, each in log.stories.items() if key in by_key and each.is_of_this_run]
        last = (worked_on or done)[-1]
        due = [
            each for each in done if not now or each.key not in log.stories or log.stories[each.key].checked_at != now
        ]
        in_order = [*(story for story in done if story is not last), last]
        findings = self._judge(self._claim(in_order, due, Occasion.FINISH))
        undone = undone_stories(trials.trees, trials.rules, log, "", now) if now else []
        findings += [WorkUndone(story=by_key[key].id, after=now) for key in undone if key in by_key]
        if refused := self._objected_to(done, findings):
            return refused
        judged = self.earlier_stories()
        on_record = {item for each in judged.values() for item in each.review}
        findings = [each for each in findings if each not in on_record]
        found = by_story(findings)
        for story in done:
            own = found[story.id]
            known = judged.get(story.key) or StoryEvidence(story.id, Grade.MARKED, story.title)
            if story is last:
                known = self._with_late_work(known)
            # One that was done before launch has now passed the verify commands, or its own check.
            has_passed = trials.terms.verify or any(isinstance(each, Support) for each in own)
            known = known._replace(grade=highest(known.grade, Grade.PASSING if has_passed else Grade.MARKED))
            items = [each for each in own if isinstance(each, ReviewItem)]
            judged[story.key] = _with_items(known._replace(checked_at=now), items)
        rounds = self._rounds(judged)
        read = rounds.read_again(list(by_key)) if rounds else {}
        findings += [item for each in read.values() for item in each.review if isinstance(item, FromReviewer)]
        judged |= read
        return self._told({story: judged[story.key] for story in done}, findings) or self._accepted(judged, done)


def settlement_in(
    project: Project,
    run: Run,
    among: Sequence[Story],
    trials: Trials,
    feedback: FeedbackContext,
    reviewer: Reviewer | None,
) -> Settlement:
    """A settlement against a run's own log. `among` are all the stories in its scope."""
    root, log = project.root, run.evidence or EvidenceLog()
    context = ClaimContext(
        among,
        at_launch=as_asked(run, among),
        suite=functools.partial(load_suite, root, log.suite),
        keep_suite=functools.partial(save_suite, root),
        refused_marks=load_refused_marks(root, run.id),
        request="" if run.terms.plan_format else run.terms.request,
    )
    return Settlement(log, context, trials, feedback, reviewer)
