"""Asking a command for its tests' results through its environment, so that the command itself stays as it is."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ralph_check.model.results import Report, ReportedTest
from ralph_check.system.documents import parse_json
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_bytes, read_text
from ralph_check.test_runners.junit import JUnitReader
from ralph_check.test_runners.registry import RUNNERS
from ralph_check.test_runners.reports import LARGEST_REPORT, failures, one_report, own_tests, with_retries
from ralph_check.test_runners.seam import Call
from ralph_check.tree.globs import find

# We may have been started by a test ourselves, and the suite must not take itself for that test's child.
_OF_AN_OUTER_RUN = ("PYTEST_CURRENT_TEST", "NODE_TEST_CONTEXT", "RALPH_CHECK_SELECTION", "RALPH_CHECK_IN_TEST")
_OUR_TRACES = re.compile(
    r"NODE_OPTIONS|GOFLAGS|PYTEST_ADDOPTS|PYTHONPATH|TOX_OVERRIDE|RALPH_CHECK_|sitecustomize|preload\.cjs"
    r"|ralph_check_reporter|/go-exec|<ralph-check|--junitxml|--maxfail"
)


def unasked_environment(env: Mapping[str, str]) -> dict[str, str]:
    """`env`, for a command that is run as it would be by hand."""
    return {name: value for name, value in env.items() if name not in (*_OF_AN_OUTER_RUN, "RALPH_CHECK_REPORTS")}


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name)


class ReportRequest:
    """The report of one call."""

    def __init__(self, call: Call) -> None:
        self._call, place = call, call.place
        named = [f"{place.reach}{place.relocated(each)}" if os.path.isabs(each) else each for each in call.junit]
        self._patterns = [*named, *(each for runner in RUNNERS for each in runner.report_files(call))]
        self.earlier_files = self._stamps()
        """The JUnit files that were there before the call."""

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        files = find(self._call.root, self._patterns)
        return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in files}

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, with the request in it."""
        call, asked = self._call, unasked_environment(env) | {"RALPH_CHECK_REPORTS": str(self._call.folder)}
        if call.selection:
            root = os.path.realpath(call.place.root)
            (call.results / "selection").write_text(json.dumps([f"{root}/{each}" for each in call.selection]))
            asked["RALPH_CHECK_SELECTION"] = str(call.folder / "selection")
        for runner in RUNNERS:
            asked |= runner.ask(call, asked)
        return asked

    def may_have_broken(self, report: Report | None, output: str, has_worked: bool) -> bool:
        """Whether a failure may be the request's doing. Where it `has_worked` before, a failing test is believed."""
        messages = [test.message for test in failures(report or {})]
        if any(map(_OUR_TRACES.search, messages or [output])):
            return True
        return any(self._call.results.glob("*.heard")) and not (messages and has_worked)

    def _sessions(self, output: str) -> Iterator[Sequence[ReportedTest]]:
        call = self._call
        for path in sorted(call.results.glob("*.json")):
            yield own_tests(parse_json(read_text(path, LARGEST_REPORT), path), call.place.root)
        yield from (session for runner in RUNNERS for session in runner.read(call, output))

    def _written_as_junit(self, known: Sequence[ReportedTest], has_passed: bool) -> Iterator[Sequence[ReportedTest]]:
        """What the runners told us themselves is not counted a second time, under another name."""
        files, reader = {test.file for test in known}, JUnitReader(self._call.place)
        names = {_letters(name) for test in known for name in (test.id.partition("::")[2], test.id.rpartition("::")[2])}
        for path, stamp in self._stamps().items():
            # A file that the run did not write is left from an earlier one.
            if self.earlier_files.get(path) != stamp:
                tests = reader.tests(read_bytes(path, LARGEST_REPORT), path)
                yield [
                    test
                    for test in (with_retries(tests) if has_passed else tests)
                    if (test.file not in files if test.file else _letters(test.id.rpartition("::")[2]) not in names)
                ]

    def report(self, output: str, exit_code: int) -> Report | None:
        """What the run reported; None if nothing. Raises RalphError for a JUnit file that cannot be read."""
        # Under a selection the exit code is ours, and says nothing of retries.
        has_passed = exit_code == 0 and not self._call.selection
        try:
            sessions = list(self._sessions(output))
        except (RalphError, LookupError, TypeError, ValueError, AttributeError):
            # A runner was killed as it wrote, or has changed its format. Neither is the command's fault.
            sessions = []
        junit = list(self._written_as_junit([test for session in sessions for test in session], has_passed))
        if not sessions and not junit:
            return None
        return one_report([*sessions, [test for file in junit for test in file]], has_passed)
