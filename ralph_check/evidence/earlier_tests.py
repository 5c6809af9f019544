"""Whether the tests that were there before a change still hold, in the form that they had."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ralph_check.evidence.change import Change
from ralph_check.evidence.test_reports import failures, has_passed, passes
from ralph_check.evidence.trials import Trials, not_in_a_workspace
from ralph_check.evidence.verify import Verification
from ralph_check.ledger.evidence import Report, ReportedTest
from ralph_check.system.text import some_of
from ralph_check.tree.globs import covers
from ralph_check.tree.rules import Kind, by_name, is_code
from ralph_check.vocabulary import ReportedAs


class Broken(NamedTuple):
    """Which earlier tests do not hold and why, with the end of the output that shows it."""

    text: str
    output: str = ""


def _function(test: ReportedTest) -> str:
    """A test without its parameters, which can come from the code under test."""
    return test.id.partition("[")[0]


def _no_longer_run(before: Report, now: Report, may_change: Sequence[str]) -> Iterator[ReportedTest]:
    functions = set(map(_function, now.values()))
    for test in passes(before):
        if test.id in now:
            if now[test.id].outcome in (ReportedAs.SKIPPED, ReportedAs.EXPECTED_FAILURE):
                yield test._replace(message="it is skipped")
        elif _function(test) not in functions and test.file not in now:
            # A doctest goes with its function. And a test of no known file may be in one that was meant to change.
            is_in_a_test_file = by_name(test.file).kind is Kind.TEST if test.file else not may_change
            if is_in_a_test_file:
                yield test._replace(message="it is not run")


def _lost(before: Report, earlier_form: Report, now: Report, may_change: Sequence[str]) -> list[ReportedTest]:
    """A test that fails in today's form too is hidden from nobody."""
    in_sight = {test.id for test in failures(now)}
    hidden = [test for test in failures(earlier_form) if test.id not in in_sight and test.file not in in_sight]
    lost = [*hidden, *_no_longer_run(before, earlier_form, may_change)]
    return [test for test in lost if not covers(may_change, test.id, test.file)]


def _described(tests: Sequence[ReportedTest]) -> str:
    return some_of([f"{test.id} ({test.message})" if test.message else test.id for test in tests], 3)


class _EarlierForm:
    def __init__(self, trials: Trials, change: Change, may_change: Sequence[str]) -> None:
        self.trials, self.change, self.may_change = trials, change, may_change
        self.changed = [path for path in change.bearing_on_earlier_tests if not covers(may_change, path)]

    def had_tests(self, command: str) -> bool:
        """A project's first story often brings its first tests, and the means to run them."""
        before = self.trials.before
        if command in before.reports:
            return bool(before.reports[command])
        if before.passed.get(command):
            return True
        if not any(self.change.edits[path].before.exists for path in self.changed):
            return False
        paths = self.trials.trees.versions(self.change.before)
        return any(is_code(path) and by_name(path).kind is Kind.TEST and "__init__" not in path for path in paths)

    def _with_earlier(self, finding: str) -> str:
        return f"with the earlier version of {some_of(self.changed, 3)}, {finding}"

    def by_exit_code(self, result: Verification) -> Broken:
        was_green = self.trials.before.passed.get(result.command)
        (control,) = self.trials.in_workspace(self.change.before if was_green else self.change.after, [result.command])
        if not control.passed:
            raise not_in_a_workspace(control)
        return Broken(self._with_earlier(f"{result.command} fails on the new code ({result.result})"), result.output)

    def by_report(self, result: Verification, before: Report, lost: list[ReportedTest]) -> Broken:
        (control,) = self.trials.in_workspace(self.change.before, [result.command])
        in_copy = control.report or {}
        broken_by_copy = {test.id for test in passes(before) if not has_passed(in_copy, test.id)}
        files_broken_by_copy = {before[each].file for each in broken_by_copy}
        lost = [
            test
            for test in lost
            if test.id not in broken_by_copy and (test.id not in files_broken_by_copy or test.id in before)
        ]
        if not lost or control.report is None:
            raise not_in_a_workspace(control)
        return Broken(self._with_earlier(f"these do not pass on the new code: {_described(lost)}"), result.output)

    def broken(self, result: Verification, now: Verification) -> Broken | None:
        before = self.trials.before.reports.get(result.command, {})
        if result.report is not None:
            if lost := _lost(before, result.report, now.report or {}, self.may_change):
                return self.by_report(result, before, lost)
            if failures(result.report) or not result.report:
                return None
        return None if result.passed else self.by_exit_code(result)


def broken_earlier_tests(
    trials: Trials, change: Change, results: Sequence[Verification], may_change: Sequence[str]
) -> Broken | None:
    """What a change has broken of the earlier tests. Raises NotCheckedError if their earlier form cannot be run."""
    form = _EarlierForm(trials, change, may_change)
    if not form.changed:
        for now in results:
            before, report = trials.before.reports.get(now.command, {}), now.report or {}
            if lost := _lost(before, report, report, may_change):
                return Broken(f"these tests passed before, and no longer do: {_described(lost)}", now.output)
        return None
    with_tests = [now for now in results if form.had_tests(now.command)]
    if not with_tests:
        return None
    instead = change.earlier_form(path for path in change.test_side if not covers(may_change, path))
    earlier = trials.in_workspace(change.after, [now.command for now in with_tests], instead)
    return next(filter(None, map(form.broken, earlier, with_tests)), None)
