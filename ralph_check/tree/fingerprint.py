"""A fingerprint of the work in a project, blind to the files that a loop writes whether or not it works."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ralph_check.system.files import MEGABYTE
from ralph_check.system.git import STATUS, Git, GitError, GitStatus, repository_top
from ralph_check.tree.globs import alternatives
from ralph_check.tree.rules import CACHE_FOLDERS, FileRules, kind_of_folder, without_installed
from ralph_check.vocabulary import NO_COMMIT

_HASHED_WHOLE = 16 * MEGABYTE


def content_digest(path: str) -> str:
    """A short text that changes when a path's contents do. A very large file counts by its size and time."""
    try:
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode):
            return os.readlink(path)
        if stat.S_ISDIR(found.st_mode):
            # git lists a folder only when it is a repository of its own.
            return "".join(fingerprint(FileRules(Path(path)))) if os.path.exists(f"{path}/.git") else "folder"
        if not stat.S_ISREG(found.st_mode):
            return "special"
        if found.st_size > _HASHED_WHOLE:
            return f"{found.st_size} {found.st_mtime_ns}"
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()[:16]
    except OSError:
        return "absent"


def _walk_files(root: Path) -> Iterator[str]:
    """A project's files relative to its root, for when git cannot list them."""
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name != ".git" and not kind_of_folder(f"{parent}/{name}"))
        inside = parent[len(str(root)) + 1 :]
        yield from (os.path.join(inside, name) for name in sorted(files))


def _digest(rules: FileRules, paths: Iterable[str], seed: str = "") -> str:
    digest = hashlib.sha256(seed.encode())
    for path in paths:
        if not rules.is_note(path):
            digest.update(os.fsencode(f"{path}\0{content_digest(f'{rules.root}/{path}')}\0"))
    return digest.hexdigest()[:12]


def _last_work_commit(rules: FileRules) -> Callable[[], str]:
    patterns = [each for pattern in rules.notes for each in alternatives(pattern) if not each.startswith("..")]
    patterns += [f"**/{name}/**" for name in CACHE_FOLDERS]
    return Git(rules.root).start("rev-list", "-1", "HEAD", "--", ".", *(f":(exclude,glob){each}" for each in patterns))


class PendingFingerprint:
    """A fingerprint for which git has been started, so that the caller can read the plan in the meantime."""

    def __init__(self, rules: FileRules) -> None:
        self._rules, self._top = rules, repository_top(rules.root)
        self._calls: tuple[Callable[[], str], Callable[[], str]] | None = None
        if self._top:
            with contextlib.suppress(GitError):
                self._calls = Git(rules.root).start(*STATUS, "--", "."), _last_work_commit(rules)

    def _from_git(self, top: Path, status: Callable[[], str], history: Callable[[], str]) -> tuple[str, str] | None:
        try:
            commit = history().strip()
        except GitError:
            commit = ""
        try:
            changed = GitStatus.parse(status()).changed
        except GitError:
            return None
        if not commit and not changed:
            # An outer repository ignores this project, and git can tell us nothing.
            return None
        prefix = f"{self._rules.root.relative_to(top)}/"
        paths = sorted(path.removeprefix(prefix) for path in without_installed(top, changed))
        return commit[:7] or NO_COMMIT, _digest(self._rules, paths, commit)

    def result(self) -> tuple[str, str]:
        """The last commit that holds work, and a digest of that commit with the contents of all that differs."""
        if self._top and self._calls and (found := self._from_git(self._top, *self._calls)):
            return found
        return NO_COMMIT, _digest(self._rules, _walk_files(self._rules.root))


def fingerprint(rules: FileRules) -> tuple[str, str]:
    """The result of a `PendingFingerprint`, for a caller with nothing else to do."""
    return PendingFingerprint(rules).result()
