"""What a run changed: its commits from the project's git, and each story's files from the trees that we kept."""

import contextlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.evidence.changes.patches import (
    MOST_FILES,
    learn_secrets,
    least_needed_last,
    line_afterwards,
    masked_patch,
    patches,
)
from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.loop.run_terms import file_rules
from ralph_check.model.findings import FromReviewer, ReviewItem
from ralph_check.system.errors import RalphError
from ralph_check.system.git import Commit, Git
from ralph_check.system.project import Project
from ralph_check.system.secrets import holds_secrets
from ralph_check.tree.globs import first_match
from ralph_check.tree.rules import LOCK_FILES, FileRules, Kind, by_name, is_build_output
from ralph_check.tree.saved import Edit, Trees
from ralph_check.vocabulary import NO_COMMIT

_MOST_FILES_IN_A_DIFF = 50
# An agent under another tool's hook may commit just after the check has ended its run.
_SECONDS_TO_COMMIT = 60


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


class FilePatch(NamedTuple):
    """How one file changed on the way to the tree `after`. Where there is no `text`, `left_out` says why."""

    path: str
    change: str
    after: str
    text: str = ""
    left_out: str = ""


class ReviewWithDiff(NamedTuple):
    """A review item, and the change to the files that it is about."""

    item: ReviewItem
    diff: str


def _why_left_out(path: str) -> str:
    if holds_secrets(path):
        return "not shown, since it may hold secrets"
    is_noise = is_build_output(path) or first_match(LOCK_FILES, path)
    return "not shown, since a tool writes it" if is_noise else ""


class KeptTrees:
    """The trees of a run or a review. Where git no longer has one, nothing is known of that change."""

    def __init__(self, trees: Trees | None, rules: FileRules) -> None:
        self._files: dict[tuple[str, str], list[ChangedFile] | None] = {}
        self._diffs: dict[tuple[str, ...], str] = {}
        self._trees, self._rules = trees, rules

    @classmethod
    def of_run(cls, project: Project, run: Run) -> "KeptTrees":
        """Those that a run has saved."""
        trees = trees_of(project.root) if run.evidence and run.evidence.tree else None
        return cls(trees, file_rules(project, run.terms, run.evidence))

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

    def files_in(self, changes: Sequence[tuple[str, str]]) -> list[ChangedFile] | None:
        """The same for some changes together. A file counts as its first change has it."""
        known = [self.files(*pair) for pair in changes]
        if not known or None in known:
            return None
        return list({file.path: file for files in reversed(known) for file in files or ()}.values())

    def _texts(self, before: str, after: str, paths: Sequence[str]) -> dict[str, str]:
        assert self._trees
        learn_secrets(self._trees, before, after)
        shown = [path for path in paths if not _why_left_out(path)][:MOST_FILES]
        return {path: masked_patch(text) for path, text in patches(self._trees, before, after, shown, 3).items()}

    def patches(self, changes: Sequence[tuple[str, str]]) -> list[FilePatch]:
        """Each file of some changes, in the order in which to read them."""
        found = []
        for before, after in changes:
            files = sorted(self.files(before, after) or (), key=lambda file: least_needed_last(file.path))
            with contextlib.suppress(RalphError):
                texts = self._texts(before, after, [file.path for file in files]) if files else {}
                for path, change, _ in files:
                    why = "renamed"
                    if path not in texts:
                        why = _why_left_out(path) or "not shown, since there are too many"
                    found.append(FilePatch(path, change, after, texts.get(path, ""), why))
        return found

    def diff_behind(self, item: ReviewItem) -> str:
        """The change to the files that a review item is about; empty if there is none."""
        if isinstance(item, FromReviewer) and not item.files:
            return ""
        changed = self.files(item.before, item.after) or ()
        paths = item.files or [each.path for each in changed if by_name(each.path).kind is not Kind.PRODUCT]
        key = (item.before, item.after, *paths[:_MOST_FILES_IN_A_DIFF])
        with contextlib.suppress(RalphError):
            if changed and paths and key not in self._diffs:
                self._diffs[key] = "".join(self._texts(item.before, item.after, key[2:]).values())
        return self._diffs.get(key, "")

    def line_of(self, item: ReviewItem, tree: str) -> int:
        """Where an item's line, or else the first change to its file, is in a later tree."""
        path = item.files[0]
        with contextlib.suppress(RalphError):
            if self._trees and item.before and item.after:
                first = re.search(r"(?m)^@@ \S+ \+(\d+)", self._trees.diff(item.before, item.after, [path], 0))
                line = item.line_number or (int(first[1]) if first else 1)
                return max(1, line_afterwards(self._trees.diff(item.after, tree, [path], 0), line))
        return item.line_number or 1
