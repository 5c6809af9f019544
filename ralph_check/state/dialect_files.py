"""Dialects as TOML files: the bundled ones, and the user's."""

import glob
import json
import re
from pathlib import Path, PurePosixPath

import tomli_w

from ralph_check.state.dialect import MARKDOWN, PLACEHOLDERS, USUAL_KEYS, Dialect, filled
from ralph_check.system.documents import Table, read_toml
from ralph_check.system.errors import RalphError
from ralph_check.system.files import write_atomic
from ralph_check.system.project import OWN_FOLDER, Project, data_files

DIALECTS_FOLDER = f"{OWN_FOLDER}/dialects"
"""Dialects in this folder of a project are read without being named in the settings."""

TEMPORARY = "/tmp/"
OUTSIDE_THE_PROJECT = ("~/", TEMPORARY)
"""How the path of a file begins that is not the project's."""

_KEYS = (
    *("file", "format", "signal", "phrase", "feeds_prompt", "counts", "unquoted", "announcement", "guessed"),
    *("template", "counts_from", "rounds", "ends_by_state", "null", "keys", "extra", "companions"),
)


def is_inside(file: str) -> bool:
    """Whether a dialect's path stays inside the project, or inside the `~/` or `/tmp/` that it begins with."""
    parts = PurePosixPath(re.sub(f"^({'|'.join(OUTSIDE_THE_PROJECT)})", "", file)).parts
    return bool(parts) and parts[0] not in ("/", "//", ".git") and ".." not in parts and "\0" not in file


def pattern_of(file: str) -> str:
    """A glob that matches a dialect's file whoever's loop it holds."""
    return filled(glob.escape(file), dict.fromkeys(PLACEHOLDERS, "*"))


def read_dialect(path: Path) -> Dialect:
    """The dialect in one file, which is named for it. Raises RalphError if the file is not a valid one."""
    table = Table(read_toml(path), str(path), _KEYS)
    file, companions = table.required("file", str), table.optional("companions", dict) or {}
    for each in (file, *companions):
        if not is_inside(each):
            remedy = "give a path inside the project, relative to its root, or one that begins with ~/ or /tmp/"
            raise RalphError(f"{path}: the file {each!r} is not allowed", remedy)
    if not all(isinstance(text, str) for text in companions.values()):
        raise RalphError(f"{path}: [companions] holds a value that is not a string", "give each file's text")
    is_json = table.choice("format", ("front-matter", "json")) == "json"
    named = table.table("keys", USUAL_KEYS)
    keys = {role: key for role in USUAL_KEYS if (key := named.get(role, ""))}
    extra = table.optional("extra", dict) or {}
    try:
        json.dumps(extra)
    except TypeError as error:
        raise RalphError(f"{path}: [extra] holds a date or a time", "put it in quotes") from error
    return Dialect(
        path.stem,
        file=file,
        is_json=is_json,
        keys=keys,
        signal=table.get("signal", ""),
        extra=extra,
        fixed_phrase=table.get("phrase", ""),
        feeds_prompt=table.get("feeds_prompt", "prompt" in keys or not is_json),
        counts=table.get("counts", True),
        unquoted=table.strings("unquoted"),
        companions=companions,
        announcement=table.get("announcement", ""),
        guessed=table.get("guessed", False),
        null=table.strings("null"),
        template=table.get("template", ""),
        counts_from=table.get("counts_from", 1),
        rounds=table.get("rounds", 0),
        ends_by_state=table.get("ends_by_state", False),
    )


def dialect_table(dialect: Dialect) -> dict[str, object]:
    """What a dialect's file holds, leaving out what is empty."""
    table = {
        "file": dialect.file,
        "format": "json" if dialect.is_json else "front-matter",
        "signal": dialect.signal,
        "phrase": dialect.fixed_phrase,
        "feeds_prompt": dialect.feeds_prompt,
        "counts": dialect.counts,
        "unquoted": list(dialect.unquoted),
        "announcement": dialect.announcement,
        "guessed": dialect.guessed,
        "null": list(dialect.null),
        "template": dialect.template,
        "rounds": dialect.rounds,
        "ends_by_state": dialect.ends_by_state or None,
        "keys": dialect.keys,
        "extra": dialect.extra,
        "companions": dialect.companions,
    }
    kept: dict[str, object] = {key: value for key, value in table.items() if value or value is False}
    if dialect.counts_from != 1:
        kept["counts_from"] = dialect.counts_from
    return kept


def save_dialect(dialect: Dialect, folder: Path) -> Path:
    """Write a dialect's file, and return its path. Raises RalphError rather than replace one that differs."""
    path, text = folder / f"{dialect.name}.toml", tomli_w.dumps(dialect_table(dialect))
    if path.exists() and read_toml(path) != dialect_table(dialect):
        raise RalphError(f"{path} holds another dialect", "remove it, or name another folder")
    write_atomic(path, text)
    return path


def load_dialects(project: Project) -> list[Dialect]:
    """Every dialect, the standard one first."""
    saved = [DIALECTS_FOLDER] if (project.root / DIALECTS_FOLDER).is_dir() else []
    dialects = map(read_dialect, data_files(project, "dialects", [*saved, *project.settings.dialects]))
    return sorted(dialects, key=lambda dialect: dialect.name != MARKDOWN.name)
