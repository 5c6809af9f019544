"""State files: the dialects that loop hooks read, and editing one field without disturbing the rest.

The Stop hook loads this on every stop of a loop, so it does without pathlib, typing and dataclasses.
"""

import json
import os

from ralph_check.system.errors import RalphError
from ralph_check.system.files import AnyPath, TextFile, lock_beside, read_file, write_atomic

Value = str | int | bool | None

# Keys of our own. Other hooks carry them along untouched.
RUN_KEY = "ralph_check_run"
ERRORS_KEY = "ralph_check_errors"


class Layout:
    """Where a dialect that we can write keeps its state."""

    def __init__(self, name: str, file: str, counter: str) -> None:
        self.name = name
        self.file = file
        self.counter = counter


# These repeat three files of fixtures/dialects, which the hook has no time to parse; a test holds them equal.
MARKDOWN = Layout("markdown", ".claude/ralph-loop.local.md", "iteration")
JSON_CURRENT = Layout("json-current", ".ralph-loop/state.json", "current_iteration")
JSON_ACTIVE = Layout("json-active", ".ralph-loop/state.json", "iteration")
LAYOUTS = {layout.name: layout for layout in (MARKDOWN, JSON_CURRENT, JSON_ACTIVE)}
STATE_FILES = (MARKDOWN.file, JSON_CURRENT.file)


def _unreadable(path: AnyPath, cause: str) -> RalphError:
    return RalphError(f"{path} {cause}", "correct the file, or remove it with ralph-check cancel")


def _scalar(text: str) -> Value:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        # Hooks strip the quotes and interpret no escapes.
        return text[1:-1]
    return None if text in ("", "null", "~") else text


def front_matter_line(key: str, value: Value) -> str:
    if isinstance(value, str):
        # Hooks compare the session id with its quotes, and strip them from the rest.
        return f"{key}: {value}" if key == "session_id" else f'{key}: "{value}"'
    return f"{key}: {json.dumps(value)}"


class Document:
    """The fields of a state file, in front matter or in JSON."""

    def __init__(self, text: str, path: AnyPath, is_json: bool) -> None:
        self.path = path
        self.fields: dict[str, object] = {}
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
            raise _unreadable(self.path, f"is invalid JSON ({error})") from error
        if not isinstance(fields, dict):
            raise _unreadable(self.path, "is not a JSON object")
        self.fields = fields

    def _read_front_matter(self, text: str) -> None:
        self._lines = text.split("\n")
        rules = (index for index, line in enumerate(self._lines) if line.rstrip() == "---")
        self._opening, self._closing = next(rules, -1), next(rules, -1)
        if self._closing < 0 or "".join(self._lines[: self._opening]).strip():
            raise _unreadable(self.path, "has no header between two --- lines")
        for line in self._lines[self._opening + 1 : self._closing]:
            key, colon, value = line.partition(":")
            if colon:
                self.fields.setdefault(key.strip().lower(), _scalar(value))
        self.body = "\n".join(self._lines[self._closing + 1 :]).replace("\r\n", "\n").strip("\n")

    def number(self, key: str, default: int | None = None) -> int:
        value = self.fields.get(key)
        if value is None and default is not None:
            return default
        text = str(value).partition("#")[0].strip().removesuffix(".0")
        if not (text.isascii() and text.isdigit() and len(text) < 16):
            raise _unreadable(self.path, f"has {key} set to {str(value)[:40]!r}, which is not a whole number")
        return int(text)

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return "" if value is None else str(value).strip()

    def is_off(self, key: str) -> bool:
        return self.text(key).partition("#")[0].strip().lower() in ("false", "no", "off", "0")

    def changed(self, changes: dict[str, Value]) -> str:
        """The file's text with these fields set, or removed where the value is None."""
        if self._is_json:
            merged = {**self.fields, **changes}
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


class State:
    """An armed loop, as its state file describes it."""

    def __init__(self, path: AnyPath, file: TextFile | None = None) -> None:
        self.path = os.fspath(path)
        self._file = file or read_file(path)
        is_json = self.path.endswith(".json")
        self._document = document = Document(self._file.text, path, is_json)
        self.layout = MARKDOWN
        if is_json:
            counts_elsewhere = JSON_ACTIVE.counter in document.fields and JSON_CURRENT.counter not in document.fields
            self.layout = JSON_ACTIVE if counts_elsewhere else JSON_CURRENT
        self.owner = document.text("session_id")
        self.active = not document.is_off("active")
        self.run_id = document.text(RUN_KEY)
        self.phrase = document.text("completion_promise")
        self.prompt = str(document.fields.get("prompt") or "") if is_json else document.body

    @property
    def iteration(self) -> int:
        return self._document.number(self.layout.counter, 0 if self.layout is JSON_CURRENT else None)

    @property
    def max_iterations(self) -> int:
        """0 is no cap."""
        return self._document.number("max_iterations", 0)

    @property
    def errors(self) -> int:
        return self._document.number(ERRORS_KEY, 0)

    def validate(self) -> None:
        """Raise unless a loop can run on this state."""
        _ = self.iteration, self.max_iterations, self.errors
        if not self.prompt.strip():
            raise _unreadable(self.path, "holds no prompt")

    def save(self, changes: dict[str, Value]) -> None:
        """Write changed fields. The caller has held the lock since it read this state."""
        write_atomic(self.path, self._file.encode(self._document.changed(changes)))


def update_state(path: AnyPath, changes: dict[str, Value]) -> None:
    with lock_beside(path):
        State(path).save(changes)


def remove_state(path: AnyPath) -> None:
    if os.path.exists(path):
        with lock_beside(path):
            if os.path.exists(path):
                os.unlink(path)


def state_paths(root: AnyPath) -> list[str]:
    """The state files that exist in a project."""
    return [path for file in STATE_FILES if os.path.isfile(path := os.path.join(root, file))]


def render_state(fields: dict[str, Value], body: str | None) -> str:
    """A new state file: front matter above `body`, or JSON where there is no body."""
    if body is None:
        return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
    header = "\n".join(front_matter_line(key, value) for key, value in fields.items())
    return f"---\n{header}\n---\n\n{body}\n"
