"""What a run changed: its commits from the project's git, and each story's files from the trees that we kept."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.loop.terms import file_rules
from ralph_check.model.findings import ReviewItem
from ralph_check.system.errors import RalphError
from ralph_check.system.git import Git
from ralph_check.system.project import Project
from ralph_check.system.secrets import masked
from ralph_check.tree.rules import Kind, by_name
from ralph_check.tree.saved import Edit
from ralph_check.vocabulary import NO_COMMIT

_MOST_FILES_IN_A_DIFF = 50
# An agent under another tool's hook may commit just after the check has ended its run.
_SECONDS_TO_COMMIT = 60


class Commit(NamedTuple):
    """One commit, by its full and its short id."""

    id: str
    short_id: str
    subject: str

    def __str__(self) -> str:
        return f"{self.short_id} {self.subject}"


def commits_of(project: Project, chain: Sequence[Run], entries: Sequence[Iteration], is_latest: bool) -> list[Commit]:
    """The commits of a run's launches, oldest first, whichever branch is checked out now."""
    start = next((each.baseline.head for each in chain if each.is_ours), None)
    if start is None:
        return []
    last = next((entry.commit for entry in reversed(entries) if entry.commit != NO_COMMIT), "")
    tip = "HEAD"
    if last and Git(project.root).answer("rev-parse", "--verify", "--quiet", f"{last}^{{commit}}"):
        if not is_latest or Git(project.root).answer("merge-base", "--is-ancestor", last, "HEAD") is None:
            tip = last
    elif not is_latest:
        return []
    arguments = ["log", "--reverse", "--no-show-signature", "-z", "--format=%H %h %s"]
    if chain[-1].conclusion:
        arguments.append(f"--until=@{int(chain[-1].updated_at) + _SECONDS_TO_COMMIT}")
    listed = Git(project.root).answer(*arguments, f"{start}..{tip}" if start else tip, "--") or ""
    return [Commit(*line.split(" ", 2)) for line in listed.split("\0") if line]


def commits_by_iteration(commits: Sequence[Commit], entries: Sequence[Iteration]) -> dict[int, Sequence[Commit]]:
    """Each iteration has the commits up to the one that it ended on. The last one has the rest too."""
    positions = {commit.id[:7]: position for position, commit in enumerate(commits, 1)}
    found, taken = {}, 0
    for entry in entries:
        reached = len(commits) if entry is entries[-1] else max(taken, positions.get(entry.commit, 0))
        found[entry.number], taken = commits[taken:reached], reached
    return found


class ChangedFile(NamedTuple):
    """A file that a story added, changed or deleted."""

    path: str
    change: str
    is_test: bool


def _change_in(edit: Edit) -> str:
    if not edit.before.exists:
        return "added"
    return "changed" if edit.after.exists else "deleted"


class KeptTrees:
    """The trees of one run. Where git no longer has one, as after a prune, nothing is known of that change."""

    def __init__(self, project: Project, run: Run) -> None:
        self._files: dict[tuple[str, str], list[ChangedFile] | None] = {}
        self._diffs: dict[tuple[str, ...], str] = {}
        self._trees = trees_of(project.root) if run.evidence and run.evidence.tree else None
        self._rules = file_rules(project, run.terms, run.evidence)

    def files(self, before: str, after: str) -> list[ChangedFile] | None:
        """The work that changed from one tree to another; None if that is not known."""
        # Stories that were marked together share one change.
        if (before, after) not in self._files:
            self._files[before, after] = None
            with contextlib.suppress(RalphError):
                if self._trees and before and after:
                    self._files[before, after] = [
                        ChangedFile(path, _change_in(edit), by_name(path).kind is Kind.TEST)
                        for path, edit in self._trees.work(before, after, self._rules).items()
                    ]
        return self._files[before, after]

    def diff_behind(self, item: ReviewItem) -> str:
        """The change to the tests that a review item is about; empty if there is none."""
        changed = self.files(item.before, item.after) or ()
        paths = item.files or [each.path for each in changed if by_name(each.path).kind is not Kind.PRODUCT]
        key = (item.before, item.after, *paths[:_MOST_FILES_IN_A_DIFF])
        with contextlib.suppress(RalphError):
            if self._trees and changed and paths and key not in self._diffs:
                self._diffs[key] = masked(self._trees.diff(item.before, item.after, key[2:]))
        return self._diffs.get(key, "")
