"""The progress file, which the agent and the runner both append to."""

import time
from pathlib import Path

from ralph_check.ledger.records import Iteration
from ralph_check.system.files import read_tail
from ralph_check.system.text import one_line

_RECENT_BYTES = 4000


def recent_progress(path: Path) -> str:
    tail = read_tail(path, _RECENT_BYTES)
    whole_lines = tail.partition(b"\n")[2] if len(tail) == _RECENT_BYTES else tail
    return whole_lines.decode("utf-8-sig", errors="replace")


def append_progress(path: Path, entry: Iteration) -> None:
    details = entry.details
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.at))
    line = (
        f"{when} iteration {entry.number}, {details['story'] or 'request'}: "
        f"{'passed' if details['passed'] else 'failed'}"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    on_new_line = read_tail(path, 1) in (b"", b"\n")
    with path.open("a", encoding="utf-8") as log:
        log.write(("" if on_new_line else "\n") + one_line("; ".join([line, *details["issues"]]), 600) + "\n")
