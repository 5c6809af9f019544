"""Getting onto a plan's branch at launch, and back onto it after an agent has left it or wound it back."""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.runner.repository.commands import Git, GitRefusedError, GitStatus
from ralph_check.runner.repository.commits import keep_on_branch
from ralph_check.runner.repository.index import check_out, stage_as_in
from ralph_check.runner.repository.project import Repository, git_folder
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail, write_atomic

_SWITCH = ("switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules")
_MAKING_COMMITS = ("commit", "cherry-pick", "revert", "rebase")


def shown_branch(branch: str) -> str:
    """A branch, or the lack of one, in a sentence."""
    return f"the branch {branch}" if branch else "a detached HEAD"


def _holds_todays_plan(repository: Repository, there: str, plan: Path) -> bool:
    """Whether the plan that a switch would leave is the one at hand, or a later state of it."""
    git, path = repository.git, os.path.relpath(os.path.realpath(plan), repository.top)

    def version(commit: str | None) -> str | None:
        return git.answer("rev-parse", "--verify", "--quiet", f"{commit}:{path}") if commit else None

    return version("HEAD") in (version(there), version(git.answer("merge-base", "HEAD", there)))


def go_to_branch(repository: Repository, branch: str, plan: Path) -> str:
    """Check the plan's branch out, making it if need be. Returns a note; empty if we were on it."""
    git = repository.git
    if branch.startswith("-") or "\0" in branch or git.answer("check-ref-format", f"refs/heads/{branch}") is None:
        raise RalphError(f"the PRD's branchName {branch!r} is not a valid branch name", "correct it")
    current = git.answer("branch", "--show-current")
    if current == branch:
        return ""
    there = git.commit_of(f"refs/heads/{branch}") or git.commit_of(f"refs/remotes/origin/{branch}")
    if not there:
        git(*_SWITCH, "--create", branch)
    elif not _holds_todays_plan(repository, there, plan):
        if not git.holds("HEAD", there):
            raise RalphError(
                f"the branch {branch} holds another version of {plan.name}, and commits that are not here",
                "merge into it and switch to it, or give the plan a new branchName",
            )
        git(*_SWITCH, "--force-create", branch)
        return f"switched to the branch {branch}, which held an older plan, and was brought up to this commit"
    elif not current and not git(
        "for-each-ref", "--count=1", "--contains=HEAD", "refs/heads", "refs/remotes", "refs/tags"
    ):
        raise RalphError(
            f"going to the branch {branch} would leave the commits of this detached HEAD behind",
            "keep them with git branch NAME",
        )
    else:
        git(*_SWITCH, branch)
    return f"switched to the branch {branch}"


class Moves(NamedTuple):
    """What has been done to a checkout's HEAD since some moment, from git's log of it."""

    commits: frozenset[str] = frozenset()
    may_discard: bool = False
    """There was a reset, a stash or a switch."""


def head_log(git: Git) -> Path:
    """git's log of a checkout's HEAD. It is only appended to, so its size marks a moment."""
    return git_folder(git) / "logs/HEAD"


def head_log_size(git: Git) -> int:
    """The mark of this moment, for `moves_since`."""
    path = head_log(git)
    return path.stat().st_size if path.exists() else 0


def moves_since(git: Git, size: int) -> Moves:
    """What has been done to HEAD since its log was of this size."""
    lines = read_tail(head_log(git), max(0, head_log_size(git) - size)).decode(errors="replace").split("\n")
    entries = [(line.split(" ", 2)[1], line.partition("\t")[2]) for line in lines if line.count(" ") > 1]
    return Moves(
        commits=frozenset(commit for commit, action in entries if action.startswith(_MAKING_COMMITS)),
        may_discard=any(action.startswith(("reset:", "checkout:")) for _, action in entries),
    )


@contextlib.contextmanager
def _out_of_the_way(top: Path, paths: Collection[str]) -> Iterator[None]:
    """git refuses a switch that would overwrite a changed file, but not one that is missing."""
    contents = {top / path: read_tail(top / path, 64 * MEGABYTE) for path in paths if (top / path).is_file()}
    for path in contents:
        path.unlink()
    try:
        yield
    finally:
        for path, content in contents.items():
            write_atomic(path, content)


def void_mark(git: Git) -> Path:
    """A file that says, even after a kill, that the last agent's work was taken out and its claim cannot stand."""
    return git_folder(git) / "ralph-check-void"


class Excursion(NamedTuple):
    """An agent's time on another branch: how it left the checkout, what it did, and which changes are its own."""

    status: GitStatus
    moves: Moves
    own_changes: Collection[str]


def return_to_branch(repository: Repository, excursion: Excursion, branch: str, tip: str, aside: str) -> str:
    """Take the agent's work back to a branch that was at `tip`. An empty `branch` is a detached HEAD.

    Its work comes along if it merely adds to the branch. Otherwise it is kept on a branch that begins with `aside`,
    whose name is returned.
    """
    git, status, made = repository.git, excursion.status, excursion.moves.commits
    tip = (git.commit_of(f"refs/heads/{branch}") if branch else "") or tip
    ahead = set(git("rev-list", status.head, *([f"^{tip}"] if tip else [])).split()) if status.head else set()
    comes_along = ahead <= made and git.holds(status.head, tip)
    target, kept = status.head if comes_along else tip, ""
    clashing = set(excursion.own_changes) & set(git.differing(status.head, target)) if target else set()
    if clashing or (ahead & made and not comes_along):
        void_mark(git).touch()
        kept = keep_on_branch(git, status, excursion.own_changes if clashing else (), aside)
        check_out(git, status.head, clashing)
    arguments = (*_SWITCH, *(("--force-create", branch) if branch else ("--detach",)), *filter(None, [target]))
    try:
        if git.answer(*arguments) is None:
            with _out_of_the_way(git.top, repository.bookkeeping):
                git(*arguments)
    except GitRefusedError as error:
        raise RalphError(
            f"the agent went to {shown_branch(status.branch)}, and its work cannot be taken back: {error.cause}",
            f"go back to {shown_branch(branch)}",
        ) from error
    return kept


def restore_commits(git: Git, status: GitStatus, tip: str, base: str, aside: str) -> tuple[set[str], str] | None:
    """Put a branch back on `tip`, with the agent's work on top as changes. `base` is where the two histories part.

    Returns the files that came back, and the branch that keeps the agent's own commits if it made any. Returns None,
    and does nothing, where history was only rewritten and no file was lost, as by an amend.
    """
    lost = set(git.differing(base, tip)) - set(git.differing(base, status.head)) - status.changed.keys()
    # A file that is ignored since the reset is not in the status, and is not ours to overwrite.
    lost -= set(status.ignored)
    if status.head != base and not lost:
        return None
    kept = keep_on_branch(git, status, (), aside) if status.head != base else ""
    check_out(git, tip, lost)
    stage_as_in(git, tip, set(git.differing(status.head, tip)) - lost)
    git("update-ref", "-m", "ralph-check: restore finished stories", "HEAD", tip, status.head)
    return lost, kept
