"""The fields of a state file, and changing one without disturbing the rest.

The Stop hook loads this on every stop of a loop, so it does without pathlib, typing and dataclasses.
"""

import json

from ralph_check.system.errors import RalphError
from ralph_check.system.files import AnyPath

Value = str | int | bool | None


def unreadable(path: AnyPath, cause: str) -> RalphError:
    """The error for a state file that no loop can run on."""
    return RalphError(f"{path} {cause}", "correct the file, or remove it with ralph-check cancel")


def _scalar(text: str) -> Value:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        # Hooks strip the quotes and interpret no escapes.
        return text[1:-1]
    return None if text in ("", "null", "~") else text


def front_matter_line(key: str, value: Value) -> str:
    """One line of a header, quoted as the hooks that read it expect."""
    if isinstance(value, str):
        # Hooks compare the session id with its quotes, and strip them from the rest.
        return f"{key}: {value}" if key == "session_id" else f'{key}: "{value}"'
    return f"{key}: {json.dumps(value)}"


class Fields:
    """The fields of a state file, in front matter or in JSON."""

    def __init__(self, text: str, path: AnyPath, is_json: bool) -> None:
        self.path = path
        self.values: dict[str, object] = {}
        self.body = ""
        self._is_json = is_json
        self._line_end = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
        if is_json:
            self._read_json(text)
        else:
            self._read_front_matter(text)

    def _read_json(self, text: str) -> None:
        try:
            fields = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise unreadable(self.path, f"is invalid JSON ({error})") from error
        if not isinstance(fields, dict):
            raise unreadable(self.path, "is not a JSON object")
        self.values = fields

    def _read_front_matter(self, text: str) -> None:
        self._lines = text.split("\n")
        rules = (index for index, line in enumerate(self._lines) if line.rstrip() == "---")
        self._opening, self._closing = next(rules, -1), next(rules, -1)
        if self._closing < 0 or "".join(self._lines[: self._opening]).strip():
            raise unreadable(self.path, "has no header between two --- lines")
        for line in self._lines[self._opening + 1 : self._closing]:
            key, colon, value = line.partition(":")
            if colon:
                self.values.setdefault(key.strip().lower(), _scalar(value))
        self.body = "\n".join(self._lines[self._closing + 1 :]).replace("\r\n", "\n").strip("\n")

    def number(self, key: str, default: int | None = None) -> int:
        """A whole number. Raises RalphError if it is malformed, or is absent and has no default."""
        value = self.values.get(key)
        if value is None and default is not None:
            return default
        text = str(value).partition("#")[0].strip().removesuffix(".0")
        if not (text.isascii() and text.isdigit() and len(text) < 16):
            raise unreadable(self.path, f"has {key} set to {str(value)[:40]!r}, which is not a whole number")
        return int(text)

    def text(self, key: str) -> str:
        """A field as text; empty if it is absent."""
        value = self.values.get(key)
        return "" if value is None else str(value).strip()

    def is_off(self, key: str) -> bool:
        """Whether a flag is set to false, in any way that people type it."""
        return self.text(key).partition("#")[0].strip().lower() in ("false", "no", "off", "0")

    def changed(self, changes: dict[str, Value]) -> str:
        """The file's text with these fields set, or removed where the value is None."""
        if self._is_json:
            merged = {**self.values, **changes}
            kept = {key: value for key, value in merged.items() if value is not None or key not in changes}
            return (json.dumps(kept, indent=2) + "\n").replace("\n", self._line_end)
        end = self._line_end[:-1]
        pending = {key: front_matter_line(key, value) + end for key, value in changes.items() if value is not None}
        header = []
        for line in self._lines[self._opening + 1 : self._closing]:
            key = line.partition(":")[0].strip().lower()
            if key not in changes:
                header.append(line)
            elif key in pending:
                header.append(pending.pop(key))
        return "\n".join([*self._lines[: self._opening + 1], *header, *pending.values(), *self._lines[self._closing :]])
