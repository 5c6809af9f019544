"""The checklists whose open work cannot be told. Each is refused with the line that is in doubt."""

import re
from collections.abc import Sequence
from pathlib import Path

from ralph_check.plans.checklist.markdown import Outline
from ralph_check.plans.checklist.unboxed import Task
from ralph_check.system.errors import RalphError
from ralph_check.system.text import counted, one_line

_OR_EXEMPT = "or, if that section is no work, name its heading in optional_headings"
# As in "Current section: 12" and "Status: phase 2 is complete".
_TELLS_PROGRESS = re.compile(
    r"(?i)[\W_]*(current (section|phase|task|step)[\w ]{0,15}[*_]*:.*\d"
    r"|((overall|current) )?status[*_]*:.*\b(complete|done))"
)


def refuse_hidden_boxes(outline: Outline, path: Path) -> None:
    """Raise RalphError where a fence or a comment has gone astray, and taken open boxes with it."""
    if lines := outline.swallowed:
        boxes = counted(len(lines), "open box", "open boxes")
        raise RalphError(
            f"{path} has {boxes} in a fence or a comment that is never closed, from line {lines[0]}", "close it"
        )
    if outline.fenced and not outline.boxes:
        boxes = counted(len(outline.fenced), "open box", "open boxes")
        cause = f"{path} has no task, only {boxes} in a code fence, from line {outline.fenced[0]}"
        raise RalphError(cause, "make them list items outside any fence")


def refuse_unknown_states(outline: Outline, tasks: Sequence[Task], path: Path) -> None:
    """Raise RalphError if a plan with no boxes has a status that we do not know, or keeps its progress in prose."""
    if outline.boxes or not tasks:
        return
    if unknown := [task.entry.unknown for task in tasks if task.entry.unknown and task.is_by_form_alone]:
        words, line = unknown[0]
        cause = f"{path} has a status that says neither done nor open, on line {line}: {one_line(words, 60)}"
        raise RalphError(cause, f"begin it with a word such as done, todo or blocked; {_OR_EXEMPT}")
    if all(task.is_by_form_alone for task in tasks):
        lines = [(each.line, each.text) for each in outline.headings]
        lines += [(line.number, line.text) for each in outline.headings for line in each.body]
        if in_prose := [(number, text) for number, text in lines if _TELLS_PROGRESS.match(text[:300])]:
            number, text = min(in_prose)
            cause = f"{path} does not say which tasks are done, except in prose on line {number}: {one_line(text, 60)}"
            raise RalphError(cause, "put DONE at the end of the heading of each finished task")
