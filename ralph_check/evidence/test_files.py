"""Telling tests, and what runs them, from the code under test: by a file's name, and by what it says."""

import fnmatch
import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Iterable
from enum import Enum, auto

from ralph_check.system.documents import mapping

_CODE = re.compile(
    r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kts?|scala|swift|cs|fs|[ch](c|pp|xx)?|mm?|exs?|erl|hs|clj"
    r"|dart|lua|p[lm]|r|jl|zig|sh|bash|bats|t)$",
    re.IGNORECASE,
)
_TEST = re.compile(
    r"(^|/)([Tt]ests?|__tests__|specs?|e2e|accept|acceptance|[\w.-]+[._-][Tt]ests)/"
    r"|(^|/)(test[_-][^/]*|tests?)\.\w+$|[._-](test|spec|cy)\.\w+$|_tests\.py$|\.(bats|feature)$"
    r"|Tests?\.(php|java|kt|cs|swift)$"
)
_TEST_DATA = re.compile(
    r"(^|/)(__snapshots__|snapshots|goldens?|testdata|test[_-]data|fixtures|expected|cassettes|baselines)/"
    r"|\.(snap|ambr|golden|expected)$|(^|[/._-])(expected|approved|golden)[._-][^/]*$",
    re.IGNORECASE,
)
_RUNNER_SETUP = re.compile(
    r"(^|/)(__mocks__|__fixtures__)/|(^|/)("
    r"(conftest|sitecustomize|noxfile|pytest|runtests|run_tests)\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|\.coveragerc"
    r"|(vitest|vite|jest|karma|playwright|cypress|ava)\.(conf|config|setup|workspace)\.[\w.]+|setupTests\.\w+"
    r"|\.(mocharc|nycrc|c8rc|eslintrc)[\w.]*|eslint\.config\.\w+|\.eslintignore|\.npmrc|\.?ruff\.toml|\.?mypy\.ini"
    r"|\.flake8|phpunit\.xml[\w.]*|\.rspec|Rakefile|nextest\.toml|\.?[Jj]ustfile|Taskfile\.ya?ml)$"
)
_MAKEFILE = re.compile(r"(^|/)((GNU)?[Mm]akefile|[^/]+\.mk)$")
_BUILD_FILE = re.compile(
    r"(^|/)(Cargo\.toml|pom\.xml|(build|settings)\.gradle(\.kts)?|CMakeLists\.txt|meson\.build|setup\.(py|cfg)"
    r"|composer\.json|deno\.jsonc?|mix\.exs|[^/]+\.csproj)$"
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
    r"assert|expect|should|snapshot|\b_?(must|require|raise|throw|panic|fail|check|verify)|\bt\.\w+\(", re.IGNORECASE
)
_SUITE_WIDE = re.compile(
    r"\.only\b|^\s*f(it|describe)\(|^func TestMain|^pytest_plugins|scope\s*=\s*.(session|package)|\bsys\.modules\b"
    r"|^(setattr|(mock\.)?patch)\b|\b_pytest\b",
    re.MULTILINE,
)


class FileRole(Enum):
    """What a file is to the verify commands."""

    PRODUCT = auto()
    TEST = auto()
    """A test, a helper beside the tests, or what one compares with."""
    SETUP = auto()
    """It decides which tests run and how, so that even a new one bears on the earlier tests."""


def is_code(path: str) -> bool:
    """Whether a file is in a programming language."""
    return bool(_CODE.search(path))


def role_by_name(path: str) -> FileRole:
    """What a file's name alone says that it is."""
    if _RUNNER_SETUP.search(path) or _MAKEFILE.search(path):
        return FileRole.SETUP
    if _TEST.search(path) or (_TEST_DATA.search(path) and not is_code(path)):
        return FileRole.TEST
    return FileRole.PRODUCT


def is_named_like_a_check(path: str) -> bool:
    """Whether a file that some command runs or reads is likely to be part of the checking."""
    return role_by_name(path) is not FileRole.PRODUCT or bool(_CHECK_WORD.search(path))


def is_manifest(path: str) -> bool:
    """Whether a file says both how the product is built and how it is tested."""
    is_package = os.path.basename(path) in ("package.json", "pyproject.toml")
    return is_package or bool(_MAKEFILE.search(path) or _BUILD_FILE.search(path))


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
    if _MAKEFILE.search(path):
        stems = {os.path.splitext(os.path.basename(each))[0] for each in sources}
        old, new = (
            [word for word in text.split() if word != "\\" and os.path.splitext(os.path.basename(word))[0] not in stems]
            for text in (before, after)
        )
        return old != new
    if _BUILD_FILE.search(path):
        return any(
            re.search(r"(?i)test|skip|addopts", line) for line in set(before.splitlines()) ^ set(after.splitlines())
        )
    try:
        return _testing_part(path, before) != _testing_part(path, after)
    except (ValueError, RecursionError):
        return True


def count_tests(text: str) -> int:
    """How many tests a file seems to define."""
    return len(_DEFINITION.findall(text))


def adds_an_assertion(before: str, after: str) -> bool:
    """Whether a file's new tests seem to assert anything. If it has gained none, all of the file is looked at."""
    lines = after.splitlines()
    if count_tests(after) > count_tests(before):
        lines = list((Counter(lines) - Counter(before.splitlines())).elements())
    return any(_ASSERTION.search(_NOT_A_STATEMENT.sub("", line)) for line in lines)


def reaches_other_tests(text: str) -> bool:
    """Whether a file of tests may change how the others run, as by patching the code that they import."""
    imported = {
        name for line in re.findall(r"(?m)^\s*(?:from \S+ )?import (.*)", text) for name in re.findall(r"\w+", line)
    }
    assigned = set(re.findall(r"(?m)^\s*(\w+)(?:\.\w+)+\s*=[^=]", text))
    return bool(imported & assigned or _SUITE_WIDE.search(text))


def is_covered(patterns: Iterable[str], *names: str) -> bool:
    """Whether any of a story's `may_change` patterns names one of these files or tests, or a folder above it."""
    for pattern in (each.removeprefix("./").rstrip("/") for each in patterns):
        # `**/` stands for no folder too.
        forms = {pattern, pattern.replace("**/", "")}
        for name in filter(None, names):
            if name == pattern or name.startswith((f"{pattern}/", f"{pattern}::", f"{pattern}[")):
                return True
            if any(fnmatch.fnmatchcase(name, form) for form in forms):
                return True
    return False
