"""Prompt snapshots: one text file each, in the format of syrupy's single-file extension."""

import difflib
import re
from pathlib import Path

from ralph_check.system.files import read_text, write_atomic
from ralph_check.system.project import OWN_FOLDER

SNAPSHOT_FOLDER = f"{OWN_FOLDER}/prompts"
ACCEPT = "accept it with pytest --ralph-prompts --snapshot-update, or ralph-check prompt --snapshot-update"


def snapshot_path(root: Path, name: str) -> Path:
    """Where the snapshot of this name is kept."""
    return root / SNAPSHOT_FOLDER / f"{name}.txt"


def is_snapshot_name(name: str) -> bool:
    """Whether a run's name can be a file's name on any system."""
    return re.fullmatch(r"[A-Za-z0-9_-]{1,80}", name) is not None


def snapshot_difference(root: Path, name: str, prompt: str) -> str:
    """Why the snapshot does not hold `prompt`, with a plain diff; empty if it does."""
    path, shown = snapshot_path(root, name), f"{SNAPSHOT_FOLDER}/{name}.txt"
    if not path.exists():
        return f"the snapshot {shown} is missing; {ACCEPT}"
    kept = read_text(path).rstrip("\n")
    diff = "\n".join(
        difflib.unified_diff(kept.split("\n"), prompt.split("\n"), "snapshot", "assembled", n=1, lineterm="")
    )
    if not diff:
        return ""
    return f"the prompt differs from {shown}; {ACCEPT}\n{diff}"


def write_snapshot(root: Path, name: str, prompt: str) -> None:
    """Accept `prompt` as the snapshot of this name."""
    write_atomic(snapshot_path(root, name), prompt + "\n")
