"""Binding checks to stories before their work, and telling whether one passes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ralph_check.evidence.story_checks.bindings import Binder, commands_of
from ralph_check.evidence.story_checks.named_files import named_files
from ralph_check.model.evidence import BoundCheck
from ralph_check.model.results import Report, ReportedTest, Verification
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.model import Story
from ralph_check.test_runners.reports import FAILURES, failures, has_passed, passes
from ralph_check.test_runners.selection import selector
from ralph_check.vocabulary import Author, ReportedAs


def bind_tests(command: str, author: Author, tree: str, tests: Sequence[ReportedTest]) -> BoundCheck:
    """The check that some tests of a verify command make up, as they have just run."""
    red = [test for test in tests if test.outcome in (*FAILURES, ReportedAs.EXPECTED_FAILURE)]
    return BoundCheck(
        command,
        author,
        tree,
        failed_then=bool(red),
        had_report=True,
        in_suite=True,
        tests=[test.id for test in red],
        files=sorted({test.file for test in red} - {""}),
    )


def bind_command(root: Path, result: Verification, author: Author, files: set[str]) -> BoundCheck:
    """The check that a story's own command is, as it has just run among the project's `files`."""
    named = named_files(result.command, root, files)
    # It is no failure to find no test, or to run out of time.
    has_nothing_to_run = bool(named.missing) or (result.report is not None and not failures(result.report))
    return BoundCheck(
        result.command,
        author,
        failed_then=not result.passed and not result.timed_out and not has_nothing_to_run,
        had_report=result.report is not None,
        files=named.own,
    )


def checks_of(
    stories: Sequence[Story], terms: EvidenceTerms, bound: Mapping[str, Sequence[BoundCheck]]
) -> dict[str, list[BoundCheck]]:
    """Each story's checks. One that was added to the plan after launch may have a command that was never bound."""
    checks = {}
    for story in stories:
        own = bound.get(story.key, ())
        known = {check.command for check in own if not check.in_suite}
        commands = commands_of(terms, story).items()
        checks[story.key] = [*own, *(BoundCheck(each, author) for each, author in commands if each not in known)]
    return checks


class StoryCheck:
    """A check, as it concerns one story."""

    def __init__(self, check: BoundCheck, story: Story, binder: Binder) -> None:
        self.bound, self.story, self._binder = check, story, binder
        self.selection = sorted({selector(each) for each in check.tests}) if check.in_suite and check.files else []

    def _is_ours(self, test: ReportedTest) -> bool:
        return self.bound.author is Author.AGENT or self.story.key in self._binder.stories_of(test)

    def _entries(self, report: Report, test_id: str) -> Report:
        if test_id in report:
            return {test_id: report[test_id]}
        # It may stand for a file that would not load then, whose tests we can see only now.
        return {test.id: test for test in report.values() if test.file == test_id and self._is_ours(test)}

    def tests_in(self, result: Verification) -> list[ReportedTest]:
        """Its tests that pass in a run."""
        report = result.report or {}
        if not self.bound.tests:
            return passes(report)
        return [test for test_id in self.bound.tests for test in passes(self._entries(report, test_id))]

    def _shortfalls(self, report: Report) -> Iterator[str]:
        for test_id in (each for each in self.bound.tests if not has_passed(report, each)):
            entries = self._entries(report, test_id)
            if failures(entries) or not passes(entries):
                yield test_id

    def passes(self, result: Verification) -> bool:
        """Whether it passes in a run."""
        if self.bound.tests:
            return not any(self._shortfalls(result.report or {}))
        return result.passed and (result.report is not None or not self.bound.had_report)
