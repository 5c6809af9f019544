"""Finding bytecode that Python would run in place of the source as it stands.

Python and pytest trust a cached file if its source has the same size and the same time, in whole seconds. So after a
quick edit of the same length, the tests run the code from before the edit.
"""

import contextlib
import struct
from collections.abc import Iterable
from pathlib import Path

_SOURCE_STAMP = struct.Struct("<8xII")


def _misleads(cached: Path) -> bool:
    source = (cached.parent.parent / f"{cached.name.partition('.')[0]}.py").stat()
    # Unlike the modification time, this one also moves when an older file is put back.
    if source.st_ctime_ns < cached.stat().st_ctime_ns:
        return False
    with cached.open("rb") as file:
        return _SOURCE_STAMP.unpack(file.read(_SOURCE_STAMP.size)) == (int(source.st_mtime), source.st_size)


def misleading_bytecode(root: Path, ignored_entries: Iterable[str]) -> list[str]:
    """The cached files that Python would trust, although their source has been written since."""
    folders = [root / each for each in ignored_entries if each.endswith("__pycache__")]
    files = [cached for folder in folders if not folder.is_symlink() for cached in folder.glob("*.pyc")]
    found = []
    for cached in files:
        # Its source may be gone, or it may be cut short. Python then has no use for it.
        with contextlib.suppress(OSError, struct.error):
            if cached.is_file() and _misleads(cached):
                found.append(str(cached.relative_to(root)))
    return found
