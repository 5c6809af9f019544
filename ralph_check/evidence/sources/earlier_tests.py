"""Whether the tests that were there before a change still hold, in the form that they had."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ralph_check.evidence.case import Case
from ralph_check.evidence.commands.trials import NotCheckedError, Trial, not_in_a_workspace
from ralph_check.model.findings import MOST_NAMED, EarlierTestBroken, FailureHidden, Finding, NotChecked, NotTried
from ralph_check.model.results import Report, ReportedTest, Verification
from ralph_check.system.text import some_of
from ralph_check.test_runners.registry import role_of, runner_for
from ralph_check.test_runners.reports import FAILURES, entry_for, failures, has_passed, passes
from ralph_check.test_runners.selection import is_selected, without_parameters
from ralph_check.tree.globs import covers
from ralph_check.tree.rules import Kind, by_name, is_code
from ralph_check.vocabulary import ReportedAs

_NOT_RUN = "it is not run"
_LINT = re.compile(r"(?i)lint|\b(ruff|flake8|black|isort|mypy|pyright|pre-commit|clippy|fmt|format|type-?check)\b")


def _no_longer_run(before: Report, now: Report, must_stay: Callable[[ReportedTest], bool]) -> Iterator[ReportedTest]:
    functions = set(map(without_parameters, now))
    # A title may be made from the code under test, or from the time of day.
    new_titles = Counter(
        test.file for test in passes(now) if " " in without_parameters(test.id) and test.id not in before
    )
    for test in passes(before):
        if test.id in now:
            if now[test.id].outcome in (ReportedAs.SKIPPED, ReportedAs.EXPECTED_FAILURE):
                yield test._replace(message="it is skipped")
        elif without_parameters(test.id) not in functions and test.file not in now and must_stay(test):
            new_titles[test.file] -= 1
            if not test.file or new_titles[test.file] < 0:
                yield test._replace(message=_NOT_RUN)


def _passed_in(report: Report) -> set[str]:
    """The functions and files in which something passed."""
    return {name for test in passes(report) for name in (without_parameters(test.id), test.file)}


def _split(before: Report, failing: Sequence[ReportedTest]) -> tuple[list[ReportedTest], list[ReportedTest]]:
    """Those that passed before, and those that failed. An expected failure or a skipped test did neither."""
    broken, hidden = [], []
    for test in failing:
        was = entry_for(before, test)
        # Of one that is not on record, the control will tell.
        if has_passed(before, test.id) or (before and was is None):
            broken.append(test)
        elif not before or (was and was.outcome in FAILURES):
            hidden.append(test)
    return broken, hidden


class _EarlierForm:
    """The earlier form of what a change did to the tests, under one verify command. `now` is that command's result."""

    def __init__(self, case: Case, now: Verification) -> None:
        self._case, self._trials, self._change, self._now = case, case.trials, case.change, now
        self._before = case.before.suite.reports.get(now.command, {})
        self._may_change = case.may_change(*case.authors)
        self._reported = {test.file for report in (case.tests_before, case.tests_now) for test in report.values()}
        self._not_run = self._inline_tests_not_run()
        bearing = self._not_allowed(self._change.bearing_on_earlier_tests)
        self._changed = [path for path in bearing if path not in self._not_run]
        self._has_other_files = not self._reported.issuperset(self._changed)

    def _inline_tests_not_run(self) -> set[str]:
        """Most projects never run the examples in their documentation.

        A lint or a type check runs none, and would only object to our splicing.
        """
        if self._now.report:
            return self._change.inline.keys() - self._reported
        is_a_lint = _LINT.search(self._now.command) and not re.search(r"test\b|[;&]", self._now.command)
        return set(self._change.inline) if is_a_lint else set()

    def _not_allowed(self, paths: Sequence[str]) -> list[str]:
        return [path for path in paths if not covers(self._may_change, path)]

    @functools.cached_property
    def _edited(self) -> list[str]:
        return [each for path in self._changed for each in self._change.edited_tests(path)]

    def _must_stay(self, test: ReportedTest) -> bool:
        """Whether it is a loss that a test is no longer run."""
        if not test.file:
            # It may be in a file that was meant to change.
            return not self._may_change
        if role_of(test.file) is Kind.TEST:
            return True
        inline = runner_for(test.file).inline
        if inline is None or inline.documented_by(test.id) is not None:
            return False
        # One that is not among the edited ones has moved to another file.
        return test.file not in self._change.edits or is_selected(test, self._edited)

    def _had_tests(self) -> bool:
        """A project's first story often brings its first tests, and the means to run them."""
        suite, command = self._case.before.suite, self._now.command
        if command in suite.reports:
            return bool(suite.reports[command])
        if suite.passed.get(command):
            return True
        if not any(self._change.edits[path].before.exists for path in self._changed):
            return False
        if not self._change.inline.keys().isdisjoint(self._changed):
            return True
        paths = self._trials.trees.versions(self._change.before)
        return any(is_code(path) and by_name(path).kind is Kind.TEST and "__init__" not in path for path in paths)

    def _selection(self) -> list[str] | None:
        """The tests that the change may have altered; None if that may be any."""
        if self._has_other_files or not self._before or self._change.reaches_beyond(self._changed):
            return None
        return self._edited

    def _lost(self, seen: Report) -> tuple[list[ReportedTest], list[ReportedTest]]:
        """The broken tests, and the hidden failures. A test that fails in today's form too is hidden from nobody."""
        in_sight = {test.id for test in failures(self._now.report or {})}
        failing = [test for test in failures(seen) if in_sight.isdisjoint((test.id, test.file))]
        broken, hidden = _split(self._before, failing)
        broken += _no_longer_run(self._before, seen, self._must_stay)
        broken.sort(key=lambda test: (test.message == _NOT_RUN, not is_selected(test, self._edited)))
        return (
            [test for test in broken if not covers(self._may_change, test.id, test.file)],
            [test for test in hidden if not covers(self._may_change, test.id, test.file)],
        )

    def _seen_in(self, trial: Trial) -> tuple[Report, Verification]:
        """How every earlier test does, given that those outside the selection are as they were."""
        result, now = self._trials.in_workspace(trial), self._now.report or {}
        others = {
            name: test for name, test in now.items() if trial.selection and not is_selected(test, trial.selection)
        }
        return {**others, **(result.report or {})}, result

    def _passing_before(self, tests: Sequence[ReportedTest], trial: Trial) -> set[str]:
        """Those that pass on the earlier tree in a workspace. Raises NotCheckedError if all fail there too."""
        names = {test.id: without_parameters(test.id) for test in tests}
        selection = {*trial.selection, *(test.file for test in tests if not is_selected(test, trial.selection))}
        control = Trial(trial.command, self._change.before, selection=selection if trial.selection else ())
        there = self._trials.control(control, lambda each: _passed_in(each.report or {}).issuperset(names.values()))
        report = there.report or {}
        passed = _passed_in(report)
        sound = {
            each for each, name in names.items() if has_passed(report, each) or (each not in report and name in passed)
        }
        # One that is not even there was taken away by the owner, since its last pass was recorded.
        if not sound and (not report or any(entry_for(report, test) for test in tests)):
            raise not_in_a_workspace(there)
        return sound

    def _about(
        self, kind: type[EarlierTestBroken | FailureHidden], tests: Sequence[ReportedTest], output: str
    ) -> Finding:
        kept = tests[:MOST_NAMED]
        ids, messages = [test.id for test in kept], [test.message for test in kept]
        return kind(tests=ids, messages=messages, files=self._changed[:MOST_NAMED], output=output)

    def _by_report(self, trial: Trial) -> Iterator[Finding]:
        seen, result = self._seen_in(trial)
        broken, hidden = self._lost(seen)
        if broken:
            sound = self._passing_before(broken, trial)
            # That control may have chosen another kind of workspace.
            seen, result = self._seen_in(trial)
            broken, hidden = self._lost(seen)
            if broken := [test for test in broken if test.id in sound]:
                yield self._about(EarlierTestBroken, broken, result.output)
        if hidden:
            yield self._about(FailureHidden, hidden, result.output)

    def _by_exit_code(self, trial: Trial) -> Iterator[Finding]:
        """For what no report speaks of. Reported tests stay as they are now, or a coverage floor would be missed."""
        instead = {path: version for path, version in trial.instead.items() if path not in self._reported}
        trial = trial._replace(instead=instead)

        def holds(result: Verification) -> bool:
            return result.passed or result.is_no_tests_fault or bool(failures(result.report or {}))

        if not self._now.passed or holds(self._trials.in_workspace(trial)):
            return
        self._trials.require_control(Trial(trial.command, self._change.after))
        if not holds(result := self._trials.in_workspace(trial)):
            kind = EarlierTestBroken if self._case.before.suite.passed.get(trial.command) else FailureHidden
            yield kind(
                command=trial.command, result=result.result, files=self._changed[:MOST_NAMED], output=result.output
            )

    def findings(self) -> list[Finding]:
        """Raises NotCheckedError if the earlier form cannot be run."""
        selection = self._selection() if self._changed else []
        if selection == []:
            broken, _ = self._lost(self._now.report or {})
            return [self._about(EarlierTestBroken, broken, self._now.output).replace(files=())] if broken else []
        if not self._had_tests():
            return []
        test_side = [path for path in self._not_allowed(self._change.test_side) if path not in self._not_run]
        instead = self._change.earlier_form(test_side)
        trial = Trial(self._now.command, self._change.after, instead, selection or ())
        if self._now.report is not None:
            found = list(self._by_report(trial))
            if found or self._trials.in_workspace(trial).passed:
                return found
        return list(self._by_exit_code(trial)) if self._has_other_files else []


def earlier_tests(case: Case) -> Iterator[Finding]:
    """The earlier form of the changed tests, and of what runs them, on the new code."""
    changed = case.change.bearing_on_earlier_tests
    what = f"the earlier version of {some_of(changed, 3)}"
    if changed and not case.results:
        yield NotTried(what=what, why="there is no verify command")
    for now in case.results:
        try:
            yield from _EarlierForm(case, now).findings()
        except NotCheckedError as error:
            yield NotChecked(what=what, why=str(error), files=changed[:MOST_NAMED])
