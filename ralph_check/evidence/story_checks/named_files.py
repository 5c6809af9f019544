"""Which of the files that a check's command names are the check, and which are what it looks at."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.changes.test_files import is_named_like_a_check
from ralph_check.test_runners.registry import RUNNERS
from ralph_check.tree.globs import covers
from ralph_check.tree.rules import is_code

_RUNNER_NAMES = (*(name for runner in RUNNERS for name in runner.names), "ava", "bats", "rspec", "phpunit", "prove")
_TEST_RUNNER = re.compile(rf"(?<![\w-])({'|'.join(_RUNNER_NAMES)})\b")
_ONLY_LOOKS = re.compile(
    r"[\s!(]*(\[|(test|[ef]?grep|rg|cat|head|tail|wc|jq|ls|stat|ruff|mypy|eslint|tsc|shellcheck)\b)"
)
_WORD = re.compile(r""""([^"]+)"|'([^']+)'|([^\s"'=<>()]+)""")


class NamedFiles(NamedTuple):
    """The files that a command names, by their paths from the project root."""

    own: list[str]
    """They make up the check."""
    doubtful: list[str]
    """It runs or reads them, and they could be either the check or the product."""
    missing: list[str]
    """Tests that it would run, which are not there."""


def _words(text: str) -> Iterator[str]:
    for found in _WORD.finditer(text):
        word = "".join(found.groups(""))
        yield word.partition("::")[0]
        if " " in word:
            # It may be a quoted path, or a command for `sh -c`.
            yield from _words(word)


def _files_at(path: str, files: Collection[str]) -> list[str]:
    if path in files:
        return [path]
    is_folder_or_pattern = "*" in path or is_named_like_a_check(f"{path}/")
    return [each for each in files if covers([path], each)] if is_folder_or_pattern else []


def named_files(command: str, root: Path, files: Collection[str]) -> NamedFiles:
    """What a shell command names among the project's `files`."""
    named, folder = NamedFiles([], [], []), ""
    for step in re.split(r"&&|\|\||[;|\n]", command):
        words = list(_words(step))
        if len(words) == 2 and words[0] == "cd":
            folder = os.path.join(folder, words[1])
            continue
        if _ONLY_LOOKS.match(step):
            continue
        if "-m" in words[:-1]:
            words.append(words[words.index("-m") + 1].replace(".", "/") + ".py")
        for word in words:
            path = os.path.relpath(root / folder / word, root) if word else ""
            found = _files_at(path, files)
            is_own = is_named_like_a_check(path if found == [path] else f"{path}/") or _TEST_RUNNER.search(step)
            if not is_own:
                named.doubtful.extend(found)
            elif found:
                named.own.extend(found)
            elif is_code(path) and "-m" not in words and not os.path.exists(root / path):
                named.missing.append(path)
    # Beside a file that is plainly the check, the others are what it is run on.
    return named._replace(doubtful=[]) if named.own else named
