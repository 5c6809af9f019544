"""Headings, list items and table rows that may be tasks although they have no box, each with its own status."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from itertools import groupby

from ralph_check.plans.checklist.markdown import Heading, Line
from ralph_check.plans.checklist.sections import label_of
from ralph_check.plans.checklist.statuses import (
    TaskState,
    WrittenStatus,
    state_of,
    status_in_value,
    statuses_in_title,
    without_statuses,
)

_FIELD = re.compile(r"(?i)[*_]*(status|state)[*_]*:[*_]* *")
_OTHER_BULLET = re.compile(r"(?:[•◦▪▸►‣●·\u2013\u2014]|\\[-*]|[-*](?=\\?\[)|\d+\\\.) *")
_CELL = re.compile(r"(?:\\\||`[^`]*`|[^|])+")
_DIVIDER = re.compile(r"[ |:-]*-[ |:-]*")
_STATUS_COLUMN = re.compile(r"(?i)[\W_]*(\w+ )?(status|state|done\??|completed?\??)[\W_]*")
_TITLE_COLUMN = re.compile(r"(?i)\b(task|story|item|name|title|feature|description|scope|work|what)")
_COLUMN_OF_WORK = re.compile(r"(?i)\b(task|story|item|feature|work|phase|milestone|step|epic|issue|bug|packet)")
_TOTAL = re.compile(r"(?i)\W*total\W*")
_ID_COLUMN = re.compile(r"(?i)[\W_]*(id|no|nr|priority|prio|order)?[\W_]*")


class Form(Enum):
    """How an entry is written."""

    HEADING = auto()
    ITEM = auto()
    ROW = auto()


class Entry:
    """`state` is that of its own statuses, or else the one that its place gives it. Its title lies at `span`."""

    def __init__(self, form: Form, text: str, start: int, line: int, heading: Heading) -> None:
        self.form, self.line, self.heading, self.span = form, line, heading, (start, start + len(text))
        self.statuses: list[WrittenStatus] = statuses_in_title(text, start)
        self.title = without_statuses(text, start, self.statuses)
        self.label = label_of(self.title)
        self.state = state_of(self.statuses)
        self.is_struck = self.title.startswith("~~") and "~~" in self.title[2:]
        if self.is_struck and self.state is None:
            self.state = TaskState.DONE
        self.unknown: tuple[str, int] | None = None
        """The words in its place for a status, with their line, if they are none that we know."""
        self.empty_cell: tuple[int, int] | None = None
        self.lead_in = ""
        """The line that introduces its list."""
        self.is_list_item = False
        """Markdown takes it for one, which it does not after a bullet such as `•`."""
        self.is_nested = False
        self.detail: list[str] = []
        self.is_in_table_of_work = False
        """The heads of its table's columns say that the rows are tasks, and not checks or files."""

    @property
    def is_box(self) -> bool:
        """Whether it has something in place of a box, such as `[WIP]` or an empty square."""
        return any(status.is_box for status in self.statuses)

    def take_value(self, text: str, start: int, line: int) -> None:
        """Take what a `WrittenStatus` column or line says of it."""
        if statuses := status_in_value(text, start):
            self.statuses += statuses
            self.state = state_of(self.statuses)
        elif self.state is None:
            self.unknown = text, line

    def take_field(self, line: Line) -> bool:
        """Take a line under it, if that is one for its status."""
        if field := _FIELD.match(line.text):
            self.take_value(line.text[field.end() :], line.start + field.end(), line.number)
        return field is not None


def heading_entry(heading: Heading) -> Entry:
    """A heading, with the status that it or a line under it has."""
    entry = Entry(Form.HEADING, heading.text, heading.start, heading.line, heading)
    lines = [line for line in heading.body if not line.is_nested]
    field = next((line for line in lines if _FIELD.match(line.text)), None)
    if field:
        entry.take_field(field)
    elif lines and (statuses := _status_of_first_line(lines[0])):
        entry.statuses += statuses
        entry.state = state_of(entry.statuses)
    entry.detail = [text for text in heading.lines if not field or field.text not in text]
    return entry


def _status_of_first_line(line: Line) -> list[WrittenStatus]:
    """It may be a status and no more, or say what the task is and end in its status."""
    if re.match(r"(?i)\W*task\W*:", line.text):
        return statuses_in_title(line.text, line.start)
    statuses = [] if line.is_item else status_in_value(line.text, line.start)
    rest = line.text[statuses[0].end - line.start :] if statuses else ""
    return [] if re.search(r"[^\W\d_]", rest) else statuses


def item_entries(heading: Heading) -> Iterator[Entry]:
    """The items of the lists under a heading, and the other lines that begin with something in place of a box."""
    lead_in, outer = "", None
    for line in heading.body:
        bullet = _OTHER_BULLET.match(line.text)
        skipped = bullet.end() if bullet else 0
        is_item = line.is_item or bool(bullet)
        if is_item and not line.is_nested and _FIELD.match(line.text):
            # It is the heading's.
            continue
        # Most lines are prose, which needs no closer look.
        if is_item or line.text.lstrip("*_")[:1] in "[\\⬜☐🔲□◻▢☑☒\uff3b":
            entry = Entry(Form.ITEM, line.text[skipped:], line.start + skipped, line.number, heading)
            entry.lead_in, entry.is_list_item = lead_in, line.is_item and not bullet
            entry.is_nested = line.is_nested
            if entry.title and (entry.is_box or is_item):
                yield entry
                if entry.is_box or not line.is_nested:
                    outer = outer if line.is_nested else entry
                    continue
        if line.depth == 0:
            lead_in, outer = line.text, None
        elif outer and not line.is_in_box and not outer.take_field(line):
            outer.detail.append(f"{'  ' * (line.depth - 2)}- {line.text}" if line.is_item else line.text)


def _cells(line: Line) -> list[tuple[str, int]]:
    """Each cell's text, with where that lies."""
    found = _CELL.finditer(line.text.replace("||", "|\0"))
    return [(each[0].strip(" \0"), line.start + each.end() - len(each[0].lstrip(" "))) for each in found]


def _status_column(names: Sequence[str], rows: Sequence[Sequence[tuple[str, int]]]) -> int | None:
    named = [index for index, name in enumerate(names) if _STATUS_COLUMN.fullmatch(name)]
    for index in sorted(named, key=lambda index: "status" not in names[index].lower()):
        if "status" in names[index].lower() or any(status_in_value(*row[index]) for row in rows if row[index:]):
            return index
    boxed = (index for row in rows for index, cell in enumerate(row) if re.fullmatch(r"\\?\[[ xX]\\?\]|[☐⬜]", cell[0]))
    return next(boxed, None)


def _row_entry(heading: Heading, line: Line, names: Sequence[str], status: int | None) -> Entry | None:
    cells = _cells(line)
    columns = [index for index, (text, _) in enumerate(cells) if text and index != status]
    names = [*names, *[""] * len(cells)]
    worded = [index for index in columns if re.search(r"[^\W\d_]{3}", cells[index][0])]
    named = [index for index in worded if not names[index] or not _ID_COLUMN.fullmatch(names[index])] or columns
    if not named or (_TOTAL.fullmatch(cells[columns[0]][0]) and re.search(r"\| *\W*\d", line.text)):
        return None
    own = next((index for index in named if _TITLE_COLUMN.search(names[index])), named[0])
    entry, first = Entry(Form.ROW, *cells[own], line.number, heading), columns[0]
    if own != first and re.fullmatch(r"[\W_]*[\w.#-]*\d[\w.]*[\W_]*", cells[first][0]):
        entry.title = f"{cells[first][0].strip('*`#')}: {entry.title}"
    entry.label = label_of(f"{names[first]} {entry.title}") or label_of(entry.title)
    entry.is_in_table_of_work = any(map(_COLUMN_OF_WORK.search, names[:2] + names[own : own + 1]))
    entry.detail = [f"{names[index]}: {cells[index][0]}".lstrip(": ") for index in columns if index != own]
    if status is not None and cells[status:]:
        text, start = cells[status]
        if text.strip("-\u2013\u2014?"):
            entry.take_value(text, start, line.number)
        elif entry.state is None:
            entry.state, entry.empty_cell = TaskState.OPEN, (start, start + len(text))
    return entry


def table_entries(heading: Heading) -> Iterator[list[Entry]]:
    """The rows of each table under a heading."""
    lines = [line for line in heading.body if "|" in line.text and not line.is_item]
    for _, numbered in groupby(enumerate(lines), key=lambda each: each[1].number - each[0]):
        table = [line for _, line in numbered]
        has_head = len(table) > 1 and _DIVIDER.fullmatch(table[1].text)
        names, rows = ([text for text, _ in _cells(table[0])], table[2:]) if has_head else ([], table)
        status = _status_column(names, list(map(_cells, rows)))
        if has_head or status is not None:
            yield [entry for line in rows if (entry := _row_entry(heading, line, names, status))]
