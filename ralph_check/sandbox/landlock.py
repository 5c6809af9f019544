"""Keeping a command from writing to some folders with Landlock, which needs no namespace and no privilege.

Landlock only grants, and a grant covers all that lies below. So a folder is protected by granting everything beside
it and beside each folder above it. No entry can then be added to those folders themselves, or removed from them.

This file is also the program that starts the command, so it uses the standard library alone.
"""

import contextlib
import ctypes
import os
import signal
import struct
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

# From linux/landlock.h and linux/prctl.h. The calls have these numbers on every common architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION = _PATH_BENEATH = 1
_SET_NO_NEW_PRIVILEGES = 38
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_ENTRIES = sum(1 << bit for bit in range(4, 14))


def _call(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments)]
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), "Landlock refused")
    return result


def version() -> int:
    """That of the kernel's Landlock; 0 if there is none."""
    if sys.platform != "linux" or not os.path.isdir("/proc/self"):
        return 0
    try:
        return _call(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def restricted(read_only: Iterable[Path], writable: Iterable[Path]) -> tuple[str, ...]:
    """The words before a command that cannot write to some folders, except for those that are `writable`.

    There are none before version 2, under which no file could be moved from one folder to another.
    """
    if version() < 2:
        return ()
    return (sys.executable, "-I", "-S", __file__, *map(str, read_only), "--", *map(str, writable), "--")


def _beside(read_only: Collection[Path]) -> Iterator[Path]:
    above = {folder for path in read_only for folder in path.parents}
    for folder in above:
        with contextlib.suppress(OSError):
            # A link may lead into a protected folder, and whatever else it leads to is granted by its own path.
            yield from (each for each in folder.iterdir() if each not in {*above, *read_only} and not each.is_symlink())


def _restrict(granted: Iterable[Path]) -> None:
    for_files = _WRITE_FILE | _TRUNCATE if version() >= 3 else _WRITE_FILE
    for_folders = for_files | _CHANGE_ENTRIES
    ruleset = _call(_CREATE_RULESET, struct.pack("=Q", for_folders), 8, 0)
    for path in granted:
        # It may have gone since it was listed.
        with contextlib.suppress(OSError):
            descriptor = os.open(path, os.O_PATH)
            try:
                rule = struct.pack("=Qi", for_folders if path.is_dir() else for_files, descriptor)
                _call(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
            finally:
                os.close(descriptor)
    ctypes.CDLL(None).prctl(*map(ctypes.c_ulong, (_SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    _call(_RESTRICT_SELF, ruleset, 0)


def _main(words: list[str]) -> None:
    first = words.index("--")
    second = words.index("--", first + 1)
    read_only, writable, command = words[:first], words[first + 1 : second], words[second + 1 :]
    _restrict([*_beside(set(map(Path, read_only))), *map(Path, writable)])
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    _main(sys.argv[1:])
