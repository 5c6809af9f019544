"""`go test`, which starts each package's tests through `injected/go_exec.py`."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ralph_check.system.process import run_process
from ralph_check.test_runners.seam import Call, FilePart, TestRunner, UsualCommand

_IMPORTS = re.compile(r"(?ms)^import (\(.*?\)|[^\n]*)")
_DECLARATION = re.compile(r"(?m)^(?=(?:func|type|var|const)\b)")
_NAME = re.compile(r"(?:func|type|var|const) (\w+)|func \(\w* ?\*?(\w+)")
_TEST = re.compile(r"(Test(?!Main$)|Example|Fuzz|Benchmark)\w*")


def _bare(code: str) -> str:
    return " ".join(re.sub(r"(?m)^//(?!go:| ?\+build).*", "", code).split())


class Go(TestRunner):
    names = ("go test", "gotestsum")
    endings = (".go",)
    shares_helpers = True

    def usual_command(self, root: Path) -> UsualCommand | None:
        return UsualCommand("go test ./...", "go.mod") if (root / "go.mod").is_file() else None

    def ask(self, call: Call, env: Mapping[str, str]) -> Mapping[str, str]:
        go = shutil.which("go", path=env.get("PATH"))
        if not call.packages("go.mod", "go.work"):
            return {}
        # Setting the variable would hide what `go env -w` has saved.
        own = env.get("GOFLAGS") or (run_process([go, "env", "GOFLAGS"], call.folder, 30, env=env).stdout if go else "")
        if "-exec" in own:
            return {}
        # A result from Go's cache would start no program of ours, and so give no report.
        return {"GOFLAGS": f"-count=1 {own.strip()} -exec={call.script('go_exec', 'go-exec')}"}

    def parts(self, path: str, text: str) -> set[FilePart] | None:
        """An import cannot change a test that does not name it, unless it is there for its side effects."""
        head, *declarations = _DECLARATION.split(_IMPORTS.sub("", text))
        parts = {FilePart("", "", _bare(head)), *(FilePart("", "", each) for each in re.findall(r'\b_ "[^"]+"', text))}
        for code in declarations:
            found = _NAME.match(code)
            name = "".join(found.groups("")) if found else ""
            parts.add(FilePart("", name, _bare(code), is_test=code.startswith("func") and bool(_TEST.fullmatch(name))))
        return parts
