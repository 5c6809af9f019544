"""Folders of our own: making one that nobody else can read, and removing one whatever was left in it."""

import contextlib
import os
import stat
import subprocess
import zlib
from pathlib import Path


def make_private(folder: Path) -> Path:
    """Make a folder if need be, and close it to other users."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if stat.S_IMODE(folder.stat().st_mode) & 0o077:
        # We may be reading the records of another user, or through a mount that is read-only.
        with contextlib.suppress(OSError):
            folder.chmod(0o700)
    return folder


def entries_of(folder: Path) -> dict[str, os.DirEntry[str]]:
    """What a folder holds, by name; nothing if it is gone or closed to us."""
    try:
        with os.scandir(folder) as found:
            return {entry.name: entry for entry in found}
    except (PermissionError, FileNotFoundError):
        return {}


def remove(path: Path) -> None:
    """Remove a file, a link or a folder, if it is there. No link is followed."""
    import shutil  # Slow to import, and the Stop hook seldom gets here.

    if path.is_symlink() or not path.is_dir():
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):
        # Go's modules and an overlay's work folder are closed even to their owner.
        subprocess.run(["chmod", "-R", "u+rwX", path], capture_output=True)
        shutil.rmtree(path, ignore_errors=True)


def state_folder() -> Path:
    """Where we keep what does not belong in a project."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").resolve() / "ralph-check"


def short_name(folder: Path) -> str:
    """A name that a folder keeps, and that its copies do not have."""
    return f"{zlib.crc32(os.fsencode(folder)):08x}"
