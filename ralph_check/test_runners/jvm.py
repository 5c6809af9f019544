"""Maven and Gradle. Each has a wrapper script in the project, and JUnit files in each module."""

import os
from collections.abc import Sequence
from pathlib import Path

from ralph_check.test_runners.seam import Call, TestRunner, UsualCommand
from ralph_check.tree.globs import literal


class JvmBuildTool(TestRunner):
    """It writes JUnit unasked, so it needs no way in."""

    program: str
    """Its wrapper script has the same name, with a `w` after it."""
    module_files: Sequence[str]
    """Each of these makes a folder a module."""
    root_files: Sequence[str] = ()
    """Those that may stand in their place at the project's root."""
    reports: str
    """The pattern of a module's JUnit files."""

    def usual_command(self, root: Path) -> UsualCommand | None:
        if (root / "Makefile").exists():
            # That would call it with the right options.
            return None
        program = f"./{self.program}w" if (root / f"{self.program}w").exists() else self.program
        files = (*self.module_files, *self.root_files)
        return next((UsualCommand(f"{program} test", name) for name in files if (root / name).is_file()), None)

    def report_files(self, call: Call) -> Sequence[str]:
        return [os.path.join(literal(module), self.reports) for module in call.packages(*self.module_files)]


class Maven(JvmBuildTool):
    """Its Surefire and Failsafe plugins write the reports."""

    names = ("mvnw?",)
    test_files = ("**/*IT.{java,kt}",)
    program = "mvn"
    module_files = ("pom.xml",)
    reports = "target/{surefire,failsafe}-reports/TEST-*.xml"


class Gradle(JvmBuildTool):
    """Its test tasks write the reports."""

    names = ("gradlew?",)
    test_files = ("**/src/*Test/**",)
    program = "gradle"
    module_files = ("build.gradle", "build.gradle.kts")
    root_files = ("settings.gradle", "settings.gradle.kts")
    reports = "build/test-results/**/TEST-*.xml"
