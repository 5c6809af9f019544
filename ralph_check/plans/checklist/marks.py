"""Marking a checklist's tasks and adding tasks and notes to it, and changing no other byte."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from ralph_check.plans.checklist import SIZE_LIMIT
from ralph_check.plans.checklist.entries import Form
from ralph_check.plans.checklist.reader import Checklist, parse_checklist
from ralph_check.plans.checklist.unboxed_marks import Style, TextEdit
from ralph_check.plans.model import COMPLETE, PENDING, Selection, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.files import edit_plan_file, line_end_of

_ADDED = "## Added during the run"
_WRAPPED_LINE = r"[^\r\n]*+(?:\r?\n[ \t>]*+(?![-+*#`~<|=]|[0-9]+[.)])[^\r\n]++)*+"


def _edits(
    text: str, checklist: Checklist, story_ids: Collection[str], done: bool, may_remove: bool
) -> Iterator[TextEdit]:
    every = checklist.marks.values()
    ticks = [box.mark for marks in every for box in marks.boxes if box.is_ticked]
    usual_tick = "X" if ticks.count("X") > ticks.count("x") else "x"
    tick = usual_tick if done else " "
    style = Style([entry for marks in every for entry in marks.entries], checklist.has_boxes)
    are_done = {
        each.id for each in (*checklist.plan.stories.values(), *checklist.plan.records) if each.status == COMPLETE
    }
    for story_id in story_ids:
        marks = checklist.marks[story_id]
        for box in (box for box in marks.boxes if box.is_ticked != done):
            # Blanks around a mark stay.
            start = box.start + max(0, text[box.start : box.end].find(box.mark))
            yield TextEdit(start, min(box.end, start + max(1, len(box.mark))), tick)
        for entry in marks.entries:
            if may_remove and story_id in are_done and (removal := style.removal(text, entry)):
                yield removal
            elif entry.statuses or (story_id in are_done) != done:
                yield from style.edits(entry, done)


def _applied(text: str, edits: Iterable[TextEdit]) -> str:
    pieces, copied = [], 0
    for edit in sorted(set(edits)):
        pieces += [text[copied : edit.start], edit.text]
        copied = edit.end
    return "".join([*pieces, text[copied:]])


def _are_open(text: str, path: Path, selection: Selection, story_ids: Collection[str]) -> bool:
    try:
        stories = parse_checklist(text, path, selection).plan.stories
    except RalphError:
        return False
    return all(each in stories and stories[each].status == PENDING for each in story_ids)


def with_marks(text: str, path: Path, selection: Selection, story_ids: Collection[str], done: bool) -> str:
    """A checklist's text with these stories marked done or open. A task with steps has all of its boxes set."""
    checklist = parse_checklist(text, path, selection)
    if unknown := set(story_ids) - checklist.marks.keys():
        raise RalphError(f"{path} has no task {min(unknown)}", "name one of its ids")
    if not done:
        # A mark that we added goes without a trace, unless it is all that makes its line an open task.
        bare = _applied(text, _edits(text, checklist, story_ids, done, may_remove=True))
        if _are_open(bare, path, selection, story_ids):
            return bare
    return _applied(text, _edits(text, checklist, story_ids, done, may_remove=False))


def mark_tasks(path: Path, selection: Selection, story_ids: Collection[str], done: bool) -> None:
    """Set these stories' marks in one write, under a lock. A file that says so already is not written."""
    edit_plan_file(path, SIZE_LIMIT, lambda text: with_marks(text, path, selection, story_ids, done))


def _line_start(text: str, position: int) -> int:
    return max(text.rfind(each, 0, position) for each in "\r\n") + 1


def with_note(text: str, path: Path, selection: Selection, story_id: str, note: str) -> str:
    """A checklist's text with a note that belongs to this task: on a line of its own, or in a row's last cell."""
    marks, newline = parse_checklist(text, path, selection).marks[story_id], line_end_of(text)
    form = Form.ITEM if marks.boxes else marks.entries[0].form
    position = marks.boxes[0].start if marks.boxes else marks.entries[0].span[0]
    start = _line_start(text, position)
    if marks.has_steps:
        return f"{text[:start]}{note}{newline}{newline}{text[start:]}"
    lead = text[start:position].rpartition("[")[0] if marks.boxes else text[start:position]
    # A task that is wrapped goes on over the lines after its own.
    own_lines = re.compile(_WRAPPED_LINE if form is Form.ITEM else r"[^\r\n]*").match(text, start)
    end = own_lines.end() if own_lines else start
    if form is Form.ROW:
        # Markdown shows no cell beyond the last column, so the table looks as it did.
        cell = f"{'' if text[:end].rstrip().endswith('|') else ' |'} {note.replace('|', '/')} |"
        return f"{text[:end]}{cell}{text[end:]}"
    if form is Form.HEADING:
        return f"{text[:end]}{newline}{newline}{note}{text[end:]}"
    indent = "" if "#" in lead else re.sub(r"[^>\t]", " ", lead)
    return f"{text[:end]}{newline}{indent}- {note}{text[end:]}"


def add_note(path: Path, selection: Selection, story_id: str, note: str) -> None:
    """Write a note under a task. Raises RalphError if that would change which tasks there are."""

    def edit(text: str) -> str:
        noted = with_note(text, path, selection, story_id, note)
        before, after = (parse_checklist(each, path, selection).plan.stories for each in (text, noted))
        if list(before) != list(after):
            raise RalphError(f"that note would change the tasks of {path}", "write it without markup")
        return noted

    edit_plan_file(path, SIZE_LIMIT, edit)


def _lines_of(story: Story, has_boxes: bool) -> Iterable[str]:
    if story.criteria:
        # The second task of one number goes by an id such as 3-2.
        number = re.sub(r"(?<=\d)-\d+$", "", story.id)
        yield from (f"### Task {number}: {story.title}", "", *story.description.splitlines(), "")
        yield from ("- [ ] " + " ".join(step.text.split()) for step in story.criteria)
        yield ""
    else:
        yield f"- {'[ ]' if has_boxes else '[TODO]'} {story.title}"
        yield from (f"  {line}".rstrip() for line in story.description.splitlines())


def add_tasks(path: Path, selection: Selection, stories: Sequence[Story]) -> None:
    """Add open tasks at the end of a checklist, under a heading of their own."""

    def edit(text: str) -> str:
        has_boxes = parse_checklist(text, path, selection).has_boxes
        lines = [] if text.endswith("\n") else [""]
        headings = re.findall(r"(?m)^##? [^\r\n]*", text)
        if not headings or headings[-1] != _ADDED:
            lines += ["", _ADDED, ""]
        lines += [line for story in stories for line in _lines_of(story, has_boxes)]
        return text + line_end_of(text).join([*lines, ""])

    edit_plan_file(path, SIZE_LIMIT, edit)
