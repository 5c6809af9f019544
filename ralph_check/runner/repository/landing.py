"""Bringing a worktree's work to the user's branch. It is built and tried there, and lands by fast-forward."""

import os
import shutil
from collections.abc import Collection, Sequence

from ralph_check.runner.repository import commits, own_work, submodules
from ralph_check.runner.repository.carried_mark import Mark, add_to_commit, staged_beforehand
from ralph_check.runner.repository.commits import MendableError
from ralph_check.runner.repository.index import stage
from ralph_check.runner.repository.project_repository import own_branch, unfinished_operation
from ralph_check.runner.repository.worktree import Worktree
from ralph_check.system.errors import RalphError
from ralph_check.system.files import write_atomic
from ralph_check.system.git import GitRefusedError, GitStatus
from ralph_check.system.text import some_of
from ralph_check.tree.globs import is_within

# Whatever the user's settings say, a rebase moves one branch and no other.
_REBASE = ("-c", "rebase.updateRefs=false", "-c", "submodule.recurse=false", "rebase", "--quiet", "--no-autostash")


def _in_the_way(paths: Collection[str]) -> RalphError:
    return RalphError(
        f"landing a story would overwrite what is yours, and not committed: {some_of(sorted(paths))}",
        "commit those files or move them away",
    )


def has_work(worktree: Worktree) -> bool:
    """Whether the agent has left anything in it, or has claimed its story."""
    notes, status = worktree.notes, worktree.git.status()
    if notes.is_claimed or status.head != notes.base:
        return True
    return any(
        worktree.digest(path) != notes.given[path][1] if path in notes.given else not own_work.is_users(worktree, path)
        for path in worktree.users.work_in(status, worktree.top)
    )


def has_landed(worktree: Worktree) -> bool:
    """Whether all of its work is on the user's branch."""
    return worktree.notes.is_committed and worktree.users.git.holds("HEAD", worktree.git.commit_of())


def commit_work(worktree: Worktree, users: GitStatus, outputs: Collection[str], messages: Sequence[str]) -> None:
    """Commit all that the agent has left. Changes to the user's copies of the `outputs` are nobody's work."""
    git, notes = worktree.git_with_hooks, worktree.notes
    if notes.is_committed:
        if unfinished_operation(git) == "rebase":
            git("rebase", "--abort")
        return
    commits.require_no_unfinished_operation(git)
    changes = own_work.sort_changes(worktree, users, outputs)
    if changes.overwritten:
        raise _in_the_way(changes.overwritten)
    submodules.require_committed(worktree.users, worktree.git, apart_from=notes.given)
    own_work.keep_shared(worktree, changes.shared)
    worktree.save_notes()
    status = git.status()
    commits.commit(git, status, changes.own, messages)
    notes.is_committed, notes.has_our_commit = True, git.commit_of() != status.head
    worktree.save_notes()


def keep_work(worktree: Worktree, why: str) -> str:
    """Put the agent's work on a branch of the user's repository, and free the worktree. Returns the branch."""
    git, users = worktree.git, worktree.users.git
    if operation := unfinished_operation(git):
        git.answer(operation, "--abort")
    own = [] if worktree.notes.is_committed else own_work.sort_changes(worktree, users.status(), ()).own
    kept = commits.commit_of_work(git, git.status(), own)
    submodules.hand_over(users, git)
    commits.fetch(users, git, kept)
    branch = commits.put_on_branch(users, kept, f"{own_branch(worktree.family, worktree.notes.story or '')}-{why}")
    worktree.release()
    return branch


def catch_up(worktree: Worktree, tip: str) -> None:
    """Put the worktree's commits on top of `tip`. After a conflict they are kept on a branch, and it is freed."""
    git, notes = worktree.git_with_hooks, worktree.notes
    if notes.base == tip:
        return
    if not git.holds("HEAD", tip):
        worktree.clear()
        try:
            git(*_REBASE, "--onto", tip, notes.base or "--root")
        except GitRefusedError as error:
            conflicts = git.entries("diff", "--name-only", "--diff-filter=U")
            if not conflicts and "would be overwritten" not in error.output:
                raise
            kept = keep_work(worktree, "conflict")
            raise MendableError(
                f"it conflicts with finished stories in {some_of(conflicts) or 'an untracked file'}; "
                f"do the story again on top of them; this attempt is kept on the branch {kept}"
            ) from error
    submodules.follow(worktree.git, git.differing(notes.base, tip))
    notes.base = tip
    worktree.save_notes()


def require_room(worktree: Worktree, users: GitStatus) -> list[str]:
    """The paths that landing would change. Raises RalphError if any holds something of the user's."""
    differing = worktree.git.differing(users.head, worktree.git.commit_of())
    # A landing that was cut short has left the story's mark in the commit.
    changes = [path for path in differing if worktree.users.is_work(path)]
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


def _take_reformatting(worktree: Worktree, changes: Collection[str]) -> None:
    """What was verified is the story's files as a formatter among the verify commands has left them."""
    git, status = worktree.git_with_hooks, worktree.git.status()
    reformatted = [path for path in changes if status.changed.get(path) == ".M" and not (worktree.top / path).is_dir()]
    if reformatted:
        stage(git, reformatted, status)
        git("commit", "--quiet", "--amend", "--no-edit", "--no-verify", "--allow-empty")


def land(worktree: Worktree, users: GitStatus, mark: Mark | None, messages: Sequence[str]) -> str:
    """Move the user's branch forward to the worktree's last commit, and return that."""
    changes, git = require_room(worktree, users), worktree.users.git
    _take_reformatting(worktree, changes)
    if mark:
        add_to_commit(worktree, mark, users.head, messages)
    landing = worktree.git.commit_of()
    if landing != users.head:
        submodules.hand_over(git, worktree.git)
        commits.fetch(git, worktree.git, landing)
        options = ("--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore")
        with staged_beforehand(git, mark, landing):
            git("-c", "submodule.recurse=false", "merge", *options, landing)
        submodules.follow(git, changes)
    for path in worktree.notes.shared:
        write_atomic(git.folder / path, worktree.as_edited(path).read_bytes())
        shutil.copymode(worktree.as_edited(path), git.folder / path)
    return landing
