"""The repository that a project lies in."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.errors import RalphError
from ralph_check.system.git import Git, GitStatus, checkout_top, own_git_folder
from ralph_check.tree.rules import FileRules, without_installed

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


def git_folder(git: Git) -> Path:
    """Where a checkout's HEAD and index lie."""
    return own_git_folder(git.folder) or git.folder / ".git"


def unfinished_operation(git: Git) -> str:
    """The git command that a checkout is in the middle of; empty if none."""
    folder = git_folder(git)
    return next((name for mark, name in _OPERATIONS.items() if (folder / mark).exists()), "")


def own_branch(family: str, story_key: str) -> str:
    """How the names of the branches begin that keep a story's failed work."""
    name = re.sub(r"[^A-Za-z0-9]+", "-", story_key).strip("-")[:40]
    if name != story_key or not name:
        # Two ids may differ only in what a branch name cannot hold.
        name = f"{name}-{hashlib.sha256(ascii(story_key).encode()).hexdigest()[:6]}".lstrip("-")
    return f"ralph-check/{family}/{name}"


class Repository(NamedTuple):
    """The user's checkout, and the project's place in it. Paths begin at its top, unless they are the rules' own."""

    git: Git
    rules: FileRules

    @classmethod
    def around(cls, rules: FileRules) -> "Repository | None":
        """The repository that holds a project; None if there is none, or no git, or it ignores the whole project."""
        top = checkout_top(rules.root)
        return cls(Git(top), rules) if top else None

    @property
    def top(self) -> Path:
        """The top of the checkout."""
        return self.git.folder

    @property
    def root(self) -> Path:
        """The project's folder in it."""
        return self.rules.root

    def from_top(self, path: str) -> str:
        """A path that begins at the project's root, as git spells it."""
        return path if self.root == self.top else os.path.relpath(self.root / path, self.top)

    def from_root(self, path: str) -> str:
        """The reverse of `from_top`."""
        return path if self.root == self.top else os.path.relpath(self.top / path, self.root)

    @property
    def bookkeeping(self) -> list[str]:
        """The plan and the progress file, as far as they lie in the checkout. We never commit them."""
        paths = [
            self.from_top(path) for path in (*self.rules.plan, self.rules.progress) if not self.rules.may_commit(path)
        ]
        return [path for path in paths if not path.startswith("../")]

    def is_work(self, path: str) -> bool:
        """Whether a commit may hold this path."""
        return self.rules.may_commit(self.from_root(path))

    def changes_in(self, status: GitStatus, top: Path | None = None) -> dict[str, str]:
        """The changes of this checkout or another, but for dependencies and caches that git is not told to ignore."""
        return without_installed(top or self.top, status.changed)

    def work_in(self, status: GitStatus, top: Path | None = None) -> list[str]:
        """Those of them that a commit may hold."""
        return list(filter(self.is_work, self.changes_in(status, top)))

    def require_commits(self) -> None:
        """Raise RalphError unless we can commit here."""
        if self.git.answer("var", "GIT_COMMITTER_IDENT") is None:
            raise RalphError("git does not know who commits", "set user.name and user.email with git config")
        if operation := unfinished_operation(self.git):
            raise RalphError(f"{self.top} is in the middle of a git {operation}", "finish it, or abort it")
