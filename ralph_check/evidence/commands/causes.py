"""Whether a test's failure on the earlier code is that code's doing."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePath

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.changes.new_names import NewNames
from ralph_check.evidence.commands.trials import Trial, Trials, not_in_a_workspace
from ralph_check.model.results import ReportedTest, Verification
from ralph_check.test_runners.registry import role_of
from ralph_check.test_runners.reports import entry_for, has_failed, has_passed
from ralph_check.test_runners.selection import selector
from ralph_check.tree.rules import Kind, is_code
from ralph_check.tree.saved import Trees
from ralph_check.vocabulary import ReportedAs

_MISSING_FILE = re.compile(r"FileNotFound|NoSuchFile|No such file|ENOENT|ModuleNotFound|ImportError|Cannot find module")
_NOT_WRITTEN_YET = re.compile(
    r"module '[\w.]+' has no attribute|cannot import name|No module named|Cannot find module|does not provide an export"
    r"|\[build failed\]|error\[E\d{4}\]"
)
_FAILED_IMPORT = re.compile(r"(?m)^(E +)?(ImportError|ModuleNotFoundError|(\w*Error.*: )?Cannot find (module|package))")
_DOES_NOT_LOAD = re.compile(rf"{_FAILED_IMPORT.pattern}|does not provide an export|\[build failed\]|error\[E\d{{4}}\]")


def _cures(change: Change, failure: ReportedTest) -> tuple[str, ...]:
    """The changed files that might end a failure without being the story's code."""
    if failure.in_setup:
        return (*change.new_data, *change.new_empty_files, *change.test_side)
    is_crash = failure.outcome is ReportedAs.UNLOADED or _MISSING_FILE.search(failure.message)
    return tuple(change.new_empty_files) if is_crash else ()


def _failure(change: Change, result: Verification, test: ReportedTest) -> ReportedTest | None:
    """Many a tool says nothing of the tests in a file that does not load or compile, and only fails."""
    report = result.report or {}
    if entry := entry_for(report, test):
        return entry if has_failed(report, test) else None
    has_crashed = bool(result.exit_code) and has_failed_by_itself(result)
    is_unloaded = has_crashed and not (test.file and any(each.file == test.file for each in report.values()))
    is_missing = not result.timed_out and change.comes_with_its_code(test)
    return test._replace(outcome=ReportedAs.UNLOADED) if is_unloaded or is_missing else None


def has_failed_by_itself(result: Verification) -> bool:
    """Whether a command failed for a reason that could be a test's."""
    return not result.passed and not result.timed_out and not result.is_no_tests_fault


def command_needs_the_code(
    trials: Trials,
    control: Trial,
    earlier: Trial,
    passes: Callable[[Verification], bool] = lambda result: result.passed,
    times: int = 2,
) -> bool:
    """Whether a command passes in the `control`, and fails each time on the `earlier` code. Raises NotCheckedError."""
    trials.require_control(control, passes)
    results = (trials.in_workspace(earlier._replace(attempt=attempt)) for attempt in range(1, times + 1))
    return all(map(has_failed_by_itself, results))


def tests_that_need_the_code(
    trials: Trials, change: Change, control: Trial, earlier: Trial, tests: Sequence[ReportedTest]
) -> list[ReportedTest]:
    """Those of some tests that pass in the `control`, and fail on the `earlier` code in the same workspace.

    A failure that could be a flake must come twice, and a crash must outlast the new files that hold no code. Raises
    NotCheckedError if none passes in the control.
    """

    def passes_all(result: Verification) -> bool:
        return all(has_passed(result.report or {}, each.id) for each in tests)

    if passes_all(trials.in_workspace(earlier)):
        return []
    there = trials.control(control, passes_all)
    sound = [test for test in tests if has_passed(there.report or {}, test.id)]
    if not sound:
        raise not_in_a_workspace(there)
    # The control may have chosen another kind of workspace.
    first = trials.in_workspace(earlier)
    by_cures: dict[tuple[str, ...], list[ReportedTest]] = defaultdict(list)
    shown: list[ReportedTest] = []
    for test in sound:
        if failure := _failure(change, first, test):
            cures, words = _cures(change, failure), failure.message or first.output
            if _NOT_WRITTEN_YET.search(words) and not cures:
                shown.append(test)
            else:
                by_cures[cures].append(test)
    for cures, failed in by_cures.items():
        instead = {**change.later_form(cures), **earlier.instead}
        selection = {selector(test.id) for test in failed} if all(test.file for test in failed) else ()
        second = trials.in_workspace(earlier._replace(instead=instead, selection=selection, attempt=2))
        shown += [test for test in failed if _failure(change, second, test)]
    return shown


def new_names_in(trees: Trees, change: Change, control: Trial, files: Collection[str]) -> NewNames:
    """Those in some files of tests and in their helpers, in the form in which the `control` runs them."""
    versions = trees.versions(control.tree) | dict(control.instead)

    def texts_of(paths: Collection[str]) -> dict[str, str]:
        found = [path for path in paths if path in versions and is_code(path)]
        return dict(zip(found, trees.texts([versions[path] for path in found]), strict=True)) if found else {}

    texts = texts_of({*files, *change.test_side})
    # A helper that was written before the story may be what uses the new code.
    words = {word for text in texts.values() for word in re.findall(r"[\w-]+", text)}
    named = {path for path in versions if PurePath(path).stem in words and role_of(path) is not Kind.PRODUCT}
    above = {str(folder / "conftest.py") for path in files for folder in PurePath(path).parents}
    return NewNames(change, texts | texts_of((named | above) - texts.keys()))


def without_bystanders(
    trials: Trials, change: Change, control: Trial, earlier: Trial, failed: Sequence[ReportedTest]
) -> list[ReportedTest]:
    """The `failed` tests, but for those that only an import or another test kept from running on the `earlier` code."""
    report = trials.in_workspace(earlier).report or {}
    not_run = {test.id for test in failed if test.id not in report or _FAILED_IMPORT.match(report[test.id].message)}
    if not not_run:
        return list(failed)
    names = new_names_in(trials.trees, change, control, {test.file for test in failed})
    return [test for test in failed if test.id not in not_run or not names.are_unused_by(test.file, test.id)]


def has_only_bystanders(trials: Trials, change: Change, control: Trial, earlier: Trial, files: Sequence[str]) -> bool:
    """The same for all the tests in some files, where there is no report and the command's output has to tell."""
    if not _DOES_NOT_LOAD.search(trials.in_workspace(earlier).output):
        return False
    tests = list(filter(change.defines_tests, files))
    return bool(tests) and all(map(new_names_in(trials.trees, change, control, tests).are_unused_by, tests))
