"""The temporary folder of one probe, which is cleared away however the probe ends."""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.descendants import kill_tagged, new_tag
from ralph_check.system.process import shell

_SWEEP = (
    "import sys; sys.path.append(sys.argv[1]); from ralph_check.sandbox.workspace import sweep; sweep(*sys.argv[2:])"
)


class Workspace(NamedTuple):
    """A folder for scratch folders, and the tag that marks every process which is started for them."""

    folder: Path
    tag: str


def sweep(folder: str, tag: str) -> None:
    """End the processes of a workspace, and remove its folder."""
    kill_tagged(tag, Path(folder))
    # An overlay leaves a folder that even its owner may not list.
    subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
    shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def new_workspace() -> Iterator[Workspace]:
    """A workspace. If this process is killed, a watcher sees our pipe close and sweeps up in its place."""
    # A space in the path would fail hooks on every shape, and not just on the one that is about spaces.
    parent = None if re.fullmatch(r"[\w./-]+", tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="probe-", dir=parent, ignore_cleanup_errors=True) as name:
        workspace = Workspace(Path(name).resolve(), new_tag())
        sweeper = [
            sys.executable,
            "-P",
            "-c",
            _SWEEP,
            str(Path(__file__).parents[2]),
            str(workspace.folder),
            workspace.tag,
        ]
        with subprocess.Popen(
            [*shell('read -r _; exec "$@"'), "watcher", *sweeper],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as watcher:
            try:
                yield workspace
            finally:
                kill_tagged(workspace.tag, workspace.folder)
                watcher.kill()
