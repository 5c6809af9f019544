"""Finding the files that define skills, commands and agents."""

import os
from collections.abc import Iterator
from pathlib import Path

SKILL_FILE = "SKILL.md"


def skill_files(folder: Path) -> list[Path]:
    """The file of each skill in a folder of skills."""
    try:
        return [path for name in sorted(os.listdir(folder)) if os.path.isfile(path := folder / name / SKILL_FILE)]
    except (OSError, ValueError):
        return []


def markdown_files(folder: Path) -> Iterator[Path]:
    """The commands or the agents in a folder, at any depth."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        # People link these folders to a shared checkout, and a link may lead back to where it lies.
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        yield from (Path(parent, name) for name in sorted(files) if name.endswith(".md"))
