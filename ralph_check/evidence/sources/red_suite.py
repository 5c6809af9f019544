"""Whether the verify commands pass, and when a story may pass although one fails."""

from collections.abc import Collection, Iterator, Sequence

from ralph_check.evidence.binding import Binder
from ralph_check.evidence.case import Case
from ralph_check.model.findings import MOST_NAMED, CommandsPassed, Finding, SuiteRed
from ralph_check.model.results import SuiteState, Verification
from ralph_check.plans.model import COMPLETE, REQUEST
from ralph_check.test_runners.reports import failures, has_passed, merged, passes


def _red(results: Sequence[Verification]) -> SuiteRed:
    first = next(result for result in results if not result.passed)
    failing = [test.id for test in failures(first.report or {})]
    return SuiteRed(command=first.command, result=first.result, output=first.output, failing=failing[:MOST_NAMED])


def unexcused(
    before: SuiteState, results: Sequence[Verification], binder: Binder, done: Collection[str]
) -> SuiteRed | None:
    """Why a red suite cannot be put down to stories that are yet to be built; None if it can.

    Acceptance tests that were written up front fail until their own story is built. `done` are the keys of the stories
    that are claimed or finished, whose tests must pass.
    """
    red, allowed = [result for result in results if not result.passed], set(before.red_since_launch)
    if not allowed or not all(failures(result.report or {}) for result in red):
        return _red(results)
    failing = failures(merged(red))
    if new := [test.id for test in failing if test.id not in allowed and test.file not in allowed]:
        return _red(results).replace(new_failures=new[:MOST_NAMED])
    if own := [test.id for test in failing if not binder.stories_of(test).isdisjoint(done)]:
        return _red(results).replace(own_failures=own[:MOST_NAMED])
    return None


def _objection(case: Case) -> SuiteRed | None:
    stories = case.claim.stories
    done = {story.key for story in (*stories, *(each for each in case.claim.among if each.status == COMPLETE))}
    if objection := unexcused(case.before.suite, case.results, case.binder, done):
        return objection
    if all(has_passed(case.tests_before, test.id) for test in passes(case.tests_now)):
        return _red(case.results).replace(made_no_test_pass=True)
    # A request is its own finish, which needs everything green.
    return _red(case.results) if REQUEST in stories else None


def verify_commands(case: Case) -> Iterator[Finding]:
    """The verify commands, on the project as it stands."""
    if not all(result.passed for result in case.results) and (objection := _objection(case)):
        yield objection
    elif case.results:
        yield CommandsPassed()
