"""Changing one of the client's settings files, and keeping the rest of it."""

import difflib
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.host.client_settings import read_settings_file
from ralph_check.system.errors import RalphError
from ralph_check.system.files import TextFile, read_file, write_atomic


class FileEdit(NamedTuple):
    """A change to a file that has not been made yet. None stands for no file."""

    path: Path
    before: TextFile | None
    after: str | None

    @property
    def changes(self) -> bool:
        return (self.before and self.before.text) != self.after

    def diff(self) -> str:
        old, new = (self.before.text if self.before else "").splitlines(), (self.after or "").splitlines()
        return "\n".join(difflib.unified_diff(old, new, str(self.path), str(self.path), n=1, lineterm=""))

    def apply(self) -> None:
        if self.after is None:
            self.path.unlink(missing_ok=True)
        elif self.changes:
            write_atomic(self.path, (self.before or TextFile("")).encode(self.after))


def existing(path: Path) -> TextFile | None:
    return read_file(path) if path.exists() else None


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
