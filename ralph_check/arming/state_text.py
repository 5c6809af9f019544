"""The text of a new state file, and the session that it names."""

import re
import time

from ralph_check.hosts.host import Host
from ralph_check.ledger.records import Run
from ralph_check.state.dialect import Dialect
from ralph_check.state.fields import Value
from ralph_check.state.file import RUN_KEY
from ralph_check.system.errors import RalphError


def session_id(host: Host, given: str | None) -> str:
    """The real id, or nothing. Under a placeholder, every hook would take the loop for another session's."""
    found = (host.session_here() if given is None else given).strip()
    if found and (
        not re.fullmatch(r"[\w.-]{1,200}", found) or found.lower() in ("null", "none", "unknown", "session_id")
    ):
        raise RalphError(
            f"{found!r} is not a session id", "give the real one, or none so that the first session claims the loop"
        )
    return found


def state_text(dialect: Dialect, run: Run, prompt: str, iteration: int) -> str:
    """The state file that arms a run at this iteration."""
    values: dict[str, Value] = {}
    if "active" in dialect.keys:
        values["active"] = True
    values["iteration"] = iteration
    if run.session_id:
        values["session"] = run.session_id
    values["max_iterations"] = run.terms.max_iterations
    values["promise"] = run.terms.phrase
    values["started_at"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run.started_at))
    if "prompt" in dialect.keys:
        values["prompt"] = prompt
    return dialect.write(values, prompt, own={RUN_KEY: run.id})
