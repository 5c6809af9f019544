"""A project's state file, which is what arms a loop.

The Stop hook loads this on every stop of a loop, so it does without pathlib, typing and dataclasses.
"""

import json
import os

from ralph_check.state.dialect import JSON_ACTIVE, JSON_CURRENT, MARKDOWN, Dialect
from ralph_check.state.fields import Fields, Value, unreadable
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, AnyPath, TextFile, read_file, read_tail, write_atomic

# Keys of our own. Other hooks carry them along untouched.
RUN_KEY = "ralph_check_run"
ERRORS_KEY = "ralph_check_errors"
BOOKMARK_KEY = "ralph_check_read"

STATE_FILES = (MARKDOWN.file, JSON_CURRENT.file)
LAST_DIALECT = ".ralph-check/runs/dialect.json"
"""Where `arm` records a dialect that is not a standard one, so that later commands find and read its file."""
UNFINISHED_TURN = ".ralph-check/runs/unfinished-turn"
"""It names the session whose loop was disarmed in the middle of a turn, so that our hook notes the end of that turn."""
UNWATCHED_SECONDS = 24 * 3600
"""Where an agent was never seen to stop, a person has most likely been at work after this long."""


def _json_dialect(fields: Fields) -> Dialect:
    """The two JSON dialects share a file, and differ in the key of their counter."""
    if JSON_ACTIVE.key("iteration") in fields.values and JSON_CURRENT.key("iteration") not in fields.values:
        return JSON_ACTIVE
    return JSON_CURRENT


class State:
    """An armed loop, as its state file described it when it was read. Raises RalphError if it cannot be."""

    def __init__(self, path: AnyPath, file: TextFile | None = None, dialect: Dialect | None = None) -> None:
        self.path = os.fspath(path)
        self._file = file or read_file(path)
        self._given_dialect = dialect
        if dialect:
            self.dialect, self._fields = dialect, dialect.read(self._file.text, self.path)
            self.prompt = self._fields.text(dialect.key("prompt")) if dialect.is_json else self._fields.body
        elif self.path.endswith(".json"):
            self._fields = JSON_CURRENT.read(self._file.text, self.path)
            self.dialect = _json_dialect(self._fields)
            self.prompt = str(self._fields.values.get(self.dialect.key("prompt")) or "")
        else:
            self._fields = MARKDOWN.read(self._file.text, self.path)
            self.dialect = MARKDOWN
            self.prompt = self._fields.body
        self.owner = self._fields.text(self.dialect.key("session"))
        self.active = not self._fields.is_off(self.dialect.key("active"))
        self.phrase = self.dialect.fixed_phrase or self._fields.text(self.dialect.key("promise"))
        self.started_at = self._fields.text(self.dialect.key("started_at"))
        self.run_id = self._fields.text(RUN_KEY)
        """Empty if another tool armed the loop."""
        self.bookmark = self._fields.text(BOOKMARK_KEY)

    @property
    def iteration(self) -> int:
        """The iteration that is under way. A json-current file may have no counter until its first stop."""
        if "iteration" not in self.dialect.keys:
            return 1
        default = 0 if self.dialect is JSON_CURRENT else None
        return self._fields.number(self.dialect.key("iteration"), default)

    @property
    def max_iterations(self) -> int:
        """0 is no cap."""
        return self._fields.number(self.dialect.key("max_iterations"), 0)

    @property
    def is_last_iteration(self) -> bool:
        """Whether the cap allows no iteration after this one."""
        return 0 < self.max_iterations <= self.iteration

    @property
    def errors(self) -> int:
        """How many stops in a row our hook could not check."""
        return self._fields.number(ERRORS_KEY, 0)

    def validate(self) -> None:
        """Raise unless a loop can run on this state."""
        _ = self.iteration, self.max_iterations, self.errors
        if not self.prompt.strip():
            raise unreadable(self.path, "holds no prompt")

    def reread(self) -> "State | None":
        """The same loop as its file says now; None if the file has gone, or another loop has been armed in it."""
        if not os.path.exists(self.path):
            return None
        now = State(self.path, dialect=self._given_dialect)
        # Another tool's loop has no id, so its prompt has to stand for one.
        return now if (now.run_id or now.prompt) == (self.run_id or self.prompt) else None

    def save(self, changes: dict[str, Value]) -> None:
        """Write changed fields, by key; None removes one. The caller has held the lock since it read this state."""
        write_atomic(self.path, self._file.encode(self._fields.changed(changes)))


def path_of(root: AnyPath, file: str) -> str:
    """Where a dialect's file lies: in the project, or under HOME if it begins with `~/`."""
    return os.path.expanduser(file) if file.startswith("~/") else os.path.join(root, file)


def _last_dialect(root: AnyPath) -> Dialect | None:
    path = os.path.join(root, LAST_DIALECT)
    if not os.path.exists(path):
        return None
    try:
        return Dialect(**json.loads(read_file(path).text))
    except (ValueError, TypeError) as error:
        raise RalphError(
            f"{path} does not describe a dialect ({error})", "remove it, and arm the loop again"
        ) from error


def state_paths(root: AnyPath) -> list[str]:
    """The state files that exist in a project."""
    last = _last_dialect(root)
    files = dict.fromkeys([*STATE_FILES, *([last.file] if last else [])])
    return [path for file in files if os.path.isfile(path := path_of(root, file))]


def read_state(root: AnyPath, path: str) -> State:
    """The loop in one of `state_paths`. Raises RalphError if it cannot be read."""
    last = _last_dialect(root)
    return State(path, dialect=last if last and path == path_of(root, last.file) else None)


def states_on_disk(root: AnyPath) -> dict[str, bytes]:
    """The bytes of each state file, readable or not."""
    return {path: read_tail(path, 8 * MEGABYTE) for path in state_paths(root)}


def names_our_run(root: AnyPath) -> bool:
    """Whether a state file holds the key of a run of ours, even if it cannot be read."""
    return any(RUN_KEY.encode() in content for content in states_on_disk(root).values())
