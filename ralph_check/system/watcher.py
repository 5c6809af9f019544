"""Clearing up after this process, even if it is killed outright."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The group is stopped first, so that it writes nothing more and its children can still be traced to it.
_SCRIPT = """
read -r _
[ "$0" -gt 1 ] && kill -s STOP -- "-$0"
"$@"
[ "$0" -gt 1 ] && kill -s KILL -- "-$0"
"""
_SWEEP = """
import sys
sys.path.append(sys.argv[1])
from ralph_check.system.descendants import sweep
sweep(*sys.argv[2:])
"""


@contextlib.contextmanager
def watched(*, session: int = 0, tag: str = "", folder: Path | None = None) -> Iterator[None]:
    """If we die in this block, a watcher sees our pipe close, and calls `descendants.sweep` with these."""
    sweeper = [sys.executable, "-I", "-c", _SWEEP, str(Path(__file__).parents[2]), str(session), tag, str(folder or "")]
    with subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT, str(session), *sweeper],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            yield
        finally:
            watcher.kill()
