"""Reading a checklist's boxes as stories."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ralph_check.plans.checklist.ids import Name, first_number, names
from ralph_check.plans.checklist.outline import Box, Heading, Outline
from ralph_check.plans.known_tasks import words_of
from ralph_check.plans.model import COMPLETE, OPTIONAL, PENDING, Criterion, Plan, Selection, Story
from ralph_check.plans.parts import early_mark_warnings, with_parts
from ralph_check.plans.unread import refuse_cpm
from ralph_check.system.errors import RalphError
from ralph_check.system.text import counted, some_of

_TASK_HEADING = r"(?:Task|Iteration) +[0-9]{1,9}(?:\.[0-9]{1,9})*+[a-z]?: *"


class Checklist(NamedTuple):
    """A plan, with the boxes that hold each story's mark."""

    plan: Plan
    boxes: dict[str, list[Box]]
    has_task_headings: bool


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


class _Reader:
    def __init__(self, text: str, path: Path, selection: Selection) -> None:
        self.text, self.path, self.outline = text, path, Outline(text, path)
        self.boxes: dict[str, list[Box]] = {}
        self.warnings: list[str] = []
        optional = set(map(words_of, selection.optional_headings))
        self._sections: dict[Heading, str] = {}
        self._exempt: dict[Heading, str] = {}
        for heading in self.outline.headings:
            above = [each for each in heading.upwards() if each.level > 1 or each is heading]
            self._sections[heading] = " > ".join(each.text[:200] for each in reversed(above))
            if optional and heading.parent:
                is_named = words_of(heading.text) in optional
                self._exempt[heading] = heading.text if is_named else self._exempt.get(heading.parent, "")
        self.exempted: set[str] = set()

    def _status(self, is_done: bool, is_starred: bool, heading: Heading) -> str:
        if is_done:
            return COMPLETE
        if exempt := self._exempt.get(heading):
            self.exempted.add(exempt)
        return OPTIONAL if is_starred or exempt else PENDING

    def _batches(self) -> list[str]:
        """A section's tasks may be built side by side. Where spec-kit marks some with [P], only runs of those may."""
        boxes = self.outline.boxes
        parallel = ["[P]" in box.text[:40] for box in boxes]
        if not any(parallel):
            return [str(box.heading.line) for box in boxes]
        batches: list[str] = []
        for position, box in enumerate(boxes):
            follows = position and parallel[position - 1] and boxes[position - 1].heading is box.heading
            batches.append(batches[-1] if follows and parallel[position] else str(box.line))
        return batches

    def each_box_a_story(self) -> list[Story]:
        boxes, stories = self.outline.boxes, []
        places = [f"{self._sections[box.heading]} {box.parent.text[:200] if box.parent else ''}" for box in boxes]
        named = names([box.text for box in boxes], places)
        ids = {box: name.id for box, name in zip(boxes, named, strict=True)}
        is_kiro = _is_kiro(self.path, self.text, named)
        # Kiro has one section, in which each numbered task builds on the one before.
        batches = [str(name.number) for name in named] if is_kiro else self._batches()
        for box, name, batch in zip(boxes, named, batches, strict=True):
            self.boxes[name.id] = [box]
            story = Story(
                id=name.id,
                ref=name.id,
                number=name.number,
                title=box.text,
                is_ref_in_title=name.is_own,
                status=self._status(box.is_ticked, box.is_starred, box.heading),
                description=_text(box.detail),
                flagged=_hold(box.mark, is_kiro),
                part_of=ids[box.parent] if box.parent else "",
                section=self._sections[box.heading],
                batch=batch,
                is_begun=box.mark in ("~", "/") or (is_kiro and box.mark == "-"),
            )
            stories.append(story)
        return stories

    def _task_sections(self) -> dict[Heading, Heading]:
        """For each heading that is ralphex's task or lies in one, that task's heading. An h1 or h2 ends a task."""
        task, tasks = None, {}
        for heading in self.outline.headings:
            if (
                heading.level == 3
                and heading.text.startswith(("Task", "Iter"))
                and re.match(_TASK_HEADING, heading.text)
            ):
                task = heading
            elif heading.level <= 2:
                task = None
            if task:
                tasks[heading] = task
        return tasks

    def _task_story(self, story_id: str, task: Heading, steps: list[Box], lines: list[str]) -> Story:
        left = [step for step in steps if not step.is_ticked and not step.is_starred]
        holds = [_hold(step.mark, is_kiro=False) for step in left]
        self.boxes[story_id] = [step for step in steps if not step.is_starred] or steps
        is_done = not left and any(step.is_ticked for step in steps)
        return Story(
            id=story_id,
            ref=story_id,
            number=first_number(story_id),
            title=re.sub(_TASK_HEADING, "", task.text, count=1),
            status=self._status(is_done, not left, task),
            criteria=tuple(Criterion("", _text([step.text, *step.detail])) for step in steps),
            description=_text(lines),
            flagged=holds[0] if holds and all(holds) else "",
            batch=story_id,
            is_begun=not is_done and any(step.is_ticked for step in steps),
        )

    def each_heading_a_story(self) -> list[Story]:
        """The stories of a plan in ralphex's form; none if it is in no such form."""
        task_of, outside = self._task_sections(), []
        steps: dict[Heading, list[Box]] = {task: [] for task in task_of.values()}
        for box in self.outline.boxes if task_of else ():
            # ralphex takes a step whose text shows a box for a remark on the format.
            if box.heading in task_of and not re.search(r"\[[ xX]\]", box.text):
                steps[task_of[box.heading]].append(box)
            elif not box.is_ticked:
                outside.append(box.line)
        if not any(steps.values()):
            return []
        if outside:
            self.outline.uncounted["no step of a task"] = outside
        lines: dict[Heading, list[str]] = {task: [] for task in steps}
        for heading, task in task_of.items():
            lines[task] += heading.lines if heading is task else [heading.text, *heading.lines]
        if empty := [task.text for task in steps if not steps[task]]:
            self.warnings.append(f"not counted, since they have no checkbox: {some_of(empty, 3)}")
        stories, taken = [], Counter[str]()
        for task in (task for task in steps if steps[task]):
            number = task.text.partition(":")[0].split()[1]
            taken[number] += 1
            story_id = number if taken[number] == 1 else f"{number}-{taken[number]}"
            stories.append(self._task_story(story_id, task, steps[task], lines[task]))
        return stories


def _uncounted(outline: Outline) -> list[str]:
    return [
        f"{counted(len(lines), 'open box', 'open boxes')} in {where}, from line {lines[0]}"
        for where, lines in outline.uncounted.items()
    ]


def _left_open(reader: _Reader, stories: Iterable[Story]) -> list[str]:
    optional = sum(story.status == OPTIONAL for story in stories)
    under = f" (optional_headings exempts {some_of(sorted(reader.exempted), 3)})" if reader.exempted else ""
    return [*([counted(optional, "optional task") + under] if optional else []), *_uncounted(reader.outline)]


# The runner reads its plan several times in each iteration.
@functools.lru_cache(maxsize=1)
def parse_checklist(text: str, path: Path, selection: Selection) -> Checklist:
    """The plan in a checklist's text. Raises RalphError, naming `path`, if it has no task."""
    reader = _Reader(text, path, selection)
    refuse_cpm(text, path)
    by_heading = reader.each_heading_a_story()
    stories = with_parts(by_heading or reader.each_box_a_story())
    if not stories and (uncounted := _uncounted(reader.outline)):
        raise RalphError(f"{path} has no task, only {'; '.join(uncounted)}", "make them list items outside any fence")
    if not stories:
        raise RalphError(f"{path} has no task, so it can never be complete", "write each task as: - [ ] TEXT")
    left_open = _left_open(reader, stories.values())
    warnings = [*(f"not counted: {each}" for each in left_open), *reader.warnings]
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
    )
    return Checklist(plan, reader.boxes, has_task_headings=bool(by_heading))
