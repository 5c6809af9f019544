"""Sorting a project's files: its own, its installed dependencies, and what else git ignores."""

import os
import stat
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.files import MEGABYTE, is_python_environment
from ralph_check.system.git import git
from ralph_check.system.project import OWN_FOLDER

# Folders that are nobody's work, whether or not git is told to ignore them.
_INSTALLED = ("node_modules", ".venv", "venv")
_CACHES = (
    *(OWN_FOLDER, "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"),
    *(".tox", ".nox", ".gradle", ".turbo", ".next", ".nyc_output"),
)
# These names mean the same only where git ignores them.
_INSTALLED_IF_IGNORED = (*_INSTALLED, "vendor", "deps", "Pods", ".bundle", ".yarn", ".direnv", ".pixi")
_CACHES_IF_IGNORED = (*_CACHES, ".git", ".claude", ".cache", "target", "htmlcov", "coverage")
_EXCLUDED = [f"--exclude={name}/" for name in (*_INSTALLED, *_CACHES)]

LARGEST_FILE = 16 * MEGABYTE
_MOST_FILES_IN_AN_IGNORED_FOLDER = 5000
_LARGEST_IGNORED_FOLDER = 64 * MEGABYTE

Git = Callable[..., str]
"""Runs git in the repository that is to be asked."""


def _listed(ask: Git, *options: str) -> list[str]:
    paths = ask("ls-files", "-z", "--exclude-standard", *_EXCLUDED, *options).split("\0")
    return list(dict.fromkeys(path.rstrip("/") for path in paths if path))


class Listing(NamedTuple):
    """A project's own files, by their paths from its root."""

    files: list[str]
    too_large: list[str]
    repositories: list[str]
    """Submodules and other repositories inside it, whose files are among the rest."""


def list_files(root: Path, ask: Git) -> Listing:
    """What a commit of everything would hold. Raises GitError if git cannot say."""
    listing = Listing([], [], [])
    for path in _listed(ask, "--cached", "--others"):
        full = f"{root}/{path}"
        try:
            found = os.lstat(full)
        except OSError:
            continue
        if stat.S_ISDIR(found.st_mode) and os.path.exists(f"{full}/.git"):
            listing.repositories.append(path)
            for outer, inner in zip(listing, list_files(Path(full), partial(git, Path(full))), strict=True):
                outer.extend(f"{path}/{each}" for each in inner)
        elif found.st_size > LARGEST_FILE:
            listing.too_large.append(path)
        elif stat.S_ISLNK(found.st_mode) or (stat.S_ISREG(found.st_mode) and os.access(full, os.R_OK)):
            listing.files.append(path)
    return listing


class Ignored(NamedTuple):
    """What git ignores in a project, apart from caches and folders that are too large to copy."""

    installed: list[str]
    """Folders of dependencies."""
    files: list[str]


def _is_installed(full: str) -> bool:
    return is_python_environment(full) or os.path.basename(full) in _INSTALLED_IF_IGNORED


def _files_in(root: Path, path: str, installed: list[str]) -> Iterator[tuple[str, int]]:
    """Each file at or under a path, with its size. Folders of dependencies go to `installed` instead."""
    full = f"{root}/{path}"
    try:
        found = os.lstat(full)
        if os.path.isdir(full) and _is_installed(full):
            installed.append(path)
        elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            yield path, found.st_size
        elif stat.S_ISDIR(found.st_mode) and os.path.basename(path) not in _CACHES_IF_IGNORED:
            for name in os.listdir(full):
                yield from _files_in(root, f"{path}/{name}", installed)
    except OSError:
        return


def list_ignored(root: Path, ask: Git, repositories: list[str]) -> Ignored:
    """What git ignores, in the project and the `repositories` inside it. Raises GitError if git cannot say."""
    options = ("--others", "--ignored", "--directory")
    entries = _listed(ask, *options)
    for inner in repositories:
        entries += [f"{inner}/{path}" for path in _listed(partial(git, root / inner), *options)]
    installed: list[str] = []
    files: list[str] = []
    for entry in entries:
        if set(entry.split("/")[:-1]) & set(_CACHES_IF_IGNORED):
            continue
        sizes = dict(islice(_files_in(root, entry, installed), _MOST_FILES_IN_AN_IGNORED_FOLDER + 1))
        if len(sizes) <= _MOST_FILES_IN_AN_IGNORED_FOLDER and sum(sizes.values()) <= _LARGEST_IGNORED_FOLDER:
            files += sizes
    return Ignored(sorted(set(installed)), sorted(set(files)))
