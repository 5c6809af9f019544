"""A pytest plugin that writes each session's results, with the markers and files that JUnit leaves out.

It runs under the user's Python and pytest, so it keeps to what Python 3.7 and pytest 6 have.
"""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Generator
from typing import Any

import pytest

# Read now, since a test may clear the environment.
_FOLDER = os.environ.get("RALPH_CHECK_REPORTS", "")
_SELECTION = os.environ.get("RALPH_CHECK_SELECTION", "")
_results: dict[str, dict[str, Any]] = {}
_retried: set[str] = set()

# A pytest that a test starts has no part in this report, and may not be able to import this file.
os.environ["PYTEST_PLUGINS"] = ",".join(
    each for each in os.environ.get("PYTEST_PLUGINS", "").split(",") if each != __name__
)


def _file(node: Any) -> str:
    return os.path.realpath(str(getattr(node, "path", None) or node.fspath))


def _name(node: Any) -> str:
    return str(node.nodeid.partition("::")[2])


def _function(item: pytest.Item) -> str:
    return _name(item).partition("[")[0].rpartition("::")[2]


def _markers(item: pytest.Item) -> list[tuple[str, str]]:
    markers = []
    for marker in item.iter_markers("ralph_story"):
        criteria = marker.kwargs.get("criterion", "")
        for criterion in criteria if isinstance(criteria, (list, tuple)) else [criteria]:
            markers += [(str(story), str(criterion)) for story in marker.args]
    return markers


def _written_in(path: str) -> dict[str, Any]:
    """The markers and names in a file that cannot be imported, as one cannot that tests code yet to be written."""
    if not os.path.isfile(path):
        return {}
    with open(path, encoding="utf-8", errors="replace") as file:
        source = file.read()
    stories = re.findall(r"""ralph_story\(\s*["']([^"']+)""", source)
    names = re.findall(r"(?:def|class) ([Tt]est\w*)", source)
    return {"markers": [(story, "") for story in stories], "names": names}


def _message(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = crash.message.splitlines()[:1] if crash else report.longreprtext.strip().splitlines()[-1:]
    return "".join(lines)[:4000]


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    _results.clear()
    open(os.path.join(_FOLDER, "pytest.heard"), "w").close()
    config.addinivalue_line("markers", "ralph_story(id, criterion=None): binds a test to a story")
    # A session that ends at its first failure cannot show that there is no other.
    config.option.continue_on_collection_errors = True
    config.option.maxfail = 0


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if not _SELECTION:
        return
    with open(_SELECTION, encoding="utf-8") as file:
        wanted = set(json.load(file))
    items[:] = [item for item in items if _file(item) in wanted or f"{_file(item)}::{_function(item)}" in wanted]


# What these two add to a report reaches the main process from pytest-xdist's workers too.
@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed:
        report.ralph_check = {"file": _file(collector), "name": "", **_written_in(_file(collector))}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    report.ralph_check = {"file": _file(item), "name": _name(item), "markers": _markers(item)}


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _results[report.nodeid] = {
            **getattr(report, "ralph_check", {}),
            "outcome": "unloaded",
            "message": _message(report),
        }


def _outcome(report: Any) -> str:
    if report.failed:
        return "failed"
    if report.skipped:
        return "expected_failure" if hasattr(report, "wasxfail") else "skipped"
    return "passed" if report.passed and report.when == "call" else ""


def pytest_runtest_logreport(report: Any) -> None:
    outcome = _outcome(report)
    if report.outcome == "rerun":
        _retried.add(report.nodeid)
    if not outcome or _results.get(report.nodeid, {}).get("outcome") == "failed":
        return
    message = _message(report) if report.failed else ""
    if message.startswith("[XPASS(strict)]") and _SELECTION:
        # A check's fixed form may still expect the failure that the story has since mended.
        outcome = "passed"
    # The report of a worker that crashed was made by no hook.
    subject = getattr(report, "ralph_check", {"name": report.nodeid})
    _results[report.nodeid] = {**subject, "outcome": outcome, "message": message, "in_setup": report.when == "setup"}
    _results[report.nodeid]["flaky"] = outcome == "passed" and report.nodeid in _retried


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    if hasattr(session.config, "workerinput"):
        return
    with open(os.path.join(_FOLDER, f"{time.time_ns()}-{os.getpid()}.json"), "w", encoding="utf-8") as file:
        json.dump(list(_results.values()), file)
    if _SELECTION:
        # Only the report is read, and the command's later steps may hold some of the selected tests.
        session.exitstatus = 0
