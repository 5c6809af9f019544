"""The text of a new state file, and the session that it names."""

import re
import time
from pathlib import Path

from ralph_check.hosts.host import Host
from ralph_check.ledger.records import Run
from ralph_check.state.dialect import STANDARD_DIALECTS, Dialect, filled
from ralph_check.state.fields import Value
from ralph_check.state.file import RUN_KEY
from ralph_check.system.errors import RalphError
from ralph_check.system.text import timestamp


def session_id(host: Host, given: str | None) -> str:
    """The real id, or nothing. Under a placeholder, every hook would take the loop for another session's."""
    found = (host.sessions.id_here() if given is None else given).strip()
    is_placeholder = found.lower() in ("null", "none", "unknown", "session_id")
    if is_placeholder or not re.fullmatch(r"[\w.-]{0,200}", found):
        raise RalphError(
            f"{found!r} is not a session id",
            "give the real id, or leave it out so that the first session to end a turn takes the loop",
        )
    return found


def placeholder_values(dialect: Dialect, host: Host, root: Path, session: str, needs_owner: bool) -> dict[str, Value]:
    """What a dialect's placeholders stand for here. Raises RalphError if it needs one that only a session knows."""
    values: dict[str, Value] = {"project": str(root), "session": session, "pid": host.sessions.client_process_here()}
    values["transcript"] = str(host.folders.transcript_path(session, host.folders.places(root))) if session else ""
    needed = [name for name in values if dialect.needs(name) or (needs_owner and name == "session")]
    if lacking := [name for name in needed if not values[name]]:
        remedy = "run arm from inside the session" + ("" if "pid" in lacking else ", or pass --session-id")
        raise RalphError(
            f"the hook needs the loop's {lacking[0]} in {dialect.file}, and that is not known here", remedy
        )
    return values


def placed(dialect: Dialect, values: dict[str, Value]) -> Dialect:
    """The dialect with the placeholders in its paths and texts filled in."""
    values = {"started_at": timestamp(), **values}
    return dialect.changed(
        file=filled(dialect.file, values),
        announcement=filled(dialect.announcement, values),
        companions={filled(file, values): filled(text, values) for file, text in dialect.companions.items()},
    )


def state_text(dialect: Dialect, run: Run, prompt: str, iteration: int, placeholders: dict[str, Value]) -> str:
    """The state file that arms a run at this iteration."""
    values: dict[str, Value] = {
        "active": True,
        "iteration": iteration,
        "session": run.session_id,
        "max_iterations": run.terms.max_iterations,
        "promise": run.terms.phrase,
        "started_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run.started_at)),
        "prompt": prompt,
        **placeholders,
    }
    # Another hook's script may die where it finds no such key, while the standard dialects' hooks need none.
    if not run.session_id and dialect.name in STANDARD_DIALECTS:
        del values["session"]
    # We need an owner and a start even in a dialect that has neither.
    own = {dialect.key(role): values[role] for role in ("session", "started_at") if values.get(role)}
    return dialect.write(values, prompt, own={**own, RUN_KEY: run.id})
