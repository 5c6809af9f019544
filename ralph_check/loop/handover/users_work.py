"""The uncommitted work that was in the checkout at launch: noting it, seeing it go, and bringing it back."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.store import runs_folder
from ralph_check.loop.handover.ignored_copies import IgnoredFiles
from ralph_check.model.evidence import EvidenceLog, UsersWork
from ralph_check.system.errors import RalphError
from ralph_check.system.files import write_atomic
from ralph_check.system.git import STATUS, Git, GitStatus, checkout_top
from ralph_check.tree.file_merge import merged_file
from ralph_check.tree.losses import lost_edits
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import ABSENT, Edit, Trees, make_way


def uncommitted_in(
    trees: Trees, rules: FileRules, tree: str, apart_from: Collection[str] = (), since: str = ""
) -> list[UsersWork]:
    """What is uncommitted in a tree that has just been saved: one entry, or none if nothing is or git cannot say.

    With `since`, only the files that have changed since that tree count.
    """
    top = checkout_top(trees.root)
    if top is None or not tree:
        return []
    prefix = f"{trees.root.relative_to(top)}/".removeprefix("./")
    try:
        status = GitStatus.parse(Git(trees.root)(*STATUS, "--", "."))
        paths = [path.removeprefix(prefix) for path in status.changed if not os.path.isdir(top / path)]
        paths = [path for path in paths if path not in apart_from and rules.is_work(path)]
        if since:
            paths = sorted(trees.edits(since, tree).keys() & paths)
        committed = trees.versions(status.head) if status.head and paths else {}
        without = trees.amended(tree, {path: committed.get(prefix + path, ABSENT) for path in paths}) if paths else tree
    except RalphError:
        return []
    return [UsersWork(without, tree)] if without != tree else []


def with_ignored_files_saved(trees: Trees, rules: FileRules, log: EvidenceLog) -> EvidenceLog:
    """The log, once the ignored files have been copied. A run goes on without copies where none can be made."""
    copies = IgnoredFiles(trees, log.ignored_files or os.urandom(4).hex())
    with contextlib.suppress(RalphError, OSError):
        if trees.ignored():
            copies.save(rules)
            return log._replace(ignored_files=copies.name)
    return log


def users_files(trees: Trees, work: Sequence[UsersWork]) -> set[str]:
    """The files that hold this work."""
    return {path for each in work for path in trees.edits(each.without, each.tree)}


def discarded(trees: Trees, work: Sequence[UsersWork]) -> dict[str, Edit]:
    """The user's change to each file from which that is gone now. Raises RalphError as `Trees` does."""
    now = trees.save() if work else ""
    lost: dict[str, Edit] = {}
    for each in work:
        edits = trees.edits(each.without, each.tree)
        # A later launch has the user's later version.
        lost = {path: edit for path, edit in lost.items() if path not in edits}
        lost |= {path: edits[path] for path in lost_edits(trees, edits, trees.edits(each.tree, now))}
    return lost


def discarded_files(trees: Trees, log: EvidenceLog) -> list[str]:
    """The files that have lost work of the user's, ignored ones included. Raises RalphError or OSError."""
    return sorted({*discarded(trees, log.users_work), *IgnoredFiles(trees, log.ignored_files).discarded()})


def _new_aside_folder(root: Path) -> Path:
    """A folder for versions of files that would otherwise be lost. It stays until a person deletes it."""
    return Path(tempfile.mkdtemp(prefix="aside-", dir=runs_folder(root)))


def keep_aside(trees: Trees, tree: str, paths: Collection[str]) -> str:
    """Copy these files of a tree into a new folder among the records, and return its path from the project's root."""
    folder, versions = _new_aside_folder(trees.root), trees.versions(tree)
    trees.write({path: versions[path] for path in paths if versions.get(path, ABSENT).is_kept}, folder)
    return os.path.relpath(folder, trees.root)


def _move_aside(root: Path, paths: Collection[str]) -> Path:
    folder = _new_aside_folder(root)
    for path in paths:
        shutil.move(root / path, make_way(folder, path))
    return folder


class Restored(NamedTuple):
    """The files that are back. `displaced` holds the versions that they took the place of, if any had to be kept."""

    paths: list[str]
    displaced: Path | None


def bring_back(trees: Trees, log: EvidenceLog, paths: Collection[str]) -> Restored:
    """Put the user's work back. A change is merged with what has been written since; if they clash, theirs wins."""
    lost = {path: edit for path, edit in discarded(trees, log.users_work).items() if path in paths}
    root, ignored, merges = trees.root, set(paths) - lost.keys(), {}
    clashing = [path for path in ignored if os.path.lexists(root / path)]
    for path, edit in lost.items():
        file = root / path
        if not os.path.lexists(file):
            continue
        before, theirs = trees.contents(list(edit))
        is_plain = file.is_file() and not file.is_symlink()
        if is_plain and edit.before.exists and file.read_bytes() == before:
            continue
        if is_plain and all(each.is_kept for each in edit) and (both := merged_file(file.read_bytes(), before, theirs)):
            merges[path] = both
        else:
            clashing.append(path)
    displaced = _move_aside(root, clashing) if clashing else None
    for path in ignored:
        IgnoredFiles(trees, log.ignored_files).bring_back(path)
    trees.write({path: edit.after for path, edit in lost.items() if path not in merges}, root)
    for path, content in merges.items():
        write_atomic(root / path, content)
    return Restored(sorted(paths), displaced)
