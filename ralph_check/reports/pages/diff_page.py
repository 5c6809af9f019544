"""A patch as HTML, with syntax colours, and with findings at their lines."""

import functools
import html
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.token import Token
from pygments.util import ClassNotFound

from ralph_check.reports.pages.page import Markup, element
from ralph_check.system.text import printable

_LONGEST_LINE = 500
_HUNK = re.compile(r"(?m)^@@ -\d+(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)\n")
_COLOURS = (
    (Token.Comment, "c"),
    (Token.Keyword, "k"),
    (Token.Operator.Word, "k"),
    (Token.Literal.String, "s"),
    (Token.Literal.Number, "n"),
    (Token.Name.Function, "f"),
    (Token.Name.Class, "f"),
    (Token.Name.Tag, "f"),
    (Token.Name.Decorator, "f"),
    (Token.Generic.Heading, "f"),
    (Token.Generic.Subheading, "f"),
)


@functools.cache
def _lexer(name: str) -> Lexer:
    try:
        found: Lexer = get_lexer_for_filename(name, stripnl=False)
    except ClassNotFound:
        found = TextLexer(stripnl=False)
    return found


@functools.cache
def _colour(kind: tuple[str, ...]) -> str:
    return next((name for family, name in _COLOURS if kind[: len(family)] == family), "")


def _coloured(path: str, lines: Sequence[str]) -> list[str]:
    """Each line as HTML. They are read together, since a string or a comment may span several."""
    stem, ending = os.path.splitext(os.path.basename(path))
    done = [""]
    for kind, text in _lexer(f"file{ending}" if ending else stem).get_tokens("\n".join([*lines, ""])):
        for number, piece in enumerate(text.split("\n")):
            if number:
                done.append("")
            piece = html.escape(piece, quote=False)
            done[-1] += f'<b class="{_colour(kind)}">{piece}</b>' if piece and _colour(kind) else piece
    # Whatever a lexer makes of a fragment, the reader must see every line.
    return done[: len(lines)] if len(done) > len(lines) else [html.escape(line) for line in lines]


def _cut(line: str) -> str:
    rest = len(line) - _LONGEST_LINE
    return printable(line.rstrip("\r")[:_LONGEST_LINE]) + (f" ... and {rest:,} more characters" if rest > 0 else "")


def _hunk_lines(path: str, first: int, lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each line as HTML, after its number in the new file, which is 0 for one that was removed."""
    old = iter(_coloured(path, [line[1:] for line in lines if line[0] != "+"]))
    new = iter(_coloured(path, [line[1:] for line in lines if line[0] != "-"]))
    number = first
    for line in lines:
        before = next(old) if line[0] != "+" else ""
        if line[0] == "-":
            yield 0, f'<del data-line="">{before}</del>'
            continue
        tag = "ins" if line[0] == "+" else "span"
        yield number, f'<{tag} data-line="{number}">{next(new)}</{tag}>'
        number += 1


def diff_block(path: str, patch: str, notes: Mapping[int, Sequence[str]], most_lines: int) -> tuple[Markup, int]:
    """One file's patch, whose secrets are masked already, and how many lines it shows.

    A note whose line is not shown goes first. A hunk that has a note is shown however many lines came before.
    """
    head, *pieces = _HUNK.split(patch)
    rows: list[str] = []
    unplaced, shown, left_out = dict(notes), 0, 0
    for first, heading, body in zip(map(int, pieces[::3]), pieces[1::3], pieces[2::3], strict=True):
        lines = [line[0] + _cut(line[1:]) for line in body.split("\n") if line[:1] in (" ", "+", "-")]
        numbered = [position for position, line in enumerate(lines) if line[0] != "-"]
        # A note's line is shown with three more, unless it lies very deep in its hunk.
        ends = [numbered[line - first] + 4 for line in notes if 0 <= line - first < len(numbered)]
        needed_for_notes = max((end for end in ends if end < 2000), default=0)
        kept = lines[: max(most_lines - shown, needed_for_notes)]
        shown, left_out = shown + len(kept), left_out + len(lines) - len(kept)
        if kept and first > 1:
            rows.append(element("p", f"line {first}  {heading}", class_="hunk"))
        for number, row in _hunk_lines(path, first, kept):
            rows.append(Markup(row))
            if number:
                rows += (element("p", each, class_="note") for each in unplaced.pop(number, ()))
    if not pieces:
        facts = [line for line in head.split("\n")[1:] if not line.startswith(("index ", "--- ", "+++ "))]
        rows.append(element("p", "; ".join(filter(None, facts)), class_="hunk"))
    if left_out:
        rows.append(element("p", f"... and {left_out:,} more lines", class_="hunk"))
    above = [element("p", each, class_="note") for listed in unplaced.values() for each in listed]
    return element("div", above, rows, class_="diff"), shown


def diff_blocks(diff: str, most_lines: int) -> Iterator[Markup]:
    """A diff of any number of files, each under its name."""
    for patch in re.split(r"(?m)^(?=diff --git )", diff)[1:]:
        path = patch.partition("\n")[0].rpartition(" b/")[2]
        block, shown = diff_block(path, patch, {}, most_lines)
        most_lines -= shown
        yield element("div", element("p", path, class_="file"), block)
