"""Pausing, waking and removing a state file. Only the lifecycle does these.

A function that takes a `State` leaves the file alone if it has gone, or has come to hold another loop.
"""

import contextlib
import os
from collections.abc import Iterator

from ralph_check.state.file import ERRORS_KEY, State
from ralph_check.system.files import lock_beside


@contextlib.contextmanager
def _locked(state: State) -> Iterator[State | None]:
    if not os.path.exists(state.path):
        yield None
        return
    with lock_beside(state.path):
        yield state.reread()


def pause_state(state: State) -> None:
    """Make the hook let go at its next stop, and keep the file."""
    with _locked(state) as now:
        if now:
            now.save({now.dialect.key("active"): False})


def wake_state(state: State, owner: str) -> None:
    """Make the loop active again. With no `owner`, the first session that stops claims it."""
    with _locked(state) as now:
        if now:
            now.save({now.dialect.key("active"): True, now.dialect.key("session"): owner or None, ERRORS_KEY: None})


def remove_state(state: State) -> None:
    """Disarm the loop."""
    with _locked(state) as now:
        if now:
            os.unlink(now.path)


def discard_state(path: str) -> None:
    """Remove a state file, whatever it holds. One that is gone already is no error."""
    with contextlib.suppress(FileNotFoundError), lock_beside(path):
        os.unlink(path)
