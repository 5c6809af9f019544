"""Reading a checklist's boxes, and its tasks that have none, as stories."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.plans.checklist.duplicates import Duplicates
from ralph_check.plans.checklist.entries import Entry
from ralph_check.plans.checklist.ids import Name, first_number, names
from ralph_check.plans.checklist.markdown import Box, Heading, Outline
from ralph_check.plans.checklist.refusals import refuse_hidden_boxes, refuse_unknown_states
from ralph_check.plans.checklist.statuses import TaskState
from ralph_check.plans.checklist.step_headings import steps_by_heading
from ralph_check.plans.checklist.unboxed import Task, TaskFinder
from ralph_check.plans.known_tasks import words_of
from ralph_check.plans.model import CANCELLED, COMPLETE, OPTIONAL, PENDING, Criterion, Plan, Selection, Story
from ralph_check.plans.nested_stories import early_mark_warnings, with_parts
from ralph_check.plans.unread import refuse_cpm
from ralph_check.system.errors import RalphError
from ralph_check.system.text import counted, some_of


class Marks(NamedTuple):
    """All that holds a story's state: its boxes, and the entries whose statuses are its own."""

    boxes: Sequence[Box] = ()
    entries: Sequence[Entry] = ()
    has_steps: bool = False

    @property
    def line(self) -> int:
        """Where the story begins."""
        if self.boxes:
            return self.boxes[0].heading.line if self.has_steps else self.boxes[0].line
        return self.entries[0].line


class Checklist(NamedTuple):
    """A plan, with the marks of each story and each record."""

    plan: Plan
    marks: dict[str, Marks]

    @property
    def has_boxes(self) -> bool:
        """Whether boxes are the file's style."""
        return any(each.boxes for each in self.marks.values())


def _text(lines: Iterable[str]) -> str:
    return "\n".join(lines).strip("\n")


def _is_kiro(path: Path, text: str, named: list[Name]) -> bool:
    """Kiro numbers its tasks, and has habits of its own. A copy of its file may lie anywhere."""
    habits = r"(?m)\A# Implementation Plan|\[ \]\\?\* |^[ \t]++- _[^\n_]{1,40}[:\uff1a] ?[0-9]+\.[0-9]"
    return ".kiro" in path.parts or (any(name.id.isdigit() for name in named) and bool(re.search(habits, text)))


def _hold(mark: str, is_kiro: bool) -> str:
    if mark == "!":
        return "it is marked [!]"
    return "it is marked [-], for deferred or dropped" if mark == "-" and not is_kiro else ""


def _batches(boxes: Sequence[Box]) -> list[str]:
    """A section's tasks may be built side by side. Where spec-kit marks some with [P], only runs of those may."""
    parallel = ["[P]" in box.text[:40] for box in boxes]
    if not any(parallel):
        return [str(box.heading.line) for box in boxes]
    batches: list[str] = []
    for position, box in enumerate(boxes):
        follows = position and parallel[position - 1] and boxes[position - 1].heading is box.heading
        batches.append(batches[-1] if follows and parallel[position] else str(box.line))
    return batches


class _Reader:
    def __init__(self, text: str, path: Path, selection: Selection) -> None:
        self.text, self.path, self.outline = text, path, Outline(text, path)
        self.marks: dict[str, Marks] = {}
        self.records: set[str] = set()
        optional = set(map(words_of, selection.optional_headings))
        self._sections: dict[Heading, str] = {}
        self._exempt: dict[Heading, str] = {}
        finder = TaskFinder(self.outline)
        self._entries = finder.headings
        for heading in self.outline.headings:
            above = [each for each in heading.upwards() if each.level > 1 or each is heading]
            self._sections[heading] = " > ".join(each.text[:200] for each in reversed(above))
            if optional and heading.parent:
                is_named = not optional.isdisjoint(map(words_of, (heading.text, self._entries[heading].title)))
                self._exempt[heading] = heading.text if is_named else self._exempt.get(heading.parent, "")
        self.exempted: set[str] = set()
        self._steps = steps_by_heading(self.outline, self._entries)
        tasks = finder.tasks()
        self._duplicates = Duplicates(self.outline, self._entries, tasks)
        found = {task.entry for task in tasks}
        self._former = [
            Task(each, TaskState.DONE, is_record=True) for each in finder.marked_done() if each not in found
        ]
        self.unboxed = [task for task in self._duplicates.tasks if not self._exempt.get(task.entry.heading)]
        """The tasks with no box that are not exempt."""

    def _status(self, is_done: bool, is_starred: bool, heading: Heading) -> str:
        if is_done:
            return COMPLETE
        if exempt := self._exempt.get(heading):
            self.exempted.add(exempt)
        return OPTIONAL if is_starred or exempt else PENDING

    def _doubt(self, task: Box | Entry, is_done: bool) -> str:
        """A table is often left behind when a task is marked. But one that is ahead of its task may well be right."""
        ahead = [row for row in self._duplicates.rows.get(task, ()) if row.state is TaskState.DONE and not is_done]
        return f"line {task.line} has it open, and line {ahead[0].line} done; correct one of them" if ahead else ""

    def _box_stories(self, boxes: Sequence[Box]) -> list[Story]:
        places = [f"{self._sections[box.heading]} {box.parent.text[:200] if box.parent else ''}" for box in boxes]
        named = self._unique(names([box.text for box in boxes], places))
        ids, stories = {box: name.id for box, name in zip(boxes, named, strict=True)}, []
        is_kiro = _is_kiro(self.path, self.text, named)
        # Kiro has one section, in which each numbered task builds on the one before.
        batches = [str(name.number) for name in named] if is_kiro else _batches(boxes)
        for box, name, batch in zip(boxes, named, batches, strict=True):
            self.marks[name.id] = Marks([box], self._duplicates.rows.get(box, ()))
            story = Story(
                id=name.id,
                ref=name.id,
                number=name.number,
                title=box.text,
                is_ref_in_title=name.is_own,
                status=self._status(box.is_ticked, box.is_starred, box.heading),
                description=_text(box.detail),
                flagged=_hold(box.mark, is_kiro) or self._doubt(box, box.is_ticked),
                part_of=ids.get(box.parent, "") if box.parent else "",
                section=self._sections[box.heading],
                batch=batch,
                is_begun=box.mark in ("~", "/") or (is_kiro and box.mark == "-"),
            )
            stories.append(story)
        return stories

    def _unique(self, named: list[Name]) -> list[Name]:
        """The same, where stories that were named before these have some of their ids, or have numbers."""
        free, taken = [], set(self.marks)
        for name in named:
            story_id, count = name.id, 1
            while story_id in taken:
                count += 1
                story_id = f"{name.id}-{count}"
            taken.add(story_id)
            number = name.number if name.is_own or not self.marks else 0
            free.append(Name(story_id, number, is_own=name.is_own and count == 1))
        return free

    def _description(self, task: Heading) -> list[str]:
        lines = list(self._entries[task].detail)
        for child in (each for each in task.children if each not in self._steps):
            lines += [child.text, *self._description(child)]
        return lines

    def _heading_story(self, story_id: str, task: Heading, steps: list[Box]) -> Story:
        entry = self._entries[task]
        assert entry.label
        left = [step for step in steps if not step.is_ticked and not step.is_starred]
        holds = [_hold(step.mark, is_kiro=False) for step in left]
        own = [step for step in steps if not step.is_starred] or steps
        self.marks[story_id] = Marks(own, [entry] if entry.statuses else [], has_steps=True)
        is_ticked = not left and any(step.is_ticked for step in steps)
        is_done = is_ticked and entry.state not in (TaskState.OPEN, TaskState.BLOCKED)
        return Story(
            id=story_id,
            ref=story_id,
            number=first_number(story_id),
            title=entry.label.rest or entry.title,
            status=self._status(is_done, not left and not is_ticked, task),
            criteria=tuple(Criterion("", _text([step.text, *step.detail])) for step in steps),
            description=_text(self._description(task)),
            flagged=holds[0] if holds and all(holds) else "",
            batch=story_id,
            is_begun=not is_done and any(step.is_ticked for step in steps),
        )

    def _heading_stories(self) -> list[Story]:
        stories, taken, ids = [], Counter[str](), dict[Heading, str]()
        for task in sorted(self._steps, key=lambda heading: heading.line):
            label = self._entries[task].label
            assert label
            taken[label.id] += 1
            ids[task] = label.id if taken[label.id] == 1 else f"{label.id}-{taken[label.id]}"
            whole = next((ids[each] for each in task.upwards() if each is not task and each in ids), "")
            stories.append(self._heading_story(ids[task], task, self._steps[task])._replace(part_of=whole))
        return stories

    def _unboxed_story(self, task: Task, name: Name) -> Story:
        entry, rows = task.entry, self._duplicates.rows.get(task.entry, [])
        self.marks[name.id] = Marks(entries=[entry, *rows])
        is_own_heading = entry.heading.line == entry.line
        above = entry.heading.parent if is_own_heading and entry.heading.parent else entry.heading
        is_blocked = task.state is TaskState.BLOCKED
        status = self._status(task.state is TaskState.DONE, False, entry.heading)
        return Story(
            id=name.id,
            ref=name.id,
            number=name.number,
            title=entry.title or entry.heading.text,
            is_ref_in_title=name.is_own,
            status=CANCELLED if task.state is TaskState.RETIRED else status,
            description=_text(self._description(entry.heading) if is_own_heading else entry.detail),
            flagged=f"line {entry.line} says so" if is_blocked else self._doubt(entry, task.state is TaskState.DONE),
            section=self._sections[above],
            batch=name.id,
        )

    def _unboxed_stories(self, tasks: Sequence[Task]) -> list[Story]:
        ids = Counter(each.entry.label.id for each in tasks if each.entry.label)
        named = names([each.entry.title for each in tasks], [self._sections[each.entry.heading] for each in tasks])
        for position, label in enumerate(each.entry.label for each in tasks):
            if label and ids[label.id] == 1 and label.id not in self.marks:
                named[position] = Name(label.id, first_number(label.id), is_own=True)
        named = self._unique(named)
        self.records |= {name.id for task, name in zip(tasks, named, strict=True) if task.is_record}
        return list(map(self._unboxed_story, tasks, named))

    def _line_of(self, story: Story) -> int:
        return self.marks[story.id].line

    def stories(self) -> list[Story]:
        """In the file's order. Beside tasks with steps, other boxes are mostly the plan's criteria, and go last."""
        by_heading, steps = self._heading_stories(), {box for each in self._steps.values() for box in each}
        by_box = self._box_stories([box for box in self.outline.boxes if box not in steps])
        unboxed = [*self._unboxed_stories(self._duplicates.tasks), *self._unboxed_stories(self._former)]
        if not by_heading:
            return sorted([*by_box, *unboxed], key=self._line_of) if unboxed else by_box
        wholes = {story.part_of for story in by_box}
        self.records |= {
            each.id for each in by_box if each.status == COMPLETE and not each.part_of and each.id not in wholes
        }
        return [*sorted([*by_heading, *unboxed], key=self._line_of), *by_box]


def _left_open(reader: _Reader, stories: Iterable[Story]) -> list[str]:
    optional, fenced = sum(story.status == OPTIONAL for story in stories), reader.outline.fenced
    under = f" (optional_headings exempts {some_of(sorted(reader.exempted), 3)})" if reader.exempted else ""
    left = [counted(optional, "optional task") + under] if optional else []
    if fenced:
        left.append(f"{counted(len(fenced), 'open box', 'open boxes')} in a code fence, from line {fenced[0]}")
    return left


def _unboxed_warnings(reader: _Reader) -> list[str]:
    lines = [str(task.entry.line) for task in reader.unboxed if task.state in (TaskState.OPEN, TaskState.BLOCKED)]
    if not lines or not reader.outline.boxes:
        return []
    remedy = "if a section is no work, name its heading in optional_headings"
    return [f"counted as open although it has no box: line {some_of(lines)}; {remedy}"]


# The runner reads its plan several times in each iteration.
@functools.lru_cache(maxsize=1)
def parse_checklist(text: str, path: Path, selection: Selection) -> Checklist:
    """The plan in a checklist's text. Raises RalphError, naming `path`, if it has no task, or one is in doubt."""
    reader = _Reader(text, path, selection)
    refuse_cpm(text, path)
    refuse_hidden_boxes(reader.outline, path)
    refuse_unknown_states(reader.outline, reader.unboxed, path)
    found = reader.stories()
    stories = with_parts(story for story in found if story.id not in reader.records)
    if not stories:
        raise RalphError(f"{path} has no task, so it can never be complete", "write each task as: - [ ] TEXT")
    left_open = _left_open(reader, stories.values())
    warnings = [*(f"not counted: {each}" for each in left_open), *_unboxed_warnings(reader)]
    plan = Plan(
        format_name="checklist",
        source="checklist",
        source_title="checklist",
        path=path,
        stories=stories,
        documents={},
        warnings=(*warnings, *early_mark_warnings(stories.values())),
        name=next((heading.text for heading in reader.outline.headings if heading.level == 1), ""),
        selection=selection,
        is_working_list=True,
        has_ids_from_text=True,
        left_open="; ".join(left_open),
        records=tuple(story for story in found if story.id in reader.records),
    )
    return Checklist(plan, reader.marks)
