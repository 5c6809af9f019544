"""Writing to a terminal or a pipe. All of our output passes through here, so none can hold an escape code."""

import io
import os
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence

from ralph_check.reports.progress_line import PROGRESS, is_terminal
from ralph_check.reports.response import Response
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line, printable, without_promise_tags

_GREEN, _YELLOW, _RED = 32, 33, 31
_VERDICT_COLOURS = {
    **dict.fromkeys(("fails_closed", "ready", "complete", "ok", "yes"), _GREEN),
    **dict.fromkeys(("work", "plan", "running", "paused", "no_run", "read"), _YELLOW),
}
_LINE_COLOURS = {"FAIL ": _RED, "ERROR ": _RED, "warn ": _YELLOW, "warning:": _YELLOW, "ok   ": _GREEN}


class Terminal:
    """Stdout, or stderr where stdout is kept for JSON. It may be used from any thread."""

    def __init__(self, to_stderr: bool = False) -> None:
        self._stream = sys.stderr if to_stderr else sys.stdout
        if isinstance(self._stream, io.TextIOWrapper):
            self._stream.reconfigure(errors="replace")
        self._colour = is_terminal(self._stream) and not os.environ.get("NO_COLOR")

    def _painted(self, text: str, colour: int) -> str:
        return f"\x1b[{colour}m{text}\x1b[0m" if self._colour else text

    def _write(self, text: str) -> None:
        if os.environ.get("GITHUB_ACTIONS"):
            # The runner would obey a line of someone's text that looks like one of its commands.
            text = re.sub(r"(?m)(^\s*:(?=:)|##(?=\[))", "\\1\u2060", text)
        self._print(text)

    def annotate(self, commands: Sequence[str]) -> None:
        """Print commands for GitHub Actions, which are escaped already."""
        if commands:
            self._print("\n".join(commands))

    def _print(self, text: str) -> None:
        with PROGRESS.cleared():
            print(text, file=self._stream, flush=True)

    def _styled(self, line: str) -> str:
        lead = next((lead for lead in _LINE_COLOURS if line.startswith(lead)), None)
        return self._painted(lead, _LINE_COLOURS[lead]) + line[len(lead) :] if lead else line

    def say(self, text: str) -> None:
        """Print text, with control characters made harmless. Empty text prints nothing."""
        if text:
            self._write("\n".join(map(self._styled, masked(printable(text)).split("\n"))))

    def respond(self, response: Response) -> None:
        """Print a response's text, and then its verdict line unless the text needs none."""
        self.annotate(response.annotations)
        self.say(response.text)
        if not response.verdict_in_text:
            self.conclude(response.verdict, response.action)

    def conclude(self, verdict: str, action: str) -> None:
        """Print the verdict line."""
        colour = _VERDICT_COLOURS.get(verdict, _RED)
        self._write(
            f"ralph-check: {self._painted(verdict, colour)}: {without_promise_tags(one_line(masked(action), 1500))}"
        )


def _width(text: str) -> int:
    """The columns that a text fills: two for a wide letter, and none for an accent that combines."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    accents = sum(unicodedata.combining(letter) != 0 for letter in text)
    return len(text) + wide - accents


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A line for each row, with its cells in columns."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
