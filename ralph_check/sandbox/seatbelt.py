"""Confinement on macOS, by the system's `sandbox-exec`.

Apple documents little of the profile language. So a profile is trusted only once a trial has shown that it holds.
"""

import contextlib
import functools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ralph_check.system.text import one_line

_BASE = """(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(allow ipc-posix-sem ipc-posix-shm)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read*)
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))
(allow file-read* file-write* (subpath (param "SCRATCH")))
"""
# The system's bash disregards TMPDIR for a here-document, whose file it deletes as soon as it has opened it.
_HERE_DOCUMENTS = """(allow file-read* file-write*
  (regex #"^/private/(var/)?tmp/sh-thd")
  (regex #"^/private/var/folders/[^/]+/[^/]+/T/sh-thd"))
"""
# Unless it is given a template, the system's mktemp disregards TMPDIR too, and uses a folder that all of the user's
# programs share. This one gives it a template.
_MKTEMP = """#!/bin/sh
flags= prefix=tmp
while getopts :dqut: option; do
  case $option in
    t) prefix=$OPTARG ;;
    [dqu]) flags="$flags -$option" ;;
    *) exec /usr/bin/mktemp "$@" ;;
  esac
done
[ "$OPTIND" -le $# ] && exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "${TMPDIR%/}/$prefix.XXXXXXXXXX"
"""
# A real client talks to the scripted model, and needs more of the system than a script does.
_FOR_A_CLIENT = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow mach-lookup iokit-open user-preference-read)
"""
_TRIAL = """
import os, socket, subprocess, sys
private, port, parent = sys.argv[1:]
subprocess.run('cat >"$(mktemp)" <<END\\nworks\\nEND\\necho >file && cat file >/dev/null', shell=True, check=True)
forbidden = {
    "read a private file": lambda: open(f"{private}/secret").read(),
    "write outside its folder": lambda: open(f"{private}/written", "w"),
    "reach the network": lambda: socket.create_connection(("127.0.0.1", int(port)), 2),
    "signal another process": lambda: os.kill(int(parent), 0),
}
for what, attempt in forbidden.items():
    try:
        attempt()
    except OSError:
        continue
    sys.exit(f"a confined program could still {what}")
print("confined")
"""


def variables(search_path: str, scratch: Path) -> dict[str, str]:
    """The variables that keep the files of mktemp and xcrun in `scratch`. What they name is made there."""
    programs, cache = scratch / "programs", scratch / "xcrun_db"
    programs.mkdir()
    (programs / "mktemp").write_text(_MKTEMP)
    (programs / "mktemp").chmod(0o755)
    # The system's git and python3 start through xcrun, which is slow until it has filled its cache.
    with contextlib.suppress(OSError):
        shutil.copyfile(Path(tempfile.gettempdir(), "xcrun_db"), cache)
    return {"PATH": f"{programs}{os.pathsep}{search_path}", "xcrun_db": str(cache)}


def command_words(
    program: str, scratch: Path, hidden: Iterable[Path], readable: Iterable[Path], for_a_client: bool = False
) -> list[str]:
    """The words before a command that may write only to `scratch`, and read nothing `hidden` but what is `readable`."""
    rules = dict.fromkeys(hidden, "HIDDEN") | {Path(os.path.realpath(path)): "SHOWN" for path in (*readable, scratch)}
    profile, parameters = _BASE, ["-D", f"SCRATCH={scratch}"]
    # The last rule that matches decides, so a folder comes before what is in it. A parameter needs no quoting.
    for index, path in enumerate(sorted(rules)):
        name = f"{rules[path]}_{index}"
        verb = "deny" if rules[path] == "HIDDEN" else "allow"
        profile += f'({verb} file-read-data (subpath (param "{name}")))\n'
        parameters += ["-D", f"{name}={path}"]
    profile += _HERE_DOCUMENTS + (_FOR_A_CLIENT if for_a_client else "")
    return [program, "-p", profile, *parameters]


@functools.cache
def refusal_of(program: str, hidden: tuple[Path, ...], tools: tuple[Path, ...]) -> str:
    """Why this sandbox cannot be relied on; empty if an ordinary script works in it, and nothing forbidden does."""
    # The private file lies where another program's `mktemp -d` would put it.
    with tempfile.TemporaryDirectory(prefix="tmp.") as name, socket.create_server(("127.0.0.1", 0)) as listener:
        scratch, private = Path(name).resolve() / "scratch", Path(name).resolve() / "private"
        scratch.mkdir()
        private.mkdir()
        (private / "secret").write_text("secret")
        trial = [sys.executable, "-I", "-S", "-c", _TRIAL, str(private), str(listener.getsockname()[1])]
        try:
            done = subprocess.run(
                [*command_words(program, scratch, (*hidden, private), tools), *trial, str(os.getpid())],
                cwd=scratch,
                env={"TMPDIR": str(scratch), **variables(os.environ.get("PATH", os.defpath), scratch)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=10,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return one_line(str(error))
    if done.stdout == "confined\n":
        return ""
    return one_line(done.stderr.strip().rpartition("\n")[2]) or f"exit {done.returncode}"
