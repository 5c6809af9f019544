"""`cargo test`, whose output `injected/cargo_shim.py` reads on its way."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ralph_check.test_runners.rust import RustInlineTests, parts_of
from ralph_check.test_runners.seam import Call, FilePart, TestRunner, UsualCommand


class Cargo(TestRunner):
    names = ("cargo test",)
    endings = (".rs",)
    inline = RustInlineTests()

    def usual_command(self, root: Path) -> UsualCommand | None:
        return UsualCommand("cargo test", "Cargo.toml") if (root / "Cargo.toml").is_file() else None

    def ask(self, call: Call, env: Mapping[str, str]) -> Mapping[str, str]:
        """No variable reaches cargo's own options, or the names of the examples that rustdoc runs."""
        if not shutil.which("cargo", path=env.get("PATH")) or not call.packages("Cargo.toml"):
            return {}
        shim = call.script("cargo_shim", "bin/cargo")
        return {"PATH": os.pathsep.join([str(shim.parent), env.get("PATH", os.defpath)])}

    def parts(self, path: str, text: str) -> set[FilePart] | None:
        return parts_of(text, is_all_tests=True)
