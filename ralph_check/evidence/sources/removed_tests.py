"""A story's own tests that failed, or were found switched off, and have since been taken out."""

from collections.abc import Iterator

from ralph_check.evidence.case import Case
from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.trials import NotCheckedError, Trial
from ralph_check.model.findings import MOST_NAMED, Finding, RedTestRemoved, Sign, SuiteRed
from ralph_check.test_runners.reports import has_passed, is_as_good
from ralph_check.test_runners.selection import without_parameters
from ralph_check.tree.globs import covers
from ralph_check.vocabulary import ReviewKind


def _has_fewer_tests(since: Change) -> bool:
    edits = [since.edits[path] for path in since.test_side]
    files_gained = sum(edit.after.exists for edit in edits) - sum(edit.before.exists for edit in edits)
    return since.tests_gained < 0 or (since.tests_gained == 0 and files_gained < 0)


def _gone(case: Case, red: SuiteRed) -> list[str]:
    """The failing tests that came with the story, and of whose function or file nothing is run any more."""
    now = {name for test in case.tests_now.values() for name in (without_parameters(test.id), test.file)}
    return [test for test in red.failing if test not in case.tests_before and without_parameters(test) not in now]


def _still_failing(case: Case, red: SuiteRed, since: Change) -> RedTestRemoved | None:
    """A test that was only renamed, or whose fault has been mended, passes in the form that it had."""
    now = next((each for each in case.results if each.command == red.command), None)
    files = [path for path in since.test_side if not covers(case.may_change(*case.authors), path)]
    gone = _gone(case, red)
    if now is None or not files or not (gone if red.failing else _has_fewer_tests(since)):
        return None
    trial = Trial(red.command, since.after, since.earlier_form(files))
    if case.trials.in_workspace(trial).passed:
        return None
    if not is_as_good(case.trials.control(Trial(red.command, since.after), lambda each: is_as_good(each, now)), now):
        return None
    result = case.trials.in_workspace(trial)
    failing = [test for test in gone if not has_passed(result.report or {}, test)]
    if result.passed or (gone and not failing):
        return None
    return RedTestRemoved(tests=failing, files=files[:MOST_NAMED], output=result.output, before=since.before)


def removed_tests(case: Case) -> Iterator[Finding]:
    """The first of a story's earlier refusals that was answered by removing the test."""
    for story in case.authors:
        for found in case.claim.sent_back_for.get(story.key, ()):
            try:
                item: Finding | None = None
                if isinstance(found, SuiteRed):
                    item = _still_failing(case, found, case.trials.change(found.after, case.trials.tree))
                elif isinstance(found, Sign) and found.kind is ReviewKind.TEST_SWITCHED_OFF:
                    since = case.trials.change(found.after, case.trials.tree)
                    if found.files[0] in since.edits and _has_fewer_tests(since):
                        item = RedTestRemoved(files=found.files, was_switched_off=True, before=since.before)
            except NotCheckedError:
                continue
            if item:
                yield item.replace(story=story.id)
                break
