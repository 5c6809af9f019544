"""What the way in which the tests ran leaves in doubt."""

from collections.abc import Iterator

from ralph_check.evidence.case import Case
from ralph_check.model.findings import MOST_NAMED, Finding, FlakyCheck, NotChecked, NotTried, PassedOnRetry


def unasked_commands(case: Case) -> Iterator[Finding]:
    """A command that fails when it is asked for a report. If a story has brought that about, it may be hiding tests."""
    for result in (each for each in case.results if each.is_unasked):
        kind = NotChecked if result.command in case.before.suite.reports else NotTried
        why = f"{result.command} fails when it is asked for a test report, so only its exit code was used"
        yield kind(what="the result of each test", why=why)


def retried_tests(case: Case) -> Iterator[Finding]:
    """Tests that passed only on a retry. Only a story's own are held against it."""
    flaky = [test for test in case.tests_now.values() if test.is_flaky]
    written = case.change.written_tests if flaky and case.has_change else []
    if own := [test.id for test in flaky if test.file in written and test.id not in case.tests_before]:
        yield FlakyCheck(check=own[:MOST_NAMED])
    if flaky:
        yield PassedOnRetry(tests=[test.id for test in flaky][:MOST_NAMED])
