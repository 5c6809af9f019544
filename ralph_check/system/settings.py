"""The user's settings, from `ralph-check.toml` or `[tool.ralph-check]` in `pyproject.toml`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.system.documents import Table, mapping, plain_name, read_toml
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.files import MEGABYTE, decode_text, read_tail
from ralph_check.vocabulary import Grade

SETTINGS_FILE = "ralph-check.toml"
DEFAULT_MAX_ITERATIONS = 50
ON_END_SECONDS = 30.0
GRADES = tuple(grade.value for grade in Grade)
HOST_KEYS = ("claude", "codex", "gemini")
STALL_REMEDY = "use 0, or 2 or more, since it takes two iterations to see that nothing changed"

# Three names for one thing, as flags and as settings. The file itself says which format it has.
_PLAN_KEYS = ("plan", "prd", "dpm")
_OUR_NAME = r"ralph[-_]?check"
# Our name after `tool.`, or at the start of a dotted key or an inline table.
_OUR_TABLE = rf"""tool["']?\s*\.\s*["']?{_OUR_NAME}|(?m:^)\s*["']?{_OUR_NAME}["']?\s*(\.|=\s*\{{)"""


def _required_grade(table: Table) -> str | None:
    grade = table.optional("require", str)
    if grade is not None and grade.lower() not in GRADES:
        raise RalphError(f"{table.where}: require is {grade!r}", f"use one of: {', '.join(GRADES)}")
    return grade and grade.lower()


def host_key(name: str, where: str) -> str:
    """A host's key, in whatever letter case it is given. Raises RalphError, naming `where`, if it is no host's."""
    if name.lower() not in HOST_KEYS:
        raise RalphError(f"{where} is {name!r}, which is not a host", f"use one of: {', '.join(HOST_KEYS)}")
    return name.lower()


def typed_path(text: str) -> str:
    """A path from a command line, in a form that keeps its meaning when the work moves to the project root."""
    path = os.path.expanduser(text)
    # Shortening `link/..` would lead elsewhere than the system goes.
    return os.path.join(os.getcwd(), path) if ".." in path else os.path.abspath(path)


def only_plan(paths: Iterable[str | None]) -> str | None:
    """The one of these paths that is given, if any is. Raises RalphError if several are."""
    given = [path for path in paths if path]
    if len(given) > 1:
        raise RalphError(f"two plans are named, {given[0]} and {given[1]}", "name one")
    return given[0] if given else None


class Work(NamedTuple):
    """What a loop is to work on, as given by flags or by a `[runs.NAME]` table."""

    scope: tuple[str, ...] = ()
    plan: str | None = None
    tag: str | None = None
    story_filter: str | None = None
    request: str | None = None
    request_file: str | None = None
    verify: tuple[str, ...] = ()
    max_iterations: int | None = None
    completion_promise: str | None = None
    story: str | None = None
    prompt: str | None = None
    require: str | None = None
    trust_plan_commands: bool | None = None
    reviewer: str | None = None
    second_plan: str | None = None
    """One that a table names too. That is an error only for a command that needs the table's plan."""

    @property
    def cap(self) -> int:
        """A loop's cap on iterations, before it is fitted to a plan."""
        return DEFAULT_MAX_ITERATIONS if self.max_iterations is None else self.max_iterations

    @classmethod
    def from_options(cls, values: Mapping[str, Any]) -> "Work":
        """The work that the options of a command, or of pytest, give. Raises RalphError if it makes no sense."""
        work = cls(**{name: values[name] for name in cls._fields if name in values})
        # An unset variable in a CI job gives an empty command, which would pass and verify nothing.
        if not all(command.strip() for command in work.verify):
            raise UsageError("a verify command is empty", "give a command, or leave the option out")
        if work.require not in (None, *GRADES):
            raise UsageError(f"{work.require!r} is not a grade", f"require one of: {', '.join(GRADES)}")
        plan = only_plan(map(values.get, _PLAN_KEYS))
        return work._replace(
            plan=plan and typed_path(plan), request_file=work.request_file and typed_path(work.request_file)
        )

    @classmethod
    def from_table(cls, values: object, where: str) -> "Work":
        """The work in a `[runs.NAME]` table. `where` names that in errors."""
        keys = [key for key in cls._fields if key != "second_plan"]
        table = Table(values, where, tuple(dict.fromkeys([*keys, *_PLAN_KEYS])))
        plans = filter(None, [table.optional(key, str) for key in _PLAN_KEYS])
        return cls(
            scope=table.strings("scope"),
            plan=next(plans, None),
            second_plan=next(plans, None),
            tag=table.optional("tag", str),
            story_filter=table.optional("story_filter", str),
            request=table.optional("request", str),
            request_file=table.optional("request_file", str),
            verify=table.strings("verify"),
            max_iterations=table.optional("max_iterations", int),
            completion_promise=table.optional("completion_promise", str),
            story=table.optional("story", str),
            prompt=table.optional("prompt", str),
            require=_required_grade(table),
            trust_plan_commands=table.optional("trust_plan_commands", bool),
            reviewer=table.optional("reviewer", str),
        )


class StorySettings(NamedTuple):
    """A `[stories.ID]` table: the story's own check, the earlier tests that it is meant to change, and its grade."""

    verify: Sequence[str] = ()
    may_change: Sequence[str] = ()
    require: Grade | None = None

    @classmethod
    def from_table(cls, values: object, where: str) -> "StorySettings":
        """The settings in one story's table. `where` names that in errors."""
        table = Table(values, where, cls._fields)
        require = _required_grade(table)
        return cls(table.strings("verify"), table.strings("may_change"), Grade(require) if require else None)


class Settings(NamedTuple):
    """See docs/settings.md. Paths are relative to the project root, and times are in seconds."""

    host: tuple[str, ...] = ()
    plan: str | None = None
    prd: str | None = None
    dpm: str | None = None
    tag: str | None = None
    optional_headings: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()
    verify_timeout: float = 600.0
    require: str | None = None
    reviewer: str | None = None
    reviewer_timeout: float | None = None
    junit: tuple[str, ...] = ()
    stories: Mapping[str, StorySettings] = {}
    check_command: str | None = None
    test_command: str | None = None
    rules: tuple[str, ...] = ()
    stall_after: int = 3
    silent_after: float = 1800.0
    on_end: str | None = None
    progress: str = "progress.txt"
    rate_limit_wait: float | None = None
    commit_message: str | None = None
    worktree_links: tuple[str, ...] = ()
    shapes: tuple[str, ...] = ()
    dialects: tuple[str, ...] = ()
    loop_hooks: tuple[str, ...] = ()
    runs: tuple[tuple[str, Work], ...] = ()

    @property
    def plans(self) -> list[str]:
        """The plans that are named, by whichever key."""
        return [path for key in _PLAN_KEYS if (path := getattr(self, key))]


def _our_tables(table: object) -> list[object]:
    """The values under our name in a table, however that name is spelt."""
    return [value for key, value in mapping(table).items() if re.sub(r"[-_]", "", key.lower()) == "ralphcheck"]


def _tables_in_pyproject(path: Path) -> list[object]:
    # Most projects' files never name us, and need no parsing.
    content = decode_text(read_tail(path, 8 * MEGABYTE)).text.lower()
    if not re.search(_OUR_NAME, content):
        return []
    try:
        document = read_toml(path)
    except RalphError:
        # It may name us only as a dependency, and be in a later TOML than Python reads. That is not our business.
        if re.search(_OUR_TABLE, content):
            raise
        return []
    if _our_tables(document):
        raise RalphError(
            f"{path} has ralph-check's settings outside its tool table", "put them under [tool.ralph-check]"
        )
    return _our_tables(document.get("tool"))


def _tables_in_own_file(path: Path) -> list[object]:
    document = read_toml(path)
    tables = _our_tables(document.get("tool"))
    if not tables:
        return [document]
    # It may be a copy of a pyproject.toml, so of its other keys only our own count.
    return [*tables, {key: value for key, value in document.items() if plain_name(key) in Settings._fields}]


def _merged(tables: list[object], path: Path) -> dict[str, object]:
    merged: dict[str, object] = {}
    for table in tables:
        if not isinstance(table, dict):
            raise RalphError(f"{path}: tool.ralph-check must be a table", "write it as key = value lines")
        values = {plain_name(key): value for key, value in table.items()}
        if repeated := [key for key in values if key in merged]:
            raise RalphError(f"{path} sets {repeated[0]} twice, in different tables", "keep one of them")
        merged |= values
    return merged


def configured_in_pyproject(folder: Path) -> bool:
    """Whether a folder's `pyproject.toml` holds our settings, or may hold them and cannot be read."""
    try:
        return bool(_tables_in_pyproject(folder / "pyproject.toml"))
    except RalphError:
        return True


def load_settings(root: Path) -> Settings:
    """The project's settings, or the defaults if it has none. Raises RalphError for any that cannot be used."""
    path = root / SETTINGS_FILE
    if path.exists():
        tables = _tables_in_own_file(path)
    else:
        path = root / "pyproject.toml"
        tables = _tables_in_pyproject(path)
    table, default = Table(_merged(tables, path), str(path), Settings._fields), Settings()
    if table.get("stall_after", 0) == 1:
        raise RalphError(f"{path}: stall_after is 1", STALL_REMEDY)
    return Settings(
        host=tuple(host_key(name, f"{path}: host") for name in table.strings("host")),
        plan=table.optional("plan", str),
        tag=table.optional("tag", str),
        optional_headings=table.strings("optional_headings"),
        prd=table.optional("prd", str),
        dpm=table.optional("dpm", str),
        verify=table.strings("verify"),
        verify_timeout=table.get("verify_timeout", default.verify_timeout),
        require=_required_grade(table),
        reviewer=table.optional("reviewer", str),
        reviewer_timeout=table.optional("reviewer_timeout", float),
        junit=table.strings("junit"),
        stories={
            name: StorySettings.from_table(story, f"{path} [stories.{name}]")
            for name, story in (table.optional("stories", dict) or {}).items()
        },
        check_command=table.optional("check_command", str),
        test_command=table.optional("test_command", str),
        rules=table.strings("rules"),
        stall_after=table.get("stall_after", default.stall_after),
        silent_after=table.get("silent_after", default.silent_after),
        on_end=table.optional("on_end", str),
        progress=table.get("progress", default.progress),
        rate_limit_wait=table.optional("rate_limit_wait", float),
        commit_message=table.optional("commit_message", str),
        worktree_links=table.strings("worktree_links"),
        shapes=table.strings("shapes"),
        dialects=table.strings("dialects"),
        loop_hooks=table.strings("loop_hooks"),
        runs=tuple(
            (name, Work.from_table(run, f"{path} [runs.{name}]"))
            for name, run in (table.optional("runs", dict) or {}).items()
        ),
    )
