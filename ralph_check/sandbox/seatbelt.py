"""Confinement on macOS, by the system's `sandbox-exec`.

Apple documents little of the profile language. So a profile is trusted only once a trial has shown that it holds.
"""

import functools
import os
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
# The system's bash and mktemp may disregard TMPDIR. These names are all that they get outside the scratch folder.
_SYSTEM_TEMPORARY_FILES = r"""(allow file-read* file-write*
  (regex #"^/private/(var/)?tmp/sh-thd")
  (regex #"^/private/var/folders/[^/]+/[^/]+/T/(sh-thd|tmp\.|xcrun_db)"))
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
    profile += _SYSTEM_TEMPORARY_FILES + (_FOR_A_CLIENT if for_a_client else "")
    return [program, "-p", profile, *parameters]


@functools.cache
def refusal_of(program: str, hidden: tuple[Path, ...], tools: tuple[Path, ...]) -> str:
    """Why this sandbox cannot be relied on; empty if an ordinary script works in it, and nothing forbidden does."""
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
        scratch, private = Path(name).resolve() / "scratch", Path(name).resolve() / "private"
        scratch.mkdir()
        private.mkdir()
        (private / "secret").write_text("secret")
        trial = [sys.executable, "-I", "-S", "-c", _TRIAL, str(private), str(listener.getsockname()[1])]
        try:
            done = subprocess.run(
                [*command_words(program, scratch, (*hidden, private), tools), *trial, str(os.getpid())],
                cwd=scratch,
                env={"PATH": os.environ.get("PATH", os.defpath), "TMPDIR": str(scratch)},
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
