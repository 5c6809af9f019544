"""When a story may pass although a verify command fails."""

from collections.abc import Collection, Sequence

from ralph_check.evidence.binding import Binder
from ralph_check.evidence.test_reports import failures, has_passed, passes
from ralph_check.evidence.trials import merged
from ralph_check.evidence.verify import Verification
from ralph_check.ledger.evidence import SuiteState
from ralph_check.system.text import some_of


def why_red_is_news(
    before: SuiteState, results: Sequence[Verification], binder: Binder, done: Collection[str]
) -> str | None:
    """Why these failures cannot be put down to stories that are yet to be built; None if they can.

    It is empty if the failing command says it all. Acceptance tests that were written up front fail until their own
    story is built. `done` are the keys of the stories that are claimed or finished, whose tests must pass.
    """
    red = [result for result in results if not result.passed]
    allowed = set(before.red_since_launch)
    if not allowed or not all(failures(result.report or {}) for result in red):
        return ""
    failing = failures(merged(red))
    if new := [test.id for test in failing if test.id not in allowed and test.file not in allowed]:
        return f"these have not been failing since launch: {some_of(new, 3)}"
    if own := [test.id for test in failing if not binder.stories_of(test).isdisjoint(done)]:
        return f"these are bound to a story that is marked done: {some_of(own, 3)}"
    return None


def why_red_refuses(
    before: SuiteState, results: Sequence[Verification], binder: Binder, done: Collection[str]
) -> str | None:
    """Why these results refuse a story; None if they do not. It is empty if the failing command says it all."""
    if all(result.passed for result in results):
        return None
    if (why := why_red_is_news(before, results, binder, done)) is not None:
        return why
    tests_before = before.tests()
    if all(has_passed(tests_before, test.id) for test in passes(merged(results))):
        return "it failed at launch too, and the story made no test pass"
    return None
