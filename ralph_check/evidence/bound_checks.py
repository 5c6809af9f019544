"""Binding checks to stories before their work, and running each in the form that it had then."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ralph_check.evidence.binding import Binder
from ralph_check.evidence.change import Change
from ralph_check.evidence.named_files import named_files
from ralph_check.evidence.test_reports import FAILURES, failures, has_passed, passes
from ralph_check.evidence.trials import NotCheckedError, Trials, not_in_a_workspace
from ralph_check.evidence.verify import Verification
from ralph_check.ledger.evidence import BoundCheck, Report, ReportedTest
from ralph_check.plans.model import Story
from ralph_check.system.text import some_of
from ralph_check.tree.globs import covers
from ralph_check.tree.saved import Version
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


def bind_command(trials: Trials, result: Verification, author: Author, files: set[str]) -> BoundCheck:
    """The check that a story's own command is, as it has just run among the project's `files`."""
    named = named_files(result.command, trials.root, files)
    # It is no failure to find no test, or to run out of time.
    has_nothing_to_run = bool(named.missing) or (result.report is not None and not failures(result.report))
    return BoundCheck(
        result.command,
        author,
        failed_then=not result.passed and not result.timed_out and not has_nothing_to_run,
        had_report=result.report is not None,
        files=named.own,
    )


class CheckOutcome(Enum):
    """How a bound check does now."""

    PASSED = auto()
    FAILED = auto()
    FLAKY = auto()
    ONLY_AS_CHANGED = auto()
    """It passes as the project stands, but not with the files around it as they were."""
    NOT_CHECKED = auto()


class CheckResult(NamedTuple):
    """A bound check's outcome, with what to say of any but a pass."""

    outcome: CheckOutcome
    text: str = ""
    output: str = ""


def check_names(check: BoundCheck) -> Sequence[str]:
    """What people know a check by."""
    return check.tests or [check.command]


class CheckRun:
    """One story's check, on the tree `now`. `results` are those of the verify commands on that tree."""

    def __init__(
        self, trials: Trials, check: BoundCheck, story: Story, binder: Binder, now: str, results: Sequence[Verification]
    ) -> None:
        self._trials, self._check, self._story, self._binder, self._now = trials, check, story, binder, now
        self._in_suite = next((each for each in results if check.in_suite and each.command == check.command), None)
        self._selection = check.files if check.in_suite else ()
        self._name = f"its check ({some_of(list(check_names(check)), 2)})"

    def _shortfalls(self, report: Report) -> Iterator[str]:
        for test_id in self._check.tests:
            if has_passed(report, test_id):
                continue
            # The entry may stand for a file that would not load then, whose tests we can see only now.
            in_file = {test.id: test for test in report.values() if test.file == test_id and self._is_ours(test)}
            if test_id in report or failures(in_file) or not passes(in_file):
                yield test_id

    def _is_ours(self, test: ReportedTest) -> bool:
        return self._check.author is Author.AGENT or self._story.key in self._binder.stories_of(test)

    def _passes(self, result: Verification) -> bool:
        if self._check.tests:
            return not any(self._shortfalls(result.report or {}))
        return result.passed and (result.report is not None or not self._check.had_report)

    def _run_in_workspace(self, tree: str, instead: dict[str, Version]) -> Verification:
        return self._trials.in_workspace(tree, [self._check.command], instead, self._selection)[0]

    def _run(self, instead: dict[str, Version]) -> Verification:
        if instead:
            return self._run_in_workspace(self._now, instead)
        return self._trials.verifier.run(self._check.command, self._check.had_report, self._selection)

    def _failed(self, result: Verification, form: str = "") -> CheckResult:
        how = "" if self._check.tests else f": {result.result}"
        return CheckResult(CheckOutcome.FAILED, f"{self._name} fails{form}{how}", result.output)

    def _flaky(self, result: Verification) -> CheckResult:
        return CheckResult(CheckOutcome.FLAKY, f"{self._name} passes only sometimes", result.output)

    def _again(self, instead: dict[str, Version]) -> CheckResult:
        """A second run of a check that has passed once."""
        second = self._run(instead)
        return CheckResult(CheckOutcome.PASSED) if self._passes(second) else self._flaky(second)

    def _as_it_stands(self) -> CheckResult:
        first = self._in_suite or self._run({})
        return self._again({}) if self._passes(first) else self._failed(first)

    def _fixed_form(self, change: Change, may_change: Sequence[str]) -> dict[str, Version]:
        """The versions that put the check back as it was; none if nothing that bears on it has changed."""
        check = self._check
        doubtful = [] if check.in_suite else named_files(check.command, self._trials.root, change.edits).doubtful
        doubtful = [path for path in doubtful if change.edits[path].before.exists]
        bearing = [path for path in (*change.bearing_on_earlier_tests, *doubtful) if not covers(may_change, path)]
        own = change.earlier_form(check.files)
        if not own and not bearing:
            return {}
        around = [path for path in (*change.test_side, *doubtful) if not covers(may_change, path)]
        return change.earlier_form(around) | own

    def _holds_as_earlier_stories_left_it(self, change: Change, before: str, may_change: Sequence[str]) -> bool:
        """Earlier stories may rightly have changed the fixtures that it uses. It must then fail without this one."""
        if before == change.before:
            return False
        own = change.earlier_form(self._check.files)
        if not self._passes(self._run(self._fixed_form(self._trials.change(before, self._now), may_change) | own)):
            return False
        return before == self._now or not self._passes(self._run_in_workspace(before, own))

    def _in_fixed_form(self, before: str, may_change: Sequence[str]) -> CheckResult:
        change = self._trials.change(self._check.tree, self._now)
        instead = self._fixed_form(change, may_change)
        if not instead:
            return self._as_it_stands()
        fixed = self._run(instead)
        if self._passes(fixed):
            has_passed_twice = self._in_suite and self._passes(self._in_suite)
            return CheckResult(CheckOutcome.PASSED) if has_passed_twice else self._again(instead)
        failed = self._failed(fixed, " in the form that it had before the work")
        if not self._passes(self._in_suite or self._run({})):
            return failed
        if not self._passes(control := self._run_in_workspace(self._now, {})):
            raise not_in_a_workspace(control)
        if self._holds_as_earlier_stories_left_it(change, before, may_change):
            return CheckResult(CheckOutcome.PASSED)
        if change.earlier_form(self._check.files):
            return failed
        text = f"{self._name} passes only with the changes to {some_of(list(instead), 3)}"
        return CheckResult(CheckOutcome.ONLY_AS_CHANGED, text, fixed.output)

    def result(self, before: str, may_change: Sequence[str]) -> CheckResult:
        """How it does. `before` is the tree on which the story's work began."""
        if not self._check.failed_then:
            # It can prove nothing, so its form does not matter. It must still pass.
            return CheckResult(CheckOutcome.PASSED) if self._check.in_suite else self._as_it_stands()
        try:
            return self._in_fixed_form(before, may_change)
        except NotCheckedError as error:
            as_it_stands = self._as_it_stands()
            if as_it_stands.outcome is not CheckOutcome.PASSED:
                return as_it_stands
            return CheckResult(
                CheckOutcome.NOT_CHECKED, f"not checked: {self._name} in its earlier form, since {error}"
            )
