"""A throw-away view of real folders: hooks find their files in it, and nothing that they write is kept."""

import contextlib
import glob
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ralph_check.sandbox.confinement import Confinement
from ralph_check.sandbox.overlay import Namespace, can_overlay, is_foreign, overlaid
from ralph_check.sandbox.partial_copy import FolderEntries, listing_of
from ralph_check.system.files import MEGABYTE, holds_dependencies


def _changeable(listing: FolderEntries, wanted: Collection[Path]) -> list[Path]:
    """The entries that a hook could write to, and those that a play may replace."""
    return [
        path
        for path in (*listing.folders, *listing.files)
        if os.access(path, os.W_OK) or any(each.is_relative_to(path) for each in wanted)
    ]


class Shown(NamedTuple):
    """A real folder or file, and how it is shown: by an overlay, or else by copying what `listing` names."""

    real: Path
    listing: FolderEntries | None
    links_to_the_rest: bool = True
    """Whether what is not copied can be reached through a link."""

    @classmethod
    def prepare(
        cls, real: Path, wanted: Collection[Path], confinement: Confinement, probe_folder: Path, project: Path
    ) -> "Shown":
        """Work out once how to show it. The `wanted` files are there whatever its size."""
        if not real.is_dir():
            return cls(real, FolderEntries([], [real], [], [], False))
        private = [*(folder for folder in confinement.hidden if folder != project), probe_folder]
        holds_private = any(real in folder.parents for folder in private)
        listing = listing_of(real, wanted, private)
        if (
            confinement.has_namespaces
            and not holds_private
            and not any(map(is_foreign, _changeable(listing, wanted)))
            and can_overlay(real, probe_folder, confinement.trial())
        ):
            return cls(real, None)
        # With no sandbox a link can be written through. A hook's own files are worth that, and the user's work is not.
        may_link = not holds_private if confinement.is_confined else not project.is_relative_to(real)
        return cls(real, listing, may_link)

    @property
    def is_whole(self) -> bool:
        """Whether a hook can read all of its files, leaving git's own aside."""
        if self.listing is None:
            return True
        missing = [path for path in self.listing.left_out if path.name != ".git" and not holds_dependencies(path)]
        return not self.listing.is_cut and (self.links_to_the_rest or not missing)


class View(NamedTuple):
    """The folders of one play. Its methods take paths as a hook spells them, and change only the scratch folder."""

    scratch: Path
    stand_ins: dict[Path, Path]
    """For each real folder, the scratch folder that shows it. bubblewrap puts that at the real path too."""
    read_only: dict[Path, Path]
    """The real folders that links lead into, by where bubblewrap mounts them."""
    namespace: Namespace

    def stand_in(self, path: Path) -> Path | None:
        """Where a path lies in the scratch folder; None if the view does not hold it."""
        if path.is_relative_to(self.scratch):
            return path
        return next(
            (new / path.relative_to(real) for real, new in self.stand_ins.items() if path.is_relative_to(real)), None
        )

    def reach(self, path: Path) -> Path:
        """The path by which we read what a hook sees at `path`."""
        return Path(f"{self.namespace.root}{self.stand_in(path) or path}")

    def make_folder(self, path: Path) -> Path:
        """Make a folder, and return the path by which we can safely write to it."""
        stand_in = self.stand_in(path)
        if stand_in is None:
            raise OSError(f"{path} is outside the scratch folder")
        folder = self.reach(self.scratch)
        for depth, part in enumerate(parts := stand_in.relative_to(self.scratch).parts, 1):
            folder /= part
            if folder.is_symlink():
                # A link may lead to real files, so it gives way to a folder of links to them.
                spelt = (path, *path.parents)[min(len(parts) - depth, len(path.parents))]
                target = Path(os.path.realpath(spelt.parent / os.readlink(folder)))
                folder.unlink()
                folder.mkdir()
                for child in target.iterdir() if target.is_dir() else ():
                    (folder / child.name).symlink_to(child)
            folder.mkdir(exist_ok=True)
        return folder

    def write(self, path: Path, content: bytes, mode: int = 0o644) -> Path:
        """Put a file in place of whatever is at `path`, and return the path by which we reach it."""
        file = self.remove(path)
        file.write_bytes(content)
        file.chmod(mode)
        return file

    def withhold(self, real: Path, content: bytes) -> None:
        """Show other content in place of a real file, also where a link leads into the real folder around it."""
        if stand_in := self.stand_in(real):
            self.write(real, content)
            for mounted_at, folder in tuple(self.read_only.items()):
                if real.is_relative_to(folder):
                    self.read_only[mounted_at / real.relative_to(folder)] = stand_in

    def read(self, path: Path) -> bytes | None:
        """A file's bytes as the hooks left them; None if it is gone."""
        file = self.reach(path)
        if not os.path.isfile(file) or file.is_symlink():
            return None
        try:
            with file.open("rb") as stream:
                return stream.read(64 * MEGABYTE)
        except OSError:
            return b""

    def writable_files(self, folder: Path) -> Iterator[Path]:
        """The files, links and empty folders under `folder` that this play may have written, leaving git's aside."""
        top = self.stand_in(folder) or folder
        stored = {top: top}
        # An overlay holds its changes apart, and a large project need not be walked to find them.
        for stand_in, upper in self.namespace.uppers:
            if stand_in.is_relative_to(top):
                stored[stand_in] = upper
            elif top.is_relative_to(stand_in):
                stored[top] = upper / top.relative_to(stand_in)
        for shown_at, stored_at in stored.items():
            for parent, folders, files in os.walk(stored_at):
                is_empty = not folders and not files
                files += [name for name in folders if os.path.islink(f"{parent}/{name}")]
                folders[:] = [name for name in folders if name not in (".git", "__pycache__", "node_modules")]
                here = folder / shown_at.relative_to(top) / Path(parent).relative_to(stored_at)
                yield from ([here] if is_empty else (here / name for name in files))

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        """The paths under `folder` that a pattern matches."""
        return [folder / name for name in sorted(glob.glob(pattern, root_dir=self.reach(folder)))]

    def remove(self, path: Path) -> Path:
        """Take a file out of the view, and return the path by which we can safely put another there."""
        # A file that is shown on its own has no folder in the view but its stand-in's.
        path = self.stand_ins.get(path, path)
        file = self.make_folder(path.parent) / path.name
        file.unlink(missing_ok=True)
        return file


def _copy(shown: Shown, listing: FolderEntries, view: View, has_namespaces: bool) -> None:
    stand_in = view.stand_ins[shown.real]
    stand_in.parent.mkdir(parents=True, exist_ok=True)
    for folder in listing.folders:
        (stand_in / folder.relative_to(shown.real)).mkdir(exist_ok=True)
    for file in listing.files:
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(file, stand_in / file.relative_to(shown.real))
    for link in listing.links:
        target = Path(os.path.realpath(link))
        if shown_target := (target if has_namespaces else view.stand_in(target)):
            (stand_in / link.relative_to(shown.real)).symlink_to(shown_target)
    rest = shown.real
    if has_namespaces and shown.links_to_the_rest and listing.left_out:
        rest = view.scratch / f"rest-{len(view.read_only)}"
        view.read_only[rest] = shown.real
    for path in listing.left_out:
        relative = path.relative_to(shown.real)
        if shown.links_to_the_rest or (not has_namespaces and holds_dependencies(path)):
            (stand_in / relative).symlink_to(rest / relative)


@contextlib.contextmanager
def viewed(scratch: Path, shown: Mapping[Path, Shown], has_namespaces: bool) -> Iterator[View]:
    """A view in which each real folder is `shown` at the stand-in that is its key."""
    view = View(scratch, {each.real: stand_in for stand_in, each in shown.items()}, {}, Namespace())
    for each in shown.values():
        if each.listing:
            _copy(each, each.listing, view, has_namespaces)
    overlays = {each.real: stand_in for stand_in, each in shown.items() if not each.listing}
    with overlaid(overlays, scratch) if overlays else contextlib.nullcontext(Namespace()) as namespace:
        yield view._replace(namespace=namespace)
