"""Judging a claim. It knows no run and no ledger, and tells nobody anything."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ralph_check.evidence.case import Before, Case, Claim, Occasion
from ralph_check.evidence.commands.trials import Trials
from ralph_check.evidence.sources.doubtful_runs import retried_tests, unasked_commands
from ralph_check.evidence.sources.earlier_tests import earlier_tests
from ralph_check.evidence.sources.ignored_files import ignored_files
from ralph_check.evidence.sources.loosened_gates import loosened_ci, loosened_configuration
from ralph_check.evidence.sources.missing_work import nothing_changed
from ralph_check.evidence.sources.new_tests import idle_tests, new_tests
from ralph_check.evidence.sources.own_checks import own_checks
from ralph_check.evidence.sources.proof import proof
from ralph_check.evidence.sources.red_suite import verify_findings
from ralph_check.evidence.sources.removed_tests import removed_tests
from ralph_check.evidence.sources.signs_in_code import signs_in_code
from ralph_check.evidence.sources.ticks import ticks
from ralph_check.model.findings import Finding, Objection
from ralph_check.model.terms import Standards


class Source(NamedTuple):
    """A source of evidence. A finding of its that names no story is about each story whose work the change is."""

    find: Callable[[Case], Iterable[Finding]]
    occasions: Collection[Occasion] = (Occasion.STORY,)
    needs_change: bool = False
    """It is passed over if the change is not known, which `nothing_changed` reports."""


_ANY_CHANGE = (Occasion.STORY, Occasion.FINISH)
SOURCES = (
    Source(verify_findings, (Occasion.MARKING, Occasion.STORY)),
    Source(own_checks, tuple(Occasion)),
    Source(nothing_changed),
    Source(proof),
    Source(new_tests, needs_change=True),
    Source(idle_tests, needs_change=True),
    Source(unasked_commands),
    Source(retried_tests),
    Source(earlier_tests, _ANY_CHANGE, needs_change=True),
    Source(ignored_files, _ANY_CHANGE),
    Source(signs_in_code, _ANY_CHANGE, needs_change=True),
    Source(removed_tests),
    Source(loosened_configuration, _ANY_CHANGE, needs_change=True),
    Source(loosened_ci, _ANY_CHANGE, needs_change=True),
    Source(ticks, _ANY_CHANGE),
)


def judge(before: Before, after: Trials, claim: Claim, terms: Standards) -> list[Finding]:
    """What the work from `before` to `after` shows of the claimed stories. An objection ends the search.

    Raises OutOfTimeError as `Trials` does.
    """
    case = Case(before, after, claim, terms)
    for source in SOURCES:
        if claim.occasion not in source.occasions or (source.needs_change and not case.has_change):
            continue
        for finding in source.find(case):
            first, *others = [finding.story] if finding.story else [story.id for story in case.authors]
            # Thousands of stories may be marked at once, and one copy of the output will do.
            case.found += [finding.replace(story=first), *(finding.replace(story=each, output="") for each in others)]
        if any(isinstance(each, Objection) for each in case.found):
            break
    if claim.occasion is Occasion.MARKING:
        return case.found
    return [each.replace(before=each.before or before.tree, after=after.tree) for each in case.found]
