"""The runs that DPM's own ralph skill recorded, and the one write that we make to DPM."""

import contextlib
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.plans.dpm.database import private_copy
from ralph_check.plans.dpm.reader import Tables
from ralph_check.system.documents import mapping, parse_json
from ralph_check.system.errors import RalphError

_RALPH_SKILLS = ("dpm:ralph", "dpm-ralph", "ralph")


class DpmRun(NamedTuple):
    """A row of DPM's session table. `state` is None if the skill never saved any."""

    id: str
    updated_at: str
    superseded: bool
    state: dict[str, Any] | None


def _state(text: object) -> dict[str, Any] | None:
    if text is None:
        return None
    try:
        return mapping(parse_json(str(text), "state"))
    except RalphError:
        # DPM stores any text here.
        return {}


def read_dpm_runs(path: Path) -> list[DpmRun]:
    """DPM's ralph rows, oldest first."""
    with private_copy(path) as connection:
        tables = Tables(connection, path)
        if not tables.columns("session"):
            return []
        return [
            DpmRun(str(id_), str(updated_at), superseded_by is not None, _state(state))
            for id_, skill, state, superseded_by, updated_at in tables.rows(
                "session", "id skill state superseded_by updated_at", "updated_at"
            )
            if skill in _RALPH_SKILLS
        ]


def clear_plan_gates(database: Path, story_ids: Sequence[str]) -> None:
    """One short transaction, since DPM's server fails for as long as we hold the lock."""
    try:
        with contextlib.closing(
            sqlite3.connect(f"{database.resolve().as_uri()}?mode=rw", uri=True, timeout=5)
        ) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            with connection:
                connection.executemany("UPDATE story SET plan = 0 WHERE id = ?", [(each,) for each in story_ids])
    except sqlite3.Error as error:
        raise RalphError(
            f"cannot clear the plan gates in {database} ({error})", "try again, or clear them in DPM"
        ) from error
