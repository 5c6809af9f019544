"""Finding what a branch is to be merged into, and where it left that."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.errors import RalphError
from ralph_check.system.git import Git, checkout_top

_USUAL_NAMES = ("main", "master", "trunk", "develop")


class Base(NamedTuple):
    """The base as people know it, and the last commit that the checkout shares with it."""

    name: str
    merge_base: str
    branch: str
    """The branch under review; empty if it has no name."""


def shallow_clone(git: Git) -> RalphError | None:
    """The error for a clone that lacks some of its history, if this is one."""
    if git.answer("rev-parse", "--is-shallow-repository") != "true":
        return None
    return RalphError(
        f"{git.folder} is a shallow clone, which lacks the history back to the base",
        "run git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*', "
        "or give actions/checkout fetch-depth: 0",
    )


def _remotes(git: Git) -> list[str]:
    """In a clone of a fork, the pull request goes to `upstream`."""
    remotes = git("remote").split()
    return [each for each in remotes if each in ("origin", "upstream")] or remotes


def _branches_called(git: Git, name: str) -> list[str]:
    """By their whole names, since a tag may be called the same."""
    refs = [*(f"refs/remotes/{remote}/{name}" for remote in _remotes(git)), f"refs/heads/{name}"]
    return list(filter(git.commit_of, refs))


def _default_names(git: Git, branch: str) -> Iterator[str]:
    for remote in _remotes(git):
        default = git.answer("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD") or ""
        # A clone of a checkout takes whichever branch was checked out there for the default.
        if default and (name := default.removeprefix(f"refs/remotes/{remote}/")) != branch:
            yield name
    yield from _USUAL_NAMES
    if configured := git.answer("config", "init.defaultBranch"):
        yield configured
    if branch and _remotes(git):
        yield branch


def _default_branches(git: Git, branch: str) -> list[str]:
    for name in _default_names(git, branch):
        if found := _branches_called(git, name):
            # On the default branch itself, what has not been pushed is under review.
            return [ref for ref in found if ref != f"refs/heads/{branch}"] or found
    return []


def _candidates(git: Git, wanted: str | None, branch: str) -> list[str]:
    if wanted is not None:
        own = [wanted] if not wanted.startswith("-") and git.commit_of(wanted) else []
        found = own or _branches_called(git, wanted)
        error = RalphError(f"the base {wanted!r} is no branch or commit here", "fetch it, or name another with --base")
    elif target := os.environ.get("GITHUB_BASE_REF") or os.environ.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME"):
        found = _branches_called(git, target)[:1]
        error = RalphError(
            f"the pull request's base, {target}, is not in this clone",
            f"run git fetch origin {target}:refs/remotes/origin/{target}, or give actions/checkout fetch-depth: 0",
        )
    else:
        found = _default_branches(git, branch)
        error = RalphError(f"{git.folder} has no default branch to compare with", "name the base with --base")
    if not found:
        raise shallow_clone(git) or error
    return found


def branch_here(root: Path) -> str:
    """The name of the branch that is checked out. On a detached HEAD it is CI's word, or a branch at that commit."""
    git = Git(root)
    if name := git.answer("branch", "--show-current") or os.environ.get("GITHUB_HEAD_REF"):
        return name
    refs = git.answer("for-each-ref", "--points-at=HEAD", "--format=%(refname)", "refs/heads", "refs/remotes") or ""
    names = (re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref) for ref in refs.split())
    return next((name for name in names if name != "HEAD"), "")


def find_base(root: Path, wanted: str | None) -> Base:
    """The base that is named, else the pull request's, else the default branch. Raises RalphError if there is none."""
    git = Git(root)
    if checkout_top(root) is None:
        refusal = git.answer("--version") is None or git.answer("rev-parse", "--git-dir") is None
        raise RalphError(
            f"git finds no repository that it can read at {root}" if refusal else f"git ignores all of {root}",
            "run review in a checkout, on the branch to judge",
        )
    if not git.commit_of():
        raise RalphError(f"{root} has no commit yet", "commit the project as it was before the work")
    branch = git("branch", "--show-current").strip()
    forks = {ref: git.answer("merge-base", ref, "HEAD") for ref in _candidates(git, wanted, branch)}
    nearest, merge_base = next(iter(forks)), ""
    for ref, fork in forks.items():
        if fork and fork != merge_base and git.holds(fork, merge_base):
            nearest, merge_base = ref, fork
    name = nearest.removeprefix("refs/remotes/").removeprefix("refs/heads/")
    if not merge_base:
        raise shallow_clone(git) or RalphError(f"this branch shares no commit with {name}", "name its base with --base")
    return Base(name, merge_base, branch_here(root))
