"""Writes what unittest's `TextTestRunner` finds, as `ralph_check_reporter.py` does for pytest."""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

# Read now, since a test may clear the environment.
_FOLDER = os.environ.get("RALPH_CHECK_REPORTS", "")
_SELECTION = os.environ.get("RALPH_CHECK_SELECTION", "")
_OUTCOMES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "expected_failure",
    # A check's fixed form may still expect the failure that the story has since mended.
    "addUnexpectedSuccess": "passed" if _SELECTION else "failed",
}
_running: list[object] = []


def _module_file(name: str) -> str:
    """That of a module which could not be imported."""
    parts = name.split(".")
    for count in range(len(parts), 0, -1):
        for folder in sys.path:
            for ending in (".py", "/__init__.py"):
                path = os.path.join(folder, *parts[:count]) + ending
                if os.path.isfile(path):
                    return os.path.realpath(path)
    return ""


def _subject(test: Any) -> dict[str, Any]:
    kind = type(test)
    if kind.__module__ == "unittest.loader":
        return {"file": _module_file(test._testMethodName), "name": ""}
    if hasattr(test, "_dt_test"):
        return {"file": os.path.realpath(test._dt_test.filename or ""), "name": test._dt_test.name}
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    name = f"{kind.__qualname__}::{getattr(test, '_testMethodName', '')}"
    return {"file": os.path.realpath(file) if file else "", "name": name}


def _tests_in(suite: Any) -> Iterator[Any]:
    if not hasattr(suite, "_tests"):
        yield suite
        return
    for each in suite._tests:
        yield from _tests_in(each)


def _keep_selected(suite: Any, wanted: set[str]) -> bool:
    """Leave only these in a suite. Returns whether anything is left of it."""
    if hasattr(suite, "_tests"):
        suite._tests = [each for each in suite._tests if _keep_selected(each, wanted)]
        return bool(suite._tests)
    file, name = _subject(suite).values()
    if not name:
        return any(each.partition("::")[0] == file for each in wanted)
    return file in wanted or f"{file}::{name.rpartition('::')[2]}" in wanted


def _message(error: Any) -> str:
    if not isinstance(error, tuple):
        return ""
    return "".join(f"{error[0].__name__}: {error[1]}".splitlines()[:1])[:4000]


class _Recorder:
    def __init__(self, suite: Any) -> None:
        self.results: dict[str, dict[str, Any]] = {}
        self._planned = [(test.id(), _subject(test)) for test in _tests_in(suite) if hasattr(test, "id")]

    def _note(self, subject: dict[str, Any], outcome: str, message: str, in_setup: bool = False) -> None:
        key = "{file}::{name}".format(**subject)
        if self.results.get(key, {}).get("outcome") != "failed":
            outcome = "unloaded" if outcome == "failed" and not subject["name"] else outcome
            self.results[key] = {**subject, "outcome": outcome, "message": message, "in_setup": in_setup}

    def record(self, test: Any, outcome: str, error: object) -> None:
        if type(test).__name__ == "_SubTest":
            # One part that is skipped says nothing of the rest.
            if outcome == "failed":
                self._note(_subject(test.test_case), outcome, _message(error))
        elif type(test).__name__ == "_ErrorHolder":
            # The set-up of a class or a module, as in "setUpClass (tests.test_a.Case)".
            owner = test.description.partition("(")[2].rstrip(")")
            for subject in (subject for name, subject in self._planned if name.startswith(owner + ".")):
                self._note(subject, outcome, _message(error), in_setup=True)
        else:
            self._note(_subject(test), outcome, _message(error))

    def _listen(self, result: Any, method: str, outcome: str) -> None:
        original = getattr(result, method)

        def add(test: Any, *more: Any) -> Any:
            self.record(test, outcome, more[0] if more else None)
            return original(test, *more)

        setattr(result, method, add)

    def listening_to(self, result: Any) -> Any:
        for method, outcome in _OUTCOMES.items():
            self._listen(result, method, outcome)
        add_part = result.addSubTest

        def add_sub_test(test: Any, part: Any, error: object) -> Any:
            self.record(test, "passed" if error is None else "failed", error)
            return add_part(test, part, error)

        result.addSubTest = add_sub_test
        return result


def report_from(runner_class: Any) -> None:
    """Have a runner report, except where a test has started it."""
    original = runner_class.run

    def run(runner: Any, suite: Any) -> Any:
        if _running or "PYTEST_CURRENT_TEST" in os.environ or not hasattr(suite, "_tests"):
            return original(runner, suite)
        import json

        if _SELECTION:
            with open(_SELECTION, encoding="utf-8") as file:
                _keep_selected(suite, set(json.load(file)))
        recorder, make_result, to_json = _Recorder(suite), runner._makeResult, json.dumps
        runner._makeResult = lambda: recorder.listening_to(make_result())
        # A session that ends at its first failure cannot show that there is no other.
        runner.failfast = False
        name = os.path.join(_FOLDER, f"{time.time_ns()}-{os.getpid()}")
        open(name + ".heard", "w").close()
        _running.append(runner)
        os.environ["RALPH_CHECK_IN_TEST"] = "1"
        try:
            result = original(runner, suite)
        finally:
            _running.pop()
            os.environ.pop("RALPH_CHECK_IN_TEST", None)
        if recorder.results or _SELECTION:
            with open(name + ".json", "w", encoding="utf-8") as file:
                file.write(to_json(list(recorder.results.values())))
        if _SELECTION:
            # Only the report is read, and the command's later steps may hold some of the selected tests.
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
            result.testsRun = result.testsRun or 1
        return result

    runner_class.run = run
