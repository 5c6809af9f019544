"""Dialects: the state files that loop hooks answer to, described as data."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ralph_check.protocol.state import Value
from ralph_check.system.documents import Table, read_toml
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project, bundled

STANDARD = "markdown"
FEATURES = ("prompt", "signal", "tag", "phrase", "session", "ownerless", "active", "front-matter")

_ROLES = ("active", "iteration", "session", "max_iterations", "promise", "started_at", "project", "prompt")


class Dialect(NamedTuple):
    name: str
    file: str
    is_json: bool
    keys: dict[str, str]
    """The key that plays each role."""
    extra: dict[str, Value]
    signal: str
    """What the agent writes to finish, with `{phrase}` for the phrase; empty if nothing does."""
    fixed_phrase: str
    feeds_prompt: bool

    def features(self) -> set[str]:
        present = {
            "prompt": self.feeds_prompt,
            "signal": bool(self.signal),
            "tag": "<promise>" in self.signal,
            "phrase": "promise" in self.keys,
            "session": "session" in self.keys,
            "ownerless": "session" in self.keys and "{session}" not in self.file,
            "active": "active" in self.keys,
            "front-matter": not self.is_json,
        }
        return {feature for feature in FEATURES if present[feature]}


def read_dialect(path: Path) -> Dialect:
    table = Table(read_toml(path), str(path), ("file", "format", "signal", "phrase", "feeds_prompt", "keys", "extra"))
    file = table.required("file", str)
    parts = PurePosixPath(file).parts
    if not parts or parts[0] in ("/", ".git") or ".." in parts or "\0" in file:
        raise RalphError(f"{path}: file is {file!r}", "give a path inside the project, relative to its root")
    is_json = table.choice("format", ("front-matter", "json")) == "json"
    named = table.table("keys", _ROLES)
    for role in ("iteration", "max_iterations"):
        named.required(role, str)
    keys = {role: named.required(role, str) for role in _ROLES if role in named}
    extra = table.optional("extra", dict) or {}
    if not all(isinstance(value, str | int) for value in extra.values()):
        raise RalphError(f"{path}: [extra] holds a value of another type", "use strings, whole numbers and booleans")
    feeds_prompt = table.get("feeds_prompt", "prompt" in keys or not is_json)
    return Dialect(
        path.stem, file, is_json, keys, extra, table.get("signal", ""), table.get("phrase", ""), feeds_prompt
    )


def data_files(project: Project, folder: str, added: Iterable[str]) -> list[Path]:
    """The bundled files of `fixtures/<folder>`, then the files and folders that the settings add."""
    files = {path.stem: path for path in sorted((bundled("fixtures") / folder).glob("*.toml"))}
    for place in (project.root / each for each in added):
        for path in sorted(place.glob("*.toml")) if place.is_dir() else [place]:
            if files.setdefault(path.stem, path) != path:
                raise RalphError(f"{path} has the same name as {files[path.stem]}", "rename it")
    return list(files.values())


def load_dialects(project: Project) -> list[Dialect]:
    """Every dialect, the standard one first."""
    dialects = map(read_dialect, data_files(project, "dialects", project.settings.dialects))
    return sorted(dialects, key=lambda dialect: dialect.name != STANDARD)
