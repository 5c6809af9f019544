"""The temporary folder of one probe, which is cleared away however the probe ends."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.descendants import kill_tagged, new_tag
from ralph_check.system.watcher import watched


class ProbeFolder(NamedTuple):
    """A folder for scratch folders, and the tag that marks every process which is started for them."""

    path: Path
    tag: str


@contextlib.contextmanager
def new_probe_folder() -> Iterator[ProbeFolder]:
    """A new folder. It goes afterwards, and so do the processes that have its tag or work in it."""
    # A space in the path would fail hooks on every shape, and not just on the one that is about spaces.
    parent = None if re.fullmatch(r"[\w./-]+", tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="probe-", dir=parent, ignore_cleanup_errors=True) as name:
        folder = ProbeFolder(Path(name).resolve(), new_tag())
        with watched(tag=folder.tag, folder=folder.path):
            try:
                yield folder
            finally:
                kill_tagged(folder.tag, folder.path)
