"""Second names for the run records, inside git's own folder, where `git clean` does not reach.

They are hard links, so they are never out of date, and a lock or a connection that is open on a file holds on when
the file is put back. The records themselves stay in the project, since an agent's sandbox may not write to `.git`.
"""

import contextlib
import os
import time
import zlib
from pathlib import Path

from ralph_check.system.files import TEMPORARY_SUFFIX
from ralph_check.system.folders import make_private, remove
from ralph_check.system.git import own_git_folder

_SETTLED_NANOSECONDS = 20_000_000
NOT_CLEANED = "not-cleaned"
"""An empty file among the records that is never put back, so that its absence shows a `git clean -x`."""
_NOT_KEPT = (NOT_CLEANED, "worktrees", "cancel-request", "unfinished-turn", "-journal", ".lock", TEMPORARY_SUFFIX)


def _safe_place(folder: Path) -> Path | None:
    git_folder = own_git_folder(folder)
    # Named for the path, since one repository may hold several projects, and a copy may share its original's.
    return git_folder and git_folder / "ralph-check" / f"{zlib.crc32(os.fsencode(folder.resolve())):08x}"


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(folder) as found:
        return {entry.name: entry for entry in found if not entry.name.endswith(_NOT_KEPT)}


def _keep_folder(folder: os.DirEntry[str], twin: os.DirEntry[str] | None, target: str) -> None:
    """Most of git's many folders of objects have not changed. Their twins carry the time of the last change."""
    found = folder.stat()
    # A folder's time says nothing of those inside it, of which it has none if it has just two links.
    if twin and found.st_nlink == 2 and twin.stat().st_mtime_ns == found.st_mtime_ns:
        return
    _link_all(folder.path, target, exactly=True)
    # A change within the same tick of the clock would not show.
    is_settled = time.time_ns() - found.st_mtime_ns > _SETTLED_NANOSECONDS
    os.utime(target, ns=(0, found.st_mtime_ns if is_settled else 0))


def _link_all(source: str, target: str, exactly: bool) -> None:
    """Give each file under `source` a name under `target`. Unless `exactly`, what is there already stays."""
    os.makedirs(target, exist_ok=True)
    wanted, present = _entries(source), _entries(target)
    for name, entry in list(present.items()):
        is_stale = name not in wanted or (not entry.is_dir() and wanted[name].inode() != entry.inode())
        if exactly and is_stale:
            remove(Path(present.pop(name)))
    for name, entry in wanted.items():
        if entry.is_dir(follow_symlinks=False) and exactly:
            _keep_folder(entry, present.get(name), f"{target}/{name}")
        elif entry.is_dir(follow_symlinks=False):
            _link_all(entry.path, f"{target}/{name}", exactly)
        elif name not in present:
            # A process that works beside us may have been quicker.
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                os.link(entry, f"{target}/{name}")


def keep_safe(folder: Path) -> None:
    """Link a folder of records into git's folder. A run goes on without that where the system refuses."""
    if (place := _safe_place(folder)) and place.parents[1].is_dir():
        with contextlib.suppress(OSError):
            make_private(place.parent)
            _link_all(str(folder), str(place), exactly=True)


def put_back(folder: Path) -> None:
    """Bring back what `keep_safe` kept of a folder that has been removed."""
    if (place := _safe_place(folder)) and place.is_dir():
        with contextlib.suppress(OSError):
            _link_all(str(place), str(make_private(folder)), exactly=False)


def was_deleted(file: Path) -> bool:
    """Whether a record has no name left but ours. One that a person has moved aside has another."""
    if file.exists() or not (place := _safe_place(file.parent)):
        return False
    return (place / file.name).exists() and (place / file.name).stat().st_nlink == 1
