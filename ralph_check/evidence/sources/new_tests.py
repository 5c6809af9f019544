"""Whether the tests that came with a change run, and fail on the code before it."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ralph_check.evidence.case import Case
from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.causes import (
    command_needs_the_code,
    has_only_bystanders,
    tests_that_need_the_code,
    without_bystanders,
)
from ralph_check.evidence.commands.trials import NotCheckedError, Trial, Trials
from ralph_check.evidence.story_words import asks_to_fix_tests, is_about, named_after
from ralph_check.model.findings import MOST_NAMED, CheckMet, FailedWithoutTheCode, Finding, NewTestsNotRun, NotTried
from ralph_check.model.results import ReportedTest, Verification
from ralph_check.plans.model import REQUEST
from ralph_check.test_runners.reports import has_failed, has_passed, passes
from ralph_check.test_runners.selection import is_selected, selector
from ralph_check.tree.rules import is_code
from ralph_check.vocabulary import ReportedAs


def _are_reported(case: Case, paths: Sequence[str]) -> bool:
    """Whether tests in these files would show in a report. A project may have a second language that gives none."""
    if files := {test.file for test in case.tests_now.values()} - {""}:
        return all(any(file.endswith(os.path.splitext(path)[1]) for file in files) for path in paths)
    return not paths or any(result.report is not None for result in case.results)


def _trials_of(case: Case, command: str, selection: Sequence[str] = ()) -> tuple[Trial, Trial]:
    """The control, and the same tests in their present form on the earlier code."""
    change = case.change
    control = Trial(command, change.after, selection=selection)
    return control, control._replace(tree=change.before, instead=change.later_form(change.test_side))


def _was_asked_to_pass(case: Case, test: ReportedTest) -> bool:
    """Whether a test that was failing, and is bound to no story, says anything about the one story that is judged."""
    is_new = test.file in case.change.written_tests and test.id not in case.tests_before
    if is_new or is_selected(test, case.change.edited_selection):
        return True
    # A request is its own finish, which needs everything green.
    if REQUEST in case.authors or asks_to_fix_tests(case.asked):
        return True
    return is_about(test.id, case.asked, list(map(case.claim.as_asked, case.claim.among)))


def _speaks_for_the_claim(case: Case, test: ReportedTest) -> bool:
    if len(case.authors) > 1:
        # Stories that share a change can be told apart only by their tests' names.
        owners = case.owners_of(test, case.asked)
        return any(story.key in owners for story in case.authors)
    if not has_failed(case.tests_before, test):
        return True
    # Another story's acceptance test, or one that has nothing to do with the plan, may turn green along the way.
    if owners := case.binder.stories_of(test):
        return case.authors[0].key in owners
    return _was_asked_to_pass(case, test)


def _in_question(case: Case, passing: Sequence[ReportedTest]) -> list[ReportedTest]:
    """The tests that are new, edited, or were failing before."""
    written = set(case.change.written_tests)

    def is_in_question(test: ReportedTest) -> bool:
        if has_failed(case.tests_before, test) or is_selected(test, case.change.edited_selection):
            return True
        if not test.file:
            return bool(written)
        return test.file in written and not has_passed(case.tests_before, test.id)

    return list(filter(is_in_question, passing))


def _tried(case: Case, command: str, tests: Sequence[ReportedTest], whole: bool) -> Iterator[Finding]:
    change = case.change
    selection = [] if whole or not all(test.file for test in tests) else sorted({selector(test.id) for test in tests})
    control, earlier = _trials_of(case, command, selection)
    shown = tests_that_need_the_code(case.trials, change, control, earlier, tests)
    shown = without_bystanders(case.trials, change, control, earlier, shown)
    first = case.trials.in_workspace(earlier)
    # Any test fails where its file imports a module that is not there yet, even one with an empty body.
    without_assertions = set(filter(change.asserts_nothing, change.written_tests))
    if without_assertions.issuperset(change.written_tests):
        without_assertions.add("")
    shown = [test for test in shown if test.id in (first.report or {}) or test.file not in without_assertions]
    by_owner = defaultdict(list)
    for test in shown:
        owners = case.owners_of(test, case.asked) if len(case.authors) > 1 else {case.authors[0].key}
        for key in owners:
            by_owner[key].append(test)
    for story in case.authors:
        if own := by_owner[story.key]:
            files = sorted({test.file for test in own} - {""}) or change.written_tests
            ids = [test.id for test in own]
            yield FailedWithoutTheCode(story=story.id, tests=ids[:MOST_NAMED], files=files[:MOST_NAMED])


def _by_report(case: Case, result: Verification) -> list[Finding]:
    passing = [test for test in passes(result.report or {}) if _speaks_for_the_claim(case, test)]
    tests = _in_question(case, passing)
    found = list(_tried(case, result.command, tests, whole=False)) if tests else []
    # Which tests read a changed snapshot or helper, only running them all can tell.
    if not found and len(tests) < len(passing) and not all(map(case.change.defines_tests, case.change.written_tests)):
        return list(_tried(case, result.command, passing, whole=True))
    return found


def _files_need_the_code(trials: Trials, change: Change, control: Trial, earlier: Trial, files: Sequence[str]) -> bool:
    """An exit code does not tell a failed import from a failed test, so the files' source has a say too."""
    if all(map(change.asserts_nothing, files)) or not command_needs_the_code(trials, control, earlier):
        return False
    return not has_only_bystanders(trials, change, control, earlier, files)


def own_files_need_the_code(trials: Trials, change: Change, command: str, own: Sequence[str]) -> bool:
    """Of a change that stories share: whether a command fails on the earlier code with one story's test files alone."""
    helpers = [path for path in change.test_side if path not in change.written_tests or not is_code(path)]
    control = Trial(command, change.after)
    earlier = Trial(command, change.before, change.later_form([*helpers, *own]))
    return _files_need_the_code(trials, change, control, earlier, own)


def _by_each_storys_files(case: Case, command: str) -> Iterator[Finding]:
    named = {path: named_after(path, case.asked) for path in case.change.written_tests if is_code(path)}
    for story in case.asked:
        own = [path for path, owner in named.items() if owner is story]
        if own and own_files_need_the_code(case.trials, case.change, command, own):
            yield FailedWithoutTheCode(story=story.id, tests=[command], files=own[:MOST_NAMED])


def _by_exit_code(case: Case, result: Verification) -> list[Finding]:
    change = case.change
    # One that was red before would fail on the earlier code with any tests, unless it had none to run.
    is_first_setup = any(not change.edits[path].before.exists for path in change.bearing_on_earlier_tests)
    if not result.passed or not (case.before.suite.passed.get(result.command) or is_first_setup):
        return []
    if len(case.authors) > 1:
        return list(_by_each_storys_files(case, result.command))
    control, earlier = _trials_of(case, result.command)
    if _files_need_the_code(case.trials, change, control, earlier, change.written_tests):
        return [FailedWithoutTheCode(tests=[result.command], files=change.written_tests[:MOST_NAMED])]
    return []


def new_tests(case: Case) -> Iterator[Finding]:
    """The new and edited tests, and those that have turned green, on the earlier code."""
    proven = {each.story for each in case.found if isinstance(each, CheckMet)}
    change = case.change
    # With nothing but tests changed, the earlier code is today's.
    if all(story.id in proven for story in case.authors) or not change.product:
        return
    # A JUnit file that names no files cannot say whether it has the new tests, and must not cost a story its grade.
    names_files = any(test.file for test in case.tests_now.values())
    is_reported = names_files and _are_reported(case, list(filter(is_code, change.written_tests)))
    found: list[Finding] = []
    not_tried: list[Finding] = []
    for result in case.results:
        try:
            shown = _by_report(case, result)
            found += shown if shown or is_reported else _by_exit_code(case, result)
        except NotCheckedError as error:
            not_tried.append(NotTried(what="its new tests on the earlier code", why=str(error)))
    yield from found or not_tried


def idle_tests(case: Case) -> Iterator[Finding]:
    """The new tests, or their files, if a report shows that none of them ran and passed."""
    change = case.change
    before, now = case.tests_before, case.tests_now
    files = [path for path in change.written_tests if change.defines_tests(path)]
    is_shown = any(isinstance(each, FailedWithoutTheCode) and each.tests[0] in now for each in case.found)
    is_awaited = any(name not in before for name in now.keys() & case.claim.awaited)
    if is_shown or is_awaited or not files or change.tests_gained <= 0 or not _are_reported(case, files):
        return
    # A test that was only renamed is not one more that passes.
    gone = [test for test in passes(before) if test.id not in now]
    if len([test for test in passes(now) if not has_passed(before, test.id)]) <= len(gone):
        idle = [test.id for test in now.values() if test.id not in before and test.outcome is not ReportedAs.PASSED]
        yield NewTestsNotRun(tests=(idle or files)[:MOST_NAMED], files=change.written_tests[:MOST_NAMED])
