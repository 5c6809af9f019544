"""The test-runner seam: all that the rest of the program needs to know of one test runner."""

import contextlib
import functools
import os
import shlex
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from ralph_check.model.results import ReportedTest
from ralph_check.system.folders import entries_of
from ralph_check.tree.rules import kind_of_folder
from ralph_check.tree.workspace import Workspace

INJECTED = Path(__file__).resolve().with_name("injected")
"""The folder of the files that run inside the user's own tools."""
_DEEPEST_PACKAGE = 4
_MOST_FOLDERS = 3000
_NO_PACKAGE = ("target", "build", "dist", "vendor", "testdata", "fixtures")


class Call:
    """One run of a command, in which any number of runners may take part. `folder` is an empty one of our own."""

    def __init__(
        self, command: str, place: Workspace, folder: Path, selection: Collection[str], junit: Sequence[str]
    ) -> None:
        self.command, self.place, self.folder, self.selection, self.junit = command, place, folder, selection, junit
        self.while_running = contextlib.ExitStack()
        """What must last as long as the command does."""
        self.results = place.reached(folder)
        """Where we see that folder."""
        self.root = place.reached(place.root)
        """Where we see the project's files."""

    @functools.cached_property
    def _near_the_top(self) -> dict[str, set[str]]:
        listed: dict[str, set[str]] = {}
        folders = [""]
        for folder in folders:
            if len(listed) == _MOST_FOLDERS:
                break
            entries = entries_of(self.root / folder)
            listed[folder] = set(entries)
            inner = [name for name, entry in entries.items() if entry.is_dir()]
            if folder.count("/") + 1 < _DEEPEST_PACKAGE:
                own = (os.path.join(folder, name) for name in inner if name[0] != "." and name not in _NO_PACKAGE)
                folders += [path for path in own if not kind_of_folder(f"{self.root}/{path}")]
        return listed

    def script(self, module: str, name: str) -> Path:
        """Make a program of this name in our folder, which runs the `main` of one of the injected modules."""
        start = (
            "import sys; sys.path.append(sys.argv.pop(1)); del sys.argv[0]; "
            f"from ralph_check.test_runners.injected.{module} import main; main()"
        )
        words = shlex.join([sys.executable, "-I", "-S", "-c", start, str(INJECTED.parents[2])])
        file = self.results / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(f'#!/bin/sh\nexec {words} "$0" "$@"\n')
        file.chmod(0o755)
        return self.folder / name

    def packages(self, *manifests: str) -> list[str]:
        """The folders near the project's root that hold one of these files."""
        return [folder for folder, names in self._near_the_top.items() if not names.isdisjoint(manifests)]


class FilePart(NamedTuple):
    """One statement of a file of tests, or of a group in it, and the name that it binds if it only binds one."""

    owner: str
    name: str
    code: str
    is_test: bool = False


class InlineTests(Protocol):
    """Tests that lie inside the files of the code that they test."""

    def tests_in(self, text: str) -> str:
        """Those of a file, as a text of their own; empty if it has none."""

    def with_tests_of(self, text: str, other: str) -> str:
        """A file, with the tests of another version of it in the place of its own."""

    def parts(self, text: str) -> set[FilePart]:
        """The parts of a file's tests, and none of its code."""

    def documented_by(self, test_id: str) -> str | None:
        """The name of what a test is an example for, which it comes and goes with; None if it is no example."""


class UsualCommand(NamedTuple):
    """A project's test command, and where we found it."""

    command: str
    origin: str


class TestRunner:
    """A runner is asked through the environment, so that the user's command stays as it is, whatever lies between."""

    names: Sequence[str] = ()
    """What a command calls it, as regular expressions."""
    endings: tuple[str, ...] = ()
    """Those of the files that its tests are written in."""
    test_files: Sequence[str] = ()
    """Patterns of its tests' files, beyond those that every language has."""
    inline: InlineTests | None = None
    shares_helpers = False
    """What one file of its tests defines, the others beside it can use without naming the file."""

    def usual_command(self, root: Path) -> UsualCommand | None:
        """The command that runs a project's tests, if its files say that this is their runner."""
        return None

    def ask(self, call: Call, env: Mapping[str, str]) -> Mapping[str, str]:
        """The variables to set, so that it reports to the call's folder and runs no more than the selection."""
        return {}

    def read(self, call: Call, output: str) -> Iterable[Sequence[ReportedTest]]:
        """Each session's results, unless they are files in our own format. Raises RalphError if they are broken."""
        return ()

    def report_files(self, call: Call) -> Sequence[str]:
        """Patterns of the JUnit files that it writes unasked."""
        return ()

    def parts(self, path: str, text: str) -> set[FilePart] | None:
        """A file of its tests in parts, to tell which of them a change has touched; None if that cannot be told."""
        return None
