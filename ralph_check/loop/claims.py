"""What a run does with a judge's findings: it sends the story back, or accepts it with its grade and review items."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ralph_check.evidence.binding import criteria_without_test
from ralph_check.evidence.bound_checks import checks_of
from ralph_check.evidence.case import Before, Claim, Occasion
from ralph_check.evidence.judge import judge
from ralph_check.evidence.lost_work import undone_stories
from ralph_check.evidence.test_reports import merged, passes
from ralph_check.evidence.trials import NotCheckedError, Trials
from ralph_check.evidence.verify import Verifier
from ralph_check.ledger.records import Terms
from ralph_check.ledger.saved_trees import trees_of, trials_folder
from ralph_check.ledger.suites import load_memory, load_suite, save_memory, save_suite
from ralph_check.loop.terms import file_rules
from ralph_check.model.evidence import EvidenceLog, Refusal, StoryEvidence
from ralph_check.model.findings import (
    MOST_NAMED,
    CheckChangedItsMind,
    CheckFails,
    CheckMet,
    FailedWithoutTheCode,
    Finding,
    NotTried,
    Objection,
    ReviewItem,
    Support,
    WorkUndone,
    by_story,
)
from ralph_check.model.grades import grade, highest, lowest
from ralph_check.model.results import ReportedTest, all_green
from ralph_check.plans.model import Story
from ralph_check.system.folders import short_name
from ralph_check.system.project import Project
from ralph_check.vocabulary import Grade, ReviewKind

_ALWAYS_TOLD = (ReviewKind.EARLIER_TEST, ReviewKind.CHECK_CHANGED)


def verifier_for(project: Project, terms: Terms) -> Verifier:
    """How a run's commands are run."""
    return Verifier(project.root, terms.verify_timeout, terms.evidence.junit)


def trials_for(project: Project, terms: Terms, log: EvidenceLog, verifier: Verifier, run_id: str = "") -> Trials:
    """What one judgement works with. Given a run, it reuses the results that `remember` has kept for that."""
    root, name = project.root, f"{run_id}-{short_name(verifier.root)}"
    trials = Trials(
        verifier,
        terms.standards,
        trees_of(root, None if verifier.root == root else verifier.root),
        file_rules(project, terms, log),
        trials_folder(root),
        with_reports=load_suite(root, log.suite).reports.keys(),
        earlier=functools.partial(load_memory, root, name) if run_id else None,
    )
    trials.workspace = log.workspace
    return trials


def remember(project: Project, run_id: str, trials: Trials, with_failures: bool) -> None:
    """Keep a judgement's results. A failure that the agent must mend is left out: its cause may lie elsewhere."""
    if (memory := trials.known.for_later(with_failures)) is not None:
        save_memory(project.root, f"{run_id}-{short_name(trials.root)}", memory)


def leaves_nothing_to_mend(log: EvidenceLog) -> bool:
    """Whether the same claim, on the same files, would be accepted."""
    return log.refusal is None or log.refusal.is_a_telling


class Telling(NamedTuple):
    """Whether the agent can be sent back for what would otherwise go to a person."""

    is_possible: bool = True
    """An iteration is left in which it could act."""
    closing: bool = True
    """The iteration is over, so what it is told reaches it only with its next prompt."""


def _evidence(story: Story, own: Sequence[Finding], marked: Sequence[ReportedTest]) -> StoryEvidence:
    """What its own findings say of a story. `marked` are the passing tests that have a marker."""
    met = [each for each in own if isinstance(each, CheckMet)]
    support: Sequence[Support] = met or [each for each in own if isinstance(each, FailedWithoutTheCode)]
    return StoryEvidence(
        id=story.id,
        grade=grade(each for each in own if isinstance(each, Support)),
        title=story.title,
        tests=[name for each in support for name in each.tests][:MOST_NAMED],
        files=list(dict.fromkeys(path for each in support for path in each.files))[:MOST_NAMED],
        authors=list(dict.fromkeys(each.author for each in met)),
        criteria_without_test=criteria_without_test(story, marked),
        not_tried=next((each for each in own if isinstance(each, NotTried)), None),
        was_built=True,
    )


class Settlement:
    """One judgement of a run's stories. `among` are all that are in scope."""

    def __init__(
        self, project: Project, log: EvidenceLog, trials: Trials, among: Sequence[Story], telling: Telling
    ) -> None:
        self._project, self._log, self._trials, self._among, self._telling = project, log, trials, among, telling
        self._changes: dict[str, Collection[str]] = {}

    def _judge(self, stories: Sequence[Story], checked: Sequence[Story], occasion: Occasion) -> list[Finding]:
        log, terms = self._log, self._trials.terms
        claim = Claim(stories, self._among, checks_of(checked, terms.evidence, log.checks), occasion)
        findings = judge(Before(log.tree, load_suite(self._project.root, log.suite)), self._trials, claim, terms)
        return list(dict.fromkeys([*findings, *self._found_before(stories)]))

    def _differs(self, tree: str, paths: Sequence[str] = ()) -> bool:
        """Whether the work, or some files of it, may have changed since a tree."""
        if tree not in self._changes:
            try:
                self._changes[tree] = self._trials.change(tree, self._trials.tree).edits
            except NotCheckedError:
                return True
        return any(path in self._changes[tree] for path in paths) if paths else bool(self._changes[tree])

    def _found_before(self, stories: Sequence[Story]) -> Iterator[Finding]:
        """What was found of these very files stays found, whatever a second judgement makes of them."""
        for story in stories:
            for finding in self._log.claims.get(story.key, ()):
                if isinstance(finding, ReviewItem) and not self._differs(finding.after):
                    yield finding.replace(story=story.id)
                elif isinstance(finding, CheckFails) and finding.after == self._trials.tree != "":
                    yield CheckChangedItsMind(story=story.id)

    def _sent_back(self, stories: Sequence[Story], findings: Sequence[Finding]) -> EvidenceLog:
        claims, keys, found = dict(self._log.claims), [], by_story(findings)
        for story in stories:
            if own := found[story.id]:
                told = [each for each in claims.get(story.key, ()) if isinstance(each, ReviewItem) and each not in own]
                claims[story.key] = [*own, *told]
                keys.append(story.key)
        return self._log._replace(refusal=Refusal(keys, findings), claims=claims, workspace=self._trials.workspace)

    def _refused(self, stories: Sequence[Story], findings: Sequence[Finding]) -> EvidenceLog | None:
        """A story is sent back for any objection, and once for what would go to a person unless it is mended."""
        log = self._log
        if objections := [each for each in findings if isinstance(each, Objection)]:
            return self._sent_back(stories, objections)
        is_strict = self._trials.terms.evidence.require is not None
        items = [each for each in findings if isinstance(each, ReviewItem)]
        items = [
            each
            for each in items
            if each.kind in _ALWAYS_TOLD or (is_strict and each.kind is not ReviewKind.NOT_CHECKED)
        ]
        told = {
            (story.id, each.kind)
            for story in stories
            for each in log.claims.get(story.key, ())
            if isinstance(each, ReviewItem)
        }
        has_news = any((each.story, each.kind) not in told for each in items)
        # The check that opens an iteration comes before the agent has acted on what the last one ended with.
        is_too_early = log.has_unread_news and not self._telling.closing
        if items and self._telling.is_possible and (has_news or is_too_early):
            return self._sent_back(stories, items)._replace(has_unread_news=self._telling.closing)
        return None

    def _is_unmended(self, item: ReviewItem) -> bool:
        """Of a story that has been built again: whether an item from last time still holds."""
        return self._differs(item.before, item.files) if item.files else item.kind is not ReviewKind.NO_CHANGE

    def _accepted(self, graded: Mapping[Story, StoryEvidence], findings: Sequence[Finding]) -> EvidenceLog:
        log, results = self._log, self._trials.verify()
        judged, former, found = dict(log.stories), list(log.former), by_story(findings)
        for story, evidence in graded.items():
            last_time = [each for each in former if (each.id, each.title) == (story.id, story.title)]
            former = [each for each in former if each not in last_time]
            items = [item for each in last_time for item in each.review if self._is_unmended(item)]
            items += [each for each in found[story.id] if isinstance(each, ReviewItem)]
            judged[story.key] = evidence._replace(review=list(dict.fromkeys([*evidence.review, *items])))
        return log._replace(
            tree=self._trials.tree,
            suite=save_suite(self._project.root, self._trials.suite_state(results)),
            is_green=all_green(results),
            workspace=self._trials.workspace,
            stories=judged,
            former=former,
            claims={key: findings for key, findings in log.claims.items() if key not in judged},
            has_unread_news=False,
            refusal=None,
        )

    def _with_grades_of_parts(self, graded: dict[Story, StoryEvidence]) -> None:
        """A story that is no more than its parts is known as well as the least of them."""
        known = {**self._log.stories, **{story.key: each for story, each in graded.items()}}
        claimed = {story.key for story in graded}
        for story in (story for story in reversed(graded) if story.parts):
            if claimed.isdisjoint(story.parts) and self._differs(self._log.tree):
                continue
            own = graded[story]
            # A part that was done before the run has had no judgement.
            parts = [known[key].grade if key in known and not known[key].review else own.grade for key in story.parts]
            graded[story] = known[story.key] = own._replace(grade=highest(own.grade, lowest(*parts)))

    def of_claim(self, stories: Sequence[Story]) -> EvidenceLog:
        """The log with these stories in it, or else with their refusal. Raises OutOfTimeError as `judge` does."""
        findings = self._judge(stories, stories, Occasion.STORY)
        if refused := self._refused(stories, findings):
            return refused
        found, now = by_story(findings), self._trials.tree
        marked = [test for test in passes(merged(self._trials.verify())) if test.markers]
        graded = {
            story: _evidence(story, found[story.id], marked)._replace(before=self._log.tree, after=now, checked_at=now)
            for story in stories
        }
        self._with_grades_of_parts(graded)
        return self._accepted(graded, findings)

    def of_finish(self, done: Sequence[Story]) -> EvidenceLog:
        """The same for the finish: what changed after the last story, and every done story's checks."""
        log, trials, now = self._log, self._trials, self._trials.tree
        by_key = {story.key: story for story in done}
        worked_on = [by_key[key] for key, evidence in log.stories.items() if key in by_key and evidence.after]
        last = (worked_on or done)[-1]
        due = [
            each for each in done if not now or each.key not in log.stories or log.stories[each.key].checked_at != now
        ]
        findings = self._judge([*(story for story in done if story is not last), last], due, Occasion.FINISH)
        undone = undone_stories(trials.trees, trials.rules, log, "", now) if now else []
        findings += [WorkUndone(story=by_key[key].id, after=now) for key in undone if key in by_key]
        if refused := self._refused(done, findings):
            return refused
        # One that was done before launch has now passed the verify commands, or its own check.
        supported = {each.story for each in findings if isinstance(each, Support)}
        graded = {}
        for story in done:
            known = log.stories.get(story.key) or StoryEvidence(story.id, Grade.MARKED, story.title)
            least = Grade.PASSING if trials.terms.verify or story.id in supported else Grade.MARKED
            graded[story] = known._replace(grade=highest(known.grade, least), checked_at=now)
        return self._accepted(graded, findings)
