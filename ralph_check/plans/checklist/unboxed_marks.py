"""The edits that mark a task with no box, in its file's own style."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ralph_check.plans.checklist.entries import Entry, Form
from ralph_check.plans.checklist.statuses import TaskState, WrittenStatus

_TICKED = {"☐": "☑", "□": "☑", "◻": "☑", "▢": "☑"}


class TextEdit(NamedTuple):
    """A text to put between two places."""

    start: int
    end: int
    text: str


def _shape(status: WrittenStatus) -> tuple[bool, bool, bool]:
    """Whether it has brackets of its own, a sign and a word."""
    words = status.words
    return words[0] in "[(\\", not words.isascii(), re.search(r"[^\W\d]{2}", words) is not None


def _in_same_shape(status: WrittenStatus, done: bool) -> str:
    """For a file that has no example of the other state."""
    words = status.words
    if box := re.match(r"(\\?[\[(\uff3b]) ?[ xX]? ?(\\?[\])\uff3d] ?)", words):
        rest = words[box.end() :]
        word = _in_same_shape(status._replace(words=rest), done) if rest else ""
        return f"{box[1]}{'x' if done else ' '}{box[2]}{word}"
    has_brackets, has_sign, has_word = _shape(status)
    if done:
        sign, word = _TICKED.get(words[0], "✅"), "done"
    else:
        sign, word = "☐" if words[0] in "☑☒" else "⬜", "todo"
    if words.isupper():
        word = word.upper()
    elif not words.islower():
        word = word.capitalize()
    text = " ".join(part for part, is_wanted in ((sign, has_sign), (word, has_word)) if is_wanted)
    return f"{words[0]}{text}{words[-1]}" if has_brackets else text


class Style:
    """How the `entries` of one file say that a task is done, or open."""

    def __init__(self, entries: Sequence[Entry], has_boxes: bool) -> None:
        self._has_boxes = has_boxes
        self._seen = [(entry, status) for entry in entries for status in entry.statuses]

    def _examples(self, form: Form, done: bool) -> list[tuple[Entry, WrittenStatus]]:
        wanted = TaskState.DONE if done else TaskState.OPEN
        # "In progress" is open, but is not what a task that is taken back has become.
        plain = re.compile(r"(?i)(?!.*(progress|wip|partial|%|\bbut\b|except|\*|_|🚧|🔄))")
        return [
            (entry, status)
            for entry, status in self._seen
            if entry.form is form and status.state is wanted and plain.match(status.words)
        ]

    def _replacement(self, entry: Entry, status: WrittenStatus, done: bool) -> str:
        examples = [each for _, each in self._examples(entry.form, done)]
        alike = [each for each in examples if _shape(each) == _shape(status)]
        if entry.form is Form.ROW:
            alike = alike or examples
        words = Counter(each.words for each in alike).most_common(1)[0][0] if alike else _in_same_shape(status, done)
        # Emphasis that began inside the old status ends after it.
        opened = re.search(r"[*_]+(?=[^\W_])", status.words) if not status.words.isascii() else None
        return re.sub(r"(?=[^\W_])", opened[0], words, count=1) if opened and _shape(status)[2] else words

    def _addition(self, entry: Entry, done: bool) -> TextEdit:
        """A task that has no status gets the least one, where others of its form have theirs."""
        start, end = entry.span
        if entry.empty_cell:
            examples = Counter(status.words for _, status in self._examples(Form.ROW, done))
            plain = "Done" if done else "Todo"
            return TextEdit(*entry.empty_cell, max(examples, key=examples.__getitem__, default=plain))
        if entry.form is Form.ITEM and self._has_boxes and entry.is_list_item:
            return TextEdit(start, start, "[x] " if done else "[ ] ")
        in_titles = [(each, status) for each, status in self._examples(entry.form, done) if status.start < each.span[1]]
        if not in_titles:
            sign = "✅" if done else "⬜"
            return TextEdit(start, start, f"{sign} ") if entry.form is Form.ITEM else TextEdit(end, end, f" {sign}")
        example, status = in_titles[0]
        is_bare_word = _shape(status) == (False, False, True)
        if example.span[1] - status.end > status.start - example.span[0]:
            return TextEdit(start, start, f"{status.words}: " if is_bare_word else f"{status.words} ")
        return TextEdit(end, end, f" [{status.words}]" if is_bare_word else f" {status.words}")

    def edits(self, entry: Entry, done: bool) -> Iterator[TextEdit]:
        """Those that give an entry the other state, or this one where some of its statuses lack it."""
        for status in entry.statuses:
            if (status.state is TaskState.DONE) != done:
                yield TextEdit(status.start, status.end, self._replacement(entry, status, done))
        if not entry.statuses:
            yield self._addition(entry, done)

    def removal(self, text: str, entry: Entry) -> TextEdit | None:
        """The edit that takes away a title's one status, in a file whose open tasks have none."""
        start, end = entry.span
        if len(entry.statuses) != 1 or entry.statuses[0].end > end or self._examples(entry.form, done=False):
            return None
        status = entry.statuses[0]
        if status.is_box:
            return None
        if status.start == start:
            return TextEdit(start, end - len(text[status.end : end].lstrip(": ")), "")
        is_last = text[status.end : end] in ("", "]", ")")
        return TextEdit(len(text[: status.start].rstrip(" [(")), end, "") if is_last else None
