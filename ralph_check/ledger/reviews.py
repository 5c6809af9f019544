"""What `review` keeps of a project. It lies outside the project, where no branch can bring a record of its own."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.commands.remembered_results import digest
from ralph_check.ledger.codec import DAMAGE, decode, encode
from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.findings import Finding, ReviewItem
from ralph_check.model.opinions import Opinion, Spending
from ralph_check.model.results import Verification
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes, write_atomic
from ralph_check.system.folders import make_private, state_folder
from ralph_check.system.git import Commit
from ralph_check.tree.saved import Trees

_VERSION = 1


class ReviewedStory(NamedTuple):
    """A story of a branch, in the words of the base, and what was found of it."""

    key: str
    ref: str
    number: int
    evidence: StoryEvidence
    description: str = ""
    criteria: Sequence[str] = ()
    commits: Sequence[Commit] = ()
    closing_words: Sequence[str] = ()
    together_with: Sequence[str] = ()
    """The names of the stories whose change cannot be told from its own."""
    why_not_done: str = ""
    lacks_grade: bool = False
    """It is refused for no more than its grade, which a person may waive."""
    change: str = ""
    """A digest of its criteria and its patches."""
    is_from_a_run: bool = False


class BranchReview(NamedTuple):
    """One judgement of a branch. Paths begin at the project's root."""

    at: float
    branch: str
    base: str
    merge_base: str
    tree: str
    """The checkout as it stood."""
    commits: Sequence[Commit] = ()
    uncommitted: Sequence[str] = ()
    plan_path: str = ""
    plan_tag: str = ""
    stories: Sequence[ReviewedStory] = ()
    items: Sequence[ReviewItem] = ()
    """Those that are about no one story."""
    left_open: Sequence[str] = ()
    """The names of the plan's open stories that are not this branch's."""
    verification: Sequence[Verification] = ()
    has_reviewer: bool = False
    spent: Spending = Spending()
    notes: Sequence[str] = ()
    not_work: Sequence[str] = ()
    """The changed files that are nobody's work."""


class AcceptedChange(NamedTuple):
    """A person's word on one form of a story's change, or with no `key` on items that are about no story."""

    key: str
    change: str
    tree: str
    """The project as it stood then."""
    findings: Sequence[Finding] = ()
    is_read: bool = False
    """They have accepted the story, and not only its items."""


class Stretch(NamedTuple):
    """Stories that were judged one after another, from the tree `start` to `end`, by their keys."""

    start: str
    end: str
    stories: Mapping[str, StoryEvidence]
    terms: str = ""
    """A digest of all that they were held to; empty for a run's, whose terms are in the ledger."""


class ReviewRecord(NamedTuple):
    """The last review, what a later one need not do again, and what people have accepted."""

    last: BranchReview | None = None
    judged: Stretch | None = None
    reviewer: str = ""
    """A digest of the reviewer that gave the `opinions`."""
    opinions: Mapping[str, Sequence[Opinion]] = {}
    accepted: Sequence[AcceptedChange] = ()
    rejected: Sequence[str] = ()
    """The digest of each change that was sent back."""


def review_folder(root: Path) -> Path:
    """The folder of a project's record, trees and workspaces."""
    return state_folder() / "reviews" / digest(str(root))


def review_trees(root: Path, beside: Path | None = None) -> Trees:
    """The trees that reviews have saved. Those in the store `beside` can be read too."""
    folder = review_folder(root)
    return Trees(folder / "trees.git", root, make_room=lambda: make_private(folder), beside=beside)


def load_record(root: Path) -> ReviewRecord:
    """A project's record; empty if it has none. Raises RalphError if it cannot be read."""
    path = review_folder(root) / "record.json"
    if not path.exists():
        return ReviewRecord()
    try:
        stored = json.loads(read_bytes(path, 256 * MEGABYTE))
        if stored["version"] > _VERSION:
            raise RalphError(
                f"{path} has format version {stored['version']}, from a later release", "upgrade ralph-check"
            )
        return decode(ReviewRecord, stored["record"])
    except DAMAGE as error:
        raise RalphError(f"{path}, the record of earlier reviews, is damaged ({error})", "move it aside") from error


def save_record(root: Path, record: ReviewRecord) -> None:
    """Replace a project's record."""
    content = json.dumps({"version": _VERSION, "project": str(root), "record": encode(record)})
    write_atomic(make_private(review_folder(root)) / "record.json", content)
