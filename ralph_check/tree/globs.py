"""The one dialect of patterns, for our own rules and for the settings.

A pattern begins at the project's root. `*`, `?` and `[a-z]` stay within one name, `**` stands for any number of
folders, and `{a,b}` for either. Every stop of a loop matches some, so this uses the standard library alone.
"""

import fnmatch
import functools
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path


def literal(path: str) -> str:
    """The pattern that matches this path and no other."""
    return re.sub(r"[*?\[{]", r"[\g<0>]", path)


def alternatives(pattern: str) -> list[str]:
    """The patterns without braces that a pattern stands for."""
    choice = re.search(r"(?<!\[)\{([^{}]*,[^{}]*)\}", pattern)
    if not choice:
        return [pattern]
    before, after = pattern[: choice.start()], pattern[choice.end() :]
    return [each for word in choice[1].split(",") for each in alternatives(before + word + after)]


def _names(pattern: str) -> tuple[str, ...]:
    return tuple(name for name in pattern.split("/") if name not in ("", "."))


def _matches(pattern: tuple[str, ...], names: list[str]) -> bool:
    if not pattern or not names:
        return not pattern and not names
    if pattern[0] == "**":
        return len(pattern) == 1 or any(_matches(pattern[1:], names[start:]) for start in range(len(names)))
    return fnmatch.fnmatchcase(names[0], pattern[0]) and _matches(pattern[1:], names[1:])


@functools.lru_cache(maxsize=1024)
def _prepared(pattern: str) -> list[tuple[str, tuple[str, ...]]]:
    """Each alternative, with the longest plain text in it. A path that lacks that text needs no closer look."""
    return [
        (max(re.split(r"\[.[^\]]*\]|[*?/]", each.removeprefix("./")), key=len), _names(each))
        for each in alternatives(pattern)
    ]


def first_match(patterns: Iterable[str], path: str) -> str:
    """The first of these patterns that matches a path; empty if none does."""
    for pattern in patterns:
        for text, names in _prepared(pattern):
            if text in path and _matches(names, [name for name in path.split("/") if name]):
                return pattern
    return ""


def covers(patterns: Iterable[str], *names: str) -> bool:
    """Whether a pattern names one of these files or tests, the file that a test is in, or a folder above."""
    for pattern in (each.removeprefix("./").rstrip("/") for each in patterns):
        for name in filter(None, names):
            # A test's id may hold brackets, which are then no part of a pattern.
            if name == pattern or name.startswith((f"{pattern}/", f"{pattern}::", f"{pattern}[")):
                return True
            if first_match([pattern, f"{pattern}/**"], name) or first_match([pattern], name.partition("::")[0]):
                return True
    return False


def is_within(path: str, places: Collection[str]) -> bool:
    """Whether a relative path is one of these, or lies under one."""
    while path and path not in places:
        path = os.path.dirname(path)
    return bool(path)


def find(root: Path, patterns: Iterable[str]) -> list[Path]:
    """The files that these patterns match, or name to the letter."""
    import glob  # Slow to import, and only a judgement looks for files.

    names = [
        name
        for pattern in patterns
        for each in alternatives(pattern)
        for name in (each, *glob.glob(each, root_dir=root, recursive=True, include_hidden=True))
    ]
    return [root / name for name in dict.fromkeys(names) if (root / name).is_file()]
