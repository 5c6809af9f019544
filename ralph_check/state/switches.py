"""Pausing, waking and removing a state file. Only the lifecycle does these."""

import os

from ralph_check.state.file import ERRORS_KEY, State
from ralph_check.system.files import lock_beside


def pause_state(path: str) -> None:
    """Make the hook let go at its next stop, and keep the file."""
    with lock_beside(path):
        state = State(path)
        state.save({state.dialect.key("active"): False})


def wake_state(path: str, owner: str) -> None:
    """Make the loop active again. With no `owner`, the first session that stops claims it."""
    with lock_beside(path):
        state = State(path)
        state.save({state.dialect.key("active"): True, state.dialect.key("session"): owner or None, ERRORS_KEY: None})


def remove_state(path: str) -> None:
    """Disarm the loop. A file that is gone already is no error."""
    if os.path.exists(path):
        with lock_beside(path):
            if os.path.exists(path):
                os.unlink(path)
