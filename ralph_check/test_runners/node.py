"""`node --test`, and the script with which a `package.json` starts any of Node's runners."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph_check.model.results import ReportedTest
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.test_runners.javascript import JavaScriptRunner
from ralph_check.test_runners.seam import Call, UsualCommand

_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm test", "yarn.lock": "yarn test", "bun.lock": "bun run test"}


class Node(JavaScriptRunner):
    names = ("--test",)

    def usual_command(self, root: Path) -> UsualCommand | None:
        if not re.search(rb'"test"\s*:\s*"(?!echo \\"Error: no test)', read_tail(root / "package.json", MEGABYTE)):
            return None
        command = next((command for lock, command in _BY_LOCK_FILE.items() if (root / lock).exists()), "npm test")
        return UsualCommand(command, "package.json")

    def read(self, call: Call, output: str) -> Iterable[Sequence[ReportedTest]]:
        """Each file reports from its own process. With no file there is none, and Node exits 0."""
        return [[]] if re.search(r"(?m)^(\x1b\[\d+m)?[#\u2139] tests 0\b", output) else []
