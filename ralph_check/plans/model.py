"""The one plan model that DPM and PRD files are read into."""

from pathlib import Path
from typing import NamedTuple

PENDING, COMPLETE = "pending", "complete"


class Row(NamedTuple):
    """A DPM coverage row, which binds a criterion to a requirement and holds its mark."""

    id: str
    requirement_id: str
    marked: bool
    stale: bool = False
    """It has a mark, but one that was made for another text."""


class Criterion(NamedTuple):
    id: str
    text: str
    checkable: bool = True
    levels: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    needs_row: bool = False


class Story(NamedTuple):
    id: str
    ref: str
    """What people call it."""
    number: int
    title: str
    status: str
    criteria: tuple[Criterion, ...] = ()
    blockers: tuple[str, ...] = ()
    epic_id: str = ""
    priority: float = 0
    description: str = ""
    note: str = ""
    flagged: str = ""
    """Why the plan itself says that it is blocked, if it does."""
    plan_gate: bool = False
    title_key: str = ""

    @property
    def key(self) -> str:
        """What it is known by over time. A story with no id goes by its title, since its position can shift."""
        return self.title_key or self.id

    @property
    def live(self) -> bool:
        return self.status in (PENDING, COMPLETE)

    @property
    def label(self) -> str:
        return f"{self.ref} {self.title}".strip()


class Document(NamedTuple):
    """A DPM spec or epic, or any other document that can hold one up."""

    id: str
    kind: str
    ref: str
    number: int
    title: str
    status: str
    parent_id: str = ""
    archived: bool = False
    blockers: tuple[str, ...] = ()

    @property
    def live(self) -> bool:
        return self.status in (PENDING, COMPLETE) and not self.archived

    @property
    def label(self) -> str:
        return f"{self.kind} {self.ref} {self.title}"


class Requirement(NamedTuple):
    id: str
    spec_id: str
    label: str
    text: str
    environmental: bool
    ruled_out: bool


class Plan(NamedTuple):
    source: str
    """`prd`, `database` or `dump`."""
    path: Path
    stories: dict[str, Story]
    documents: dict[str, Document]
    requirements: tuple[Requirement, ...] = ()
    warnings: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    name: str = ""
    description: str = ""
    context: str = ""
    branch: str = ""
    commands: tuple[str, ...] = ()
    """Commands written in the plan. They are shown, and never run."""

    def of_kind(self, kind: str) -> list[Document]:
        return [document for document in self.documents.values() if document.kind == kind]

    def by_key(self, key: str) -> Story | None:
        return next((story for story in self.stories.values() if story.key == key), None)

    def node(self, node_id: str) -> Story | Document:
        return self.stories.get(node_id) or self.documents[node_id]

    def unmet(self, node: Story | Document) -> list[Story | Document]:
        """The blockers that still hold a story or an epic. Only `complete` releases."""
        return [blocker for blocker in map(self.node, node.blockers) if blocker.status != COMPLETE]
