"""Prompt snapshots: one text file each. The commands, the gate and pytest all compare and write them here."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path

from ralph_check.system.edits import FileEdit
from ralph_check.system.files import read_text
from ralph_check.system.project import OWN_FOLDER

SNAPSHOT_FOLDER = f"{OWN_FOLDER}/prompts"


def snapshot_path(root: Path, name: str) -> Path:
    """Where the snapshot of this name is kept."""
    return root / SNAPSHOT_FOLDER / f"{name}.txt"


def is_snapshot_name(name: str) -> bool:
    """Whether a run's name can be a file's name on any system."""
    return re.fullmatch(r"[A-Za-z0-9_-]{1,80}", name) is not None


def _diff(kept: str, prompt: str) -> list[str]:
    return list(difflib.unified_diff(kept.split("\n"), prompt.split("\n"), "snapshot", "assembled", n=1, lineterm=""))


def snapshot_problems(root: Path, name: str, forms: Sequence[str], accept: str) -> list[str]:
    """Why the snapshot holds none of a prompt's `forms`, with a diff to the nearest; nothing if it holds one.

    `accept` says how to accept the prompt.
    """
    path, shown = snapshot_path(root, name), f"{SNAPSHOT_FOLDER}/{name}.txt"
    if not path.exists():
        return [f"the snapshot {shown} is missing; accept it with {accept}"]
    kept = read_text(path).rstrip("\n")
    if kept in forms:
        return []
    diff = min((_diff(kept, form) for form in forms), key=len)
    return ["\n".join([f"the prompt differs from {shown}; accept it with {accept}", *diff])]


def snapshot_edit(root: Path, name: str, prompt: str) -> FileEdit:
    """The change that accepts `prompt` as the snapshot of this name."""
    return FileEdit(snapshot_path(root, name), None, prompt + "\n")
