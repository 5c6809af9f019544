"""Taking the tests that an agent has just written as a story's check, once we have seen them fail."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from ralph_check.evidence.case import Before
from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.trials import NotCheckedError, Trials
from ralph_check.evidence.story_checks.bindings import Binder
from ralph_check.evidence.story_checks.bound_checks import StoryCheck, bind_tests
from ralph_check.evidence.story_checks.test_tasks import last_builder
from ralph_check.model.evidence import BoundCheck
from ralph_check.model.findings import CheckCameWithCode, CheckNotKept, NoCheckWritten, Objection
from ralph_check.model.results import SuiteState, Verification
from ralph_check.plans.model import Story
from ralph_check.test_runners.reports import failures, has_failed
from ralph_check.vocabulary import Author


def _new_check(before: SuiteState, change: Change, result: Verification) -> BoundCheck | None:
    if result.passed or result.timed_out:
        return None
    if not failures(result.report or {}):
        if not before.passed.get(result.command):
            return None
        return BoundCheck(
            result.command, Author.AGENT, change.after, failed_then=True, in_suite=True, files=change.written_tests
        )
    known, tests_before = set(before.red_since_launch), before.tests()
    new = [
        test for test in failures(result.report or {}) if test.id not in known and not has_failed(tests_before, test)
    ]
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


Checks = Mapping[str, Sequence[BoundCheck]]
"""By `Story.key`."""


def awaited(checks: Checks, claimed: Sequence[Story]) -> set[str]:
    """`Claim.awaited`: what test tasks have written for stories other than these."""
    keys = {story.key for story in claimed}
    later = (check for key, bound in checks.items() if key not in keys for check in bound)
    return {name for check in later if check.is_from_test_task for name in check.names}


def _written_by_test_task(before: Before, trials: Trials) -> Iterator[BoundCheck]:
    change, tests_before = trials.change(before.tree, trials.tree), before.suite.tests()
    for result in trials.verify() if change.written_tests else ():
        check = _new_check(before.suite, change, result)
        # A test may need a stub to compile. But beside new code, only a new test is known not to be broken by that.
        if check and (not change.product_code or (check.tests and tests_before.keys().isdisjoint(check.tests))):
            yield check._replace(is_from_test_task=True)


def _split(check: BoundCheck, story: Story, trials: Trials) -> tuple[list[BoundCheck], list[BoundCheck]]:
    """The part of a check that passes now, and the rest."""
    result, binder = trials.run(check.command), Binder([story])
    if not check.tests:
        return ([check], []) if result.passed else ([], [check])
    green = [each for each in check.tests if StoryCheck(check._replace(tests=[each]), story, binder).passes(result)]
    red = [each for each in check.tests if each not in green]
    met = [check._replace(tests=green)] if green else []
    unmet = [check._replace(tests=red)] if red else []
    return met, unmet


def with_test_tasks(
    checks: Checks, claimed: Sequence[Story], among: Sequence[Story], before: Before, trials: Trials
) -> Checks:
    """The checks, once the claimed test tasks have added theirs, and the other claimed stories have taken theirs."""
    keys, now = {story.key for story in claimed}, {key: list(bound) for key, bound in checks.items()}
    builders = {story.key: last_builder(story, among) for story in claimed}
    taker = next((story for story in reversed(claimed) if builders[story.key] is None), None)
    pending = [(key, each) for key in checks if key not in keys for each in checks[key] if each.is_from_test_task]
    if taker:
        for key, check in pending:
            green, red = _split(check, taker, trials)
            now[key] = [*(each for each in now[key] if each is not check), *red]
            now.setdefault(taker.key, []).extend(green)
    if builder := next((each for each in builders.values() if each and each.key not in keys), None):
        with contextlib.suppress(NotCheckedError):
            now.setdefault(builder.key, []).extend(_written_by_test_task(before, trials))
    return {key: bound for key, bound in now.items() if bound}


def without_met(checks: Checks, accepted: Sequence[Story]) -> Checks:
    """A test task's tests are earlier tests like any others once they pass, which a later story may have to change."""
    keys = {story.key for story in accepted}
    kept = {
        key: [each for each in bound if not (each.is_from_test_task and key in keys)] for key, bound in checks.items()
    }
    return {key: bound for key, bound in kept.items() if bound}
