"""The ledger: one SQLite file in a folder that ignores itself."""

import contextlib
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ralph_check.ledger.records import Iteration, Run, Terms
from ralph_check.system.errors import RalphError
from ralph_check.system.files import write_atomic
from ralph_check.system.project import OWN_FOLDER

RUNS_FOLDER = f"{OWN_FOLDER}/runs"

# Entry n takes a ledger from version n to n + 1. A released entry is never edited; a change adds one.
MIGRATIONS = (
    (
        """CREATE TABLE runs (
            id TEXT PRIMARY KEY,
            kind TEXT NOT NULL,
            session_id TEXT NOT NULL,
            predecessor TEXT UNIQUE REFERENCES runs (id),
            terms TEXT NOT NULL,
            baseline TEXT NOT NULL,
            started_at REAL NOT NULL,
            updated_at REAL NOT NULL,
            ending TEXT,
            reason TEXT NOT NULL,
            interruption TEXT NOT NULL,
            checkpoint TEXT NOT NULL
        )""",
        """CREATE TABLE iterations (
            run_id TEXT NOT NULL REFERENCES runs (id),
            number INTEGER NOT NULL,
            at REAL NOT NULL,
            verdict TEXT NOT NULL,
            counts TEXT NOT NULL,
            commit_id TEXT NOT NULL,
            tree TEXT NOT NULL,
            closing INTEGER NOT NULL,
            details TEXT NOT NULL,
            PRIMARY KEY (run_id, number)
        )""",
        """CREATE TABLE skips (
            run_id TEXT NOT NULL REFERENCES runs (id),
            story_id TEXT NOT NULL,
            reason TEXT NOT NULL,
            PRIMARY KEY (run_id, story_id)
        )""",
    ),
)


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _run(row: Sequence[Any]) -> Run:
    run = Run(*row)
    return run._replace(terms=Terms(**json.loads(row[4])), baseline=json.loads(row[5]), checkpoint=json.loads(row[11]))


def _iteration(row: Sequence[Any]) -> Iteration:
    return Iteration(*row)._replace(counts=json.loads(row[4]), closing=bool(row[7]), details=json.loads(row[8]))


def new_run(kind: str, session_id: str, terms: Terms, baseline: dict[str, Any], predecessor: str | None = None) -> Run:
    now = time.time()
    return Run(os.urandom(6).hex(), kind, session_id, predecessor, terms, baseline, now, now)


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one writer at a time. An inner transaction joins the outer."""
        if self._connection.in_transaction:
            yield
            return
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def migrate(self, path: Path) -> None:
        def version() -> int:
            return int(self._connection.execute("PRAGMA user_version").fetchone()[0])

        if version() > len(MIGRATIONS):
            raise RalphError(f"{path} has format version {version()}, from a later release", "upgrade ralph-check")
        if version() < len(MIGRATIONS):
            with self.transaction():
                for statement in (each for migration in MIGRATIONS[version() :] for each in migration):
                    self._connection.execute(statement)
                self._connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _one(self, condition: str, *values: object) -> Run | None:
        row = self._connection.execute(
            f"SELECT * FROM runs WHERE {condition} ORDER BY updated_at DESC, rowid DESC LIMIT 1", values
        ).fetchone()
        return _run(row) if row else None

    def run(self, run_id: str) -> Run | None:
        return self._one("id = ?", _storable(run_id))

    def latest(self) -> Run | None:
        return self._one("id NOT IN (SELECT predecessor FROM runs WHERE predecessor IS NOT NULL)")

    def successor(self, run_id: str) -> Run | None:
        return self._one("predecessor = ?", run_id)

    def head(self, run_id: str) -> Run | None:
        """The run that carries this one on today."""
        run = self.run(run_id)
        while run and (successor := self.successor(run.id)):
            run = successor
        return run

    def of_session(self, session_id: str) -> Run | None:
        return self._one("session_id = ?", _storable(session_id))

    def chain(self, run: Run) -> list[Run]:
        """A run and those that it adopted, oldest first."""
        runs = [run]
        while runs[0].predecessor and (earlier := self.run(runs[0].predecessor)):
            runs.insert(0, earlier)
        return runs

    def add(self, run: Run) -> None:
        row = run._replace(session_id=_storable(run.session_id), reason=_storable(run.reason))._asdict()
        row |= {
            "terms": json.dumps(run.terms._asdict()),
            "baseline": json.dumps(run.baseline),
            "checkpoint": json.dumps(run.checkpoint),
        }
        self._connection.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", [*row.values()])

    def _set(self, run_id: str, column: str, value: str) -> None:
        self._connection.execute(
            f"UPDATE runs SET {column} = ?, updated_at = ? WHERE id = ?", (_storable(value), time.time(), run_id)
        )

    def set_owner(self, run_id: str, session_id: str) -> None:
        self._set(run_id, "session_id", session_id)

    def set_interruption(self, run_id: str, cause: str) -> None:
        self._set(run_id, "interruption", cause)

    def set_checkpoint(self, run_id: str, checkpoint: dict[str, Any]) -> None:
        self._set(run_id, "checkpoint", json.dumps(checkpoint))

    def end(self, run_id: str, ending: str, reason: str, at: float | None = None) -> bool:
        """Record an ending, unless there is one already; true if this one was recorded."""
        query = "UPDATE runs SET ending = ?, reason = ?, updated_at = ? WHERE id = ? AND ending IS NULL"
        return self._connection.execute(query, (ending, _storable(reason), at or time.time(), run_id)).rowcount > 0

    def reopen(self, run_id: str) -> None:
        self._connection.execute("UPDATE runs SET ending = NULL, reason = '' WHERE id = ?", (run_id,))

    def record(self, entry: Iteration, replace: bool) -> None:
        """Add an iteration's entry. One that is there already stays, unless `replace`."""
        row = entry._asdict() | {"counts": json.dumps(entry.counts), "details": json.dumps(entry.details)}
        with self.transaction():
            verb = "REPLACE" if replace else "IGNORE"
            self._connection.execute(
                f"INSERT OR {verb} INTO iterations VALUES ({', '.join('?' * len(row))})", [*row.values()]
            )
            self._set(entry.run_id, "interruption", "")

    def recent(self, run_id: str, most: int = -1) -> list[Iteration]:
        """The last entries of one run, oldest first."""
        query = "SELECT * FROM iterations WHERE run_id = ? ORDER BY number DESC LIMIT ?"
        return [_iteration(row) for row in self._connection.execute(query, (run_id, most))][::-1]

    def history(self, run: Run) -> list[Iteration]:
        """Every entry of a run and of those that it adopted."""
        return [entry for each in self.chain(run) for entry in self.recent(each.id)]

    def skip(self, run_id: str, story_id: str, reason: str) -> None:
        self._connection.execute(
            "INSERT OR REPLACE INTO skips VALUES (?, ?, ?)", (run_id, _storable(story_id), _storable(reason))
        )

    def skips(self, run_id: str) -> dict[str, str]:
        return dict(self._connection.execute("SELECT story_id, reason FROM skips WHERE run_id = ?", (run_id,)))


def runs_folder(root: Path) -> Path:
    """The folder of run records, made if need be."""
    folder = root / RUNS_FOLDER
    if not (folder / ".gitignore").exists():
        write_atomic(folder / ".gitignore", "*\n")
    return folder


@contextlib.contextmanager
def open_ledger(root: Path, create: bool = False) -> Iterator[Ledger]:
    """The project's ledger. Where it has none, an empty one in memory, unless `create`."""
    path = (runs_folder(root) if create else root / RUNS_FOLDER) / "runs.db"
    on_disk = create or (path.exists() and path.stat().st_size > 0)
    try:
        with contextlib.closing(
            sqlite3.connect(path if on_disk else ":memory:", timeout=10, isolation_level=None)
        ) as connection:
            ledger = Ledger(connection)
            ledger.migrate(path)
            yield ledger
    except sqlite3.Error as error:
        raise RalphError(
            f"the ledger {path} cannot be used ({error})",
            "check its permissions and the free disk space, or move it aside if it is damaged",
        ) from error
