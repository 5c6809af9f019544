"""Every command in every state, against the table in docs/architecture.md."""

import contextlib
import os
import re

import pytest

from tests.support import outside
from tests.support.agents import EDIT, kill_runner_at_work, live_runner, run
from tests.support.commands import (
    LEDGER,
    announce_endings,
    announced,
    arm_unprobed,
    cli,
    cli_json,
    open_rows,
    query_ledger,
    stop,
    write_prd,
)

HANGS_ONCE = ("[ -e ../up ] || { touch ../up; sleep 781; }; echo x >> churn", "-i", "2")


def api_error():
    stop(command="ralph-check-hook", hook_event_name="StopFailure", error="overloaded")


SET_UPS = {
    "No run": [],
    "Loop, running": [arm_unprobed],
    "Loop, interrupted": [arm_unprobed, api_error],
    "Loop, paused": [arm_unprobed, lambda: cli("pause")],
    "Runner, running": [],
    "Runner, interrupted": [lambda: kill_runner_at_work(*HANGS_ONCE)],
    "Stopped": [arm_unprobed, lambda: cli("cancel")],
    "Complete": [lambda: run(EDIT)],
    "Closed": [lambda: run("true", "-i", "1"), lambda: cli("cancel", "--force")],
}
COMMANDS = {
    "arm": ["arm", "--yes", "--replace", "--allow-unsafe-hook"],
    "run": ["run", "-a", "true", "-i", "1"],
    "pause": ["pause"],
    "resume": ["resume", "--allow-unsafe-hook"],
    "cancel": ["cancel"],
    "skip": ["skip", "US-1", "--reason", "vague"],
}


def documented_table():
    page = (outside.REPOSITORY / "docs/architecture.md").read_text(encoding="utf-8")
    lines = re.search(r"(?m)^\| State \|.*\n(\|.*\n)+", page)[0].splitlines()
    header, _, *rows = [[cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines]
    return {(row[0], command): cell for row in rows for command, cell in zip(header[1:], row[1:], strict=True)}


def rows():
    return query_ledger("SELECT predecessor, ending FROM runs ORDER BY rowid") if os.path.exists(LEDGER) else []


def what_happened(response, before, after):
    """The table's word for it."""
    if response["verdict"] in ("could_not_run", "not_ready"):
        assert after == before
        return "refused"
    if len(after) > len(before):
        if after[-1][0]:
            return "resumed"
        was_open = any(ending is None for _, ending in before)
        return "replaced" if was_open and after[-2][1] == "abandoned" else "launched"
    if response["verdict"] == "ok":
        assert query_ledger("SELECT story_id FROM skips") == [("US-1",)]
        return "skipped"
    status = cli_json("status")
    return status["ending"] or status["status"]


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("state", SET_UPS)
def test_a_command_does_what_the_table_says(state, command):
    write_prd()
    announce_endings()
    for set_up in SET_UPS[state]:
        set_up()
    with live_runner(*HANGS_ONCE) if state == "Runner, running" else contextlib.nullcontext():
        before = rows()
        response = cli_json(*COMMANDS[command])
        after = rows()
        assert what_happened(response, before, after) == documented_table()[state, command]
    assert open_rows() <= 1
    # Every ending is announced once. A run that was still open when it was resumed has not ended.
    was_handed_over = len(after) > len(before) and after[-1][0] and before[-1][1] is None
    endings = [ending for _, ending in after if ending]
    assert announced() == (endings[1:] if was_handed_over else endings)
