"""A plan with nothing left to work on, whose suite is red for a reason that none of its done stories answers for."""

from collections.abc import Sequence

from ralph_check.completion.reading import Reading
from ralph_check.evidence.commands.failures import all_failures
from ralph_check.evidence.sources.red_suite import unexcused
from ralph_check.evidence.story_checks.bindings import Binder
from ralph_check.evidence.story_checks.tests_first import awaited
from ralph_check.evidence.story_words import is_about
from ralph_check.loop.turn import Turn
from ralph_check.model.conclusion import Cause, Conclusion, Remedy
from ralph_check.model.results import SuiteState, Verification
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Ending


def _with_old_failures(reading: Reading, names: Sequence[str], turn: Turn) -> Reading:
    """The agent gets a try at them, and another for as long as each try mends one."""
    told = reading.log.old_failures_told
    has_tried = bool(told) and len(names) >= len(told) and not turn.background
    if turn.closing and (has_tried or turn.is_last):
        ending = Conclusion(Ending.STOP_BLOCKED, Cause.RED_SINCE_LAUNCH, Remedy.MEND_OLD_FAILURES, names=tuple(names))
        return reading._replace(conclusion=ending)
    advice = "fix their cause if you can, and otherwise leave them as they are and say why"
    detail = f"these tests have failed since launch, so {advice}: {some_of(list(names), 10)}"
    log = reading.log._replace(old_failures_told=names) if turn.closing else reading.log
    return reading._replace(conclusion=reading.conclusion._replace(detail=detail), log=log)


def red_finish(before: SuiteState, reading: Reading, results: Sequence[Verification], turn: Turn) -> Reading | None:
    """The reading of such a plan; None if the suite is green, or if its failures are work like any other."""
    log, done = reading.log, reading.done
    if not reading.plan or not reading.is_at_an_end or not log.stories or all(each.passed for each in results):
        return None
    if unexcused(before, results, Binder(reading.stories), {story.key for story in done}, awaited(log.checks, done)):
        return None
    if reading.verdict is Ending.STOP_BLOCKED:
        # They may be the tests of the stories that are blocked.
        return reading
    failing = all_failures(results)
    # A launch on a plan that is all marked has nothing else to do than to mend them.
    has_built = any(each.is_of_this_run for each in log.stories.values())
    if not has_built or not failing or any(is_about(test.id, done, reading.stories) for test in failing):
        return None
    return _with_old_failures(reading.with_verification(results), [test.id for test in failing], turn)
