"""Joining two changes to one file."""

import os
import tempfile
from pathlib import Path

from ralph_check.system.git import Git, GitRefusedError


def merged_file(one: bytes, before: bytes, other: bytes) -> bytes | None:
    """The file with both changes from `before`; None if they clash, or it is binary."""
    if before in (one, other) or one == other:
        return other if one == before else one
    with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
        for name, content in (("one", one), ("before", before), ("other", other)):
            Path(folder, name).write_bytes(content)
        try:
            return os.fsencode(Git.unconfigured(Path(folder))("merge-file", "--stdout", "one", "before", "other"))
        except GitRefusedError:
            return None
