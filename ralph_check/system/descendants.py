"""Finding and ending what a program started, even if it left its process group or cleared its environment."""

import contextlib
import os
import signal
import time
from collections import defaultdict
from pathlib import Path

import psutil

from ralph_check.system.folders import remove


def tag_named(name: str) -> str:
    """The name of a variable that marks a child and all of its descendants as ours."""
    return f"RALPH_CHECK_TAG_{name}"


def new_tag() -> str:
    """A tag that no other process has."""
    return tag_named(os.urandom(8).hex())


def _is_marked(process: psutil.Process, tag: str, folder: Path | None) -> bool:
    return tag in process.environ() or (folder is not None and Path(process.cwd()).is_relative_to(folder))


def tagged_processes(tag: str, folder: Path | None = None, session: int = 0) -> list[psutil.Process]:
    """The processes that inherited `tag` or work in our scratch `folder`, with their sessions, `session`, and children.

    Whatever we tag starts in a session of its own, so no stranger shares one with it.
    """
    sessions: dict[psutil.Process, int] = {}
    children = defaultdict(list)
    marked_sessions = {session} if session > 1 else set()
    for pid in set(psutil.pids()) - {0, 1, os.getpid()}:
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.status() != psutil.STATUS_ZOMBIE:
                sessions[process] = os.getsid(pid)
                children[process.ppid()].append(process)
                if _is_marked(process, tag, folder):
                    marked_sessions.add(sessions[process])
    marked_sessions.discard(os.getsid(0))
    found = [process for process, its_session in sessions.items() if its_session in marked_sessions]
    for process in found:
        found += [child for child in children[process.pid] if sessions[child] not in marked_sessions]
    return found


def resident_bytes(processes: list[psutil.Process]) -> int:
    """The memory that these processes hold, leaving out those that have ended."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def signal_all(processes: list[psutil.Process], number: int = signal.SIGKILL) -> None:
    """Signal those of these processes that still live."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def kill_tagged(tag: str, folder: Path | None = None, session: int = 0) -> None:
    """Kill all of `tagged_processes`."""
    # Several rounds, since a process may fork between being listed and being killed.
    for _ in range(50):
        processes = tagged_processes(tag, folder, session)
        if not processes:
            return
        signal_all(processes)
        time.sleep(0.005)


def sweep(session: str, tag: str, folder: str) -> None:
    """End `tagged_processes`, and remove the folder. The arguments are text, as a watcher has them."""
    scratch = Path(folder) if folder else None
    if processes := tagged_processes(tag, scratch, int(session)):
        # A git that is given no moment to leave keeps its locks.
        signal_all(processes, signal.SIGTERM)
        signal_all(processes, signal.SIGCONT)
        time.sleep(0.1)
        signal_all(processes)
        kill_tagged(tag, scratch, int(session))
    if scratch:
        remove(scratch)
