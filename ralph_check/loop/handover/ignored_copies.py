"""Copies of the user's ignored files, such as `.env`, from which those that an agent discards are brought back.

They may hold secrets, so they lie outside the project, and in no saved tree.
"""

import contextlib
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.spare_links import NOT_CLEANED
from ralph_check.ledger.store import runs_folder
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.folders import make_private, remove, short_name, state_folder
from ralph_check.system.secrets import holds_secrets
from ralph_check.tree.fingerprint import content_digest
from ralph_check.tree.globs import first_match, is_within
from ralph_check.tree.listing import LARGEST_SAVED_FILE
from ralph_check.tree.losses import drops_additions
from ralph_check.tree.rules import FileRules, is_build_output, is_generated
from ralph_check.tree.saved import Trees, make_way

# Where git ignores these, a tool has made them, and nobody misses them.
_MADE_BY_TOOLS = (
    "**/{build,_build,out,obj,tmp,log,logs,test-results,*.egg-info}/**",
    "**/{.svelte-kit,.nuxt,.output,.parcel-cache,.vite,.angular,.dart_tool,cmake-build-*}/**",
    "**/{coverage.xml,coverage.out,junit.xml,.eslintcache}",
    "**/*.{o,a,so,class,log,pid,tmp,swp,*-wal,*-shm,*-journal}",
)
# How a compiled program begins on Linux and on macOS.
_PROGRAM_MARKS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_MOST_BYTES_COPIED = 256 * MEGABYTE


def copies_folder(root: Path) -> Path:
    """Holds a folder of copies for each of a project's runs that may still need one."""
    return state_folder() / "ignored" / short_name(root)


def _is_compiled(file: Path) -> bool:
    if not file.is_file() or not os.access(file, os.X_OK):
        return False
    with contextlib.suppress(OSError), file.open("rb") as opened:
        return opened.read(4) in _PROGRAM_MARKS
    return False


def _is_users(rules: FileRules, path: str) -> bool:
    is_made_by_a_tool = is_build_output(path) or is_generated(path) or first_match(_MADE_BY_TOOLS, path)
    return holds_secrets(path) or (rules.is_work(path) and not (is_made_by_a_tool or _is_compiled(rules.root / path)))


def _copy(file: Path, copy: Path, room: int) -> int:
    """Returns the bytes used. A large file gets a second name instead, which takes no time and no space.

    So does one for which there is no `room`.
    """
    size = file.lstat().st_size
    if size > min(MEGABYTE, room):
        with contextlib.suppress(OSError):
            os.link(file, copy)
            return 0
    if size > min(LARGEST_SAVED_FILE, room):
        return 0
    try:
        shutil.copy2(file, copy, follow_symlinks=False)
    except OSError:
        # Half a copy would be brought back in the place of the whole.
        remove(copy)
        raise
    return size


def _differs(file: Path, copy: Path) -> bool:
    """A copy has the time of its file, so most need not be read."""
    with contextlib.suppress(OSError):
        ours, theirs = copy.lstat(), file.lstat()
        if (ours.st_size, ours.st_mtime_ns) == (theirs.st_size, theirs.st_mtime_ns):
            return False
    return content_digest(str(file)) != content_digest(str(copy))


class IgnoredFiles(NamedTuple):
    """The copies of one run and its resumes, which are kept under `name`. With an empty name there are none."""

    trees: Trees
    name: str

    @property
    def _folder(self) -> Path:
        return copies_folder(self.trees.root) / self.name

    def save(self, rules: FileRules) -> None:
        """Copy the ignored files as they stand. The copy of one that was discarded earlier stays as it is."""
        root, lost = self.trees.root, set(self.discarded())
        room = _MOST_BYTES_COPIED
        # Secrets go first, then the files nearest the root, since data lies in folders.
        for path in sorted(self.trees.ignored(), key=lambda path: (not holds_secrets(path), path.count("/"))):
            if path not in lost and _is_users(rules, path):
                with contextlib.suppress(OSError):
                    room -= _copy(root / path, make_way(make_private(self._folder), path), room)
        if not lost:
            (runs_folder(root) / NOT_CLEANED).touch()

    def changed(self) -> list[str]:
        """The files that are missing, or differ from their copies."""
        copies = self._folder.rglob("*") if self.name else ()
        paths = [str(each.relative_to(self._folder)) for each in copies if each.is_symlink() or each.is_file()]
        return [path for path in paths if _differs(self.trees.root / path, self._folder / path)]

    def _is_written_over(self, path: str) -> bool:
        copy, now = (read_tail(folder / path, MEGABYTE) for folder in (self._folder, self.trees.root))
        return drops_additions(b"", copy, now)

    def discarded(self) -> list[str]:
        """Those of the `changed` files that are lost. Programs rightly rewrite ignored files, and remove some."""
        root, changed = self.trees.root, self.changed()
        if not changed or not (runs_folder(root) / NOT_CLEANED).exists():
            return changed
        # A file that is gone from an ignored folder which is still there is most often a build's.
        still_there = self.trees.ignored_entries()
        removed = {path for path in changed if not os.path.lexists(root / path) and not is_within(path, still_there)}
        return [path for path in changed if path in removed or (holds_secrets(path) and self._is_written_over(path))]

    def bring_back(self, path: str) -> None:
        """Put a file back, in the place of whatever is there."""
        shutil.copy2(self._folder / path, make_way(self.trees.root, path), follow_symlinks=False)
