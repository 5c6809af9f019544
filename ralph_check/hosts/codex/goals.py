"""Codex's own goals. While a session has an active one, the client starts turn after turn, and no hook can stop it."""

import contextlib
import sqlite3

from ralph_check.hosts.codex.client_settings import codex_home
from ralph_check.system.text import one_line


def goal_warning(session: str) -> str:
    """A warning if a session has an active goal; empty if it has none, or if the client's records cannot be read."""
    for path in sorted(codex_home().glob("goals_*.sqlite"), reverse=True):
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=1)) as database,
        ):
            query = "SELECT objective FROM thread_goals WHERE thread_id = ? AND status = 'active'"
            for (objective,) in database.execute(query, (session,)):
                return (
                    f'this session\'s Codex goal "{one_line(str(objective), 60)}" will outlive the loop, '
                    "since no hook can end a goal; end it with /goal clear"
                )
    return ""
