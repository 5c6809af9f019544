"""Which tests a change is about, so that a trial need run no other.

A selection holds files, and `FILE::FUNCTION` for single tests. Only pytest heeds one, and other runners run everything.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ralph_check.model.results import ReportedTest

# Merely being there, these change how a file's other tests run.
_ACTS_BY_ITSELF = re.compile(r"(?i)\*|pytest\w*|__\w+|load_tests|(async)?(set_?up|tear_?down)\w*")


def _function(test_id: str) -> str:
    return test_id.partition("[")[0].rpartition("::")[2]


def selector(test_id: str) -> str:
    """The entry that selects a test, with all of its parameters."""
    file, has_name, _ = test_id.partition("::")
    return f"{file}::{_function(test_id)}" if has_name else file


def is_selected(test: ReportedTest, selection: Collection[str]) -> bool:
    """Whether a selection holds a test."""
    return test.file in selection or selector(test.id) in selection


class _Part(NamedTuple):
    """One statement of a file or of a class in it, and the name that it binds, if it only binds a name."""

    owner: str
    name: str
    code: str
    is_test: bool = False


def _parts(body: Sequence[ast.stmt], owner: str = "") -> Iterator[_Part]:
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                name = "" if "autouse" in "".join(map(ast.dump, node.decorator_list)) else node.name
                yield _Part(owner, name, ast.dump(node), is_test=name.startswith("test"))
            case ast.ClassDef():
                heading = "".join(map(ast.dump, [*node.decorator_list, *node.bases, *node.keywords]))
                yield _Part(owner, node.name, heading)
                yield from _parts(node.body, f"{owner}::{node.name}")
            case ast.Import() | ast.ImportFrom():
                module = f"{node.level} {node.module}" if isinstance(node, ast.ImportFrom) else ""
                yield from (_Part(owner, each.asname or each.name, f"{module} {each.name}") for each in node.names)
            case ast.Assign(targets=[ast.Name(id=name)]) if not any(
                isinstance(each, ast.Call) for each in ast.walk(node)
            ):
                yield _Part(owner, name, ast.dump(node))
            case _:
                yield _Part(owner, "", ast.dump(node))


def edited_tests(path: str, before: str, after: str) -> list[str]:
    """The selection of a file's earlier tests that a change may have altered. Adding a test alters none."""
    if not path.endswith(".py"):
        return [path]
    try:
        old, new = (set(_parts(ast.parse(text).body)) for text in (before, after))
    except (SyntaxError, ValueError, RecursionError):
        return [path]
    gone, added = old - new, new - old
    words, old_owners = set(re.findall(r"\w+", before)), {part.owner for part in old}
    for part in (part for part in added if not part.is_test and part.owner in {"", *old_owners}):
        if not part.name or part.name in words or _ACTS_BY_ITSELF.fullmatch(part.name):
            return [path]
    if not all(part.is_test for part in gone):
        return [path]
    # A second test of the same name takes the first one's place.
    names = {part.name for part in gone} | {part.name for part in added if part.is_test and part.name in words}
    return [f"{path}::{name}" for name in sorted(names)]
