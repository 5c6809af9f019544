"""The boxes and headings of a markdown text. Blocks are as in CommonMark, but for what docs/plans.md lists."""

import re
from collections.abc import Iterator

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
_OPEN_BOX_IN_TEXT = r"^(?:[-+*>#. ]|\d)*+\[[ ~/!-]\] +\S|\| *\[ \]"
_MARKERS = frozenset("-+*>0123456789")
_QUOTE_WIDTH = 0


class Heading:
    """A heading, with the lines under it that belong to no box."""

    def __init__(self, level: int, text: str, line: int, parent: "Heading | None") -> None:
        self.level, self.text, self.line, self.parent = level, text, line, parent
        self.lines: list[str] = []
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
        self.headings = [Heading(0, "", 0, None)]
        self.uncounted: dict[str, list[int]] = {}
        """The lines that show an open box and are no task, by where they lie."""
        self._source = source
        # For each open list item its width and the innermost box; a block quote has no width.
        self._containers: list[tuple[int, Box | None]] = []
        self._fence, self._paragraph = "", ""
        self._comment: list[int] | None = None
        front_matter = text.startswith("---") and re.match(_FRONT_MATTER, text)
        start = front_matter.end() if front_matter else 0
        for self._number, found in enumerate(_LINE.finditer(text, start), 1 + text.count("\n", 0, start)):
            self._raw, self._offset = found[1], found.start()
            self._take(self._raw.expandtabs(4).rstrip())
        self._end_comment(is_closed=False)

    def _innermost_box(self) -> Box | None:
        return self._containers[-1][1] if self._containers else None

    def _keep(self, line: str) -> None:
        box = self._innermost_box()
        if box is None:
            self.headings[-1].lines.append(line)
        else:
            box.detail.append(line[min(box.indent, _indent(line, 0)) :])

    def _note_uncounted(self, line: str, where: str) -> None:
        if _shows_open_box(line):
            self.uncounted.setdefault(where, []).append(self._number)

    def _end_comment(self, is_closed: bool) -> None:
        if self._comment and not is_closed:
            self.uncounted.setdefault("a comment that is never closed", []).extend(self._comment)
        self._comment = None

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
            self._fence = ""
        self._note_uncounted(line, "a code fence")
        self._keep(line)

    def _in_comment(self, line: str, position: int) -> None:
        if self._comment is not None and _shows_open_box(line):
            self._comment.append(self._number)
        if "-->" in line[position:]:
            self._end_comment(is_closed=True)

    def _new_box(self, found: re.Match[str], parent: Box | None) -> Box:
        # Only markers come before it, so its brackets are the line's first, however many tabs were expanded.
        start, end = (self._offset + self._raw.index(bracket) for bracket in "[]")
        box = Box(found, start + 1, end, self._number, self.headings[-1])
        box.parent = parent
        self.boxes.append(box)
        return box

    def _new_heading(self, level: int, text: str) -> Heading:
        parent = self.headings[-1]
        while parent.parent and parent.level >= level:
            parent = parent.parent
        self.headings.append(Heading(level, text.rstrip("# "), self._number, parent))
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
            self._note_uncounted(line, "a table or a paragraph")
            self._keep(line)
            return
        heading = self._new_heading(len(hashes[1]), line[hashes.end() :])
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
            self._comment = []
            self._in_comment(line, position)
        else:
            if fence := _FENCE.match(line, position):
                self._fence = fence[1]
            elif start < len(line) and not _RULE.match(line, position):
                self._paragraph = line
                self._note_uncounted(line, "a table or a paragraph")
            self._keep(line)

    def _begins_block(self, line: str, position: int) -> bool:
        starts = (_ITEM, _HEADING, _QUOTE, _RULE, _FENCE)
        return any(each.match(line, position) for each in starts) or line[position:].lstrip().startswith("<!--")

    def _take(self, line: str) -> None:
        is_at_top = not self._containers and not self._fence and self._comment is None
        if is_at_top and (not line or line[0].isalpha()):
            # Most lines are blank or plain prose.
            self._paragraph = line
            self._note_uncounted(line, "a table or a paragraph")
            self._keep(line)
            return
        kept, position = self._continued(line)
        goes_on = kept == len(self._containers)
        if goes_on and self._fence:
            self._in_fence(line, position)
        elif goes_on and self._comment is not None:
            self._in_comment(line, position)
        elif goes_on and self._paragraph and _UNDERLINE.match(line, position):
            if not self._containers:
                self._new_heading(1 if "=" in line else 2, self.headings[-1].lines.pop().strip())
            self._paragraph = ""
        elif self._paragraph and position < len(line) and not self._begins_block(line, position):
            # A paragraph goes on, however little its next line is indented.
            self._note_uncounted(line, "a table or a paragraph")
            self._keep(line)
        else:
            del self._containers[kept:]
            self._fence = ""
            self._end_comment(is_closed=False)
            self._take_block(line, *self._open_containers(line, position))
