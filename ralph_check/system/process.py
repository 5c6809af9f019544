"""Running other programs so that their time and output are bounded and nothing outlives them."""

import contextlib
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.files import MEGABYTE
from ralph_check.system.watcher import watched

_POLL_SECONDS = 0.05


class Finished(NamedTuple):
    """A process that is over. A negative `exit_code` is the signal that ended it."""

    exit_code: int
    stdout: str
    stderr: str
    timed_out: bool
    seconds: float


def shell(command: str) -> list[str]:
    """The arguments that run a command line under `/bin/sh`."""
    return ["/bin/sh", "-c", command]


def signal_group(group: int, number: int = signal.SIGKILL) -> None:
    """Signal a process group, which may be gone already."""
    # Group 0 is our own and group 1 means every process that the user may signal.
    if group > 1:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


def run_process(
    command: Sequence[str],
    cwd: Path,
    timeout: float,
    *,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    merge_output: bool = False,
    on_stdout: Callable[[bytes], None] | None = None,
    stop_when: Callable[[], bool] | None = None,
    keep: int = MEGABYTE,
    before_kill: Callable[[int], None] | None = None,
) -> Finished:
    """Run `command` in a group of its own, which is killed afterwards. The last `keep` bytes are kept.

    It is over when its first process is: a background child that holds the pipes delays nothing.
    `before_kill` gets the id of its session, while all that it has started can still be traced to it.
    """
    import tempfile  # Slow to import, and the Stop hook seldom gets this far.

    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        source = subprocess.DEVNULL
        if stdin:
            # A file, since a child that never reads a pipe would block us.
            file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            file.write(stdin.encode(errors="replace"))
            file.seek(0)
            source = file.fileno()
        pipes = [os.pipe() for _ in range(1 if merge_output else 2)]
        for reader, _ in pipes:
            stack.callback(os.close, reader)
        with contextlib.ExitStack() as our_ends:
            writers = [our_ends.enter_context(open(writer, "wb")) for _, writer in pipes]
            child = subprocess.Popen(
                command, cwd=cwd, env=env, stdin=source, stdout=writers[0], stderr=writers[-1], start_new_session=True
            )
        stack.callback(child.wait)
        stack.callback(signal_group, child.pid)
        stack.enter_context(watched(session=child.pid))
        output = stack.enter_context(Pipes([reader for reader, _ in pipes], keep, on_stdout))
        timed_out = False
        while child.poll() is None:
            timed_out = time.monotonic() - started >= timeout
            if timed_out or (stop_when and stop_when()):
                break
            if output.open:
                output.read(_POLL_SECONDS)
            else:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
        if before_kill:
            before_kill(child.pid)
        if child.returncode is None:
            signal_group(child.pid, signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.5)
        signal_group(child.pid)
        output.drain()
        stderr = "" if merge_output else output.text(1)
        return Finished(child.wait(), output.text(0), stderr, timed_out, time.monotonic() - started)


class Pipes:
    """Reads several pipes at once, keeping the last `keep` bytes of each. `named` says that some are named pipes."""

    def __init__(
        self, readers: list[int], keep: int, on_first: Callable[[bytes], None] | None = None, named: bool = False
    ) -> None:
        # macOS reports the end of a named pipe to select(2) alone, and never to kqueue or poll.
        self._selector = selectors.SelectSelector() if named else selectors.DefaultSelector()
        self._buffers = [bytearray() for _ in readers]
        self._keep = keep
        self._on_first = on_first
        self.open = set(range(len(readers)))
        self.bytes_read = 0
        for index, reader in enumerate(readers):
            self._selector.register(reader, selectors.EVENT_READ, index)

    def __enter__(self) -> "Pipes":
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()

    def read(self, wait: float) -> bool:
        """Take what is ready within `wait` seconds; false if nothing was."""
        ready = self._selector.select(wait)
        for key, _ in ready:
            chunk = os.read(key.fd, 65536)
            if not chunk:
                self._selector.unregister(key.fd)
                self.open.discard(key.data)
            elif key.data == 0 and self._on_first:
                self._on_first(chunk)
            self.bytes_read += len(chunk)
            self._buffers[key.data] += chunk
            del self._buffers[key.data][: -self._keep]
        return bool(ready)

    def drain(self) -> None:
        """Take what is left to read, without waiting."""
        # Bounded, since a process that escaped its group may write for ever.
        for _ in range(64):
            if not self.open or not self.read(0):
                return

    def text(self, index: int) -> str:
        """What has been kept of one pipe."""
        return self._buffers[index].decode(errors="replace")
