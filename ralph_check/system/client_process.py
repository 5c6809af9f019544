"""The process of a client that owns a loop, so that we can tell later whether it is still there."""

import os
from typing import NamedTuple


def process_space() -> str:
    """What a pid is relative to. A project's folder may be shared with a container, or with another machine."""
    namespace = os.readlink("/proc/self/ns/pid") if os.path.islink("/proc/self/ns/pid") else ""
    return f"{os.uname().nodename} {namespace}".strip()


class ClientProcess(NamedTuple):
    """A pid, and the `process_space` in which it means something."""

    pid: int
    space: str


def client_process(pid: int) -> ClientProcess | None:
    """The process with this pid; None if there is none in sight, as from inside the client's sandbox."""
    if pid <= 0:
        return None
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return None
    return ClientProcess(pid, process_space())
