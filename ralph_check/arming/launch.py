"""Writing the state file and its ledger row."""

import os
import re
import time
from pathlib import Path

from ralph_check.hosts.host import Host
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import open_ledger, runs_folder
from ralph_check.loop.adoption import Earlier, adopt, close_unfinished
from ralph_check.state.dialect import Dialect
from ralph_check.state.fields import Value
from ralph_check.state.file import RUN_KEY, states_on_disk
from ralph_check.system.errors import RalphError
from ralph_check.system.files import lock_beside, write_atomic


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


def keep_copy(root: Path, path: str, content: bytes) -> None:
    """A state file holds someone's prompt, so the last one that we replace or remove is kept."""
    write_atomic(runs_folder(root) / f"previous-{os.path.basename(path)}", content)


def launch(root: Path, run: Run, text: str, replacing: dict[str, bytes], earlier: Earlier | None, resume: bool) -> None:
    """The row comes first. Killed in between, we leave a run with no state file, which reads as abandoned."""
    path = root / run.terms.state_file
    path.parent.mkdir(exist_ok=True)
    with lock_beside(path), open_ledger(root, create=True) as ledger:
        with ledger.transaction():
            if earlier and resume:
                adopt(ledger, earlier, run)
            else:
                ledger.add(run)
            if states_on_disk(root).keys() - replacing.keys():
                raise RalphError("another loop was armed here in the meantime", "see ralph-check status")
        for old, content in replacing.items():
            keep_copy(root, old, content)
        write_atomic(path, text)
        for old in replacing.keys() - {str(path)}:
            Path(old).unlink(missing_ok=True)
        # Last, so that a loop whose file we did not get to replace still runs.
        if earlier and not resume:
            close_unfinished(ledger, earlier.status, "a new run was armed in its place")
