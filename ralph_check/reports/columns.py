"""Tables for a terminal."""

import unicodedata
from collections.abc import Iterator, Sequence


def _width(text: str) -> int:
    """The columns that a text fills: two for a wide letter, and none for an accent that combines."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A line for each row, with its cells in columns."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
