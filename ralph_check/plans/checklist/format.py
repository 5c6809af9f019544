"""Markdown checklists behind the plan-format seam."""

import glob
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from ralph_check.plans.checklist import SIZE_LIMIT
from ralph_check.plans.format import PlanFormat, PromptWords, files_at
from ralph_check.plans.model import PENDING, Plan, Selection, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.files import decode_text, read_plan_file, read_tail
from ralph_check.vocabulary import ScopeMode

_RALPHEX = "docs/plans/*.md"
_WORDS = PromptWords(
    phrase="COMPLETE",
    opening="Do the tasks of the checklist in {path}. Each task is a story.",
    how_to_work=(
        "On work, do the one task that the verdict names, with the lines under it in the file, and test it. "
        "You may add tasks and move done ones, but never delete or reword an open one."
    ),
    how_to_commit="Once it is done, run the mark command and commit",
    how_to_mark="tick its box, or set its status",
)


def _has_task_headings(path: Path) -> bool:
    """ralphex shares its folder with designs and notes."""
    return bool(re.search(r"(?m)^### (Task|Iteration) [0-9]", decode_text(read_tail(path, SIZE_LIMIT)).text))


def _refuse_open_parts(path: Path, selection: Selection) -> None:
    """An OpenSpec change may keep more tasks in its subfolders, and a run is over one file."""
    from ralph_check.plans.checklist.reader import parse_checklist

    for part in files_at(path.parent, [f"*/**/{path.name}"]):
        text = read_plan_file(part, SIZE_LIMIT).text
        if not text.strip():
            continue
        checklist = parse_checklist(text, part, selection)
        if story := next((each for each in checklist.plan.stories.values() if each.status == PENDING), None):
            cause = f"{part} has open tasks of this change too, from line {checklist.marks[story.id].line}"
            raise RalphError(cause, f"finish that file first, with --plan, or move its tasks into {path.name}")


class _Checklist(PlanFormat):
    name = "checklist"
    title = "checklist"
    places = ()
    other_places = (
        *(".ralph/fix_plan.md", ".ralph/@fix_plan.md", "@fix_plan.md", "fix_plan.md", "IMPLEMENTATION_PLAN.md"),
        *("RALPH_TASK.md", ".ralph/ralph-tasks.md", _RALPHEX),
        *("specs/*/tasks.md", ".kiro/specs/*/tasks.md", "openspec/changes/*/tasks.md"),
    )
    size_limit = SIZE_LIMIT
    can_mark = True

    def find_others(self, root: Path) -> list[Path]:
        return [
            path
            for place in self.other_places
            for path in files_at(root, [place])
            if place != _RALPHEX or _has_task_headings(path)
        ]

    def later_places(self, path: Path) -> list[Path]:
        # ralphex moves the file when it is done, and OpenSpec the folder, under a name that begins with the date.
        change = f"????-??-??-{glob.escape(path.parent.name)}/{glob.escape(path.name)}"
        archived = sorted((path.parent.parent / "archive").glob(change), reverse=True)
        return [path.parent / "completed" / path.name, *archived[:1]]

    def follow(self, root: Path, path: Path) -> Path:
        if os.path.lexists(path):
            return path
        return next((each for each in self.later_places(path) if each.exists()), path)

    def read(self, path: Path, selection: Selection) -> Plan:
        from ralph_check.plans.checklist.reader import parse_checklist

        selection = selection._replace(tag="")
        if path.parent.parent.name == "changes":
            _refuse_open_parts(path, selection)
        return parse_checklist(read_plan_file(path, SIZE_LIMIT).text, path, selection).plan

    def mark(self, path: Path, selection: Selection, story_ids: Collection[str], done: bool) -> None:
        from ralph_check.plans.checklist.marks import mark_tasks

        mark_tasks(path, selection, story_ids, done)

    def add_note(self, path: Path, selection: Selection, story_id: str, note: str) -> None:
        from ralph_check.plans.checklist.marks import add_note

        add_note(path, selection, story_id, note)

    def add(self, path: Path, selection: Selection, stories: Sequence[Story]) -> bool:
        from ralph_check.plans.checklist.marks import add_tasks

        add_tasks(path, selection, stories)
        return True

    def words(self, mode: ScopeMode) -> PromptWords:
        return _WORDS


CHECKLIST: PlanFormat = _Checklist()
