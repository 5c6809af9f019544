"""Bounded reads, atomic writes and locks.

The Stop hook loads this on every stop of a loop, so it does without pathlib and typing.
"""

import codecs
import fcntl
import os
import stat
import time
from collections.abc import Callable

from ralph_check.system.errors import RalphError

AnyPath = str | os.PathLike[str]
MEGABYTE = 1024 * 1024
TEMPORARY_SUFFIX = ".ralph-tmp"
"""Ends the name of a file that is being written, which stays behind if its writer is killed."""
DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv")

_MARKED_ENCODINGS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class TextFile:
    """A file's text, with what it takes to save a changed text in the same encoding."""

    def __init__(self, text: str, mark: bytes = b"") -> None:
        self.text = text
        self._mark = mark

    def encode(self, text: str) -> bytes:
        """`text` as bytes, in this file's encoding and with its byte order mark."""
        return self._mark + text.encode(_MARKED_ENCODINGS.get(self._mark, "utf-8"), "surrogateescape")


def read_bytes(path: AnyPath, limit: int) -> bytes:
    """Read a regular file, refusing one past `limit` bytes before reading any of it."""
    try:
        found = os.stat(path)
        if not stat.S_ISREG(found.st_mode):
            raise RalphError(f"{path} is not a regular file", "name a file")
        if found.st_size > limit:
            raise RalphError(f"{path} is larger than the limit of {limit // MEGABYTE} MB", "make it smaller")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise RalphError(f"cannot read {path}: {error.strerror}", "check the path and its permissions") from error


def decode_text(data: bytes, errors: str = "replace") -> TextFile:
    """A file's bytes as text: UTF-8, or what its byte order mark announces."""
    mark = next((mark for mark in _MARKED_ENCODINGS if data.startswith(mark)), b"")
    return TextFile(data[len(mark) :].decode(_MARKED_ENCODINGS.get(mark, "utf-8"), errors), mark)


def read_file(path: AnyPath, limit: int = 8 * MEGABYTE, errors: str = "strict") -> TextFile:
    """A text file of at most `limit` bytes. Raises RalphError if it cannot be read or decoded."""
    try:
        return decode_text(read_bytes(path, limit), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RalphError(f"{path} is not UTF-8 text (line {line})", "save it as UTF-8") from error


def read_plan_file(path: AnyPath, limit: int) -> TextFile:
    """The same, where a byte that is not UTF-8 is kept, and is written back as it was."""
    return read_file(path, limit, "surrogateescape")


def edit_plan_file(path: AnyPath, limit: int, edit: Callable[[str], str]) -> None:
    """Change a plan's text in one write, under a lock. If `edit` changes nothing, the file is not written."""
    with lock_beside(path):
        file = read_plan_file(path, limit)
        if (text := edit(file.text)) != file.text:
            write_atomic(path, file.encode(text))


def line_end_of(text: str) -> str:
    """What to end a line with that is added to this text."""
    return "\r\n" if "\r\n" in text else "\n"


def read_text(path: AnyPath, limit: int = 8 * MEGABYTE) -> str:
    """A file's text with Unix line ends, for callers that never write it back."""
    return read_file(path, limit).text.replace("\r\n", "\n")


def read_tail(path: AnyPath, size: int) -> bytes:
    """The last `size` bytes of a regular file; nothing if there is no such file to read."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read(size)
    except OSError:
        return b""


def write_atomic(path: AnyPath, content: bytes | str) -> None:
    """Replace a file whole or not at all, keeping its mode and any link that leads to it."""
    target = os.path.realpath(path)
    temporary = f"{target}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}"
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(temporary, "xb") as file:
            if os.path.exists(target):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
            file.write(content if isinstance(content, bytes) else content.encode(errors="replace"))
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise RalphError(
            f"cannot write {path}: {error.strerror}", "check the folder's permissions and the free disk space"
        ) from error
    finally:
        if os.path.lexists(temporary):
            os.unlink(temporary)


class LockBusyError(RalphError):
    """Another process holds the lock."""


class Lock:
    """An exclusive lock on an existing file or folder, which the kernel frees if its holder dies.

    A file that is replaced atomically is guarded by locking its folder, so no lock file is left behind.
    """

    def __init__(self, path: AnyPath, wait: float = 10) -> None:
        self._path = path
        self._wait = wait

    def __enter__(self) -> None:
        self._descriptor = os.open(self._path, os.O_RDONLY)
        deadline = time.monotonic() + self._wait
        while True:
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    os.close(self._descriptor)
                    raise LockBusyError(
                        f"{self._path} is locked by another process", "let it finish and try again"
                    ) from None
                time.sleep(0.005)

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)


def lock_beside(path: AnyPath) -> Lock:
    """The lock that guards a file which is replaced atomically."""
    return Lock(os.path.dirname(os.path.realpath(path)))


def is_python_environment(folder: AnyPath) -> bool:
    """Whether a folder is a virtual environment or one of conda's, whatever its name."""
    return os.path.exists(f"{folder}/pyvenv.cfg") or os.path.exists(f"{folder}/conda-meta")


def holds_dependencies(folder: AnyPath) -> bool:
    """Whether this is a folder of installed packages, which works only in its place."""
    return os.path.basename(folder) in DEPENDENCY_FOLDERS or is_python_environment(folder)
