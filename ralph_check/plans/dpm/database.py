"""Getting a private, in-memory copy of a DPM database or dump.

DPM's server has no busy timeout, so even a read lock fails its writes. We therefore take no lock at all.
"""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from ralph_check.plans.dpm import SIZE_LIMIT
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes, read_file

RESTORE = "restore it from git, or have DPM publish it again"

_MAGIC = b"SQLite format 3\0"
_LOCK_BYTES_AT, _LOCK_BYTES = 0x40000000, 512
_WAIT_FOR_WRITER_SECONDS = 3
_WORK_SECONDS = 30


def is_database(path: Path) -> bool:
    """Whether a file is a SQLite database, as opposed to a dump."""
    if not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC
    return False


def _version_at_rest(path: Path) -> tuple[object, ...] | None:
    """What changes whenever the database does, or None while a writer is at work."""
    with path.open("rb", buffering=0) as file:
        header = file.read(100)
        file.seek(_LOCK_BYTES_AT)
        try:
            # This only asks whether a writer holds SQLite's lock bytes.
            os.lockf(file.fileno(), os.F_TEST, _LOCK_BYTES)
        except (BlockingIOError, PermissionError):
            return None
        found = os.fstat(file.fileno())
    with contextlib.suppress(FileNotFoundError), open(f"{path}-journal", "rb") as journal:
        if journal.read(1).strip(b"\0"):
            return None
    return header, found.st_ino, found.st_size, found.st_mtime_ns


def _steady_bytes(path: Path) -> bytes:
    deadline = time.monotonic() + _WAIT_FOR_WRITER_SECONDS
    while True:
        before = _version_at_rest(path)
        if before:
            data = read_bytes(path, SIZE_LIMIT)
            if _version_at_rest(path) == before:
                return data
        if time.monotonic() > deadline:
            raise RalphError(
                f"{path} is locked: a write has been under way for {_WAIT_FOR_WRITER_SECONDS} s, or left its journal",
                "let the writer finish, or restart DPM's server so that it rolls the write back",
            )
        time.sleep(0.0005)


def _copy_database(path: Path, copy: sqlite3.Connection) -> None:
    real = path.resolve()
    data = _steady_bytes(real)
    if data[18:20] == b"\2\2" and os.path.exists(f"{real}-wal"):
        # Newer rows are in the write-ahead log, and in that mode a reader holds up no writer.
        with contextlib.closing(sqlite3.connect(f"{real.as_uri()}?mode=ro", uri=True)) as live:
            live.backup(copy)
    else:
        # A database in memory cannot be in write-ahead mode, which these two bytes may announce.
        copy.deserialize(data if data[18:20] == b"\1\1" else data[:18] + b"\1\1" + data[20:])
    if (report := copy.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(report)


def _load_dump(path: Path, copy: sqlite3.Connection) -> None:
    script = read_file(path, SIZE_LIMIT).text
    # A checkout on Windows converts every line end. Otherwise a CRLF is part of a text, and of its hash.
    if script.partition("\n")[0].endswith("\r"):
        script = script.replace("\r\n", "\n")
    attached = []

    def authorize(action: int, first: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_ATTACH:
            attached.append(first)
            return sqlite3.SQLITE_DENY
        # Triggers would clear marks as rows load, and a pragma could move temporary files to disk.
        ignored = (sqlite3.SQLITE_CREATE_TRIGGER, sqlite3.SQLITE_PRAGMA)
        return sqlite3.SQLITE_IGNORE if action in ignored else sqlite3.SQLITE_OK

    copy.execute("PRAGMA temp_store = MEMORY")
    copy.execute(f"PRAGMA max_page_count = {2 * SIZE_LIMIT // 4096}")
    copy.set_authorizer(authorize)
    try:
        copy.executescript(script)
    except (sqlite3.Error, ValueError, MemoryError) as error:
        if attached:
            raise RalphError(f"{path} tries to attach a file, which no DPM dump does", RESTORE) from error
        raise RalphError(f"{path} is neither a database nor a whole SQL dump ({str(error)[:200]})", RESTORE) from error
    copy.set_authorizer(None)


@contextlib.contextmanager
def private_copy(path: Path) -> Iterator[sqlite3.Connection]:
    """A database or dump, loaded into memory. Raises RalphError if it is locked, torn or damaged."""
    with contextlib.closing(sqlite3.connect(":memory:")) as copy:
        copy.text_factory = lambda data: data.decode(errors="replace")
        copy.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 64 * MEGABYTE)
        deadline = time.monotonic() + _WORK_SECONDS
        copy.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        try:
            (_copy_database if is_database(path) else _load_dump)(path, copy)
            yield copy
        # Damage can leave bytes that are not text in SQLite's own message.
        except (sqlite3.Error, UnicodeDecodeError, MemoryError) as error:
            raise RalphError(f"{path} is torn or damaged ({str(error)[:200]})", RESTORE) from error
