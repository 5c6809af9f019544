"""The ledger's tables, and bringing an older file up to date."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from ralph_check.ledger.codec import DAMAGE
from ralph_check.system.errors import LedgerError


def _rewrite_version_1(connection: sqlite3.Connection) -> None:
    from ralph_check.ledger.version_1 import rewrite_rows  # It is needed once in a ledger's life.

    rewrite_rows(connection)


# Entry n takes a ledger from version n to n + 1. A released entry is never edited; a change adds one.
MIGRATIONS: tuple[tuple[str | Callable[[sqlite3.Connection], None], ...], ...] = (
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
    (
        "ALTER TABLE runs ADD COLUMN subject TEXT",
        "ALTER TABLE runs ADD COLUMN evidence TEXT NOT NULL DEFAULT 'null'",
        "ALTER TABLE runs ADD COLUMN cause TEXT",
        "ALTER TABLE runs ADD COLUMN remedy TEXT",
        "ALTER TABLE runs ADD COLUMN verified INTEGER NOT NULL DEFAULT 0",
        _rewrite_version_1,
    ),
)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def is_outdated(connection: sqlite3.Connection) -> bool:
    """Whether a ledger is in an earlier format."""
    return 0 < _version(connection) < len(MIGRATIONS)


@contextlib.contextmanager
def reading_rows(path: Path) -> Iterator[None]:
    """Raise LedgerError for a damaged row of the ledger at this path."""
    try:
        yield
    except DAMAGE as error:
        raise LedgerError(f"the ledger {path} holds a row that cannot be read ({error})", "move it aside") from error


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Apply the migrations that a ledger lacks, all or none. Raises LedgerError for one from a later release."""
    version = _version(connection)
    if version > len(MIGRATIONS):
        raise LedgerError(f"{path} has format version {version}, from a later release", "upgrade ralph-check")
    if version == len(MIGRATIONS):
        return
    if version == 1:
        from ralph_check.ledger.version_1 import erase_secrets

        # This comes first, since nothing would come back to it once the version has been raised.
        erase_secrets(connection)
    connection.execute("BEGIN IMMEDIATE")
    with connection, reading_rows(path):
        # Read again, since another process may have migrated it while we waited for the lock.
        for migration in MIGRATIONS[_version(connection) :]:
            for step in migration:
                if isinstance(step, str):
                    connection.execute(step)
                else:
                    step(connection)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    if version == 1:
        # A page that was split may still hold part of a row as it was.
        with contextlib.suppress(sqlite3.OperationalError):
            connection.execute("VACUUM")
