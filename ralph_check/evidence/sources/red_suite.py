"""Whether the verify commands pass, and when a story may pass although one fails."""

from collections.abc import Collection, Iterator, Sequence

from ralph_check.evidence.case import Case
from ralph_check.evidence.commands.failures import all_failures, failures_of
from ralph_check.evidence.story_checks.bindings import Binder
from ralph_check.evidence.story_words import is_about
from ralph_check.model.findings import MOST_NAMED, CommandsPassed, Finding, SuiteRed
from ralph_check.model.results import ReportedTest, SuiteState, Verification, all_green
from ralph_check.plans.model import COMPLETE, REQUEST
from ralph_check.test_runners.reports import failures, has_passed, passes


def _red(results: Sequence[Verification], before: SuiteState) -> SuiteRed:
    first = next(result for result in results if not result.passed)
    failing = [test.id for test in failures(first.report or {})]
    return SuiteRed(
        command=first.command,
        result=first.result,
        output=first.output,
        failing=failing[:MOST_NAMED],
        was_red=before.passed.get(first.command) is False,
    )


def _failures_outside(results: Sequence[Verification], names: Collection[str]) -> list[ReportedTest]:
    return [test for test in all_failures(results) if test.id not in names and test.file not in names]


def unexcused(
    before: SuiteState,
    results: Sequence[Verification],
    binder: Binder,
    done: Collection[str],
    awaited: Collection[str] = (),
) -> SuiteRed | None:
    """Why a red suite cannot be put down to what was red at launch, or to stories yet to be built; None if it can.

    `done` are the keys of the stories that are claimed or finished, whose tests must pass. `awaited` is as in `Claim`.
    """
    red = [result for result in results if not result.passed and result.command not in awaited]
    if silent := [each for each in red if not failures_of(each)]:
        return _red(silent, before)
    red = [each for each in red if _failures_outside([each], awaited)]
    if red and not before.red_since_launch:
        return _red(red, before)
    if new := [test.id for test in _failures_outside(red, {*before.red_since_launch, *awaited})]:
        return _red(red, before).replace(new_failures=new[:MOST_NAMED])
    if own := [test.id for test in _failures_outside(red, awaited) if not binder.stories_of(test).isdisjoint(done)]:
        return _red(red, before).replace(own_failures=own[:MOST_NAMED])
    return None


def _objection(case: Case) -> SuiteRed | None:
    claim, before = case.claim, case.before.suite
    done = {story.key for story in (*claim.stories, *(each for each in claim.among if each.status == COMPLETE))}
    if objection := unexcused(before, case.results, case.binder, done, claim.awaited):
        return objection
    # A request is its own finish, which needs everything green.
    if REQUEST in claim.stories:
        return _red(case.results, before)
    if not all(has_passed(case.tests_before, test.id) for test in passes(case.tests_now)):
        return None
    red = [each for each in case.results if each.command not in claim.awaited]
    unbound = [test for test in _failures_outside(red, claim.awaited) if not case.binder.stories_of(test)]
    stories, among = list(map(claim.as_asked, claim.stories)), list(map(claim.as_asked, claim.among))
    if own := [test.id for test in unbound if is_about(test.id, stories, among)]:
        return _red(case.results, before).replace(failing=own[:MOST_NAMED], made_no_test_pass=True)
    return None


def verify_findings(case: Case) -> Iterator[Finding]:
    """The verify commands, on the project as it stands. A red suite in which no test passes shows nothing."""
    if all_green(case.results):
        yield CommandsPassed()
    elif case.results and (objection := _objection(case)):
        yield objection
    elif passes(case.tests_now):
        yield CommandsPassed()
