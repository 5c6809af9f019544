"""The progress file, which the agent and the runner both append to."""

import time
from collections import Counter
from pathlib import Path

from ralph_check.ledger.records import Iteration
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.text import one_line

_RECENT_BYTES = 4000


def recent_progress(path: Path) -> str:
    """The last whole lines of the file, for a prompt; empty if there is none."""
    tail = read_tail(path, _RECENT_BYTES)
    whole_lines = tail.partition(b"\n")[2] if len(tail) == _RECENT_BYTES else tail
    return whole_lines.decode("utf-8-sig", errors="replace")


def _append(path: Path, text: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    is_on_new_line = read_tail(path, 1) in (b"", b"\n")
    with path.open("ab") as log:
        log.write(text if is_on_new_line else b"\n" + text)


def bring_notes(copy: Path, given: bytes, path: Path) -> None:
    """Append the lines that an agent has added to its copy of the file, wherever in that it put them."""
    old, new = Counter(given.splitlines()), []
    for line in read_tail(copy, 2 * MEGABYTE).splitlines():
        old[line] -= 1
        if old[line] < 0:
            new.append(line + b"\n")
    if new:
        _append(path, b"".join(new))


def append_progress(path: Path, entry: Iteration) -> None:
    """Add one line for an iteration that has just ended."""
    attempt = entry.attempt
    assert attempt
    result = "passed" if attempt.passed else "failed"
    if attempt.writes_check:
        result = "its check is written" if attempt.passed else "no failing check was written"
    line = f"{time.strftime('%Y-%m-%d %H:%M')} iteration {entry.number}, {entry.subject}: {result}"
    _append(path, f"{one_line('; '.join([line, *attempt.issues]), 600)}\n".encode())
