"""What the programs that stand between a runner and its tests share. They run under our own Python."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import NoReturn


class Session:
    """One start of a runner's tests. `selection` maps each chosen file to its chosen functions, or to None for all."""

    def __init__(self, ending: str) -> None:
        self._name = f"{os.environ['RALPH_CHECK_REPORTS']}/{time.time_ns()}-{os.getpid()}"
        self.selection: dict[str, set[str] | None] | None = None
        if listed := os.environ.get("RALPH_CHECK_SELECTION"):
            with open(listed, encoding="utf-8") as file:
                entries = [each.partition("::") for each in json.load(file)]
            whole = {path for path, _, name in entries if not name}
            self.selection = {
                path: None if path in whole else {name for other, _, name in entries if other == path}
                for path, _, _ in entries
                if path.endswith(ending)
            }

    def run(self, command: Sequence[str], is_shown: Callable[[str], bool]) -> int:
        """Run the tests, and return their exit code. Each line of their output is put to `is_shown`."""
        open(f"{self._name}.heard", "w").close()
        env = os.environ | {"RALPH_CHECK_IN_TEST": "1"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=env) as child:
            for line in child.stdout or ():
                if is_shown(line.decode(errors="replace").rstrip("\r\n")):
                    sys.stdout.buffer.write(line)
                    sys.stdout.buffer.flush()
        return child.returncode if child.returncode >= 0 else 128 - child.returncode

    def end(self, entries: Sequence[object], exit_code: int) -> NoReturn:
        """Report, and exit. Under a selection only the report is read, and later steps may hold more of its tests."""
        if entries or (self.selection is not None and not exit_code):
            with open(f"{self._name}.json", "w", encoding="utf-8") as file:
                json.dump(entries, file)
        sys.exit(0 if entries and self.selection is not None else exit_code)


def is_asked() -> bool:
    """Whether a report is wanted of this process. A runner that a test starts has no part in it."""
    is_in_a_test = "RALPH_CHECK_IN_TEST" in os.environ or "PYTEST_CURRENT_TEST" in os.environ
    return os.path.isdir(os.environ.get("RALPH_CHECK_REPORTS", "")) and not is_in_a_test
