"""Pausing, waking and cancelling an armed loop."""

import contextlib

from ralph_check.arming.launch import keep_copy
from ralph_check.ledger.records import LOOP
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.adoption import keep_on_record
from ralph_check.loop.status import Status, current_status
from ralph_check.loop.step import end_run
from ralph_check.state.file import states_on_disk
from ralph_check.state.switches import pause_state, remove_state, wake_state
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project


def pause(project: Project) -> str:
    with open_ledger(project.root) as ledger:
        status = current_status(project, ledger)
    if not status or not status.state or status.ending:
        raise RalphError("no loop is armed here", "there is nothing to pause; ralph-check cancel interrupts a runner")
    if not status.run.terms.pausable:
        raise RalphError(
            "this loop's hook does not honour active: false, as the probe measured", "cancel it, and resume it later"
        )
    pause_state(status.state.path)
    unknown = "" if status.state.run_id else ", if its hook honours active: false"
    return f"the loop lets go at its next stop{unknown}; ralph-check resume carries it on"


def wake(project: Project, status: Status, session: str) -> str | None:
    """Carry a loop on in place, if it needs no new launch: it was only paused, or another tool armed it."""
    state = status.state
    if not state or status.ending or status.run.kind != LOOP:
        return None
    only_paused = status.status == "paused" and session in ("", state.owner)
    if state.run_id and not only_paused:
        return None
    owner = state.owner if only_paused else session
    wake_state(state.path, owner)
    return (
        f"the loop is active at iteration {state.iteration}; "
        "send its session any message, and it goes on from the next stop"
    )


def cancel_loop(project: Project) -> str:
    on_disk = states_on_disk(project.root)
    if not on_disk:
        raise RalphError("no loop is armed here", "there is nothing to cancel")
    complaint = ""
    # A state file or a ledger that cannot be read must not keep a loop from being cancelled.
    with contextlib.suppress(RalphError):
        for path, content in on_disk.items():
            keep_copy(project.root, path, content)
        with open_ledger(project.root, create=True) as ledger:
            if status := current_status(project, ledger):
                keep_on_record(ledger, status)
                complaint = end_run(project, ledger, status.run, "cancelled", "a person cancelled it")
    for path in on_disk:
        remove_state(path)
    return f"the loop is disarmed, and its history is kept{complaint and '; '}{complaint}"
