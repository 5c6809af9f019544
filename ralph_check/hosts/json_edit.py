"""Changing a client's JSON file, and keeping the rest of it."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ralph_check.system.edits import FileEdit, existing
from ralph_check.system.errors import RalphError
from ralph_check.system.json_text import JsonText

_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*+"|(//[^\r\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)


def without_comments(text: str) -> str:
    """JSON with each comment blanked out, so that all else keeps its place."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"[^\r\n]", " ", found[1]) if found[1] else found[0], text)


def _in_style_of(text: str, values: object) -> str:
    """JSON in the indentation and the line ends of another text."""
    indent = re.search(r"(?m)^[ \t]+(?=\")", text)
    written = json.dumps(values, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return written.replace("\n", "\r\n") if "\r\n" in text else written


def _with_comments_kept(text: str, values: dict[str, Any], path: Path) -> str:
    """The text with its hooks replaced by those of `values`. Only Gemini allows comments, and only its hooks change."""
    plain = without_comments(text)
    opening = plain.index("{")
    written = _in_style_of(plain, {"hooks": values.get("hooks", {})}).strip()[1:-1].rstrip()
    members = {member.key: member for member in JsonText(plain, opening).members(())}
    if "hooks" not in members:
        comma = "," if members else ""
        return f"{text[: opening + 1]}{written}{comma}{text[opening + 1 :]}"
    start, end = members["hooks"].start, members["hooks"].end
    if text[start:end] != plain[start:end]:
        raise RalphError(f"{path} has comments among its hooks, which a change would lose", "move them above hooks")
    return f"{text[:start]}{written.lstrip()}{text[end:]}"


def json_edit(path: Path, values: dict[str, Any], change: Callable[[dict[str, Any]], None]) -> FileEdit:
    """The edit that `change` makes to a file's parsed `values`. A file that it does not change stays as it is."""
    before, unchanged = existing(path), json.dumps(values)
    change(values)
    if json.dumps(values) == unchanged:
        return FileEdit(path, before, before.text if before else None)
    text = before.text if before else ""
    if without_comments(text) != text:
        return FileEdit(path, before, _with_comments_kept(text, values, path))
    return FileEdit(path, before, _in_style_of(text, values))
