"""Stories that came with no change, or with no test where one is required."""

from collections.abc import Iterator

from ralph_check.evidence.case import Case
from ralph_check.evidence.trials import NotCheckedError
from ralph_check.model.findings import Finding, NoTestShowsIt, NothingChanged, NotTried, ReviewItem, by_story
from ralph_check.model.grades import grade
from ralph_check.vocabulary import Grade


def nothing_changed(case: Case) -> Iterator[Finding]:
    """Whether any file has changed."""
    try:
        edits = case.change.edits
    except NotCheckedError as error:
        yield NotTried(what="what it changed", why=str(error))
        return
    if not edits:
        # The work of a story that has parts may all be theirs.
        yield from (NothingChanged(story=story.id) for story in case.authors if not story.parts)


def missing_test(case: Case) -> Iterator[Finding]:
    """An objection to each story that the agent could bring up to the required grade, by writing a test."""
    if case.terms.evidence.require is not Grade.TESTED or not case.results:
        return
    if any(isinstance(each, ReviewItem) for each in case.found):
        return
    found = by_story(case.found)
    for story in (story for story in case.authors if not story.parts):
        own = found[story.id]
        if grade(own) is Grade.PASSING and not any(isinstance(each, NotTried) for each in own):
            yield NoTestShowsIt(story=story.id, needs_id=len(case.authors) > 1)
