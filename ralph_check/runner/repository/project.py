"""The repository that a project lies in."""

import hashlib
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ralph_check.runner.repository.commands import Git
from ralph_check.system.errors import RalphError
from ralph_check.system.files import TEMPORARY_SUFFIX
from ralph_check.system.git import own_git_folder, repository_top, try_git

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


def git_folder(git: Git) -> Path:
    """Where a checkout's HEAD and index lie."""
    return own_git_folder(git.top) or git.top / ".git"


def unfinished_operation(git: Git) -> str:
    """The git command that a checkout is in the middle of; empty if none."""
    folder = git_folder(git)
    return next((name for mark, name in _OPERATIONS.items() if (folder / mark).exists()), "")


def is_within(path: str, places: Collection[str]) -> bool:
    """Whether a path is one of these, or lies under one."""
    while path and path not in places:
        path = os.path.dirname(path)
    return bool(path)


def own_branch(family: str, story_key: str) -> str:
    """The name of a story's branch, with which the names of those that keep its failed work begin."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", story_key).strip("-")[:40]
    if name != story_key or not name:
        # Two ids may differ only in what a branch name cannot hold.
        name = f"{name}-{hashlib.sha256(ascii(story_key).encode()).hexdigest()[:6]}".lstrip("-")
    return f"ralph-check/{family}/{name}"


class Repository(NamedTuple):
    """The user's checkout, and the project's place in it."""

    git: Git
    root: Path
    bookkeeping: tuple[str, ...]
    """The plan and the progress file, relative to the top. We never commit them."""

    @classmethod
    def around(cls, root: Path, bookkeeping: Collection[Path]) -> "Repository | None":
        """The repository that holds `root`; None if there is none, or no git, or it ignores the whole project."""
        top = repository_top(root)
        if top is None or try_git(root, "rev-parse", "--git-dir") is None:
            return None
        if top != root and try_git(root, "check-ignore", "--quiet", ".") is not None:
            return None
        real = [Path(os.path.realpath(path)) for path in bookkeeping]
        return cls(Git(top), root, tuple(str(path.relative_to(top)) for path in real if path.is_relative_to(top)))

    @property
    def top(self) -> Path:
        """The top of the checkout."""
        return self.git.top

    def is_work(self, path: str) -> bool:
        """Whether a commit may hold this path."""
        return path not in self.bookkeeping and not path.endswith(TEMPORARY_SUFFIX)

    def require_commits(self, for_worktrees: bool) -> None:
        """Raise RalphError unless we can commit here, and make worktrees if they are needed."""
        if self.git.answer("var", "GIT_COMMITTER_IDENT") is None:
            raise RalphError("git does not know who commits", "set user.name and user.email with git config")
        if operation := unfinished_operation(self.git):
            raise RalphError(f"{self.top} is in the middle of a git {operation}", "finish it, or abort it")
        if for_worktrees and not self.git.commit_of():
            raise RalphError("--parallel needs a commit to start each worktree from", "make a first commit")
