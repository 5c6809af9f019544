"""The test command of a project that Maven or Gradle builds."""

from pathlib import Path

import pytest

from ralph_check.test_runners.jvm import Gradle, Maven
from tests.support.commands import write


@pytest.mark.parametrize(
    ("runner", "files", "found"),
    [
        (Maven(), ["pom.xml"], ("mvn test", "pom.xml")),
        (Maven(), ["pom.xml", "mvnw"], ("./mvnw test", "pom.xml")),
        (Maven(), ["pom.xml", "Makefile"], None),
        (Maven(), ["build.gradle", "mvnw"], None),
        (Gradle(), ["build.gradle.kts", "settings.gradle.kts"], ("gradle test", "build.gradle.kts")),
        (Gradle(), ["settings.gradle", "gradlew"], ("./gradlew test", "settings.gradle")),
        (Gradle(), ["build.gradle", "Makefile"], None),
    ],
)
def test_a_wrapper_goes_before_the_installed_tool_and_a_makefile_before_both(runner, files, found):
    for name in files:
        write(name, "")
    assert runner.usual_command(Path.cwd()) == found
