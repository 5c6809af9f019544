"""Setting named paths in an index. Lists go on stdin, since matching N patterns against N paths costs N squared."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ralph_check.runner.repository.commands import Git, GitStatus
from ralph_check.runner.repository.project import git_folder


def _listed(entries: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{each}\0" for each in entries))


@contextlib.contextmanager
def spare_index(git: Git, commit: str) -> Iterator[Git]:
    """git with an index of its own that holds a commit, so that what the user has staged plays no part."""
    with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
        index = Path(folder, "index")
        with contextlib.suppress(FileNotFoundError):
            # For its file times, without which a hook's git would read every file.
            shutil.copy2(git_folder(git) / "index", index)
        spare = git.with_env(GIT_INDEX_FILE=index)
        spare("read-tree", "--reset", "--no-recurse-submodules", commit or "--empty")
        yield spare


def written_since(git: Git, paths: Collection[str], moment: int) -> bool:
    """Whether git has checked out or staged one of these files since a moment, in nanoseconds."""
    index = git_folder(git) / "index"
    if not paths or not index.exists() or index.stat().st_mtime_ns < moment:
        return False
    entries = re.findall(r"([^\0]*)\0  ctime: (\d+):(\d+)\n(?:  .*\n){4}", git("ls-files", "-z", "--debug"))
    return any(path in paths and int(seconds) * 10**9 + int(rest) >= moment for path, seconds, rest in entries)


def stage(git: Git, paths: Collection[str], status: GitStatus) -> None:
    """Stage these paths as they stand. One that was taken out of git and is now ignored stays out."""
    removed = {path for path in paths if "D" in status.changed.get(path, "")}
    if removed:
        git("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(sorted(removed, reverse=True)))
    if present := sorted(set(paths) - removed):
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=_listed(present))


def stage_as_in(git: Git, commit: str, paths: Collection[str]) -> list[str]:
    """Stage these paths as a commit has them, and return those that it has."""
    listing = git("ls-tree", "-r", "-z", commit).split("\0")[:-1] if commit and paths else []
    entries = {entry.partition("\t")[2]: entry for entry in listing}
    if absent := sorted(set(paths) - entries.keys(), reverse=True):
        git("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(absent))
    if present := sorted(set(paths) & entries.keys()):
        git("update-index", "--replace", "-z", "--index-info", stdin=_listed(entries[path] for path in present))
    return present


def check_out(git: Git, commit: str, paths: Collection[str]) -> None:
    """Make these files, and their entries in the index, as a commit has them."""
    present = stage_as_in(git, commit, paths)
    for path in set(paths) - set(present):
        if (git.top / path).is_symlink() or (git.top / path).is_file():
            (git.top / path).unlink()
    if present:
        git("checkout-index", "--force", "--index", "-z", "--stdin", stdin=_listed(present))
