"""Bringing a worktree's work to the user's branch. It is built and tried there, and lands by fast-forward."""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Sequence

from ralph_check.evidence.fingerprint import content_digest
from ralph_check.runner.repository import submodules
from ralph_check.runner.repository.branches import Excursion, moves_since, return_to_branch
from ralph_check.runner.repository.commands import GitRefusedError, GitStatus
from ralph_check.runner.repository.commits import MendableError, commit, keep_on_branch
from ralph_check.runner.repository.index import check_out
from ralph_check.runner.repository.project import is_within, unfinished_operation
from ralph_check.runner.repository.worktrees import Worktree
from ralph_check.system.errors import RalphError
from ralph_check.system.text import some_of

# Whatever the user's settings say, a rebase moves our branch and no other.
_REBASE = ("-c", "rebase.updateRefs=false", "-c", "submodule.recurse=false", "rebase", "--quiet", "--no-autostash")


def _in_the_way(paths: Collection[str]) -> RalphError:
    return RalphError(
        f"landing a story would overwrite what is yours, and not committed: {some_of(sorted(paths))}",
        "commit it, or move it aside",
    )


def _on_its_branch(worktree: Worktree) -> GitStatus:
    git = worktree.git
    if operation := unfinished_operation(git):
        git(operation, "--abort")
    status = git.status()
    if status.branch == worktree.branch:
        return status
    own, aside = worktree.users._replace(git=git), f"{worktree.branch}-aside"
    try:
        excursion = Excursion(status, moves_since(git, 0), work_in(worktree, status))
        kept = return_to_branch(own, excursion, worktree.branch, "", aside)
    except RalphError as error:
        raise MendableError(str(error)) from error
    if kept:
        raise MendableError(f"its work is on another branch; bring it from {kept} to {worktree.branch}")
    return git.status()


def work_in(worktree: Worktree, status: GitStatus) -> list[str]:
    """The changed paths that are the agent's own work."""
    return [path for path in status.changed if worktree.users.is_work(path) and not worktree.is_supplied(path)]


def commit_work(worktree: Worktree, tip: str, messages: Sequence[str]) -> None:
    """Commit all that the agent has left. `tip` is the last commit of the user's branch."""
    git, users = worktree.git, worktree.users
    worktree.end_trial()
    status = _on_its_branch(worktree)
    worktree.supply_submodules()
    submodules.require_committed(git)
    base = git.answer("merge-base", "HEAD", tip) or tip
    committed = git.differing(base, status.head)
    if any(map(worktree.is_supplied, committed)):
        # The agent has committed a copy of a file of the user's, so its commits cannot land as they are.
        git("reset", "--quiet", "--mixed", base)
    # Whatever it did to the plan and the progress file, committed or not, stays off the branch.
    check_out(git, base, [*users.bookkeeping, *(path for path in committed if not users.is_work(path))])
    status = git.status()
    supplied = worktree.notes.supplied
    rewritten = [
        path
        for path in status.changed.keys() & supplied.keys()
        if not os.path.isdir(git.top / path) and content_digest(f"{git.top}/{path}") != supplied[path]
    ]
    if theirs := [path for path in rewritten if os.path.lexists(users.top / path)]:
        raise _in_the_way(theirs)
    taken_back = [path for path in status.changed if path in committed and not users.is_work(path)]
    commit(git, status, [*work_in(worktree, status), *rewritten, *taken_back], messages)


def catch_up(worktree: Worktree, tip: str) -> None:
    """Put the worktree's commits on top of `tip`. After a conflict they are kept on a branch, and it is removed."""
    git = worktree.git
    if git.holds("HEAD", tip):
        return
    submodules.hand_over(worktree.users.git, git)
    worktree.notes.is_catching_up = True
    worktree.save_notes()
    try:
        git(*_REBASE, tip)
    except GitRefusedError as error:
        conflicts = git("diff", "--name-only", "-z", "--diff-filter=U").split("\0")[:-1]
        if unfinished_operation(git):
            git("rebase", "--abort")
        if not conflicts and "would be overwritten" not in error.output:
            raise
        kept = keep_on_branch(git, git.status(), (), f"{worktree.branch}-conflict")
        worktree.remove()
        raise MendableError(
            f"it conflicts with finished stories in {some_of(conflicts) or 'an untracked file'}; "
            f"it is to be redone on the new base, and the attempt is kept on the branch {kept}"
        ) from error
    worktree.supply_submodules()


def require_room(worktree: Worktree, users: GitStatus) -> list[str]:
    """The paths that landing would change. Raises RalphError if any holds something of the user's."""
    changes = worktree.git.differing(users.head, "HEAD")
    landing, top = set(changes), worktree.users.top
    theirs = {*users.changed, *users.ignored}
    # A file may be in the way of a folder, or a folder of a file.
    blocked = {path for path in theirs if is_within(path, landing)}
    blocked |= {path for path in changes if is_within(os.path.dirname(path), theirs) and os.path.lexists(top / path)}
    files = {path for path in theirs if os.path.lexists(top / path) and not os.path.isdir(top / path)}
    blocked |= {path for path in changes if is_within(path, files)}
    if blocked:
        raise _in_the_way(blocked)
    return changes


@contextlib.contextmanager
def trial(worktree: Worktree, users: GitStatus) -> Iterator[None]:
    """Make the worktree what the user's checkout will be after the landing, their uncommitted changes included."""
    worktree.notes.is_on_trial = True
    worktree.save_notes()
    for path in {*users.changed, *worktree.users.bookkeeping}:
        source, copy = worktree.users.top / path, worktree.folder / path
        is_in_reach = copy.parent.resolve().is_relative_to(worktree.folder) and not worktree.is_supplied(path)
        if not is_in_reach or any(each.is_dir() and not each.is_symlink() for each in (source, copy)):
            continue
        with contextlib.suppress(OSError):
            copy.unlink(missing_ok=True)
            if os.path.lexists(source):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, copy, follow_symlinks=False)
    yield
    worktree.end_trial()


def land(worktree: Worktree, users: GitStatus) -> str:
    """Move the user's branch forward to the worktree's last commit, and return that."""
    changes, git = require_room(worktree, users), worktree.users.git
    submodules.hand_over(git, worktree.git)
    landing = worktree.git.commit_of()
    options = ("--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
    git("-c", "submodule.recurse=false", "merge", *options, landing)
    submodules.follow(git, changes)
    return landing
