"""Gemini's rule for an administrator's files: nobody but root may be able to change one, or the way to it."""

import os
import shlex
import stat
from pathlib import Path

_OR_MOVE = "or move the file to a folder such as /etc/gemini-cli"


def _fault(path: Path) -> str:
    found, quoted = path.stat(), shlex.quote(str(path))
    if path.is_symlink() and path.lstat().st_uid != 0:
        return f"the link {path} is not owned by root; run sudo chown -h root {quoted}"
    if found.st_uid != 0:
        return f"{path} is not owned by root; run sudo chown root {quoted}, {_OR_MOVE}"
    if found.st_mode & stat.S_ISVTX and found.st_mode & stat.S_IWOTH:
        # Gemini makes no exception for a folder such as /tmp, and closing that one would break the machine.
        return f"others can write to {path}; move the file to a folder such as /etc/gemini-cli"
    if found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return f"its group or others can write to {path}; run sudo chmod go-w {quoted}, {_OR_MOVE}"
    return ""


def why_skipped(path: Path) -> str:
    """Why Gemini skips a system settings file, with the remedy; empty if it reads it, or there is none."""
    if not os.path.exists(path):
        return ""
    spelt, real = Path(os.path.abspath(path)), Path(os.path.realpath(path))
    try:
        # The outermost fault comes first, since mending one below it would not help.
        steps = [*reversed(spelt.parents), spelt, *reversed(real.parents), real]
        fault = next(filter(None, map(_fault, steps)), "" if real.is_file() else "it is not a file; remove it")
    except OSError as error:
        fault = f"{error.filename} cannot be examined ({error.strerror}); check its permissions"
    return fault and f"Gemini skips the system settings in {path}, since {fault}"
