"""Choosing what to copy of a folder that may be huge, where it cannot be overlaid."""

import heapq
import os
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.files import MEGABYTE, holds_dependencies

MOST_ENTRIES = 300
_MOST_BYTES = 8 * MEGABYTE


class FolderEntries(NamedTuple):
    """The entries of a folder, as real paths, by what is done with each."""

    folders: list[Path]
    files: list[Path]
    links: list[Path]
    left_out: list[Path]
    is_cut: bool
    """Whether a folder had too many entries even to name them all."""


def _entries(folder: Path, most: int) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry) for entry in islice(entries, most)]
    except OSError:
        return []


def listing_of(root: Path, wanted: Collection[Path], private: Collection[Path]) -> FolderEntries:
    """A bounded listing: `wanted` files first, then dot folders, where hooks keep their rules, then the shallowest."""
    listing = FolderEntries([], [], [], [], False)
    on_the_way = {root, *wanted, *(parent for path in wanted for parent in path.parents)}
    queue, room, size = [((False, False, 0), root)], MOST_ENTRIES, 0
    while queue:
        _, folder = heapq.heappop(queue)
        is_needed = folder in on_the_way
        entries = _entries(folder, 10 * MOST_ENTRIES if is_needed else max(room, 0) + 1)
        if not is_needed and len(entries) > room:
            listing.left_out.append(folder)
            continue
        if len(entries) > MOST_ENTRIES:
            entries.sort(key=lambda entry: (not entry.name.startswith("."), "." in entry.name))
            entries = [*{*entries[:MOST_ENTRIES], *(path for path in on_the_way - {folder} if path.parent == folder)}]
            listing = listing._replace(is_cut=True)
        listing.folders.append(folder)
        room -= len(entries)
        for entry in entries:
            if entry in private or entry.name == "__pycache__":
                continue
            if entry.name == ".git" or holds_dependencies(entry):
                listing.left_out.append(entry)
            elif entry.is_symlink():
                listing.links.append(entry)
            elif entry.is_dir():
                parts = entry.relative_to(root).parts
                heapq.heappush(queue, ((entry not in on_the_way, not parts[0].startswith("."), len(parts)), entry))
            elif entry.is_file() and os.access(entry, os.R_OK):
                fits = entry in on_the_way or size + entry.stat().st_size <= _MOST_BYTES
                size += entry.stat().st_size if fits else 0
                (listing.files if fits else listing.left_out).append(entry)
    return listing
