"""What Python's runners share: the way in, and reading their tests' source."""

import ast
import itertools
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.test_runners.seam import INJECTED, Call, FilePart, TestRunner

_PASSED_THROUGH_TOX = "PYTHONPATH,PYTEST_ADDOPTS,NODE_OPTIONS,GOFLAGS,RALPH_CHECK_*"
_FILES_OF_COMMANDS = ("Makefile", "justfile", "package.json")
_Definition = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_PROGRAMS = ("python", "python3", "pytest", "coverage")


def python_path(env: Mapping[str, str]) -> str:
    """The PYTHONPATH under which Python loads our reporters, and imports from a copy if it is told of one."""
    own, others = str(INJECTED / "python"), env.get("PYTHONPATH", "")
    return others if own in others.split(os.pathsep) else os.pathsep.join(filter(None, [own, others]))


def _tree(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def _makes_a_call(node: ast.stmt) -> bool:
    return any(isinstance(each, ast.Call) for each in ast.walk(node))


def _parts(body: Sequence[ast.stmt], owner: str = "") -> Iterator[FilePart]:
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                name = "" if "autouse" in "".join(map(ast.dump, node.decorator_list)) else node.name
                yield FilePart(owner, name, ast.dump(node), is_test=name.startswith("test"))
            case ast.ClassDef():
                heading = "".join(map(ast.dump, [*node.decorator_list, *node.bases, *node.keywords]))
                yield FilePart(owner, node.name, heading)
                yield from _parts(node.body, f"{owner}::{node.name}")
            case ast.Import() | ast.ImportFrom():
                module = f"{node.level} {node.module}" if isinstance(node, ast.ImportFrom) else ""
                yield from (FilePart(owner, each.asname or each.name, f"{module} {each.name}") for each in node.names)
            case ast.Assign(targets=[ast.Name(id=name)]) if not _makes_a_call(node):
                yield FilePart(owner, name, ast.dump(node))
            case _:
                yield FilePart(owner, "", ast.dump(node))


class _Docstring(NamedTuple):
    """Where a docstring is, or would go, as offsets into the file's bytes."""

    start: int
    end: int
    text: str


def _docstrings(text: str) -> dict[str, _Docstring]:
    """By the name of the module, class or function that each is for."""
    starts = [0, *itertools.accumulate(map(len, text.encode().splitlines(keepends=True)))]
    found, tree = {}, _tree(text)
    owners: list[tuple[str, ast.Module | _Definition]] = [("", tree)] if tree else []
    for name, node in owners:
        owners += [(f"{name}.{each.name}", each) for each in node.body if isinstance(each, _Definition)]
        if node.body:
            first, docstring = node.body[0], ast.get_docstring(node)
            line = min(each.lineno for each in (first, *getattr(first, "decorator_list", ())))
            start = starts[line - 1] + first.col_offset
            end = start if docstring is None else starts[(first.end_lineno or line) - 1] + (first.end_col_offset or 0)
            found[name] = _Docstring(start, end, docstring or "")
    return found


def _examples(text: str) -> dict[str, str]:
    docstrings = _docstrings(text) if ">>>" in text else {}
    return {name: each.text for name, each in docstrings.items() if ">>>" in each.text}


def _paragraphs(text: str) -> Iterator[tuple[str, str]]:
    """Each example, without the prose around it, which may be reworded."""
    for name, docstring in _examples(text).items():
        yield from ((name, each[each.index(">>>") :]) for each in docstring.split("\n\n") if ">>>" in each)


class _Doctests:
    def tests_in(self, text: str) -> str:
        return "".join(f"{name}\n{example}\n" for name, example in _paragraphs(text))

    def with_tests_of(self, text: str, other: str) -> str:
        content, wanted = text.encode(), _examples(other)
        for name, place in sorted(_docstrings(text).items(), key=lambda each: each[1], reverse=True):
            if name in wanted or ">>>" in place.text:
                literal = repr(wanted[name]) if name in wanted else ""
                lead = content[content.rfind(b"\n", 0, place.start) + 1 : place.start]
                if place.start == place.end:
                    literal += "; " if lead.strip() else f"\n{lead.decode()}"
                content = content[: place.start] + (literal or '""').encode() + content[place.end :]
        return content.decode()

    def parts(self, text: str) -> set[FilePart]:
        return {FilePart(name, "", example, is_test=True) for name, example in _paragraphs(text)}

    def documented_by(self, test_id: str) -> str | None:
        return re.split(r"::|\.", test_id)[-1]


def _past_a_replaced_path(call: Call, env: Mapping[str, str]) -> Mapping[str, str]:
    """`PYTHONPATH=src python -m unittest` drops our folder. Programs of the same names, first on PATH, put it back."""
    folder, path = call.results / "python-bin", env.get("PATH", os.defpath)
    texts = (call.command.encode(), *(read_tail(call.root / name, MEGABYTE) for name in _FILES_OF_COMMANDS))
    if folder.exists() or not any(b"PYTHONPATH" in text for text in texts):
        return {}
    folder.mkdir()
    own, ours = shlex.quote(f"{call.folder / folder.name}:"), shlex.quote(str(INJECTED / "python"))
    for name in (name for name in _PROGRAMS if shutil.which(name, path=path)):
        (folder / name).write_text(
            f"#!/bin/sh\nown={own}\n"
            'case $PATH in *"$own"*) PATH=${PATH%%"$own"*}${PATH#*"$own"};; esac\n'
            f'PYTHONPATH={ours}${{PYTHONPATH:+:$PYTHONPATH}} exec {name} "$@"\n'
        )
        (folder / name).chmod(0o755)
    return {"PATH": os.pathsep.join([str(call.folder / folder.name), path])}


class PythonRunner(TestRunner):
    """`injected/python/sitecustomize.py` gives each its reporter, in whichever process imports it."""

    endings = (".py",)
    inline = _Doctests()

    def ask(self, call: Call, env: Mapping[str, str]) -> Mapping[str, str]:
        overrides = (
            f"{table}.pass_env+={_PASSED_THROUGH_TOX}" for table in ("testenv", "env_run_base", "tool.tox.env_run_base")
        )
        is_asked = _PASSED_THROUGH_TOX in env.get("TOX_OVERRIDE", "")
        tox = {} if is_asked else {"TOX_OVERRIDE": ";".join(filter(None, [env.get("TOX_OVERRIDE"), *overrides]))}
        return {"PYTHONPATH": python_path(env), **tox, **_past_a_replaced_path(call, env)}

    def parts(self, path: str, text: str) -> set[FilePart] | None:
        tree = _tree(text)
        return set(_parts(tree.body)) if tree else None


class Unittest(PythonRunner):
    """Python's own unittest, and what builds on its `TextTestRunner`, such as Django's runner."""

    names = ("unittest",)
