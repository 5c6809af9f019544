"""What the changed code itself admits."""

from collections import Counter
from collections.abc import Iterator

from ralph_check.evidence.case import Case
from ralph_check.evidence.signs.in_change import Signs
from ralph_check.evidence.story_words import asks_for_sign
from ralph_check.model.findings import EarlierTestBroken, Finding, NewTestsNotRun, Sign
from ralph_check.tree.globs import covers
from ralph_check.vocabulary import ReportedAs, ReviewKind

_MOST_OF_A_KIND = 10


def _is_about_an_earlier_test(case: Case, sign: Sign) -> bool:
    """Whether a skip is named by another item already, or the story is meant to change its file."""
    named = (each.files for each in case.found if isinstance(each, EarlierTestBroken | NewTestsNotRun))
    return any(sign.files[0] in files for files in named) or covers(case.may_change(*case.authors), sign.files[0])


def signs_in_code(case: Case) -> Iterator[Finding]:
    """Each new stub, skipped test, blanket suppression and swallowed error that the story does not ask for."""
    change = case.change
    idle = (ReportedAs.SKIPPED, ReportedAs.EXPECTED_FAILURE)
    skipping = {
        each.file for each in case.tests_now.values() if each.outcome in idle and each.id not in case.tests_before
    }
    seen = Counter[ReviewKind]()
    places = set()
    for sign in Signs(change, skipping).added():
        place = (sign.kind, sign.files, sign.line_number)
        if place in places or asks_for_sign(case.asked, sign.kind, sign.code):
            continue
        if sign.kind is ReviewKind.TEST_SWITCHED_OFF and _is_about_an_earlier_test(case, sign):
            continue
        places.add(place)
        seen[sign.kind] += 1
        if seen[sign.kind] <= _MOST_OF_A_KIND:
            yield sign
