"""pytest. Its reporter is a plugin, and where a command keeps that out, it is asked for JUnit."""

import contextlib
import os
import re
import select
import shlex
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from ralph_check.model.results import ReportedTest
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.test_runners.junit import JUnitReader
from ralph_check.test_runners.python import PythonRunner
from ralph_check.test_runners.reports import LARGEST_REPORT
from ralph_check.test_runners.seam import Call, UsualCommand

_SIGNS = {"pyproject.toml": rb"\[tool\.pytest", "tox.ini": rb"\[pytest\]", "setup.cfg": rb"\[tool:pytest\]"}
_OWN_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py")
_BY_LOCK_FILE = {"uv.lock": "uv run ", "poetry.lock": "poetry run "}
_MOST_KEYWORDS = 200
# pytest fills the variable in where it is set, so a session that a test starts writes somewhere else.
_PIPE = "pytest${PYTEST_CURRENT_TEST}.xml"


def in_projects_environment(root: Path, command: str) -> str:
    """A Python tool's command, under the project's package manager if it has one."""
    return next((launcher for lock, launcher in _BY_LOCK_FILE.items() if (root / lock).exists()), "") + command


def configures_pytest(root: Path) -> bool:
    """Whether the project has pytest settings or a conftest file."""
    return any((root / name).exists() for name in _OWN_FILES) or any(
        re.search(sign, read_tail(root / name, MEGABYTE)) for name, sign in _SIGNS.items()
    )


def _keywords(command: str, selection: Collection[str]) -> str:
    """A selection as `-k`. A pytest that is left with no test fails, so only for a command that names it once."""
    names = sorted({re.split(r"::|/", each)[-1] for each in selection})
    is_plain = len(names) <= _MOST_KEYWORDS and all(re.fullmatch(r"[\w.-]+", name) for name in names)
    return " or ".join(names) if is_plain and command.count("pytest") == 1 else ""


@contextlib.contextmanager
def _kept_whole(pipe: Path) -> Iterator[None]:
    """All that is written to a path ends up in one file beside it. Each session would overwrite an ordinary file."""
    os.mkfifo(pipe)
    descriptor = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
    wake, alarm = os.pipe()

    def copy() -> None:
        while descriptor in select.select([descriptor, wake], [], [])[0]:
            with pipe.with_name("pytest.sessions").open("ab") as file:
                file.write(os.read(descriptor, MEGABYTE))

    copier = threading.Thread(target=copy, daemon=True)
    copier.start()
    try:
        yield
    finally:
        os.close(alarm)
        copier.join()
        os.close(descriptor)
        os.close(wake)


class Pytest(PythonRunner):
    names = (r"py\.?test",)

    def usual_command(self, root: Path) -> UsualCommand | None:
        if not (configures_pytest(root) or any(root.glob("test*/test_*.py")) or any(root.glob("test_*.py"))):
            return None
        return UsualCommand(in_projects_environment(root, "pytest"), "the project's Python files")

    def ask(self, call: Call, env: Mapping[str, str]) -> Mapping[str, str]:
        options = " --continue-on-collection-errors --maxfail=0"
        if keywords := _keywords(call.command, call.selection):
            options += f" -k {shlex.quote(keywords)}"
        # Ours would displace a report that the user has pytest write.
        if not call.junit:
            call.while_running.enter_context(_kept_whole(call.results / _PIPE))
            options += f" {shlex.quote(f'--junitxml={call.folder}/{_PIPE}')}"
        added = {"RALPH_CHECK_JUNIT_OPTIONS": options, "PYTEST_ADDOPTS": env.get("PYTEST_ADDOPTS", "") + options}
        return {**super().ask(call, env), **added}

    def read(self, call: Call, output: str) -> Iterator[Sequence[ReportedTest]]:
        written, reader = call.results / "pytest.sessions", JUnitReader(call.place)
        for session in read_tail(written, LARGEST_REPORT).split(b"<?xml")[1:]:
            yield reader.tests(b"<?xml" + session, written)
