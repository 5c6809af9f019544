"""Setting named paths in an index. Lists go on stdin, since matching N patterns against N paths costs N squared."""

import contextlib
import re
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from ralph_check.runner.repository.project_repository import git_folder
from ralph_check.system.git import Git, GitStatus, terminated


def reset_index(git: Git, commit: str) -> None:
    """Make the index hold a commit, which is empty for the time before the first. No file changes."""
    git("read-tree", "--no-recurse-submodules", *(("--reset", commit) if commit else ("--empty",)))


@contextlib.contextmanager
def spare_index(git: Git, commit: str) -> Iterator[Git]:
    """git with an index of its own that holds a commit, so that what the user has staged plays no part."""
    with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
        index = Path(folder, "index")
        with contextlib.suppress(FileNotFoundError):
            # For its file times, without which a hook's git would read every file.
            shutil.copy2(git_folder(git) / "index", index)
        spare = git.with_env(GIT_INDEX_FILE=index)
        reset_index(spare, commit)
        yield spare


def index_entries(git: Git, paths: Collection[str]) -> dict[str, str]:
    """What the index says of each of these files. git rewrites that whenever it checks the file out, or stages it."""
    listed = git("ls-files", "-z", "--debug") if paths else ""
    entries = re.findall(r"([^\0]*)\0((?:  .*\n){5})", listed)
    return {path: f"{zlib.crc32(entry.encode()):08x}" for path, entry in entries if path in paths}


def stage(git: Git, paths: Collection[str], status: GitStatus) -> None:
    """Stage these paths as they stand. One that was taken out of git and is now ignored stays out."""
    removed = {path for path in paths if "D" in status.changed.get(path, "")}
    if removed:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(sorted(removed, reverse=True)))
    if present := sorted(set(paths) - removed):
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=terminated(present))


def stage_as_in(git: Git, commit: str, paths: Collection[str]) -> list[str]:
    """Stage these paths as a commit has them, and return those that it has."""
    listing = git.entries("ls-tree", "-r", commit) if commit and paths else []
    entries = {entry.partition("\t")[2]: entry for entry in listing}
    if absent := sorted(set(paths) - entries.keys(), reverse=True):
        git("update-index", "--force-remove", "-z", "--stdin", stdin=terminated(absent))
    if present := sorted(set(paths) & entries.keys()):
        git("update-index", "--replace", "-z", "--index-info", stdin=terminated(entries[path] for path in present))
    return present


def check_out(git: Git, commit: str, paths: Collection[str]) -> None:
    """Make these files, and their entries in the index, as a commit has them."""
    present = stage_as_in(git, commit, paths)
    for path in set(paths) - set(present):
        if (git.folder / path).is_symlink() or (git.folder / path).is_file():
            (git.folder / path).unlink()
    if present:
        git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=terminated(present))
