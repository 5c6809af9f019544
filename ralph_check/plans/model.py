"""The one model that every plan format is read into."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.vocabulary import ScopeMode

PENDING, COMPLETE = "pending", "complete"
OPTIONAL, CANCELLED = "optional", "cancelled"
SENT_BACK = "Sent back:"
"""How a person's note begins, in the plan, on a story that they have opened again."""


class Row(NamedTuple):
    """A DPM coverage row, which binds a criterion to a requirement and holds its mark."""

    id: str
    requirement_id: str
    marked: bool
    stale: bool = False
    """It has a mark, but one that was made for another text."""


class Criterion(NamedTuple):
    """One acceptance criterion. It is `checkable` unless only a person, or the target machine, can judge it."""

    id: str
    text: str
    checkable: bool = True
    levels: tuple[str, ...] = ()
    rows: tuple[Row, ...] = ()
    needs_row: bool = False
    is_marked: bool | None = None
    """Whether its own mark says done; None if it has none."""


class Story(NamedTuple):
    """One unit of work. `blockers` are the ids of what it waits for, and a lower `priority` goes first."""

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
    commands: tuple[str, ...] = ()
    """The commands that the plan gives for testing it."""
    part_of: str = ""
    """The id of the story that it is nested in."""
    parts: tuple[str, ...] = ()
    """The ids of the live stories that are nested in it. They are among its blockers."""
    awaits_parts: bool = False
    """Its own mark is set, and it is pending only until its parts are done."""
    section: str = ""
    """The headings that it stands under."""
    batch: str = ""
    """Stories may be built side by side only if they are of one batch."""
    is_ref_in_title: bool = False
    id_in_file: str = ""
    """The id that the file gives it now, where a run knows it by an earlier one."""
    is_begun: bool = False
    """It is open, and the plan marks it as under way, or marks some of its steps."""

    @property
    def sent_back_for(self) -> list[str]:
        """The notes with which a person has opened it again."""
        texts = "\n".join((self.note, self.description))
        return [note.strip() for note in re.findall(rf"(?m)^[ \t-]*{SENT_BACK}(.*)", texts)]

    @property
    def own_description(self) -> str:
        """Its description without those, and without a mere copy of its title."""
        text = re.sub(rf"(?m)^[ \t-]*{SENT_BACK}.*\n?", "", self.description).strip()
        return "" if text == self.title else text

    @property
    def key(self) -> str:
        """What it is known by over time. A story with no id goes by its title, since its position can shift."""
        return self.title_key or self.id

    @property
    def live(self) -> bool:
        """Whether it counts, as opposed to being superseded, withdrawn, cancelled or optional."""
        return self.status in (PENDING, COMPLETE)

    @property
    def label(self) -> str:
        """Its reference and title, for people."""
        return self.title if self.is_ref_in_title else f"{self.ref} {self.title}".strip()


REQUEST = Story(id="request", ref="request", number=1, title="", status=COMPLETE)
"""A request that is said to be met, which is judged as one story."""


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
        """Whether it counts, as opposed to being retired or archived."""
        return self.status in (PENDING, COMPLETE) and not self.archived

    @property
    def label(self) -> str:
        """Its kind, reference and title, for people."""
        return f"{self.kind} {self.ref} {self.title}"


class Requirement(NamedTuple):
    """A requirement of a DPM spec. One that is `ruled_out` need not be delivered."""

    id: str
    spec_id: str
    label: str
    text: str
    environmental: bool
    ruled_out: bool


class Selection(NamedTuple):
    """The user's say in what a file's plan is. It is fixed at launch."""

    tag: str = ""
    """Which of a Taskmaster file's lists."""
    optional_headings: tuple[str, ...] = ()
    """The headings of a checklist under which open tasks do not block."""


class Plan(NamedTuple):
    """A plan of any format, as it stood when it was read."""

    format_name: str
    source: str
    """The kind of file, as JSON names it."""
    source_title: str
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
    """Every command written in the plan. They are shown, and run only if the user trusts them."""
    verify_commands: tuple[str, ...] = ()
    """Those of them that are for the whole plan, and not for one story."""
    selection: Selection = Selection()
    is_working_list: bool = False
    """Its agent is meant to add tasks and notes to it as the work goes on."""
    has_subtasks: bool = False
    """Its stories' parts are counted apart from the stories."""
    has_ids_from_text: bool = False
    """A story's id may change with its text or its place."""
    left_open: str = ""
    """What it has open that does not block, in words."""
    records: tuple[Story, ...] = ()
    """What it tells of work that is done. One of these is a story only to a run that knew it while it was open."""

    def of_kind(self, kind: str) -> list[Document]:
        """The specs, or the epics."""
        return [document for document in self.documents.values() if document.kind == kind]

    def by_key(self, key: str) -> Story | None:
        """The story with this `Story.key`, if it is still there."""
        return next((story for story in self.stories.values() if story.key == key), None)

    def wholes(self, story: Story) -> Iterator[Story]:
        """The stories that a story is nested in, the nearest first."""
        while story.part_of:
            story = self.stories[story.part_of]
            yield story

    def node(self, node_id: str) -> Story | Document:
        """The story or document that a blocker names."""
        return self.stories.get(node_id) or self.documents[node_id]

    def unmet(self, node: Story | Document) -> list[Story | Document]:
        """The blockers that still hold a story or an epic: all that are not complete, retired ones too."""
        return [blocker for blocker in map(self.node, node.blockers) if blocker.status != COMPLETE]


EVERY_PENDING_EPIC = "every pending epic"


class Scope(NamedTuple):
    """The part of a plan that a run is over, as it was fixed at launch."""

    mode: ScopeMode
    description: str = ""
    spec_id: str = ""
    epic_ids: Sequence[str] = ()
    story_filter: str = ""
    story_ids: Sequence[str] = ()
    tag: str = ""
    optional_headings: Sequence[str] = ()

    @property
    def selection(self) -> Selection:
        """What its plan is to be read with."""
        return Selection(self.tag, tuple(self.optional_headings))

    def described(self, description: str) -> str:
        """A description of it, after its mode. Only DPM's plans have more than one mode."""
        return description if self.mode is ScopeMode.PRD else f"{self.mode} mode, {description}"

    def epics(self, plan: Plan) -> list[Document]:
        """A spec's epics are looked up each time, since its loop writes them."""
        wanted = set(self.epic_ids)
        return [
            epic
            for epic in plan.of_kind("epic")
            if epic.id in wanted or (self.spec_id and epic.parent_id == self.spec_id)
        ]

    def stories(self, plan: Plan) -> list[Story]:
        """The stories in scope, retired ones included, in the plan's order."""
        epics, wanted = {epic.id for epic in self.epics(plan)}, set(self.story_ids)
        return [
            story
            for story in plan.stories.values()
            if (self.mode is ScopeMode.PRD or story.epic_id in epics) and (not self.story_filter or story.id in wanted)
        ]


def number_range(token: str) -> range | None:
    """The numbers that `4`, `4-6` or `4..6` stands for; None for any other text."""
    found = re.fullmatch(r"([0-9]{1,9})(?:(?:-|\.\.)([0-9]{1,9}))?", token)
    return range(int(found[1]), int(found[2] or found[1]) + 1) if found else None
