"""Ticking a checklist's boxes and adding tasks and notes to it, and changing no other byte."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ralph_check.plans.checklist import SIZE_LIMIT
from ralph_check.plans.checklist.outline import Box
from ralph_check.plans.checklist.reader import parse_checklist
from ralph_check.plans.model import Selection, Story
from ralph_check.system.errors import RalphError
from ralph_check.system.files import lock_beside, read_file, write_atomic

_ADDED = "## Added during the run"
_WRAPPED_LINE = r"[^\r\n]*+(?:\r?\n[ \t>]*+(?![-+*#`~<|=]|[0-9]+[.)])[^\r\n]++)*+"


def with_marks(text: str, path: Path, story_ids: Collection[str], done: bool) -> str:
    """A checklist's text with these stories marked done or open. A ralphex task's mark is all of its boxes."""
    boxes = parse_checklist(text, path, Selection()).boxes
    if unknown := set(story_ids) - boxes.keys():
        raise RalphError(f"{path} has no task {min(unknown)}", "name one of its ids")
    ticks = [box.mark for own in boxes.values() for box in own if box.is_ticked]
    mark = " " if not done else "X" if ticks.count("X") > ticks.count("x") else "x"
    changing: list[Box] = [box for each in set(story_ids) for box in boxes[each] if box.is_ticked != done]
    pieces, copied = [], 0
    for box in sorted(changing, key=lambda box: box.start):
        # Blanks around a mark stay.
        start = box.start + max(0, text[box.start : box.end].find(box.mark))
        pieces += [text[copied:start], mark]
        copied = min(box.end, start + max(1, len(box.mark)))
    return "".join([*pieces, text[copied:]])


def mark_tasks(path: Path, story_ids: Collection[str], done: bool) -> None:
    """Set these stories' marks in one write, under a lock. A file that says so already is not written."""
    with lock_beside(path):
        file = read_file(path, SIZE_LIMIT)
        if (text := with_marks(file.text, path, story_ids, done)) != file.text:
            write_atomic(path, file.encode(text))


def with_note(text: str, path: Path, story_id: str, note: str) -> str:
    """A checklist's text with one more line, which belongs to this task."""
    checklist = parse_checklist(text, path, Selection())
    box, newline = checklist.boxes[story_id][0], "\r\n" if "\r\n" in text else "\n"
    start = max(text.rfind(each, 0, box.start) for each in "\r\n") + 1
    if checklist.has_task_headings:
        return f"{text[:start]}{note}{newline}{newline}{text[start:]}"
    lead = text[start : box.start].rpartition("[")[0]
    indent = "" if "#" in lead else re.sub(r"[^>\t]", " ", lead)
    # A task that is wrapped goes on over the lines after its own.
    own_lines = re.compile(_WRAPPED_LINE).match(text, start)
    end = own_lines.end() if own_lines else start
    return f"{text[:end]}{newline}{indent}- {note}{text[end:]}"


def add_note(path: Path, story_id: str, note: str) -> None:
    """Write a note under a task. Raises RalphError if that would change which tasks there are."""
    with lock_beside(path):
        file = read_file(path, SIZE_LIMIT)
        text = with_note(file.text, path, story_id, note)
        before, after = (parse_checklist(each, path, Selection()).plan.stories for each in (file.text, text))
        if list(before) != list(after):
            raise RalphError(f"that note would change the tasks of {path}", "write it without markup")
        write_atomic(path, file.encode(text))


def _as_item(story: Story) -> Iterable[str]:
    yield f"- [ ] {story.title}"
    yield from (f"  {line}".rstrip() for line in story.description.splitlines())


def _as_task_heading(story: Story) -> Iterable[str]:
    yield from (f"### Task {story.id.partition('-')[0]}: {story.title}", "", *story.description.splitlines(), "")
    yield from ("- [ ] " + " ".join(step.text.split()) for step in story.criteria)
    yield ""


def add_tasks(path: Path, stories: Sequence[Story]) -> None:
    """Add open tasks at the end of a checklist, under a heading of their own."""
    with lock_beside(path):
        file = read_file(path, SIZE_LIMIT)
        lines_of = _as_task_heading if parse_checklist(file.text, path, Selection()).has_task_headings else _as_item
        lines = [] if file.text.endswith("\n") else [""]
        if re.findall(r"(?m)^##? [^\r\n]*", file.text)[-1:] != [_ADDED]:
            lines += ["", _ADDED, ""]
        lines += [line for story in stories for line in lines_of(story)]
        newline = "\r\n" if "\r\n" in file.text else "\n"
        write_atomic(path, file.encode(file.text + newline.join([*lines, ""])))
