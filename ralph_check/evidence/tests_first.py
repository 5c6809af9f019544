"""Taking the tests that an agent has just written as a story's check, once we have seen them fail."""

from collections.abc import Sequence

from ralph_check.evidence.bound_checks import bind_tests
from ralph_check.evidence.change import Change
from ralph_check.evidence.test_reports import failures, has_failed
from ralph_check.evidence.trials import NotCheckedError, Trials
from ralph_check.evidence.verify import Verification
from ralph_check.ledger.evidence import BoundCheck, EvidenceLog, Refusal
from ralph_check.ledger.suites import save_suite
from ralph_check.plans.model import Story
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Author


def _new_check(trials: Trials, change: Change, result: Verification) -> BoundCheck | None:
    if result.passed or result.timed_out:
        return None
    if result.report is None:
        if not trials.before.passed.get(result.command):
            return None
        return BoundCheck(
            result.command, Author.AGENT, change.after, failed_then=True, in_suite=True, files=change.written_tests
        )
    known = set(trials.before.red_since_launch)
    new = [
        test for test in failures(result.report) if test.id not in known and not has_failed(trials.tests_before, test)
    ]
    new = [test for test in new if not test.file or test.file in change.written_tests]
    return bind_tests(result.command, Author.AGENT, change.after, new) if new else None


def bind_written_check(
    trials: Trials, log: EvidenceLog, story: Story, started_on: str, results: Sequence[Verification]
) -> EvidenceLog:
    """The log with the story's new check in it, or else with a refusal. The agent began on the tree `started_on`."""

    def refused(reason: str) -> EvidenceLog:
        return log._replace(refusal=Refusal([story.key], [reason]))

    try:
        change = trials.change(started_on, trials.save_tree())
    except NotCheckedError as error:
        return refused(f"the check's form could not be fixed, since {error}")
    if change.product_code:
        # The check could then be failing because of that very change.
        return refused(f"only tests may change while the check is written; undo {some_of(change.product_code, 3)}")
    if not change.written_tests:
        return refused("no test was written")
    checks = [check for result in results if (check := _new_check(trials, change, result))]
    if not checks:
        return refused("no new test fails under the verify commands, so the check would prove nothing")
    # If this story is given up, later ones must be able to pass over its check.
    red = [*trials.before.red_since_launch, *(test for check in checks for test in check.tests)]
    return log._replace(
        checks={**log.checks, story.key: [*log.checks.get(story.key, ()), *checks]},
        suite=save_suite(trials.project, trials.before._replace(red_since_launch=red)),
        refusal=None,
    )
