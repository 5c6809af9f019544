"""Getting onto a plan's branch at launch, and back onto it after an agent has left it or wound it back."""

import contextlib
import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.runner.repository.commits import keep_on_branch
from ralph_check.runner.repository.index import check_out, stage_as_in
from ralph_check.runner.repository.project_repository import Repository
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail, write_atomic
from ralph_check.system.git import Git, GitRefusedError, GitStatus

_SWITCH = ("switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules")
_NAMED_COMMITS = ("refs/heads", "refs/remotes", "refs/tags")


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
                f"the branch {branch} has another version of {plan.name}, and commits that your checkout lacks",
                f"switch to {branch} and merge your branch into it, or give the plan a new branchName",
            )
        git(*_SWITCH, "--force-create", branch)
        return f"switched to the branch {branch}, and fast-forwarded it to your commit, since it had an older plan"
    elif not current and not git("for-each-ref", "--count=1", "--contains=HEAD", *_NAMED_COMMITS):
        raise RalphError(
            f"going to the branch {branch} would leave the commits of this detached HEAD behind",
            "keep them with git branch NAME",
        )
    else:
        git(*_SWITCH, branch)
    return f"switched to the branch {branch}"


def known_commits(git: Git, head: str) -> tuple[str, list[str]]:
    """The stash's last commit, and the tips of all that the user has, so that later ones can be told as the agent's."""
    listed = git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/stash").splitlines()
    tips = dict(line.split(" ") for line in listed)
    return tips.pop("refs/stash", ""), sorted({head, *tips.values()} - {""})


def made_commits(git: Git, head: str, known: Collection[str]) -> set[str]:
    """The commits beneath `head` that are newer than the `known` ones."""
    if not head or head in known:
        return set()
    wanted = "".join(f"{line}\n" for line in (head, *(f"^{each}" for each in known)))
    return set(git("rev-list", "--ignore-missing", "--stdin", "--not", "--remotes", "--tags", stdin=wanted).split())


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


class Excursion(NamedTuple):
    """An agent's time on another branch: how it left the checkout, the commits from before, and its own changes."""

    status: GitStatus
    known_commits: Collection[str]
    own_changes: Collection[str]
    void_claim: Callable[[], None]
    """Is called before any of its work is taken out."""


def return_to_branch(repository: Repository, excursion: Excursion, branch: str, tip: str, aside: str) -> str:
    """Take the agent's work back to a branch that was at `tip`. An empty `branch` is a detached HEAD.

    Its work comes along if it merely adds to the branch. Otherwise it is kept on a branch that begins with `aside`,
    whose name is returned.
    """
    git, status = repository.git, excursion.status
    made = made_commits(git, status.head, excursion.known_commits)
    tip = (git.commit_of(f"refs/heads/{branch}") if branch else "") or tip
    ahead = set(git("rev-list", status.head, *([f"^{tip}"] if tip else [])).split()) if status.head else set()
    comes_along = ahead <= made and git.holds(status.head, tip)
    target, kept = status.head if comes_along else tip, ""
    clashing = set(excursion.own_changes) & set(git.differing(status.head, target)) if target else set()
    if clashing or (ahead & made and not comes_along):
        excursion.void_claim()
        kept = keep_on_branch(git, status, excursion.own_changes if clashing else (), aside)
        check_out(git, status.head, clashing)
    arguments = [*_SWITCH, "--force-create", branch] if branch else [*_SWITCH, "--detach"]
    if target:
        arguments.append(target)
    try:
        if git.answer(*arguments) is None:
            with _out_of_the_way(git.folder, repository.bookkeeping):
                git(*arguments)
    except GitRefusedError as error:
        raise RalphError(
            f"the agent went to {shown_branch(status.branch)}, and git refuses to switch back: {error.cause}",
            f"go back to {shown_branch(branch)}",
        ) from error
    return kept


def restore_commits(git: Git, status: GitStatus, tip: str, base: str, aside: str) -> str | None:
    """Put a branch back on `tip`, with the agent's work on top as changes. `base` is where the two histories part.

    Returns the branch that keeps the agent's own commits; empty if it made none. Returns None, and does nothing,
    where history was only rewritten and no file was lost, as by an amend.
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
    return kept
