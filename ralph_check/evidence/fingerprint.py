"""A fingerprint of the work in a project, blind to the files that a loop writes whether or not it works."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from ralph_check.ledger.records import NO_COMMIT
from ralph_check.state.dialect import MARKDOWN
from ralph_check.system.files import MEGABYTE, TEMPORARY_SUFFIX
from ralph_check.system.git import STATUS, GitCall, GitError, paths_in_status, repository_top
from ralph_check.system.project import OWN_FOLDER

# Folders that hold bookkeeping or caches, at any depth.
BOOKKEEPING_FOLDERS = (OWN_FOLDER, ".dpm", ".ralph-loop", "__pycache__", ".pytest_cache")
BOOKKEEPING_FILES = (os.path.basename(MARKDOWN.file) + "*", f"*{TEMPORARY_SUFFIX}")
_PROGRESS_LOGS = ("progress.txt", "progress.md", "progress.log")
_NOT_WALKED = (*BOOKKEEPING_FOLDERS, ".git", "node_modules", ".venv", "venv", ".tox", ".mypy_cache", ".ruff_cache")
_HASHED_WHOLE = 16 * MEGABYTE


def content_digest(path: str) -> str:
    """A short text that changes when a path's contents do. A very large file counts by its size and time."""
    try:
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode):
            return os.readlink(path)
        if stat.S_ISDIR(found.st_mode):
            # git lists a folder only when it is a repository of its own.
            return "".join(fingerprint(Path(path))) if os.path.exists(f"{path}/.git") else "folder"
        if not stat.S_ISREG(found.st_mode):
            return "special"
        if found.st_size > _HASHED_WHOLE:
            return f"{found.st_size} {found.st_mtime_ns}"
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()[:16]
    except OSError:
        return "absent"


def walk_files(root: Path) -> Iterator[str]:
    """A project's files relative to its root, for when git cannot list them."""
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in _NOT_WALKED)
        inside = parent[len(str(root)) + 1 :]
        yield from (os.path.join(inside, name) for name in sorted(files))


def is_bookkeeping(path: str, progress: str) -> bool:
    """Whether a loop writes this file whether or not it works."""
    *folders, name = path.split("/")
    return (
        path == progress
        or name.lower() in _PROGRESS_LOGS
        or any(folder in BOOKKEEPING_FOLDERS for folder in folders)
        or any(fnmatch(name, pattern) for pattern in BOOKKEEPING_FILES)
    )


def is_our_output(path: str) -> bool:
    """Whether our own stdout or stderr goes to this file, as under nohup."""
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        return any(os.path.samestat(found, os.fstat(descriptor)) for descriptor in (1, 2))
    return False


def _digest(base: Path, paths: Iterable[str], progress: str, seed: str = "") -> str:
    digest = hashlib.sha256(seed.encode())
    for path in paths:
        full = os.path.join(base, path)
        if not is_bookkeeping(path, progress) and not is_our_output(full):
            digest.update(os.fsencode(f"{path}\0{content_digest(full)}\0"))
    return digest.hexdigest()[:12]


def _last_work_commit(root: Path, progress: str) -> GitCall:
    patterns = [f"**/{name}/**" for name in BOOKKEEPING_FOLDERS] + [
        f"**/{name}" for name in (*BOOKKEEPING_FILES, *_PROGRESS_LOGS)
    ]
    excluded = [f":(exclude,glob,icase){pattern}" for pattern in patterns]
    if progress and not progress.startswith(".."):
        excluded.append(f":(exclude,literal){progress}")
    return GitCall(root, "rev-list", "-1", "HEAD", "--", ".", *excluded)


class PendingFingerprint:
    """A fingerprint for which git has been started, so that the caller can read the plan in the meantime."""

    def __init__(self, root: Path, progress: str = "") -> None:
        self._root = root
        self._progress = os.path.relpath(root / progress, root) if progress else ""
        self._top = repository_top(root)
        self._calls: tuple[GitCall, GitCall] | None = None
        if self._top:
            with contextlib.suppress(GitError):
                self._calls = GitCall(root, *STATUS, "--", "."), _last_work_commit(root, self._progress)

    def _from_git(self, top: Path, status: GitCall, history: GitCall) -> tuple[str, str] | None:
        try:
            commit = history.output().strip()
        except GitError:
            commit = ""
        try:
            changed = paths_in_status(status.output())
        except GitError:
            return None
        if not commit and not changed:
            # An outer repository ignores this project, and git can tell us nothing.
            return None
        progress = os.path.relpath(self._root / self._progress, top)
        return commit[:7] or NO_COMMIT, _digest(top, changed, progress, commit)

    def result(self) -> tuple[str, str]:
        """The last commit that holds work, and a digest of that commit with the contents of all that differs."""
        if self._top and self._calls and (found := self._from_git(self._top, *self._calls)):
            return found
        return NO_COMMIT, _digest(self._root, walk_files(self._root), self._progress)


def fingerprint(root: Path, progress: str = "") -> tuple[str, str]:
    """The result of a `PendingFingerprint`, for a caller with nothing else to do."""
    return PendingFingerprint(root, progress).result()
