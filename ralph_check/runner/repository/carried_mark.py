"""Putting a story's mark into its commit, so that the branch says what is done wherever it goes.

The user's plan may hold edits that they have not committed. So the mark is set in the committed version, and git never
writes their file.
"""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ralph_check.runner.repository.commits import commit_with_one_of
from ralph_check.runner.repository.index import check_out, spare_index
from ralph_check.runner.repository.worktree import Worktree
from ralph_check.system.git import Git, terminated


class Mark(NamedTuple):
    """How a story is marked in the plan at `path`, which begins at the top of the checkout."""

    path: str
    set_in: Callable[[bytes], bytes]
    name_in: Callable[[str], str]
    """Makes a commit's message name the story."""


def _entry(listed: Sequence[str]) -> list[str]:
    """The mode and the blob of a file, from `ls-tree` or `ls-files --stage`."""
    return [word for word in listed[0].partition("\t")[0].split() if word != "blob"][:2] if listed else []


def _staged(git: Git, path: str) -> list[str]:
    return _entry(git.with_env(GIT_LITERAL_PATHSPECS=1).entries("ls-files", "--stage", "--", path))


def _committed(git: Git, commit: str, path: str) -> list[str]:
    return _entry(git.with_env(GIT_LITERAL_PATHSPECS=1).entries("ls-tree", commit, "--", path)) if commit else []


def _stage(git: Git, path: str, entry: Sequence[str]) -> None:
    git("update-index", "-z", "--index-info", stdin=terminated([f"{' '.join(entry)}\t{path}"]))


def _marked(git: Git, entry: list[str], mark: Mark) -> list[str]:
    if not entry or not entry[0].startswith("100"):
        return entry
    content = mark.set_in(os.fsencode(git("cat-file", "blob", entry[1])))
    return [entry[0], git("hash-object", "-w", "--no-filters", "--stdin", stdin=os.fsdecode(content)).strip()]


def add_to_commit(worktree: Worktree, mark: Mark, base: str, messages: Sequence[str]) -> None:
    """Have the story's last commit name it, and mark it in a plan that git has. The story begins after `base`."""
    git, head = worktree.git_with_hooks, worktree.git.commit_of()
    entry = _committed(git, head, mark.path)
    marked = _marked(worktree.git, entry, mark)
    message = worktree.git("log", "-1", "--no-show-signature", "--format=%B").rstrip() if head != base else ""
    if marked == entry and (head == base or mark.name_in(message) == message):
        return
    with spare_index(git, head) as spare:
        if marked != entry:
            _stage(spare, mark.path, marked)
            spare("checkout-index", "--force", "--index", "--", mark.path)
        if head == base:
            commit_with_one_of(spare, messages)
        else:
            options = ("--quiet", "--amend", "--no-verify", "--allow-empty", "--cleanup=whitespace", "-F", "-")
            spare("commit", *options, stdin=mark.name_in(message))
    if marked != entry:
        check_out(git, "HEAD", [mark.path])


@contextlib.contextmanager
def staged_beforehand(users: Git, mark: Mark | None, landing: str) -> Iterator[None]:
    """Around a fast-forward to `landing`. git leaves a file alone if the index has its new version already."""
    old, new = (_committed(users, each, mark.path) if mark else [] for each in (users.commit_of(), landing))
    if mark is None or new == old:
        yield
        return
    staged = _staged(users, mark.path)
    _stage(users, mark.path, new)
    try:
        yield
    except BaseException:
        if staged and users.commit_of() != landing:
            _stage(users, mark.path, staged)
        raise
    if staged and staged not in (old, new):
        _stage(users, mark.path, _marked(users, staged, mark))
