"""The test runners that we know."""

from ralph_check.test_runners.cargo import Cargo
from ralph_check.test_runners.go import Go
from ralph_check.test_runners.jvm import Gradle, Maven
from ralph_check.test_runners.node import Jest, Mocha, Node, Vitest
from ralph_check.test_runners.pytest import Pytest
from ralph_check.test_runners.python import Unittest
from ralph_check.test_runners.seam import TestRunner
from ralph_check.tree.globs import first_match
from ralph_check.tree.rules import Kind, by_name

RUNNERS = (Pytest(), Unittest(), Node(), Jest(), Vitest(), Mocha(), Cargo(), Go(), Maven(), Gradle())
"""Of those that could be a project's, the first is taken for it."""

_ANY_OTHER = TestRunner()
_TEST_FILES = [pattern for runner in RUNNERS for pattern in runner.test_files]


def runner_for(path: str) -> TestRunner:
    """A runner that can read a file of tests. Those of one language read it alike."""
    return next((runner for runner in RUNNERS if path.endswith(runner.endings)), _ANY_OTHER)


def role_of(path: str) -> Kind:
    """Whether a file's name makes it a test, or part of what runs them."""
    kind = by_name(path).kind
    return Kind.TEST if kind is Kind.PRODUCT and first_match(_TEST_FILES, path) else kind
