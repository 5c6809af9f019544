"""Taking the tests that an agent has just written as a story's check, once we have seen them fail."""

from ralph_check.evidence.bound_checks import bind_tests
from ralph_check.evidence.case import Before
from ralph_check.evidence.change import Change
from ralph_check.evidence.trials import NotCheckedError, Trials
from ralph_check.model.evidence import BoundCheck
from ralph_check.model.findings import CheckCameWithCode, CheckNotKept, NoCheckWritten, Objection
from ralph_check.model.results import SuiteState, Verification
from ralph_check.test_runners.reports import failures, has_failed
from ralph_check.vocabulary import Author


def _new_check(before: SuiteState, change: Change, result: Verification) -> BoundCheck | None:
    if result.passed or result.timed_out:
        return None
    if result.report is None:
        if not before.passed.get(result.command):
            return None
        return BoundCheck(
            result.command, Author.AGENT, change.after, failed_then=True, in_suite=True, files=change.written_tests
        )
    known, tests_before = set(before.red_since_launch), before.tests()
    new = [test for test in failures(result.report) if test.id not in known and not has_failed(tests_before, test)]
    new = [test for test in new if not test.file or test.file in change.written_tests]
    return bind_tests(result.command, Author.AGENT, change.after, new) if new else None


def written_checks(before: Before, trials: Trials) -> list[BoundCheck] | Objection:
    """The checks that an agent has written since `before`, or why there is none."""
    try:
        change = trials.change(before.tree, trials.tree)
    except NotCheckedError as error:
        return CheckNotKept(why=str(error))
    if change.product_code:
        # The check could then be failing because of that very change.
        return CheckCameWithCode(files=change.product_code)
    if not change.written_tests:
        return NoCheckWritten()
    checks = [check for result in trials.verify() if (check := _new_check(before.suite, change, result))]
    return checks or NoCheckWritten(has_new_tests=True)
