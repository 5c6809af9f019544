"""Telling the agent's work in a worktree from what the user had in their checkout."""

import os
import shutil
from collections.abc import Collection
from typing import NamedTuple

from ralph_check.runner.repository.index import spare_index, stage_as_in
from ralph_check.runner.repository.worktree import LARGEST_SHARED_FILE, Worktree
from ralph_check.system.files import read_tail
from ralph_check.system.git import GitStatus
from ralph_check.tree.globs import is_within
from ralph_check.tree.losses import drops_additions
from ralph_check.tree.saved import make_way

_ABSENT = "absent"


class SortedChanges(NamedTuple):
    """The changed files of a worktree."""

    own: list[str]
    shared: list[str]
    """The agent has added to the user's uncommitted work in these."""
    overwritten: list[str]
    """Its version of these would take the place of something of the user's."""


def fork_point(worktree: Worktree) -> str:
    """The last of the user's commits beneath the agent's, even if it has reset or switched."""
    git, base = worktree.git, worktree.notes.base
    if git.holds("HEAD", base):
        return base
    history = (git.answer("rev-list", "--first-parent", "HEAD") or "").split()
    return next(iter(worktree.users.git.has_objects(history)), "")


def is_users(worktree: Worktree, path: str) -> bool:
    """Whether no commit may hold a file, since it came from the user's checkout or is the run's bookkeeping."""
    notes = worktree.notes
    if path in notes.given or not worktree.users.is_work(path) or notes.ignored.get(path):
        return True
    return is_within(path, notes.ignored) and os.path.lexists(worktree.users.top / path)


def _rewritten(worktree: Worktree, commit: str, parent: str, fork: str, paths: Collection[str]) -> str:
    """A commit like this one, on another parent, with some files as the fork has them."""
    git = worktree.git
    with spare_index(git, commit) as spare:
        stage_as_in(spare, fork, paths)
        tree = spare("write-tree").strip()
    if parent and tree == git.answer("rev-parse", f"{parent}^{{tree}}"):
        return parent
    name, email, date, message = git(
        "log", "-1", "--no-show-signature", "--format=%an%x00%ae%x00%aI%x00%B", commit
    ).split("\0")
    signing = ["-S"] if git.answer("config", "--type=bool", "commit.gpgsign") == "true" else []
    as_author = git.with_env(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=date)
    return as_author(
        "commit-tree", *signing, *(["-p", parent] if parent else []), tree, stdin=message.rstrip() + "\n"
    ).strip()


def take_users_files_out_of_commits(worktree: Worktree, fork: str) -> None:
    """An agent's `git add -A` takes the user's files too. Its commits are made again without them."""
    git = worktree.git
    span = ("HEAD", *([f"^{fork}"] if fork else []))
    commits = (git.answer("rev-list", "--reverse", "--first-parent", *span) or "").split()
    if not commits:
        return
    touched = git.entries(
        "log", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-m", "--root", *span
    )
    if theirs := {path for path in touched if path and is_users(worktree, path)}:
        head = fork
        for commit in commits:
            head = _rewritten(worktree, commit, head, fork, theirs)
        git("update-ref", "HEAD", head)
        stage_as_in(git, head, theirs)


def _committed(worktree: Worktree, path: str) -> bytes | None:
    base = worktree.notes.base
    if not base or worktree.git.answer("cat-file", "-e", f"{base}:{path}") is None:
        return None
    return os.fsencode(worktree.git("cat-file", "--filters", f"{base}:{path}"))


def _sort_given(worktree: Worktree, path: str, users: GitStatus, found: SortedChanges) -> None:
    """What to do with one of the user's uncommitted files, which is no longer as the agent got it."""
    file, given = worktree.top / path, worktree.as_given(path)
    before = None if file.is_dir() else _committed(worktree, path)
    now = read_tail(file, LARGEST_SHARED_FILE) if os.path.lexists(file) else None
    if now == before:
        # It has only discarded its copy.
        return
    is_file = file.is_file() and not file.is_symlink() and file.stat().st_size <= LARGEST_SHARED_FILE
    if is_file and now is not None and given.is_file() and not drops_additions(before or b"", given.read_bytes(), now):
        found.shared.append(path)
    elif path in users.changed:
        found.overwritten.append(path)
    else:
        # The user has since moved theirs out of the way.
        del worktree.notes.given[path]


def _note_moves(worktree: Worktree, status: GitStatus, found: SortedChanges) -> None:
    """An untracked file of the user's that the agent has moved is still theirs."""
    given = worktree.notes.given
    gone = {
        digests[1]
        for path, digests in given.items()
        if not os.path.lexists(worktree.top / path) and read_tail(worktree.as_given(path), 1)
    }
    candidates = {*status.changed, *worktree.git.differing(worktree.notes.base, status.head)} if gone else ()
    for path in candidates:
        if path not in given and worktree.digest(path) in gone and worktree.users_digest(path) == _ABSENT:
            given[path] = [_ABSENT, _ABSENT]
            found.shared.append(path)


def _has_overwritten_ignored(worktree: Worktree, path: str) -> bool:
    digest, theirs = worktree.digest(path), worktree.users_digest(path)
    return theirs != _ABSENT and digest not in (worktree.notes.ignored.get(path), theirs, _ABSENT)


def sort_changes(worktree: Worktree, users: GitStatus, outputs: Collection[str]) -> SortedChanges:
    """Sort its changes, once the agent's commits hold nothing of the user's. `outputs` begin at the project's root."""
    notes, found, fork = worktree.notes, SortedChanges([], [], []), fork_point(worktree)
    was_visible = set(worktree.git.differing(fork, worktree.git.commit_of()))
    for path, (_, digest) in list(notes.given.items()):
        if worktree.digest(path) != digest and worktree.users.from_root(path) not in outputs:
            if path in notes.shared and not worktree.as_given(path).exists():
                found.shared.append(path)
            else:
                _sort_given(worktree, path, users, found)
    status = worktree.git.status()
    was_visible |= status.changed.keys()
    _note_moves(worktree, status, found)
    take_users_files_out_of_commits(worktree, fork)
    notes.base = fork
    found.own.extend(
        path for path in worktree.users.work_in(worktree.git.status(), worktree.top) if not is_users(worktree, path)
    )
    visible = worktree.users.work_in(status._replace(changed=dict.fromkeys(was_visible, "??")), worktree.top)
    ignored = [path for path in visible if is_within(path, notes.ignored)]
    found.overwritten.extend(path for path in ignored if _has_overwritten_ignored(worktree, path))
    return found


def keep_shared(worktree: Worktree, paths: Collection[str]) -> None:
    """Keep the agent's version of the files that it has added to, while the worktree's own come and go."""
    worktree.notes.shared = [path for path in paths if (worktree.top / path).is_file()]
    for path in worktree.notes.shared:
        shutil.copy(worktree.top / path, make_way(worktree.folder, f"edited/{path}"))
