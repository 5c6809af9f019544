"""Asking a live runner to stop. The request is a file, since a process id means nothing across containers."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from ralph_check.loop.runs.runner_lock import runner_is_alive
from ralph_check.system.errors import RalphError
from ralph_check.system.project import RUNS_FOLDER

_REQUEST = f"{RUNS_FOLDER}/cancel-request"
_WAIT_SECONDS = 30


@contextlib.contextmanager
def heeding_cancel(root: Path, interrupt: threading.Event) -> Iterator[None]:
    """Set `interrupt` when `cancel` asks. The caller is the sole runner."""
    (root / _REQUEST).unlink(missing_ok=True)
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(0.1):
            if os.path.exists(root / _REQUEST):
                interrupt.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def stop_live_runner(root: Path) -> None:
    """Have the project's runner stop, if one lives, and wait until it has."""
    if not runner_is_alive(root):
        return
    deadline = time.monotonic() + _WAIT_SECONDS
    while runner_is_alive(root):
        (root / _REQUEST).touch()
        if time.monotonic() > deadline:
            raise RalphError("the runner was asked to stop, but is still running", "wait for it, or kill it")
        time.sleep(0.05)
    (root / _REQUEST).unlink(missing_ok=True)
