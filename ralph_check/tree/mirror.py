"""Making one folder the same as another, with no way back from the copy to the original."""

import contextlib
import functools
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, holds_dependencies
from ralph_check.system.folders import entries_of, remove
from ralph_check.system.text import last_lines

# On APFS, Btrfs and XFS these make clones, which take no room until they are changed.
_CLONE = ("-c", "-pRP") if sys.platform == "darwin" else ("-a", "--reflink=always")
_COPY = ("-pRP",) if sys.platform == "darwin" else ("-a",)
_NAMES_IN_ONE_COMMAND = 200
_ROOM_LEFT = 512 * MEGABYTE
# The user's own commands could not read these either, or they went away while we copied.
_HARMLESS = ("Permission denied", "No such file", "is a socket", "preserv", "Operation not supported")


def relocated(text: str, moves: Mapping[Path, Path]) -> str:
    """A text in which each path into one of these folders leads into its copy."""
    for original, copy in moves.items():
        if str(original) in text:
            whole = rf"(?:(?<![\w.-])|(?<=-[A-Z])){re.escape(str(original))}(?![\w.+@-]|/\.\.)"
            text = re.sub(whole, str(copy).replace("\\", "\\\\"), text)
    return text


def _cp(options: Sequence[str], sources: Sequence[Path], target: Path) -> list[str]:
    """Returns what it complained of."""
    done = subprocess.run(
        ["cp", *options, "--", *sources, target], env=os.environ | {"LC_ALL": "C"}, capture_output=True
    )
    return done.stderr.decode(errors="replace").splitlines() if done.returncode else []


def _is_same(original: os.DirEntry[str], copy: os.DirEntry[str]) -> bool:
    one, other = original.stat(follow_symlinks=False), copy.stat(follow_symlinks=False)
    if original.is_symlink():
        return copy.is_symlink() and os.readlink(original) == os.readlink(copy)
    return (one.st_mode, one.st_size, one.st_mtime_ns) == (other.st_mode, other.st_size, other.st_mtime_ns)


class Mirror:
    """Copies from `original` to `copy`. Paths are relative to those, and what is `left_out` is touched in neither.

    An environment's scripts, a build's cache and a `.env` file name the original by its path. In the copy of each file
    that git does not track, and in each link, that path becomes the copy's.
    """

    def __init__(self, original: Path, copy: Path, left_out: Collection[str], tracked: Collection[str]) -> None:
        self._original, self._copy, self._left_out, self._tracked = original, copy, left_out, tracked
        above = {str(folder) for path in left_out for folder in Path(path).parents}
        self._above_left_out = {
            each for each in above if (original / each).is_dir() and not (original / each).is_symlink()
        }

    @functools.cached_property
    def _options(self) -> Sequence[str]:
        sample = next(
            (each for each in entries_of(self._original).values() if each.is_file(follow_symlinks=False)), None
        )
        trial = self._copy.with_name(f"{self._copy.name}.clone")
        can_clone = sample is not None and not _cp(_CLONE, [Path(sample)], trial)
        remove(trial)
        return _CLONE if can_clone else _COPY

    def _require_room(self, sources: Sequence[Path]) -> None:
        if self._options is _CLONE or not any(map(os.path.isdir, sources)):
            return
        listed = subprocess.run(["du", "-sk", "--", *sources], capture_output=True).stdout.decode(errors="replace")
        sizes = {path: int(size) * 1024 for size, path in re.findall(r"(?m)^(\d+)\t(.*)", listed)}
        needed, free = sum(sizes.values()), shutil.disk_usage(self._copy).free
        if needed > max(free - _ROOM_LEFT, free // 2):
            largest = os.path.relpath(max(sizes, key=sizes.__getitem__), self._original)
            raise RalphError(
                f"a copy of the project needs {needed // MEGABYTE} MB, and {self._copy} has {free // MEGABYTE} MB free",
                f"make room, set XDG_STATE_HOME, or list the largest entry, {largest}, in worktree_links",
            )

    def _bring(self, sources: Sequence[Path], target: Path) -> None:
        for start in range(0, len(sources), _NAMES_IN_ONE_COMMAND):
            some = sources[start : start + _NAMES_IN_ONE_COMMAND]
            self._require_room(some)
            complaints = _cp(self._options, some, target)
            if complaints and self._options is _CLONE:
                # Part of the project may lie on another file system.
                complaints = _cp(_COPY, some, target)
            if grave := [line for line in complaints if not any(each in line for each in _HARMLESS)]:
                raise RalphError(f"the project cannot be copied: {last_lines(grave[0], 1, 300)}", "fix what cp reports")

    def _relocate_link(self, original: Path, copy: Path, moves: Mapping[Path, Path]) -> None:
        target, real = os.readlink(copy), Path(os.path.realpath(original))
        leads_out = not any(map(real.is_relative_to, moves))
        if leads_out and real.is_dir() and holds_dependencies(original):
            # Installing would go through the link, and change the user's own.
            copy.unlink()
            self._bring([real], copy)
            self._relocate(real, copy, {**moves, real: copy})
            return
        spelt = os.path.normpath(original.parent / target)
        stays_inside = any(map(Path(spelt).is_relative_to, moves))
        new = relocated(target, moves) if stays_inside else spelt
        if new != target:
            copy.unlink()
            copy.symlink_to(new)

    def _relocate_text(self, copy: str, found: os.stat_result, moves: Mapping[Path, Path]) -> None:
        with open(copy, "rb") as file:
            content = file.read()
        if any(os.fsencode(each) in content for each in moves) and b"\0" not in content:
            os.unlink(copy)
            Path(copy).write_bytes(os.fsencode(relocated(os.fsdecode(content), moves)))
            os.chmod(copy, found.st_mode)
            os.utime(copy, ns=(found.st_atime_ns, found.st_mtime_ns))

    def _relocate(self, original: Path | str, copy: Path | str, moves: Mapping[Path, Path]) -> None:
        with contextlib.suppress(FileNotFoundError, PermissionError):
            found = os.lstat(copy)
            if stat.S_ISLNK(found.st_mode):
                self._relocate_link(Path(original), Path(copy), moves)
            elif stat.S_ISDIR(found.st_mode):
                for name in os.listdir(copy):
                    self._relocate(f"{original}/{name}", f"{copy}/{name}", moves)
            elif stat.S_ISREG(found.st_mode) and found.st_size <= MEGABYTE and not self._is_tracked(copy):
                self._relocate_text(str(copy), found, moves)

    def _is_tracked(self, copy: Path | str) -> bool:
        return str(copy).removeprefix(f"{self._copy}/") in self._tracked

    def update(self, folder: str = "") -> None:
        """Make a folder of the copy as the original has it. What has the same size and time is not copied again."""
        original, copy = self._original / folder, self._copy / folder
        copy.mkdir(parents=True, exist_ok=True)
        if not os.access(copy, os.R_OK | os.W_OK | os.X_OK):
            copy.chmod(0o755)
        wanted, present, missing = entries_of(original), entries_of(copy), []
        prefix = os.path.join(folder, "")
        for name in wanted.keys() | present.keys():
            path, source, twin = prefix + name, wanted.get(name), present.get(name)
            if path in self._left_out:
                continue
            is_folder = source is not None and source.is_dir(follow_symlinks=False)
            try:
                if twin and is_folder and twin.is_dir(follow_symlinks=False):
                    self.update(path)
                elif not (source and twin and _is_same(source, twin)):
                    if twin:
                        remove(copy / name)
                    if source:
                        missing.append(path)
            except FileNotFoundError:
                # It went away after it was listed.
                continue
        self.add(missing)

    def add(self, paths: Sequence[str]) -> None:
        """Copy some entries of one folder, which the copy lacks."""
        for path in self._above_left_out.intersection(paths):
            self.update(path)
        paths = [path for path in paths if path not in self._above_left_out]
        if paths:
            self._bring([self._original / path for path in paths], (self._copy / paths[0]).parent)
        for path in paths:
            self._relocate(self._original / path, self._copy / path, {self._original: self._copy})
