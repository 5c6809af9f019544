"""A worktree's submodules. They are cloned from the user's own, and their commits go back there."""

from collections.abc import Collection, Iterator

from ralph_check.evidence.fingerprint import is_bookkeeping
from ralph_check.runner.repository.commands import Git
from ralph_check.runner.repository.commits import MendableError
from ralph_check.runner.repository.project import git_folder

_LOCAL = ("-c", "protocol.file.allow=always")
_FETCH = (*_LOCAL, "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")


def _commits_by_path(git: Git) -> dict[str, str]:
    if not (git.top / ".gitmodules").exists():
        return {}
    entries = (entry.partition("\t") for entry in git("ls-tree", "-r", "-z", "HEAD").split("\0"))
    return {path: heading.split()[2] for heading, _, path in entries if heading.startswith("160000")}


def _inside(git: Git, path: str) -> Git | None:
    return git._replace(top=git.top / path) if (git.top / path / ".git").exists() else None


def _pairs(users: Git, ours: Git) -> Iterator[tuple[str, str, Git | None, Git | None]]:
    for path, commit in _commits_by_path(ours).items():
        yield path, commit, _inside(users, path), _inside(ours, path)


def supply(users: Git, ours: Git, moving: bool) -> None:
    """Give a worktree each submodule that the user has. With `moving`, those that it has follow its HEAD too."""
    for path, commit, source, clone in _pairs(users, ours):
        # A kill can come between the cloning and the checking out.
        is_ready = clone is not None and (git_folder(clone) / "index").exists()
        if source is None or (is_ready and not moving) or not source.commit_of(commit):
            continue
        if clone is None:
            ours(*_LOCAL, "clone", "--quiet", "--no-checkout", "--", str(source.top), path)
            clone = ours._replace(top=ours.top / path)
        elif not clone.commit_of(commit):
            clone(*_FETCH, str(source.top), commit)
        clone("checkout", "--quiet", "--detach", commit)
        supply(source, clone, moving)


def require_committed(ours: Git) -> None:
    """Raise MendableError if a submodule has changes that no commit of the worktree could hold."""
    for path in _commits_by_path(ours):
        if (clone := _inside(ours, path)) and not all(is_bookkeeping(each, "") for each in clone.status().changed):
            raise MendableError(f"the submodule {path} has changes that are not committed; commit them inside it")


def hand_over(users: Git, ours: Git) -> bool:
    """Copy the commits of a worktree's submodules to the user's. False if some have no such place to go."""
    is_whole = True
    for _, _, source, clone in _pairs(users, ours):
        if clone and source:
            if not source.commit_of(head := clone.commit_of()):
                source(*_FETCH, str(clone.top), f"HEAD:refs/heads/ralph-check/{head[:12]}")
            is_whole = hand_over(source, clone) and is_whole
        elif clone and clone("rev-list", "-1", "HEAD", "--branches", "--not", "--remotes"):
            is_whole = False
    return is_whole


def follow(users: Git, changed: Collection[str]) -> None:
    """Move those of the user's submodules that a landing has changed. They had no changes of their own."""
    for path, commit in _commits_by_path(users).items():
        if path in changed and (inner := _inside(users, path)) and inner.commit_of(commit):
            before = inner.commit_of()
            inner("checkout", "--quiet", "--no-overwrite-ignore", "--detach", commit)
            follow(inner, inner.differing(before, commit))
