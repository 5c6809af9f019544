"""Changing one of the client's settings files, and keeping the rest of it."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ralph_check.hosts.claude.settings import read_settings_file
from ralph_check.system.edits import FileEdit, existing
from ralph_check.system.errors import RalphError


def settings_edit(path: Path, change: Callable[[dict[str, Any]], None]) -> FileEdit:
    """The edit that `change` makes to the parsed settings, in the file's own indentation and line ends."""
    before = existing(path)
    values: dict[str, Any] = {}
    if before:
        file = read_settings_file("", path)
        if file.dropped:
            raise RalphError(f"the client drops {path}: {file.dropped}", "correct the file first")
        values = file.values
    text, unchanged = before.text if before else "", json.dumps(values)
    change(values)
    if json.dumps(values) == unchanged:
        return FileEdit(path, before, text if before else None)
    indent = re.search(r"(?m)^[ \t]+(?=\")", text)
    after = json.dumps(values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return FileEdit(path, before, after.replace("\n", "\r\n") if "\r\n" in text else after)
