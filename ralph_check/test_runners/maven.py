"""Maven, whose Surefire and Failsafe plugins write JUnit unasked."""

import os
from collections.abc import Sequence
from pathlib import Path

from ralph_check.test_runners.seam import Call, TestRunner, UsualCommand
from ralph_check.tree.globs import literal


class Maven(TestRunner):
    names = ("mvnw?",)
    test_files = ("**/*IT.{java,kt}",)

    def usual_command(self, root: Path) -> UsualCommand | None:
        if (root / "Makefile").exists():
            # That would call it with the right options.
            return None
        program = "./mvnw" if (root / "mvnw").exists() else "mvn"
        return UsualCommand(f"{program} test", "pom.xml") if (root / "pom.xml").is_file() else None

    def report_files(self, call: Call) -> Sequence[str]:
        reports = "target/{surefire,failsafe}-reports/TEST-*.xml"
        return [os.path.join(literal(module), reports) for module in call.packages("pom.xml")]
