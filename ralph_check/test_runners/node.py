"""Node's runners, and the script with which a `package.json` starts one. Each has a file in `injected/node/runners`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph_check.model.results import ReportedTest
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.test_runners.javascript import JavaScriptRunner, read_jests_format
from ralph_check.test_runners.seam import Call, UsualCommand

_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}


def script_command(root: Path, name: str) -> str:
    """The command that runs a script of `package.json`, under the project's package manager."""
    manager = next((manager for lock, manager in _BY_LOCK_FILE.items() if (root / lock).exists()), "npm")
    # `bun test` is Bun's own runner.
    return f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"


class Node(JavaScriptRunner):
    names = ("--test",)

    def usual_command(self, root: Path) -> UsualCommand | None:
        if not re.search(rb'"test"\s*:\s*"(?!echo \\"Error: no test)', read_tail(root / "package.json", MEGABYTE)):
            return None
        return UsualCommand(script_command(root, "test"), "package.json")

    def read(self, call: Call, output: str) -> Iterable[Sequence[ReportedTest]]:
        """Each file reports from its own process. With no file there is none, and Node exits 0."""
        return [[]] if re.search(r"(?m)^(\x1b\[\d+m)?[#\u2139] tests 0\b", output) else []


class Jest(JavaScriptRunner):
    """It is asked for its own JSON."""

    names = ("jest",)

    def read(self, call: Call, output: str) -> Iterable[Sequence[ReportedTest]]:
        return read_jests_format(call, ".jest")


class Vitest(JavaScriptRunner):
    """It is asked for JSON in the form that jest has."""

    names = ("vitest",)

    def read(self, call: Call, output: str) -> Iterable[Sequence[ReportedTest]]:
        return read_jests_format(call, ".vitest")


class Mocha(JavaScriptRunner):
    """Our code listens to its events."""

    names = ("_?mocha",)
