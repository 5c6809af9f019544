"""Asking git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_tail
from ralph_check.system.text import last_lines


class GitError(RalphError):
    """git is missing, or refused."""


def repository_top(folder: Path) -> Path | None:
    """The top of the repository that holds a folder, found without running git; None if there is none."""
    # A folder of that name may be no repository: Codex's sandbox makes an empty one in /tmp.
    tops = (
        each
        for each in (folder, *folder.parents)
        if os.path.isfile(each / ".git") or os.path.exists(each / ".git/HEAD")
    )
    return next(tops, None)


def own_git_folder(folder: Path) -> Path | None:
    """Where git keeps the HEAD and the index of the checkout that holds a folder; None if there is none."""
    top = repository_top(folder)
    if top is None:
        return None
    # In a linked worktree and in a submodule, `.git` is a file that names it.
    link = os.fsdecode(read_tail(top / ".git", 4096)).strip().removeprefix("gitdir: ")
    return Path(os.path.realpath(top / (link or ".git")))


def main_checkout(folder: Path) -> Path | None:
    """The checkout that a linked worktree belongs to; None if the folder lies in no such worktree."""
    own = own_git_folder(folder)
    return own.parents[2] if own and own.parts[-3:-1] == (".git", "worktrees") else None


class GitCall:
    """A git command that has been started, so that several can run side by side."""

    def __init__(self, folder: Path, *arguments: str, env: Mapping[str, str] | None = None) -> None:
        self._name = f"git {arguments[0]} in {folder}"
        try:
            # In a session of its own, git finishes and frees its locks even if our group is killed.
            self._process = subprocess.Popen(
                ["git", "--no-optional-locks", *arguments],
                cwd=folder,
                env=env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"cannot run {self._name}: {error.strerror}", "install git") from error

    def output(self, stdin: str = "") -> str:
        """Wait for the command, and return its stdout. Raises GitError if it failed."""
        stdout, stderr = self._process.communicate(os.fsencode(stdin))
        if self._process.returncode:
            message = last_lines((stderr or stdout).decode(errors="replace"), 4, 400)
            raise GitError(f"{self._name} failed: {message}", "fix what git reports")
        return os.fsdecode(stdout)


def git(folder: Path, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """Run git in a folder, and return its stdout. Raises GitError if it is missing or fails."""
    return GitCall(folder, *arguments, env=env).output(stdin)


def try_git(folder: Path, *arguments: str) -> str | None:
    """git's output, or None if git is missing or says no."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def is_tracked(folder: Path, file: str) -> bool:
    """Whether a file is in git's index."""
    return bool(repository_top(folder) and try_git(folder, "ls-files", "--", file))


def would_stage(folder: Path, file: str) -> bool:
    """Whether `git add -A` would take a file that git does not track yet."""
    if not repository_top(folder) or try_git(folder, "ls-files", "--", file) != "":
        return False
    return try_git(folder, "check-ignore", "--quiet", "--", file) is None


OUR_AUTHOR = ("-c", "user.name=ralph-check", "-c", "user.email=ralph-check@localhost")
"""For commits in repositories of our own making."""
STATUS = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")


def paths_in_status(output: str) -> list[str]:
    """The changed and untracked paths in the output of `STATUS`, relative to the repository's top."""
    return sorted({entry[3:] for entry in output.split("\0") if entry})
