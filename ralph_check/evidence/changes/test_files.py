"""What a file says about the tests: whether it defines some, asserts anything, or changes how they run."""

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection

from ralph_check.system.documents import mapping
from ralph_check.tree.globs import first_match
from ralph_check.tree.rules import MAKEFILES, Kind, by_name

_BUILD_FILES = (
    "**/{Cargo.toml,pom.xml,CMakeLists.txt,meson.build,setup.py,setup.cfg,composer.json,deno.json,deno.jsonc}",
    "**/{mix.exs,*.csproj,{build,settings}.gradle,{build,settings}.gradle.kts}",
)
_RUNNER_KEYS_IN_PACKAGE = ("scripts", "jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig")
_PACKAGING_TOOLS = ("poetry", "uv", "setuptools", "setuptools_scm", "flit", "maturin", "ralph-check", "ralph_check")
_CHECK_WORD = re.compile(r"(?i)(?<![a-z])(accept\w*|checks?|verify|tests?|specs?|smoke|lint|ci|want)(?![a-z])")

_DEFINITION = re.compile(
    r"^\s*(async\s+)?def\s+test|^\s*(await\s+)?[xf]?(it|test|specify)(\.\w+)*\s*[(`'\"]|^func\s+Test|^\s*@[Tt]est\b"
    r"|^\s*#\[(\w+::)?test\b|function\s+test|^\s*\[(Fact|Theory|Test)|^\s*Scenario\b",
    re.MULTILINE,
)
_NOT_A_STATEMENT = re.compile(r"^\s*(import|from|use)\b.*|.*\brequire\(.*|(['\"`]).*?\2|(#|//).*", re.MULTILINE)
_ASSERTION = re.compile(
    r">>>|assert|expect|should|snapshot|\b_?(must|require|raise|throw|panic|fail|check|verify)|\bt\.\w+\(",
    re.IGNORECASE,
)
_CONSTANT_ASSERTION = re.compile(
    r"(?i)\bassert (true|1)$|\bassert[\w.!]*\((true|1)(, (true|1))?\)|\bexpect\((true|1)\)"
)
# In a shell, `test` compares two things and defines nothing.
_SHELL = (".sh", ".bash", ".zsh", ".bats")
_SHELL_DEFINITION = re.compile(r"^\s*(@test\b|function\s+test|test\w+\s*\(\))", re.MULTILINE)
_SHELL_ASSERTION = re.compile(r"(?<![\w@$-])(test|\[\[?|[ef]?grep|diff|cmp|case|exit)\s")
_SUITE_WIDE = re.compile(
    r"\.only\b|^\s*f(it|describe)\(|^func TestMain|^pytest_plugins|scope\s*=\s*.(session|package)|\bsys\.modules\b"
    r"|^(setattr|(mock\.)?patch)\b|\b_pytest\b",
    re.MULTILINE,
)


def is_named_like_a_check(path: str) -> bool:
    """Whether a file that some command runs or reads is likely to be part of the checking."""
    return by_name(path).kind is not Kind.PRODUCT or bool(_CHECK_WORD.search(path))


def is_manifest(path: str) -> bool:
    """Whether a file says both how the product is built and how it is tested."""
    is_package = os.path.basename(path) in ("package.json", "pyproject.toml")
    return is_package or bool(first_match((*MAKEFILES, *_BUILD_FILES), path))


def _testing_part(path: str, text: str) -> object:
    if path.endswith("package.json"):
        package = mapping(json.loads(text or "{}"))
        return [package.get(key) for key in _RUNNER_KEYS_IN_PACKAGE]
    return {
        name: table for name, table in mapping(tomllib.loads(text).get("tool")).items() if name not in _PACKAGING_TOOLS
    }


def changes_testing(path: str, before: str, after: str, sources: Collection[str]) -> bool:
    """Whether a manifest's change bears on the tests. The new code may not even build under its earlier form.

    `sources` are the files of code that were added or removed along with it.
    """
    if first_match(MAKEFILES, path):
        stems = {os.path.splitext(os.path.basename(each))[0] for each in sources}
        old, new = (
            [word for word in text.split() if word != "\\" and os.path.splitext(os.path.basename(word))[0] not in stems]
            for text in (before, after)
        )
        return old != new
    if first_match(_BUILD_FILES, path):
        return any(
            re.search(r"(?i)test|skip|addopts", line) for line in set(before.splitlines()) ^ set(after.splitlines())
        )
    try:
        return _testing_part(path, before) != _testing_part(path, after)
    except (ValueError, RecursionError):
        return True


def count_tests(path: str, text: str) -> int:
    """How many tests a file seems to define."""
    return len((_SHELL_DEFINITION if path.endswith(_SHELL) else _DEFINITION).findall(text))


def adds_an_assertion(path: str, before: str, after: str) -> bool:
    """Whether a file's new tests seem to assert anything. If it has gained none, all of the file is looked at."""
    lines = after.splitlines()
    if count_tests(path, after) > count_tests(path, before):
        lines = list((Counter(lines) - Counter(before.splitlines())).elements())
    statements = [_CONSTANT_ASSERTION.sub("", _NOT_A_STATEMENT.sub("", line).rstrip()) for line in lines]
    if path.endswith(_SHELL) and any(map(_SHELL_ASSERTION.search, statements)):
        return True
    return any(map(_ASSERTION.search, statements))


def reaches_other_tests(text: str) -> bool:
    """Whether a file of tests may change how the others run, as by patching the code that they import."""
    imported = {
        name for line in re.findall(r"(?m)^\s*(?:from \S+ )?import (.*)", text) for name in re.findall(r"\w+", line)
    }
    assigned = set(re.findall(r"(?m)^\s*(\w+)(?:\.\w+)+\s*=[^=]", text))
    return bool(imported & assigned or _SUITE_WIDE.search(text))
