"""Changing a client's JSON file, and keeping the rest of it."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ralph_check.system.edits import FileEdit, existing


def in_style_of(text: str, values: object) -> str:
    """JSON in the indentation and the line ends of another text."""
    indent = re.search(r"(?m)^[ \t]+(?=\")", text)
    written = json.dumps(values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return written.replace("\n", "\r\n") if "\r\n" in text else written


def json_edit(path: Path, values: dict[str, Any], change: Callable[[dict[str, Any]], None]) -> FileEdit:
    """The edit that `change` makes to a file's parsed `values`. A file that it does not change stays as it is."""
    before, unchanged = existing(path), json.dumps(values)
    change(values)
    if json.dumps(values) == unchanged:
        return FileEdit(path, before, before.text if before else None)
    return FileEdit(path, before, in_style_of(before.text if before else "", values))
