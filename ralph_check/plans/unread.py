"""Naming the plan formats that we do not read, so that nobody is told to "correct" a sound file."""

import re
from pathlib import Path

from ralph_check.system.errors import RalphError

_READ = "use a markdown checklist, a PRD or feature list in JSON, Taskmaster's tasks.json, or a DPM plan"


def _not_read(path: Path, what: str) -> RalphError:
    return RalphError(f"{path} is {what}, a format that ralph-check does not read", _READ)


def refuse_other_data(text: str, path: Path) -> None:
    """Raise RalphError if a text that is no JSON plan is in a format that we know of."""
    suffix, head = path.suffix.lower(), text[:100_000]
    is_lines = suffix in (".jsonl", ".ndjson") or re.match(r"\s*\{[^\n]*\}\s*\n\s*\{[^\n]*\}\s*(\n|$)", head)
    if is_lines:
        raise _not_read(path, "an export of beads" if '"issue_type"' in head else "JSON Lines")
    is_json = suffix == ".json" or head.lstrip().startswith(("{", "["))
    if suffix in (".yaml", ".yml") or (not is_json and re.search(r"(?m)^[\w-]+: *\r?\n *- +[\w-]+: ", head)):
        raise _not_read(path, "YAML")
    if suffix == ".toml":
        raise _not_read(path, "TOML")


def refuse_cpm(text: str, path: Path) -> None:
    """Raise RalphError for CPM's markdown, whose marks are not boxes."""
    if all(f"\n**{field}**:" in text for field in ("Story", "Status", "Blocked by")):
        raise _not_read(path, "an epic of CPM")
    if text.startswith("# Coverage Matrix") and "| Verified |" in text:
        raise _not_read(path, "a coverage matrix of CPM")
