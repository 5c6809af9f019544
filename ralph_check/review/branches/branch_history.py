"""A branch as a row of trees, from its merge base to the checkout as it stands."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.review.branches.base import Base, shallow_clone
from ralph_check.system.errors import RalphError
from ralph_check.system.files import DEPENDENCY_FOLDERS
from ralph_check.system.git import Commit, Git, checkout_top
from ralph_check.tree.saved import Edit, Trees

MOST_COMMITS = 5000
_SUBMODULE = "160000"


class LoggedCommit(NamedTuple):
    """A commit of the branch."""

    commit: Commit
    parents: Sequence[str]
    tree: str
    message: str


class BranchStep(NamedTuple):
    """The project once some commits have been added. The last step has none, and is the checkout itself."""

    tree: str
    edits: Mapping[str, Edit]
    commits: Sequence[LoggedCommit] = ()


def _is_installed(path: str) -> bool:
    return not set(path.split("/")[:-1]).isdisjoint(DEPENDENCY_FOLDERS)


def _log(git: Git, merge_base: str) -> dict[str, LoggedCommit]:
    """The branch's commits by their ids, each after its parents."""
    span = (f"{merge_base}..HEAD", "--")
    if int(git("rev-list", "--count", *span)) > MOST_COMMITS:
        raise RalphError(f"the branch has more than {MOST_COMMITS:,} commits", "name a nearer base with --base")
    if git.answer("config", "--get-regexp", r"remote\..*\.promisor"):
        # This makes a partial clone fetch the versions that we are about to read.
        git("log", "--format=", "--numstat", "--no-show-signature", *span)
    options = ("--reverse", "--topo-order", "--no-show-signature", "--encoding=UTF-8", "--format=%H%n%h%n%P%n%T%n%B")
    commits = {}
    for entry in git.entries("log", *options, *span):
        commit_id, short_id, parents, tree, message = entry.split("\n", 4)
        commit = Commit(commit_id, short_id, message.strip().partition("\n")[0])
        commits[commit_id] = LoggedCommit(commit, parents.split(), tree, message)
    if not all(each.parents for each in commits.values()) and (error := shallow_clone(git)):
        raise error
    return commits


def _longest_line(commits: Mapping[str, LoggedCommit]) -> list[str]:
    """Not the first parents: in CI the checkout is a merge, whose first parent is the base."""
    lengths: dict[str, int] = {}
    for commit_id, each in commits.items():
        lengths[commit_id] = 1 + max((lengths.get(parent, 0) for parent in each.parents), default=0)
    line = list(commits)[-1:]
    while line and (parents := [parent for parent in commits[line[-1]].parents if parent in commits]):
        line.append(max(parents, key=lengths.__getitem__))
    return line[::-1]


def _arrivals(commits: Mapping[str, LoggedCommit]) -> Iterator[list[LoggedCommit]]:
    """Each commit of the longest line, after those that it merges in."""
    unseen, order = dict(commits), {commit_id: number for number, commit_id in enumerate(commits)}
    for commit_id in _longest_line(commits):
        arriving = [unseen.pop(commit_id)]
        for each in arriving:
            arriving += [unseen.pop(parent) for parent in each.parents if parent in unseen]
        yield sorted(arriving, key=lambda each: order[each.commit.id])


class BranchHistory:
    """Reads a branch. Raises RalphError if git refuses."""

    def __init__(self, root: Path, base: Base, trees: Trees) -> None:
        self._git, self._trees, self._merge_base = Git(root), trees, base.merge_base
        self._top = checkout_top(root) or root
        self._folder = "" if root == self._top else str(root.relative_to(self._top))
        self._commits = _log(self._git, base.merge_base)
        self.tree = trees.save()
        status = self._git.status()
        # git's status says nothing of a file that it was told to assume unchanged, or to skip.
        unwatched = [entry[2:] for entry in self._git.entries("ls-files", "-v") if entry[0] != "H"]
        self._dirty = {*self._from_root(status.changed), *(path for path in unwatched if (root / path).is_file())}
        self._changed = self._from_root(self._git.at(self._top).differing(base.merge_base, status.head))
        self._committed = self._own_folder(status.head)
        self._as_checked_out = {
            path: edit for path, edit in trees.edits(self._committed, self.tree).items() if path not in self._dirty
        }
        self._submodules = {path for path, edit in self._as_checked_out.items() if edit.before.mode == _SUBMODULE}
        self._has_installed_files = any(map(_is_installed, (*self._dirty, *self._changed)))
        self.base_tree = self._tree_of(base.merge_base)
        self.steps = list(self._steps())

    def _from_root(self, paths: Iterable[str]) -> list[str]:
        return [os.path.relpath(self._top / path, self._git.folder) for path in paths]

    def _own_folder(self, commit_or_tree: str) -> str:
        return self._trees.subtree(f"{commit_or_tree}^{{tree}}", self._folder)

    def _tree_of(self, commit_or_tree: str) -> str:
        """Converted line ends, the files of submodules and installed packages are as on disk in every tree."""
        trees, tree = self._trees, self._own_folder(commit_or_tree)
        if not self._as_checked_out and not self._has_installed_files:
            return tree
        later = trees.edits(tree, self._committed).keys() - self._submodules
        on_disk = {path: edit.after for path, edit in self._as_checked_out.items() if path not in later}
        on_disk |= {path: edit.after for path, edit in trees.edits(tree, self.tree).items() if _is_installed(path)}
        return trees.amended(tree, on_disk)

    def _steps(self) -> Iterator[BranchStep]:
        """A commit from before the base was merged in is taken with the base merged in, if that has no conflict."""
        on_the_base, before, waiting = {self._merge_base}, self.base_tree, list[LoggedCommit]()
        for commit_id, each in self._commits.items():
            if not on_the_base.isdisjoint(each.parents):
                on_the_base.add(commit_id)
        for arriving in _arrivals(self._commits):
            waiting, last = [*waiting, *arriving], arriving[-1]
            whole = last.tree if last.commit.id in on_the_base else self._trees.merged(self._merge_base, last.commit.id)
            if whole:
                tree = self._tree_of(whole)
                yield BranchStep(tree, self._trees.edits(before, tree), waiting)
                before, waiting = tree, []
        yield BranchStep(self.tree, self._trees.edits(before, self.tree))

    @property
    def commits(self) -> list[LoggedCommit]:
        """The branch's commits, oldest first, without its merges."""
        return [each for each in self._commits.values() if len(each.parents) < 2]

    def out_of_sight(self) -> list[str]:
        """The changes that no tree shows: to submodules, to installed packages, and outside the project's folder."""
        root = self._git.folder
        in_submodules = [path for path in sorted(self._dirty) if (root / path / ".git").exists()]
        committed = (
            path for path in self._changed if path in self._submodules or _is_installed(path) or path.startswith("../")
        )
        return list(dict.fromkeys([*in_submodules, *committed]))
