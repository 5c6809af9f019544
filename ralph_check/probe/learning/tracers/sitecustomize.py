"""A hook's Python loads this at its start. It records each file that is looked for, as bash would trace it."""

from __future__ import annotations

import os
import sys
from typing import Any

_trace = os.open(os.environ["RALPH_CHECK_TRACE"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
_stat = os.stat


def _record(path: object) -> None:
    if isinstance(path, (str, os.PathLike)):
        os.write(_trace, os.fsencode(f"+ test -e '{os.path.abspath(path)}'\n"))


def _recording_stat(path: Any, *arguments: Any, **options: Any) -> os.stat_result:
    _record(path)
    return _stat(path, *arguments, **options)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "glob.glob" or (event == "open" and not arguments[2] & os.O_CREAT):
        _record(arguments[0])
    elif event == "pathlib.Path.glob":
        _record(os.path.join(arguments[0], arguments[1]))
    elif event in ("os.listdir", "os.scandir"):
        _record(arguments[0])
    elif event == "socket.getaddrinfo":
        os.write(_trace, os.fsencode(f"+ connect tcp://{arguments[0]}\n"))
    elif event == "subprocess.Popen":
        os.write(_trace, os.fsencode(f"+ {arguments[0]} ...\n"))


os.stat = _recording_stat
sys.addaudithook(_audit)
