"""One line on a terminal that says what is taking so long, and is rewritten in place."""

import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from typing import TextIO

from ralph_check.system.activity import under_way
from ralph_check.system.secrets import masked
from ralph_check.system.text import duration, one_line

_CLEAR_LINE = "\r\x1b[K"
_QUIET_SECONDS = 1.0
_TICK_SECONDS = 0.2


def is_terminal(stream: TextIO) -> bool:
    """Whether a stream takes escape codes."""
    return os.environ.get("TERM") != "dumb" and stream.isatty()


def _text() -> str:
    steps = under_way()
    if not steps or steps[0][1] < _QUIET_SECONDS:
        return ""
    return f"{duration(steps[0][1])}  {'; '.join(masked(what) for what, _ in steps)}"


class _ProgressLine:
    def __init__(self) -> None:
        self._lock, self._is_shown = threading.Lock(), False

    def _draw(self, text: str) -> None:
        if text or self._is_shown:
            # A terminal that has gone is no reason to drop the work.
            with contextlib.suppress(OSError):
                sys.stderr.write(_CLEAR_LINE + one_line(text, max(20, shutil.get_terminal_size().columns - 1)))
                sys.stderr.flush()
        self._is_shown = bool(text)

    @contextlib.contextmanager
    def cleared(self) -> Iterator[None]:
        """Keep the line out of the way of other output."""
        with self._lock:
            self._draw("")
            yield

    def _tick(self, is_over: threading.Event) -> None:
        while not is_over.wait(_TICK_SECONDS):
            with self._lock:
                self._draw(_text())

    @contextlib.contextmanager
    def shown(self) -> Iterator[None]:
        """Keep the line up to date, if stderr is a terminal."""
        is_over = threading.Event()
        if is_terminal(sys.stderr):
            threading.Thread(target=self._tick, args=(is_over,), daemon=True).start()
        try:
            yield
        finally:
            is_over.set()
            with self._lock:
                self._draw("")


PROGRESS = _ProgressLine()
