"""A worktree's submodules. They are copies of the user's own, and their commits go back there."""

from collections.abc import Collection

from ralph_check.runner.repository.commits import MendableError, fetch
from ralph_check.runner.repository.project_repository import Repository
from ralph_check.system.git import Git
from ralph_check.tree.own_git import submodules_of


def require_committed(users: Repository, ours: Git, apart_from: Collection[str]) -> None:
    """Raise MendableError if a submodule has changes that no commit of the worktree could hold."""
    for path in submodules_of(ours.folder):
        is_users = any(path == each or path.startswith(f"{each}/") for each in apart_from)
        if not is_users and users.changes_in(ours.at(ours.folder / path).status(), ours.folder / path):
            raise MendableError(f"the submodule {path} has changes that are not committed; commit them inside it")


def hand_over(users: Git, ours: Git) -> None:
    """Copy the commits of a worktree's submodules to the user's."""
    for path in submodules_of(ours.folder):
        clone, source = ours.at(ours.folder / path), users.at(users.folder / path)
        head = clone.commit_of()
        if not (source.folder / ".git").exists():
            if not clone("rev-list", "-1", "HEAD", "--not", "--remotes"):
                continue
            # The agent has added it, and its commits are nowhere else.
            source = users
        if not source.commit_of(head):
            fetch(source, clone, head)
            source("update-ref", f"refs/heads/ralph-check/{head[:12]}", head)


def follow(git: Git, changed: Collection[str]) -> None:
    """Move those submodules of a checkout that its last commits have changed. They had no changes of their own."""
    for path in submodules_of(git.folder):
        inner, commit = git.at(git.folder / path), git.answer("rev-parse", f"HEAD:{path}") if path in changed else None
        if commit and inner.commit_of(commit):
            before = inner.commit_of()
            inner("checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit)
            follow(inner, inner.differing(before, commit))
