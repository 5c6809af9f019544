"""Finding a project's test command, from its spec or its files."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ralph_check.plans.model import Requirement
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.project import Project
from ralph_check.test_runners.registry import RUNNERS
from ralph_check.test_runners.seam import UsualCommand

# A runner as a requirement may name it, with the command that runs it.
_NAMED_RUNNERS = {
    "node --test": "node --test",
    "pytest": "pytest",
    "unittest": "python3 -m unittest",
    "vitest": "node_modules/.bin/vitest run",
    "jest": "node_modules/.bin/jest",
    "npm test": "npm test",
    "pest": "vendor/bin/pest",
    "phpunit": "vendor/bin/phpunit",
    "cargo test": "cargo test",
    "go test": "go test ./...",
    "make test": "make test",
}
_BY_FILE = (
    ("composer.json", rb'"test"\s*:', "composer test"),
    ("composer.json", rb"pestphp/pest", "vendor/bin/pest"),
    ("composer.json", rb"phpunit/phpunit", "vendor/bin/phpunit"),
    ("phpunit.xml", rb".", "vendor/bin/phpunit"),
    ("phpunit.xml.dist", rb".", "vendor/bin/phpunit"),
    ("Makefile", rb"(?m)^test\s*:", "make test"),
)
_ENVIRONMENTS = (".venv", "venv")


def _from_requirements(requirements: Sequence[Requirement]) -> UsualCommand | None:
    for requirement in requirements:
        if not requirement.environmental or requirement.ruled_out:
            continue
        for name, command in _NAMED_RUNNERS.items():
            if re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", requirement.text):
                # A command that the requirement spells out is the plan's text: it is shown, and we never run it.
                spelled = re.search(
                    rf"`((?:[\w./-]+ ){{1,3}}{re.escape(name)}(?: [\w./=-]+){{0,6}})`", requirement.text
                )
                return UsualCommand(spelled[1] if spelled else command, f"requirement {requirement.label}")
    return None


def _from_files(root: Path) -> UsualCommand | None:
    for runner in RUNNERS:
        if found := runner.usual_command(root):
            return found
    for name, sign, command in _BY_FILE:
        if re.search(sign, read_tail(root / name, MEGABYTE)):
            return UsualCommand(command, name)
    return None


def find_test_command(project: Project, requirements: Sequence[Requirement] = ()) -> UsualCommand | None:
    """The same answer on every machine, since it goes into the prompt."""
    if project.settings.test_command:
        return UsualCommand(project.settings.test_command, "the settings")
    return _from_requirements(requirements) or _from_files(project.root)


def missing_program(root: Path, command: str) -> str | None:
    """The program that must be installed before `command` runs as written, if any."""
    program = next((word for word in command.split() if "=" not in word), None)
    if program is None or program == "cd":
        return None
    found = os.access(root / program, os.X_OK) if "/" in program else shutil.which(program)
    return None if found else program


def runnable(root: Path, command: str) -> str:
    """The command, or where its program is only in the project's own environment, with that one's path."""
    if program := missing_program(root, command):
        for folder in _ENVIRONMENTS:
            if command.startswith(program) and os.access(root / folder / "bin" / program, os.X_OK):
                return f"{folder}/bin/{command}"
    return command
