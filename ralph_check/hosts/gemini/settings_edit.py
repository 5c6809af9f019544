"""Changing the hooks in one of Gemini's settings files, which may hold comments."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from ralph_check.hosts.gemini.client_settings import read_object, without_comments
from ralph_check.hosts.json_edit import in_style_of, json_edit
from ralph_check.system.documents import JsonObject
from ralph_check.system.edits import FileEdit
from ralph_check.system.errors import RalphError

_SEPARATORS = re.compile(r"[\s,:]*")


def _span_of_hooks(plain: str) -> tuple[int, int] | None:
    """Where the top-level member `hooks` begins and ends, in an object that is known to be valid."""
    decoder = json.JSONDecoder()

    def next_from(position: int) -> int:
        separators = _SEPARATORS.match(plain, position)
        return separators.end() if separators else position

    start = next_from(plain.index("{") + 1)
    while plain[start] != "}":
        key, after_key = decoder.raw_decode(plain, start)
        _, end = decoder.raw_decode(plain, next_from(after_key))
        if key == "hooks":
            return start, end
        start = next_from(end)
    return None


def _with_hooks(text: str, values: JsonObject, path: Path) -> str:
    """The text with its hooks replaced by those of `values`, and all its comments kept."""
    plain = without_comments(text)
    written = in_style_of(plain, {"hooks": values.get("hooks", {})}).strip()[1:-1].rstrip()
    span = _span_of_hooks(plain)
    if span is None:
        opened = plain.index("{") + 1
        return f"{text[:opened]}{written}{',' if len(values) > 1 else ''}{text[opened:]}"
    start, end = span
    if text[start:end] != plain[start:end]:
        raise RalphError(f"{path} has comments among its hooks, which a change would lose", "move them above hooks")
    return f"{text[:start]}{written.lstrip()}{text[end:]}"


def hooks_edit(path: Path, change: Callable[[JsonObject], None]) -> FileEdit:
    """The edit that `change` makes to the hooks of the parsed settings. Raises RalphError if the file is broken."""
    values, fault = read_object(path)
    if fault:
        raise RalphError(f"Gemini cannot read {path}: {fault}", "correct the file first")
    edit = json_edit(path, values, change)
    if edit.changes and edit.before and without_comments(edit.before.text) != edit.before.text:
        return edit._replace(after=_with_hooks(edit.before.text, values, path))
    return edit
