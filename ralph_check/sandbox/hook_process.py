"""Running one hook's command the way the client does, within bounds."""

import contextlib
import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.sandbox.confinement import Wrapper
from ralph_check.system.descendants import kill_tagged, new_tag, resident_bytes, tagged_processes
from ralph_check.system.files import MEGABYTE
from ralph_check.system.process import Pipes, signal_group

OUTPUT_LIMIT = 16 * MEGABYTE
PROCESS_LIMIT = 200
MEMORY_LIMIT = 2048 * MEGABYTE

# The client waited for a background child that held a pipe for 0.4 s, and not for one that held it for 0.7 s.
_PIPE_GRACE_SECONDS = 0.5
_WATCH_SECONDS = 0.25

# The hook writes to named pipes that only it and its children hold, so that we can tell when they close.
# The wrapper reports the exit code and then stops itself, since bubblewrap kills everything when it ends.
_WRAPPER = """
ulimit -f 1048576 2>/dev/null
( exec "$@" >"$0.out" 2>"$0.err" )
echo "$?"
kill -s STOP $$
"""


class Launch(NamedTuple):
    """A hook's command, ready to start in a scratch folder."""

    argv: Sequence[str]
    env: Mapping[str, str]
    timeout: float
    waits_for_pipes: bool = False
    """Its host waits for any child that keeps the hook's output open, and counts that time against the timeout."""
    client: str = "sh"
    """The name of the process that starts it. Some hooks look for the client among their ancestors."""


class HookExit(NamedTuple):
    """What a hook's process did."""

    exit_code: int
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    held_pipes: bool = False


class HookRun(NamedTuple):
    """One run of a hook: what it did, and how long that took."""

    result: HookExit
    seconds: float
    cut_off: str = ""
    """Which of our own limits ended it, if one did."""


def runaway(tag: str) -> str:
    """Which bound the processes marked with `tag` have passed, if any."""
    processes = tagged_processes(tag)
    if len(processes) > PROCESS_LIMIT:
        return f"it started more than {PROCESS_LIMIT} processes"
    if resident_bytes(processes) > MEMORY_LIMIT:
        return f"it used more than {MEMORY_LIMIT // MEGABYTE} MB of memory"
    return ""


def _send(connection: socket.socket, payload: bytes) -> None:
    # A hook need not read its input.
    with connection, contextlib.suppress(OSError):
        connection.sendall(payload)


def _shell_named(name: str, scratch: Path) -> list[str]:
    """A shell whose process bears this name. /bin/sh may be a program that goes by its name to choose what it does."""
    shell = shutil.which("dash", path=os.defpath) or shutil.which("bash", path=os.defpath)
    if not shell:
        return ["/bin/sh"]
    (scratch / "client").mkdir(exist_ok=True)
    with contextlib.suppress(FileExistsError):
        (scratch / "client" / name).symlink_to(shell)
    return [str(scratch / "client" / name), *(["--posix", "--norc"] if shell.endswith("bash") else [])]


def run_hook(launch: Launch, wrapper: Wrapper, cwd: Path, scratch: Path, payload: str, limit: float) -> HookRun:
    """Run a hook for at most `limit` seconds, or its own timeout if that is less, and leave nothing running."""
    tag = new_tag()
    stem = f"{scratch}/{tag}"
    with contextlib.ExitStack() as stack:
        readers = []
        # Until the hook has opened a named pipe, only a writer of ours keeps it from reading as closed.
        placeholders = stack.enter_context(contextlib.ExitStack())
        for path in (f"{stem}.out", f"{stem}.err"):
            os.mkfifo(path)
            readers.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
            stack.callback(os.close, readers[-1])
            placeholders.callback(os.close, os.open(path, os.O_WRONLY))
        ours, theirs = socket.socketpair()
        threading.Thread(target=_send, args=(ours, payload.encode()), daemon=True).start()
        command = [*_shell_named(launch.client, scratch), "-c", _WRAPPER, stem, *launch.argv]
        argv, start_in = wrapper.around(command, cwd, scratch)
        with theirs:
            child = subprocess.Popen(
                argv,
                cwd=start_in,
                env={**launch.env, "PWD": str(cwd), tag: "1"},
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        stack.enter_context(child)
        stack.callback(signal_group, child.pid)
        if not wrapper.has_namespaces:
            # This comes before the signal to the group, while the wrapper still marks its session as ours.
            stack.callback(kill_tagged, tag)
        assert child.stdout
        pipes = stack.enter_context(Pipes([*readers, child.stdout.fileno()], OUTPUT_LIMIT, named=True))
        return _watch(pipes, placeholders, tag, launch, limit)


def _watch(pipes: Pipes, placeholders: contextlib.ExitStack, tag: str, launch: Launch, limit: float) -> HookRun:
    started = watched = time.monotonic()
    while True:
        reported = pipes.text(2).rstrip().rpartition("\n")[2]
        if reported.isdigit() or 2 not in pipes.open:
            placeholders.close()
            if not launch.waits_for_pipes or not pipes.open & {0, 1}:
                break
        pipes.read(0.02)
        now = time.monotonic()
        if now - started >= launch.timeout:
            return HookRun(HookExit(-1, pipes.text(0), pipes.text(1), timed_out=True), now - started)
        cut_off = ""
        if now - started >= limit:
            cut_off = f"it had not answered after {limit:g} s"
        elif pipes.bytes_read > OUTPUT_LIMIT:
            cut_off = f"it printed more than {OUTPUT_LIMIT // MEGABYTE} MB"
        elif now - watched >= _WATCH_SECONDS:
            watched, cut_off = now, runaway(tag)
        if cut_off:
            return HookRun(HookExit(-1, pipes.text(0)[:2000], pipes.text(1)[:2000]), now - started, cut_off)
    exited = time.monotonic()
    while pipes.open & {0, 1} and time.monotonic() - exited < _PIPE_GRACE_SECONDS:
        pipes.read(0.02)
    # With no exit code reported, the wrapper never started or the hook killed it.
    code, complaint = (int(reported), "") if reported.isdigit() else (137, pipes.text(2))
    result = HookExit(code, pipes.text(0), pipes.text(1) + complaint, held_pipes=bool(pipes.open & {0, 1}))
    return HookRun(result, exited - started)
