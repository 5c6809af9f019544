"""What the layers check does not see."""

import ast
import graphlib

import pytest

from tests.support import outside

pytestmark = pytest.mark.slow


def imported_at_once(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_modules_import_each_other():
    imports = {
        ".".join(path.relative_to(outside.REPOSITORY).with_suffix("").parts): set(imported_at_once(path))
        for path in (outside.REPOSITORY / "ralph_check").rglob("*.py")
    }
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("ralph_check.system.errors") < order.index("ralph_check.cli.main")
