"""Marking a checklist's tasks and adding tasks and notes to it, and changing no other byte."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from ralph_check.plans.checklist import SIZE_LIMIT
from ralph_check.plans.checklist.entries import Form
from ralph_check.plans.checklist.reader import Checklist, parse_checklist
from ralph_check.plans.checklist.unboxed_marks import Edit, Style
from ralph_check.plans.model import COMPLETE, PENDING, Selection, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.files import lock_beside, read_plan_file, write_atomic

_ADDED = "## Added during the run"
_WRAPPED_LINE = r"[^\r\n]*+(?:\r?\n[ \t>]*+(?![-+*#`~<|=]|[0-9]+[.)])[^\r\n]++)*+"


def _edits(text: str, checklist: Checklist, story_ids: Collection[str], done: bool, may_remove: bool) -> Iterator[Edit]:
    every = checklist.marks.values()
    ticks = [box.mark for marks in every for box in marks.boxes if box.is_ticked]
    tick = " " if not done else "X" if ticks.count("X") > ticks.count("x") else "x"
    style = Style([entry for marks in every for entry in marks.entries], checklist.has_boxes)
    are_done = {
        each.id for each in (*checklist.plan.stories.values(), *checklist.plan.records) if each.status == COMPLETE
    }
    for story_id in story_ids:
        marks = checklist.marks[story_id]
        for box in (box for box in marks.boxes if box.is_ticked != done):
            # Blanks around a mark stay.
            start = box.start + max(0, text[box.start : box.end].find(box.mark))
            yield Edit(start, min(box.end, start + max(1, len(box.mark))), tick)
        for entry in marks.entries:
            if may_remove and story_id in are_done and (removal := style.removal(text, entry)):
                yield removal
            elif entry.statuses or (story_id in are_done) != done:
                yield from style.edits(entry, done)


def _applied(text: str, edits: Iterable[Edit]) -> str:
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
    with lock_beside(path):
        file = read_plan_file(path, SIZE_LIMIT)
        if (text := with_marks(file.text, path, selection, story_ids, done)) != file.text:
            write_atomic(path, file.encode(text))


def _line_start(text: str, position: int) -> int:
    return max(text.rfind(each, 0, position) for each in "\r\n") + 1


def with_note(text: str, path: Path, selection: Selection, story_id: str, note: str) -> str:
    """A checklist's text with a note that belongs to this task: on a line of its own, or in a row's last cell."""
    marks, newline = parse_checklist(text, path, selection).marks[story_id], "\r\n" if "\r\n" in text else "\n"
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
    with lock_beside(path):
        file = read_plan_file(path, SIZE_LIMIT)
        text = with_note(file.text, path, selection, story_id, note)
        before, after = (parse_checklist(each, path, selection).plan.stories for each in (file.text, text))
        if list(before) != list(after):
            raise RalphError(f"that note would change the tasks of {path}", "write it without markup")
        write_atomic(path, file.encode(text))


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
    with lock_beside(path):
        file = read_plan_file(path, SIZE_LIMIT)
        has_boxes = parse_checklist(file.text, path, selection).has_boxes
        lines = [] if file.text.endswith("\n") else [""]
        if re.findall(r"(?m)^##? [^\r\n]*", file.text)[-1:] != [_ADDED]:
            lines += ["", _ADDED, ""]
        lines += [line for story in stories for line in _lines_of(story, has_boxes)]
        newline = "\r\n" if "\r\n" in file.text else "\n"
        write_atomic(path, file.encode(file.text + newline.join([*lines, ""])))
