"""Changing one of the client's settings files, and keeping the rest of it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ralph_check.hosts.claude.client_settings import SettingsFile, read_settings_file
from ralph_check.hosts.json_edit import json_edit
from ralph_check.system.edits import FileEdit
from ralph_check.system.errors import RalphError


def settings_edit(path: Path, change: Callable[[dict[str, Any]], None]) -> FileEdit:
    """The edit that `change` makes to the parsed settings, in the file's own indentation and line ends."""
    file = read_settings_file("", path) if path.exists() else SettingsFile("", path, {})
    if file.dropped:
        raise RalphError(f"the client drops {path}: {file.dropped}", "correct the file first")
    return json_edit(path, file.values, change)
