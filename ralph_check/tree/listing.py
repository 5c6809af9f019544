"""Listing a project's own files, and what git ignores in it."""

import os
import stat
from collections.abc import Container, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.files import DEPENDENCY_FOLDERS, MEGABYTE
from ralph_check.system.git import Git
from ralph_check.system.project import OWN_FOLDER
from ralph_check.tree.rules import CACHE_FOLDERS, kind_of_folder

_EXCLUDED = [f"--exclude={name}/" for name in (*DEPENDENCY_FOLDERS, *CACHE_FOLDERS, OWN_FOLDER)]
LARGEST_SAVED_FILE = 128 * MEGABYTE
_MOST_FILES_IN_AN_IGNORED_FOLDER = 5000


def own_entries(git: Git) -> list[str]:
    """The files and inner repositories that git tracks, or would."""
    return _listed(git, "--cached", "--others")


def _listed(git: Git, *options: str) -> list[str]:
    paths = git.entries("ls-files", "--exclude-standard", *_EXCLUDED, *options)
    return list(dict.fromkeys(path.rstrip("/") for path in paths))


class Listing(NamedTuple):
    """A project's own files, by their paths from its root."""

    files: list[str]
    too_large: list[str]
    repositories: list[str]
    """Submodules and other repositories inside it, whose files are among the rest."""


def list_files(folder: Path, entries: list[str], unchanged: Container[str] = (), prefix: str = "") -> Listing:
    """What a commit of a folder's `own_entries` would hold. The `unchanged` files are taken without a look."""
    listing = Listing([], [], [])
    for name in entries:
        path, full = prefix + name, f"{folder}/{name}"
        if path in unchanged:
            listing.files.append(path)
            continue
        try:
            found = os.lstat(full)
        except OSError:
            continue
        if stat.S_ISDIR(found.st_mode) and os.path.exists(f"{full}/.git"):
            listing.repositories.append(path)
            inside = list_files(Path(full), own_entries(Git(Path(full))), unchanged, f"{path}/")
            for outer, inner in zip(listing, inside, strict=True):
                outer.extend(inner)
        elif found.st_size > LARGEST_SAVED_FILE:
            listing.too_large.append(path)
        elif stat.S_ISLNK(found.st_mode) or (stat.S_ISREG(found.st_mode) and os.access(full, os.R_OK)):
            listing.files.append(path)
    return listing


def ignored_entries(git: Git) -> list[str]:
    """The outermost files and folders that git ignores, or that hold dependencies or caches."""
    return _listed(git, "--others", "--ignored", "--directory")


def ignored_in(git: Git, repositories: list[str]) -> list[str]:
    """The `ignored_entries` of a project and of the `repositories` inside it."""
    inner = (f"{each}/{path}" for each in repositories for path in ignored_entries(Git(git.folder / each)))
    return [*ignored_entries(git), *inner]


def _files_in(root: Path, path: str) -> Iterator[str]:
    full = f"{root}/{path}"
    if os.path.isdir(full) and kind_of_folder(full, is_ignored=True):
        return
    if os.path.isfile(full) or os.path.islink(full):
        yield path
    elif os.path.isdir(full) and os.access(full, os.R_OK):
        for name in os.listdir(full):
            yield from _files_in(root, f"{path}/{name}")


def list_ignored(root: Path, entries: list[str]) -> list[str]:
    """The files in the ignored `entries` of a project, without dependencies, caches and huge folders."""
    files: set[str] = set()
    for entry in entries:
        if any(kind_of_folder(f"{root}/{folder}", is_ignored=True) for folder in Path(entry).parents[:-1]):
            continue
        found = list(islice(_files_in(root, entry), _MOST_FILES_IN_AN_IGNORED_FOLDER + 1))
        if len(found) <= _MOST_FILES_IN_AN_IGNORED_FOLDER:
            files.update(found)
    return sorted(files)
