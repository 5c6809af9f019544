"""Gradle, whose test tasks write JUnit unasked."""

import os
from collections.abc import Sequence
from pathlib import Path

from ralph_check.test_runners.seam import Call, TestRunner, UsualCommand
from ralph_check.tree.globs import literal

_BUILD_FILES = ("build.gradle", "build.gradle.kts")


class Gradle(TestRunner):
    names = ("gradlew?",)
    test_files = ("**/src/*Test/**",)

    def usual_command(self, root: Path) -> UsualCommand | None:
        if (root / "Makefile").exists():
            # That would call it with the right options.
            return None
        program = "./gradlew" if (root / "gradlew").exists() else "gradle"
        files = (*_BUILD_FILES, "settings.gradle", "settings.gradle.kts")
        return next((UsualCommand(f"{program} test", name) for name in files if (root / name).is_file()), None)

    def report_files(self, call: Call) -> Sequence[str]:
        reports = "build/test-results/**/TEST-*.xml"
        return [os.path.join(literal(module), reports) for module in call.packages(*_BUILD_FILES)]
