"""Asking a live runner to stop. The request is a file, since a process id means nothing across containers."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from ralph_check.loop.runner_lock import RUNNER_LOCK, runner_is_alive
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


def _signal_holder(lock: Path) -> None:
    """A runner of the first release reads no request. It is signalled only if it is seen to hold this very lock."""
    with contextlib.suppress(psutil.Error, OSError, ValueError):
        process = psutil.Process(int(lock.read_text()))
        if process.pid != os.getpid() and any(os.path.samefile(each.path, lock) for each in process.open_files()):
            process.terminate()


def stop_live_runner(root: Path) -> None:
    """Have the project's runner stop, if one lives, and wait until it has."""
    if not runner_is_alive(root):
        return
    deadline = time.monotonic() + _WAIT_SECONDS
    _signal_holder(root / RUNNER_LOCK)
    while runner_is_alive(root):
        (root / _REQUEST).touch()
        if time.monotonic() > deadline:
            raise RalphError("the runner has been asked to stop, and has not yet", "wait for it, or kill it")
        time.sleep(0.05)
    (root / _REQUEST).unlink(missing_ok=True)
