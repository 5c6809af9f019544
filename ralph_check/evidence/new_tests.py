"""Whether the tests that came with a change run, and fail on the code before it."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.evidence.change import Change
from ralph_check.evidence.test_reports import has_failed, has_passed, passes
from ralph_check.evidence.trials import NotCheckedError, Trials, merged
from ralph_check.evidence.verify import Verification
from ralph_check.ledger.evidence import Report, ReportedTest
from ralph_check.tree.rules import is_code
from ralph_check.vocabulary import ReportedAs


class FailedBefore(NamedTuple):
    """What fails without a change and passes with it: tests, or where no report tells them apart, commands."""

    tests: Sequence[ReportedTest] = ()
    commands: Sequence[str] = ()


def _are_reported(paths: Sequence[str], report: Report, results: Sequence[Verification]) -> bool:
    """Whether tests in these files would show in a report. A project may have a second language that gives none."""
    if files := {test.file for test in report.values()} - {""}:
        return all(any(file.endswith(os.path.splitext(path)[1]) for file in files) for path in paths)
    return not paths or any(result.report is not None for result in results)


def turned_green(trials: Trials, results: Sequence[Verification]) -> list[ReportedTest]:
    """The tests that were seen to fail before the change, and pass now."""
    return [test for test in passes(merged(results)) if has_failed(trials.tests_before, test)]


def _by_report(trials: Trials, change: Change, results: Sequence[Verification]) -> FailedBefore:
    now, written = merged(results), set(change.written_tests)
    commands = [result.command for result in results if result.report is not None]
    selection = sorted(written) if all(map(change.defines_tests, written)) else []
    ran = trials.in_workspace(change.before, commands, change.later_form(change.test_side), selection)
    on_earlier_code = merged(ran)
    without_assertions = set(filter(change.asserts_nothing, written))

    def only_imports(test: ReportedTest) -> bool:
        """Any test fails where its file imports a module that is not there yet, even one with an empty body."""
        return test.id not in on_earlier_code and test.file in without_assertions

    never_pass_there = set(trials.control.failing if trials.control else ())
    tests = [test for test in passes(now) if has_failed(on_earlier_code, test) and not only_imports(test)]
    if selection:
        # An earlier test that was not touched passed on this very code, so its failure is not the code's doing.
        tests = [test for test in tests if not test.file or test.file in written]
    return FailedBefore(
        tests=[test for test in tests if test.id not in never_pass_there],
        # As when the new tests do not compile without the change.
        commands=[result.command for result in ran if result.report is None and not result.timed_out],
    )


def _by_exit_code(trials: Trials, change: Change, results: Sequence[Verification]) -> FailedBefore:
    # One that was red before would fail on the earlier code with any tests, unless it had none to run.
    is_first_setup = any(not change.edits[path].before.exists for path in change.bearing_on_earlier_tests)
    commands = [
        result.command
        for result in results
        if result.passed and (trials.before.passed.get(result.command) or is_first_setup)
    ]
    if not commands:
        return FailedBefore()
    ran = trials.in_workspace(change.before, commands, change.later_form(change.test_side))
    failed = [result.command for result in ran if not result.passed and not result.timed_out]
    if failed and trials.control and trials.control.failing:
        raise NotCheckedError(f"{trials.control.failing[0]} does not pass in a copy of the project")
    return FailedBefore(commands=failed)


def shown_by_new_tests(trials: Trials, change: Change, results: Sequence[Verification]) -> FailedBefore:
    """Run the changed tests on the earlier code. Raises NotCheckedError if that cannot be done."""
    # With nothing else changed, the earlier code is today's.
    if not change.written_tests or len(change.test_side) == len(change.edits):
        return FailedBefore()
    now = merged(results)
    code = list(filter(is_code, change.written_tests))
    is_reported = now and _are_reported(code, now, results)
    shown = _by_report(trials, change, results) if is_reported else _by_exit_code(trials, change, results)
    # An exit code does not tell a failed import from a failed test.
    if all(map(change.asserts_nothing, change.written_tests)):
        return shown._replace(commands=())
    return shown


def idle_new_tests(trials: Trials, change: Change, results: Sequence[Verification]) -> list[str]:
    """The new tests, or their files, if a report shows that none of them ran and passed."""
    before, now = trials.tests_before, merged(results)
    files = [path for path in change.written_tests if change.defines_tests(path)]
    if not files or not _are_reported(files, now, results):
        return []
    # A test that was only renamed is not one more that passes.
    gone = [test for test in passes(before) if test.id not in now]
    if len([test for test in passes(now) if not has_passed(before, test.id)]) > len(gone):
        return []
    if change.tests_gained <= 0:
        return []
    return [
        test.id for test in now.values() if test.id not in before and test.outcome is not ReportedAs.PASSED
    ] or files
