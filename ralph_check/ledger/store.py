"""The ledger: one SQLite file in a folder that ignores itself. This module opens and reads it."""

import contextlib
import os
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ralph_check.ledger.records import Iteration, Run, Terms
from ralph_check.ledger.rows import ANY_REQUEST, Row, iteration_in, run_in, storable, subject_key
from ralph_check.ledger.schema import is_outdated, migrate, reading_rows
from ralph_check.ledger.spare_links import put_back, was_deleted
from ralph_check.system.errors import LedgerError, RalphError
from ralph_check.system.files import Lock, LockBusyError, read_tail, write_atomic
from ralph_check.system.folders import make_private
from ralph_check.system.project import RUNS_FOLDER

LEDGER_FILE = f"{RUNS_FOLDER}/runs.db"
RUNNER_LOCK = f"{RUNS_FOLDER}/runner.pid"

R = TypeVar("R")


def unusable(path: Path, error: Exception) -> LedgerError:
    """The error for a ledger that SQLite or the file system refuses."""
    return LedgerError(
        f"the ledger {path} cannot be used ({error})",
        "check its permissions and the free disk space, or move it aside if it is damaged",
    )


class Ledger:
    """A project's runs and their iterations. Every method raises LedgerError for a row that it cannot read."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        connection.row_factory = sqlite3.Row
        self.connection = connection
        self.path = path

    def _select(self, decode: Callable[[Row], R], query: str, *values: object) -> list[R]:
        with reading_rows(self.path):
            return [decode(dict(row)) for row in self.connection.execute(query, values)]

    def _runs(self, condition: str, *values: object, most: int = -1) -> list[Run]:
        query = f"SELECT * FROM runs WHERE {condition} ORDER BY updated_at DESC, rowid DESC LIMIT ?"
        return self._select(run_in, query, *values, most)

    def _newest(self, condition: str, *values: object) -> Run | None:
        return next(iter(self._runs(condition, *values, most=1)), None)

    def run(self, run_id: str) -> Run | None:
        """The run with this id, if it is on record."""
        return self._newest("id = ?", storable(run_id))

    def holds(self, run_id: str) -> bool:
        """Whether a run with this id is on record. Its row, which can be large, is not read."""
        return self.connection.execute("SELECT 1 FROM runs WHERE id = ?", (storable(run_id),)).fetchone() is not None

    def open_runs(self) -> list[Run]:
        """The runs that have no ending on record, the most recently active first."""
        return self._runs("ending IS NULL")

    def latest(self) -> Run | None:
        """The most recently active run that nothing has resumed."""
        return next(iter(self.heads(1)), None)

    def last_on(self, terms: Terms) -> Run | None:
        """Our last run on the plan or the request of these terms, however long ago that was."""
        return self._newest("rowid = (SELECT max(rowid) FROM runs WHERE subject = ?)", subject_key(terms))

    def last_on_each_plan(self) -> list[Run]:
        """Our last run on each plan, and our last on any request. The most recently active comes first."""
        each = "SELECT max(rowid) FROM runs WHERE subject IS NOT NULL GROUP BY"
        return self._runs(f"rowid IN ({each} CASE WHEN subject LIKE ? THEN '' ELSE subject END)", ANY_REQUEST)

    def heads(self, most: int = -1) -> list[Run]:
        """The runs that nothing has resumed, the most recently active first."""
        return self._runs("id NOT IN (SELECT predecessor FROM runs WHERE predecessor IS NOT NULL)", most=most)

    def ids_beginning(self, start: str) -> list[str]:
        """The id of each run that begins so."""
        query = "SELECT id FROM runs WHERE substr(id, 1, length(?1)) = ?1"
        return [row["id"] for row in self.connection.execute(query, (storable(start),))]

    def added_after(self, run: Run) -> list[Run]:
        """The runs that were put on record after this one."""
        return self._runs("rowid > (SELECT rowid FROM runs WHERE id = ?)", run.id)

    def successor(self, run_id: str) -> Run | None:
        """The run that resumed this one, if any has."""
        return self._newest("predecessor = ?", run_id)

    def head(self, run_id: str) -> Run | None:
        """The run that carries this one on today, which is itself unless it has been resumed."""
        run = self.run(run_id)
        while run and (successor := self.successor(run.id)):
            run = successor
        return run

    def of_session(self, session_id: str) -> Run | None:
        """The latest run that a session has owned."""
        return self._newest("session_id = ?", storable(session_id))

    def chain(self, run: Run) -> list[Run]:
        """A run and those that it resumed, oldest first."""
        runs = [run]
        while runs[0].predecessor and (earlier := self.run(runs[0].predecessor)):
            runs.insert(0, earlier)
        return runs

    def recent(self, run_id: str, most: int = -1) -> list[Iteration]:
        """The last `most` iterations of one run, or all of them, oldest first."""
        query = "SELECT * FROM iterations WHERE run_id = ? ORDER BY number DESC LIMIT ?"
        return self._select(iteration_in, query, run_id, most)[::-1]

    def leading_to(self, entry: Iteration, most: int) -> list[Iteration]:
        """Those of its run's last `most` iterations that came before an entry, and then that entry, recorded or not."""
        return [*(each for each in self.recent(entry.run_id, most) if each.number < entry.number), entry]

    def history(self, run: Run) -> list[Iteration]:
        """Every iteration of a run and of those that it resumed."""
        return [entry for each in self.chain(run) for entry in self.recent(each.id)]

    def skips(self, run_id: str) -> dict[str, str]:
        """Why the run gave up on each story that it did, by the story's id."""
        return dict(self.connection.execute("SELECT story_id, reason FROM skips WHERE run_id = ?", (run_id,)))


def _is_in_place(folder: Path) -> bool:
    """Whether the folder of run records is there, once it has been put back if it was cleaned away."""
    if not (folder / ".gitignore").exists() or was_deleted(folder / Path(LEDGER_FILE).name):
        put_back(folder)
    return (folder / ".gitignore").exists()


def runs_folder(root: Path) -> Path:
    """The folder of run records, made if need be, which only its owner can read. Raises LedgerError if it cannot be."""
    folder = root / RUNS_FOLDER
    if not _is_in_place(folder):
        try:
            write_atomic(folder / ".gitignore", "*\n")
        except RalphError as error:
            raise LedgerError(error.cause, error.remedy) from error
    return make_private(folder)


def is_locked(path: Path) -> bool:
    """Whether some process holds the lock on a file."""
    try:
        with Lock(path, wait=0.05):
            return False
    except LockBusyError:
        return True
    except OSError:
        return False


def _may_rewrite(path: Path) -> bool:
    """Not under a runner that goes on writing the earlier format, and not where we can only read."""
    lock = path.with_name(Path(RUNNER_LOCK).name)
    return os.access(path, os.W_OK) and (not is_locked(lock) or read_tail(lock, 20) == str(os.getpid()).encode())


def _open(stack: contextlib.ExitStack, target: Path | str) -> sqlite3.Connection:
    return stack.enter_context(contextlib.closing(sqlite3.connect(target, timeout=10, isolation_level=None)))


@contextlib.contextmanager
def _connect(target: Path | str, path: Path) -> Iterator[Ledger]:
    try:
        with contextlib.ExitStack() as stack:
            connection = on_disk = _open(stack, target)
            if is_outdated(on_disk) and not _may_rewrite(path):
                connection = _open(stack, ":memory:")
                on_disk.backup(connection)
            migrate(connection, path)
            if connection is not on_disk:
                connection.execute("PRAGMA query_only = ON")
            yield Ledger(connection, path)
    except sqlite3.Error as error:
        raise unusable(path, error) from error


def empty_ledger() -> contextlib.AbstractContextManager[Ledger]:
    """A ledger in memory, which is forgotten when it is closed."""
    return _connect(":memory:", Path("in memory"))


def open_ledger(root: Path, create: bool = False) -> contextlib.AbstractContextManager[Ledger]:
    """The project's ledger. Where it has none, an empty one in memory, unless `create`."""
    path = root / LEDGER_FILE
    if create or _is_in_place(path.parent):
        runs_folder(root)
    if not create and (not path.exists() or path.stat().st_size == 0):
        return empty_ledger()
    return _connect(path, path)
