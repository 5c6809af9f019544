"""The runner's dealings with git: the PRD's branch, commits, and a worktree for each parallel story."""

import hashlib
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.store import RUNS_FOLDER
from ralph_check.system.errors import RalphError
from ralph_check.system.files import TEMPORARY_SUFFIX
from ralph_check.system.git import STATUS, GitError, git, paths_in_status, repository_top, try_git


def _head(folder: Path, name: str = "HEAD") -> str:
    return (try_git(folder, "rev-parse", "--verify", "--quiet", name) or "").strip()


def _git_on_paths(folder: Path, paths: Collection[str], *arguments: str) -> None:
    # On stdin, since there may be more paths than a command line holds.
    listed = "\0".join(f":(literal){path}" for path in paths)
    git(folder, *arguments, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=listed)


def _commit(folder: Path, message: str, paths: Collection[str]) -> None:
    """Commit these paths alone, whatever else is staged."""
    if present := [path for path in paths if os.path.lexists(folder / path)]:
        _git_on_paths(folder, present, "add")
    _git_on_paths(folder, paths, "commit", "--quiet", "--only", "-m", message)


class Repository(NamedTuple):
    """The git repository that a project lies in. Its methods raise GitError when git refuses."""

    top: Path
    root: Path
    bookkeeping: tuple[str, ...]
    """The PRD and the progress file, relative to the top. We never commit them."""

    @classmethod
    def around(cls, root: Path, bookkeeping: Collection[Path]) -> "Repository | None":
        """The repository that holds `root`; None if there is none, or no git."""
        top = repository_top(root)
        if top is None or try_git(root, "rev-parse", "--git-dir") is None:
            return None
        real = [Path(os.path.realpath(path)) for path in bookkeeping]
        return cls(top, root, tuple(str(path.relative_to(top)) for path in real if path.is_relative_to(top)))

    def require_commits(self, for_worktrees: bool) -> None:
        """Raise RalphError unless we can commit here, and make worktrees if they are needed."""
        if try_git(self.top, "var", "GIT_COMMITTER_IDENT") is None:
            raise RalphError("git does not know who commits", "set user.name and user.email with git config")
        if for_worktrees and not self.head():
            raise RalphError("--parallel needs a commit to start each worktree from", "make a first commit")

    def head(self) -> str:
        """The commit that is checked out; empty if there is none yet."""
        return _head(self.top)

    def switch_to(self, branch: str) -> bool:
        """Check a branch out, making it if need be; false if we were on it."""
        if (
            branch.startswith("-")
            or "\0" in branch
            or try_git(self.top, "check-ref-format", f"refs/heads/{branch}") is None
        ):
            raise RalphError(f"the PRD's branchName {branch!r} is not a valid branch name", "correct it")
        if git(self.top, "branch", "--show-current").strip() == branch:
            return False
        exists = _head(self.top, f"refs/heads/{branch}") or _head(self.top, f"refs/remotes/origin/{branch}")
        git(self.top, "switch", "--quiet", *([] if exists else ["--create"]), branch)
        return True

    def changed(self) -> list[str]:
        """The paths that differ from the last commit, apart from the bookkeeping."""
        paths = paths_in_status(git(self.top, *STATUS))
        return [path for path in paths if path not in self.bookkeeping and not path.endswith(TEMPORARY_SUFFIX)]

    def commit(self, message: str, leaving: Collection[str]) -> None:
        """Commit every changed path but those in `leaving`, if there are any."""
        if paths := set(self.changed()) - set(leaving):
            _commit(self.top, message, sorted(paths))

    def land(self, commit: str) -> None:
        """Move the branch that is checked out forward to `commit`."""
        git(self.top, "merge", "--quiet", "--ff-only", commit)

    def take_back(self, before: str, landed: str) -> bool:
        """Undo `land`, unless someone has committed on top of it; false if the merge stays."""
        if self.head() == landed:
            git(self.top, "reset", "--quiet", "--keep", before)
            return True
        return try_git(self.top, "merge-base", "--is-ancestor", landed, "HEAD") is None

    def worktree(self, family: str, story_id: str) -> "Worktree":
        """A story's worktree, which may not have been made yet."""
        name = re.sub(r"[^A-Za-z0-9]+", "-", story_id).strip("-")[:40]
        if name != story_id:
            # Two ids may differ only in what a branch name cannot hold.
            name = f"{name}-{hashlib.sha256(ascii(story_id).encode()).hexdigest()[:6]}".lstrip("-")
        folder = self.root / RUNS_FOLDER / "worktrees" / f"{family}-{name}"
        return Worktree(self, folder, f"ralph-check/{family}/{name}")


class ConflictError(RalphError):
    """A story's work does not merge with what has landed since it began."""


class Worktree(NamedTuple):
    """A story's own checkout, on a branch of its own."""

    repository: Repository
    folder: Path
    branch: str

    @property
    def root(self) -> Path:
        """The project's root inside it."""
        return self.folder / self.repository.root.relative_to(self.repository.top)

    def exists(self) -> bool:
        """Whether it has been made, and not removed."""
        return (self.folder / ".git").exists()

    def open(self) -> None:
        """Make the worktree. One that an earlier attempt left is kept, with its work."""
        top = self.repository.top
        if not self.exists():
            known = _head(top, f"refs/heads/{self.branch}")
            place = (
                ["--force", str(self.folder), self.branch] if known else ["-b", self.branch, str(self.folder), "HEAD"]
            )
            git(top, "worktree", "add", "--quiet", *place)
        self.root.mkdir(parents=True, exist_ok=True)

    def catch_up(self, message: str) -> None:
        """Commit the agent's work, and merge into it what has landed since."""
        folder, repository, base = self.folder, self.repository, self.repository.head()
        if _head(folder, "MERGE_HEAD"):
            git(folder, "merge", "--abort")
        git(folder, "add", "--all")
        # Whatever the agent did to the PRD and the progress file, committed or not, stays off the branch.
        unwanted = [f"*{TEMPORARY_SUFFIX}", *(f":(literal){path}" for path in repository.bookkeeping)]
        git(folder, "reset", "--quiet", git(folder, "merge-base", "HEAD", base).strip(), "--", *unwanted)
        if try_git(folder, "diff", "--cached", "--quiet") is None:
            git(folder, "commit", "--quiet", "-m", message)
        try:
            git(folder, "merge", "--quiet", "--no-edit", "-m", f"Merge finished stories into {message}", base)
        except GitError as error:
            files = (try_git(folder, "diff", "--name-only", "--diff-filter=U") or "").split()
            kept = f"{self.branch}-conflict-{_head(folder)[:7]}"
            git(folder, "branch", "--force", kept, "HEAD")
            self.remove()
            cause = f"it conflicts with finished stories in {', '.join(files)}" if files else error.cause
            raise ConflictError(
                cause, f"it is to be redone on the new base, and the attempt is kept on the branch {kept}"
            ) from error

    def tip(self) -> str:
        """Its last commit."""
        return _head(self.folder)

    def remove(self) -> None:
        """Only for a worktree whose every commit is on another branch."""
        if try_git(self.repository.top, "worktree", "remove", "--force", str(self.folder)) is None:
            shutil.rmtree(self.folder, ignore_errors=True)
            git(self.repository.top, "worktree", "prune")
        try_git(self.repository.top, "branch", "--quiet", "-D", self.branch)
