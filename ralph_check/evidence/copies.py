"""A copy of the project in which commands can run: a tree, with the dependencies and ignored files of the original."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ralph_check.evidence.listing import Ignored
from ralph_check.evidence.trees import Trees, Version
from ralph_check.system.git import repository_top

_CACHES_AMONG_MODULES = (".cache", ".vite", ".vite-temp", ".vitest")


def _place_among_neighbours(root: Path, scratch: Path) -> Path:
    """Where the copy goes. A project that is part of a larger repository finds the rest of that around it."""
    top = repository_top(root) or root
    place = scratch / (top.name or "project")
    for name in root.relative_to(top).parts:
        place.mkdir()
        for neighbour in top.iterdir():
            if neighbour.name not in (name, ".git"):
                (place / neighbour.name).symlink_to(neighbour)
        top, place = top / name, place / name
    return place


def _link_modules(original: Path, copy: Path) -> None:
    """Link packages one by one, so that a workspace's own lead into the copy, and `npm ci` there removes only links."""
    copy.mkdir()
    for entry in original.iterdir():
        if entry.name in _CACHES_AMONG_MODULES:
            continue
        if entry.is_symlink() and not os.path.isabs(target := os.readlink(entry)):
            (copy / entry.name).symlink_to(target)
            if "node_modules" not in entry.resolve().parts and (copy / entry.name).exists():
                continue
            (copy / entry.name).unlink()
        if entry.name.startswith(("@", ".bin")) and entry.is_dir():
            _link_modules(entry, copy / entry.name)
        elif entry.name.startswith(".") and entry.is_file():
            # A package manager rewrites its own records in place.
            shutil.copy2(entry, copy / entry.name)
        else:
            (copy / entry.name).symlink_to(entry)


def _is_free(copy: Path, path: str) -> bool:
    """Make room for a file, unless the tree has one there, or a link on the way that leads out of the copy."""
    if os.path.lexists(copy / path) or not (copy / path).resolve().is_relative_to(copy):
        return False
    (copy / path).parent.mkdir(parents=True, exist_ok=True)
    return True


def _link_entries(original: Path, copy: Path) -> None:
    """A real folder of links, since a pattern such as `.venv/` does not make git ignore a link of that name."""
    copy.mkdir()
    for entry in original.iterdir():
        if entry.is_file() and not entry.is_symlink():
            shutil.copy2(entry, copy / entry.name)
        else:
            (copy / entry.name).symlink_to(entry)


def supply_ignored(root: Path, ignored: Ignored, copy: Path) -> None:
    """Give a copy the ignored files and the dependencies of the original, wherever it has none of its own."""
    # These are copied and not linked, since a build in the copy would overwrite the user's own.
    for path in ignored.files:
        if _is_free(copy, path):
            with contextlib.suppress(OSError):
                shutil.copy2(root / path, copy / path, follow_symlinks=False)
    for path in ignored.installed:
        if _is_free(copy, path):
            link = _link_modules if os.path.basename(path) == "node_modules" else _link_entries
            link(root / path, copy / path)


def _add_the_rest(trees: Trees, copy: Path, without: Collection[str]) -> None:
    root, ignored = trees.root, trees.ignored()
    supply_ignored(root, ignored._replace(files=[path for path in ignored.files if path not in without]), copy)
    for path in trees.listing().too_large:
        if _is_free(copy, path):
            (copy / path).symlink_to(root / path)


def copy_environment(root: Path, copy: Path) -> dict[str, str]:
    """The variables under which Python imports the copy's code, and leaves the user's environment as it is."""
    return {
        "RALPH_CHECK_ORIGINAL": str(root.resolve()),
        "RALPH_CHECK_COPY": str(copy),
        "UV_NO_SYNC": "1",
        "PIP_DRY_RUN": "1",
    }


@contextlib.contextmanager
def project_copy(trees: Trees, tree: str, instead: Mapping[str, Version], without: Collection[str]) -> Iterator[Path]:
    """The root of a copy of `tree`, with some files in other versions, and `without` some ignored ones.

    It lies outside the project, where no test runner of the user's can come across it.
    """
    with tempfile.TemporaryDirectory(prefix="ralph-check-copy-", ignore_cleanup_errors=True) as scratch:
        copy = _place_among_neighbours(trees.root, Path(scratch).resolve())
        trees.check_out(tree, instead, copy)
        _add_the_rest(trees, copy, without)
        yield copy
