"""Asking a command for a test report through its environment, so that the command itself stays as it is."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ralph_check.evidence.test_reports import read_junit, read_own_report
from ralph_check.model.results import Report
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.process import run_process
from ralph_check.tree.globs import find
from ralph_check.tree.workspace import Workspace

_REPORTERS = Path(__file__).resolve().with_name("reporters")
_NODE_TEST = re.compile(r"\b(?:node|tsx)\b[^\n&|;]*\s--test(?![\w-])[^\n&|;]*")
_MOST_KEYWORDS = 200
_FIRST_NODE_WITH_REPORTERS = 20
_FIRST_NODE_THAT_PRINTS_SPEC = 23


def _node_test_calls(command: str, root: Path) -> list[str]:
    """The calls of `node --test` that a command may lead to."""
    files = ["package.json", "Makefile", "makefile", "justfile", *re.findall(r"[\w./-]+\.sh\b", command)]
    texts = [command, *(read_tail(root / name, MEGABYTE).decode(errors="replace") for name in files)]
    return [call for text in texts for call in _NODE_TEST.findall(text)]


def _node_options(command: str, root: Path, env: Mapping[str, str]) -> str:
    """Node refuses to start unless reporters and destinations pair up, so we ask only where we can pair them."""
    calls = _node_test_calls(command, root)
    node = shutil.which("node", path=env.get("PATH"))
    if not calls or not node or "--test-reporter" in env.get("NODE_OPTIONS", ""):
        return ""
    version = re.match(r"v(\d+)", run_process([node, "--version"], root, 10, env=env).stdout)
    if not version or int(version[1]) < _FIRST_NODE_WITH_REPORTERS:
        return ""
    ours = f"--test-reporter={(_REPORTERS / 'node_reporter.mjs').as_uri()} --test-reporter-destination=stderr"
    counts = {(len(re.findall(r"--test-reporter(?!-)", call)), call.count("--test-reporter-dest")) for call in calls}
    if counts == {(1, 0)}:
        return f"{ours} --test-reporter-destination=stdout"
    if any(reporters != destinations for reporters, destinations in counts):
        return ""
    if (0, 0) not in counts:
        return ours
    usual = "spec" if int(version[1]) >= _FIRST_NODE_THAT_PRINTS_SPEC else "tap"
    return f"{ours} --test-reporter={usual} --test-reporter-destination=stdout"


def _keywords(command: str, selection: Collection[str]) -> str:
    """A selection as pytest's `-k`, for a command that keeps our reporter out by setting PYTHONPATH itself.

    A pytest that is left with no test fails, so this is only for a command that names pytest once.
    """
    names = sorted({re.split(r"::|/", each)[-1] for each in selection})
    is_plain = len(names) <= _MOST_KEYWORDS and all(re.fullmatch(r"[\w.-]+", name) for name in names)
    return " or ".join(names) if is_plain and command.count("pytest") == 1 else ""


def python_path(env: Mapping[str, str]) -> str:
    """The PYTHONPATH under which Python loads our reporter, and imports from a copy if it is told of one."""
    return os.pathsep.join(filter(None, [str(_REPORTERS), env.get("PYTHONPATH")]))


def _stamps(root: Path, patterns: Sequence[str]) -> dict[Path, tuple[int, int]]:
    return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in find(root, patterns)}


class ReportRequest:
    """The report of one run of a command in a place. `folder` is an empty one, for the files that we ask for."""

    def __init__(self, place: Workspace, junit: Sequence[str], folder: Path) -> None:
        self._place, self._root, self._folder = place, place.reached(place.root), folder
        self._junit = [f"{place.reach}{place.relocated(each)}" if os.path.isabs(each) else each for each in junit]
        self._earlier = _stamps(self._root, self._junit)

    def environment(self, command: str, env: Mapping[str, str], selection: Collection[str]) -> dict[str, str]:
        """`env`, with the request in it. With a `selection` of files and test ids, pytest runs only those."""
        options = " --continue-on-collection-errors --maxfail=0"
        if keywords := _keywords(command, selection):
            options += f" -k {shlex.quote(keywords)}"
        if not self._junit:
            options += f" {shlex.quote(f'--junitxml={self._folder}/pytest.xml')}"
        asked = {
            **env,
            "RALPH_CHECK_REPORTS": str(self._folder),
            "RALPH_CHECK_JUNIT_OPTIONS": options,
            "PYTEST_ADDOPTS": env.get("PYTEST_ADDOPTS", "") + options,
            "PYTHONPATH": python_path(env),
        }
        # We may have been started by a test ourselves, and the suite must not take itself for that test's child.
        for name in ("PYTEST_CURRENT_TEST", "NODE_TEST_CONTEXT", "RALPH_CHECK_SELECTION"):
            asked.pop(name, None)
        if node := _node_options(command, self._root, env):
            asked["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} {node}"
        if selection:
            listed = self._folder / "selection"
            listed.write_text(json.dumps([f"{os.path.realpath(self._place.root)}/{each}" for each in selection]))
            asked["RALPH_CHECK_SELECTION"] = str(listed)
        return asked

    def report(self) -> Report | None:
        """What the run reported; None if nothing. Raises RalphError for a report that cannot be read."""
        folder = self._place.reached(self._folder)
        own = [read_own_report(path, self._place.root) for path in sorted(folder.glob("*.json"))]
        # A file that the run did not write is left from an earlier one.
        fresh = [path for path, stamp in _stamps(self._root, self._junit).items() if self._earlier.get(path) != stamp]
        fresh += folder.glob("*.xml")
        if not own and not fresh:
            return None
        # Of two sessions that run one test, as when failures are tried again, the later counts.
        report = {test.id: test for session in own for test in session.values()}
        covered = {test.file for test in report.values()}
        junit = read_junit(fresh, self._place.root, self._root)
        return {test.id: test for test in junit.values() if not test.file or test.file not in covered} | report
