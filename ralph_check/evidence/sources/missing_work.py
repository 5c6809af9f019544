"""Stories that came with no change."""

from collections.abc import Iterator

from ralph_check.evidence.case import Case
from ralph_check.evidence.commands.trials import NotCheckedError
from ralph_check.evidence.sources.new_tests import own_files_need_the_code
from ralph_check.evidence.story_words import asks_for_a_build, named_after
from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.findings import MOST_NAMED, BuiltEarlier, FailedWithoutTheCode, Finding, NothingChanged, NotTried
from ralph_check.plans.model import Story
from ralph_check.test_runners.reports import has_passed
from ralph_check.tree.rules import is_build_output


def _built_along_with(case: Case, story: Story, other: Story, found: StoryEvidence) -> Iterator[Finding]:
    """What shows that the `other` story's change holds this one's work too: a test or a file that is named after it."""
    change, both = case.trials.change(found.before, found.after), [other, case.claim.as_asked(story)]
    passing = [case.tests_now[name] for name in found.tests if has_passed(case.tests_now, name)]
    tests = [test for test in passing if story.key in case.owners_of(test, both)]
    files = [path for path in change.edits if named_after(path, both) is both[1]]
    if not tests and not files:
        return
    yield BuiltEarlier(story=story.id, before=found.before)
    if tests:
        own_files = sorted({test.file for test in tests} - {""})
        yield FailedWithoutTheCode(story=story.id, tests=[test.id for test in tests], files=own_files)
    elif own := [path for path in files if path in found.files]:
        for command in (name for name in found.tests if name in case.terms.verify):
            if own_files_need_the_code(case.trials, change, command, own):
                yield FailedWithoutTheCode(story=story.id, tests=[command], files=own)


def _with_no_change(case: Case, story: Story) -> list[Finding]:
    found: list[Finding] = []
    if case.claim.previous:
        try:
            found += _built_along_with(case, story, *case.claim.previous)
        except NotCheckedError as error:
            if found:
                found.append(NotTried(story=story.id, what="its tests on the earlier code", why=str(error)))
    return found or [NothingChanged(story=story.id, files=list(case.change.edits)[:MOST_NAMED])]


def nothing_changed(case: Case) -> Iterator[Finding]:
    """Whether any file has changed. The work of a story that has parts may all be theirs, and a checkpoint has none."""
    try:
        edits = case.change.edits
    except NotCheckedError as error:
        yield NotTried(what="what it changed", why=str(error))
        return
    if not all(map(is_build_output, edits)):
        return
    for story in case.authors:
        is_asked_for = bool(edits) and asks_for_a_build([case.claim.as_asked(story)])
        if not is_asked_for and not story.parts and not case.claim.is_checkpoint(story):
            yield from _with_no_change(case, story)
