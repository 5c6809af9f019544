"""The boxes, headings and other lines of a markdown text. docs/plans.md says how this differs from CommonMark."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.system.documents import MAX_NESTING
from ralph_check.system.errors import RalphError

_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_QUOTE = re.compile(r" *+> ?")
_ITEM = re.compile(r" *+(?:[-+*]|[0-9]{1,9}[.)])(?= |$)")
_RULE = re.compile(r" *+([-_*])(?: *+\1){2,}+ *$")
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})")
_HEADING = re.compile(r" {0,3}(#{1,6})(?: +|$)")
_UNDERLINE = re.compile(r" {0,3}(?:=+|-+) *$")
# `[P]` is spec-kit's note on parallel tasks, and a digit is a footnote. What follows tells a box from a link.
_BOX = re.compile(r"\[( *+(?:[^\]\[P\d ]\ufe0f? *)?)\](?![(\[:])(\\?\*(?= ))?")
# The Stop hook reads a plan on every stop, so what most files never need is compiled only on demand.
_FRONT_MATTER = r"(?s)---[ \t]*\r?\n[\w-]+:.*?\n(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)"
_OPEN_BOX_IN_TEXT = r"^(?:[-+*>#. ]|\d)*+\[[ ~/!-]\] +\S"
# Text that is pasted from a web page has these where it shows a space.
_ODD_SPACES = dict.fromkeys(map(ord, "\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000"), " ")
_MARKERS = frozenset("-+*>0123456789")
_QUOTE_WIDTH = 0


class Line(NamedTuple):
    """A line of text that is no box, heading or code. `text` follows its list markers, and lies at `start`."""

    text: str
    start: int
    number: int
    depth: int
    """How many list items it lies in."""
    is_item: bool
    """It is the first line of the innermost."""
    is_in_box: bool

    @property
    def is_nested(self) -> bool:
        """Whether it belongs to a box or a list item that began on an earlier line."""
        return self.is_in_box or self.depth > (1 if self.is_item else 0)


class Heading:
    """A heading, with the lines under it that belong to no box. Its `text` lies at `start`."""

    def __init__(self, level: int, text: str, line: int, start: int, parent: "Heading | None") -> None:
        self.level, self.text, self.line, self.start, self.parent = level, text, line, start, parent
        self.children: list[Heading] = []
        self.lines: list[str] = []
        self.body: list[Line] = []
        self.box: Box | None = parent.box if parent else None
        """The box that it begins with, or else that of a heading above it."""

    def upwards(self) -> Iterator["Heading"]:
        """This heading and those above it."""
        heading: Heading | None = self
        while heading and heading.level:
            yield heading
            heading = heading.parent


class Box:
    """A list item or a heading that begins with a box. `start` and `end` are where its mark lies in the text."""

    __slots__ = ("detail", "end", "heading", "indent", "is_starred", "line", "mark", "parent", "start", "text")

    def __init__(self, found: re.Match[str], start: int, end: int, line: int, heading: Heading) -> None:
        self.start, self.end, self.line, self.heading = start, end, line, heading
        self.mark, self.is_starred = found[1].strip(), bool(found[2])
        self.text, self.indent = found.string[found.end() :].strip(), found.start()
        self.parent: Box | None = None
        self.detail: list[str] = []

    @property
    def is_ticked(self) -> bool:
        """Only an x is done."""
        return self.mark in ("x", "X")


def _indent(line: str, position: int) -> int:
    rest = line[position:]
    return len(rest) - len(rest.lstrip(" "))


def _shows_open_box(line: str) -> bool:
    return "] " in line and any(f"[{mark}]" in line for mark in " ~/!-") and bool(re.search(_OPEN_BOX_IN_TEXT, line))


def _box_at(line: str, position: int) -> re.Match[str] | None:
    found = _BOX.match(line, position)
    if found is None or not line[found.end() :].strip():
        return None
    # Only the usual marks may touch their text, so that `[a]b` is prose.
    return found if line[found.end()] == " " or found[1] in (" ", "x", "X") else None


class Outline:
    """Reads a text in one pass. Raises RalphError, naming `source`, if it is nested too deep."""

    def __init__(self, text: str, source: object) -> None:
        self.boxes: list[Box] = []
        self.headings = [Heading(0, "", 0, 0, None)]
        self.fenced: list[int] = []
        """The lines that show an open box in a code fence."""
        self.swallowed: list[int] = []
        """The same, in a fence or a comment that is never closed."""
        self._source = source
        # For each open list item its width and the innermost box; a block quote has no width.
        self._containers: list[tuple[int, Box | None]] = []
        self._fence, self._paragraph = "", ""
        self._is_in_comment = False
        self._hidden: list[int] = []
        front_matter = text.startswith("---") and re.match(_FRONT_MATTER, text)
        start = front_matter.end() if front_matter else 0
        for self._number, found in enumerate(_LINE.finditer(text, start), 1 + text.count("\n", 0, start)):
            self._raw, self._offset = found[1] if found[1].isascii() else found[1].translate(_ODD_SPACES), found.start()
            self._take(self._raw.expandtabs(4).rstrip())
        self._end_hiding()

    @property
    def title(self) -> Heading | None:
        """The heading of the whole text, if it has one."""
        titles = [heading for heading in self.headings if heading.level == 1]
        return titles[0] if len(titles) == 1 else None

    def _innermost_box(self) -> Box | None:
        return self._containers[-1][1] if self._containers else None

    def _keep(self, line: str) -> None:
        box = self._innermost_box()
        if box is None:
            self.headings[-1].lines.append(line)
        else:
            box.detail.append(line[min(box.indent, _indent(line, 0)) :])

    def _start_of(self, text: str) -> int:
        """Where the end of the present line lies in the whole text, however many tabs were expanded in it."""
        raw = self._raw.rstrip()
        if "\t" not in raw:
            return self._offset + len(raw) - len(text)
        marks = [position for position, character in enumerate(raw) if character not in " \t"]
        return self._offset + (marks[-len(text.replace(" ", ""))] if text else len(raw))

    def _keep_text(self, line: str, position: int, is_item: bool = False) -> None:
        self._keep(line)
        if text := line[position:].lstrip():
            start, depth = self._start_of(text), sum(width != _QUOTE_WIDTH for width, _ in self._containers)
            own, is_in_box = self._raw[start - self._offset :].rstrip(), self._innermost_box() is not None
            self.headings[-1].body.append(Line(own, start, self._number, depth, is_item, is_in_box))

    def _end_hiding(self) -> None:
        """End a fence or a comment that its own closer has not ended."""
        self.swallowed += self._hidden
        self._fence, self._is_in_comment, self._hidden = "", False, []

    def _continued(self, line: str) -> tuple[int, int]:
        """How many of the open containers a line goes on with, and where it goes on."""
        position = 0
        for count, (width, _) in enumerate(self._containers):
            if width == _QUOTE_WIDTH:
                if not (quote := _QUOTE.match(line, position)):
                    return count, position
                position = quote.end()
            elif position < len(line):
                if not line.startswith(" " * width, position):
                    return count, position
                position += width
        return len(self._containers), position

    def _in_fence(self, line: str, position: int) -> None:
        closer = _FENCE.match(line, position)
        if closer and closer[1].startswith(self._fence) and closer.end() == len(line):
            self.fenced += self._hidden
            self._fence, self._hidden = "", []
        elif _shows_open_box(line):
            self._hidden.append(self._number)
        self._keep(line)

    def _in_comment(self, line: str, position: int) -> None:
        if "-->" in line[position:]:
            self._is_in_comment, self._hidden = False, []
        elif _shows_open_box(line):
            self._hidden.append(self._number)

    def _new_box(self, found: re.Match[str], parent: Box | None) -> Box:
        # Only markers come before it, so its brackets are the line's first, however many tabs were expanded.
        start, end = (self._offset + self._raw.index(bracket) for bracket in "[]")
        box = Box(found, start + 1, end, self._number, self.headings[-1])
        box.parent = parent
        self.boxes.append(box)
        return box

    def _new_heading(self, level: int, text: str, start: int) -> Heading:
        parent = self.headings[-1]
        while parent.parent and parent.level >= level:
            parent = parent.parent
        self.headings.append(Heading(level, text.rstrip("# "), self._number, start, parent))
        parent.children.append(self.headings[-1])
        return self.headings[-1]

    def _open_containers(self, line: str, position: int) -> tuple[int, bool]:
        """Open those that a line begins. Returns where its text starts, and whether that is a list item's first."""
        is_item = False
        while line[position:].lstrip(" ")[:1] in _MARKERS and not _RULE.match(line, position):
            if item := _ITEM.match(line, position):
                gap = _indent(line, item.end())
                width = item.end() - position + (gap if 1 <= gap <= 4 else 1)
                position, is_item = position + width, True
            elif quote := _QUOTE.match(line, position):
                width, position, is_item = _QUOTE_WIDTH, quote.end(), False
            else:
                break
            self._containers.append((width, self._innermost_box()))
            if len(self._containers) > MAX_NESTING:
                cause = f"{self._source} is nested deeper than the limit of {MAX_NESTING} levels (line {self._number})"
                raise RalphError(cause, "flatten it")
        return position, is_item

    def _take_heading(self, line: str, hashes: re.Match[str]) -> None:
        if self._containers:
            self._keep_text(line, hashes.end())
            return
        start = self._start_of(line[hashes.end() :])
        heading = self._new_heading(len(hashes[1]), self._raw[start - self._offset :].rstrip(), start)
        if found := _box_at(line, hashes.end()):
            heading.box = self._new_box(found, heading.box)
            heading.box.detail, heading.text = heading.lines, heading.box.text

    def _take_block(self, line: str, position: int, is_item: bool) -> None:
        """Take the text of a line that is not inside a fence or a comment."""
        start, self._paragraph = position + _indent(line, position), ""
        if is_item and (found := _box_at(line, start)):
            box = self._new_box(found, self._innermost_box() or self.headings[-1].box)
            self._containers[-1], self._paragraph = (self._containers[-1][0], box), line
        elif hashes := _HEADING.match(line, position):
            self._take_heading(line, hashes)
        elif start - position < 4 and line.startswith("<!--", start):
            self._is_in_comment = True
            self._in_comment(line, position)
        elif fence := _FENCE.match(line, position):
            self._fence = fence[1]
            self._keep(line)
        elif start < len(line) and not _RULE.match(line, position):
            self._paragraph = line
            self._keep_text(line, start, is_item)
        else:
            self._keep(line)

    def _begins_block(self, line: str, position: int) -> bool:
        starts = (_ITEM, _HEADING, _QUOTE, _RULE, _FENCE)
        return any(each.match(line, position) for each in starts) or line[position:].lstrip().startswith("<!--")

    def _take(self, line: str) -> None:
        is_at_top = not self._containers and not self._fence and not self._is_in_comment
        if is_at_top and (not line or line[0].isalpha()):
            # Most lines are blank or plain prose.
            self._paragraph = line
            self._keep_text(line, 0)
            return
        kept, position = self._continued(line)
        goes_on = kept == len(self._containers)
        if goes_on and self._fence:
            self._in_fence(line, position)
        elif goes_on and self._is_in_comment:
            self._in_comment(line, position)
        elif goes_on and self._paragraph and _UNDERLINE.match(line, position):
            if not self._containers:
                self.headings[-1].lines.pop()
                title = self.headings[-1].body.pop()
                self._new_heading(1 if "=" in line else 2, title.text, title.start)
            self._paragraph = ""
        elif self._paragraph and position < len(line) and not self._begins_block(line, position):
            # A paragraph goes on, however little its next line is indented.
            self._keep_text(line, position)
        else:
            del self._containers[kept:]
            self._end_hiding()
            self._take_block(line, *self._open_containers(line, position))
