"""`log`: what the agent said."""

from collections.abc import Iterator

import click

from ralph_check.cli import options
from ralph_check.cli.catching_up import caught_up
from ralph_check.ledger.agent_logs import said_in, said_in_unfinished
from ralph_check.ledger.records import Run
from ralph_check.loop.lifecycle import Lifecycle
from ralph_check.reports.documents import JsonObject
from ralph_check.reports.response import Response
from ralph_check.system.errors import RalphError
from ralph_check.system.text import counted, one_line, printable, some_of


def _chosen_run(lifecycle: Lifecycle, run_id: str | None) -> Run:
    ledger, current = lifecycle.ledger, lifecycle.survey().current
    if current is None:
        root = lifecycle.project.root
        raise RalphError(f"no run is on record in {root}", "start one with ralph-check arm or ralph-check run")
    run = ledger.run(run_id) if run_id else current.run
    if run is None:
        latest = some_of([each.id for each in ledger.recent_runs(5)])
        raise RalphError(f"no run has the id {run_id}", f"name one that is on record, such as: {latest}")
    return run


def _entries(lifecycle: Lifecycle, run: Run) -> Iterator[JsonObject]:
    root = lifecycle.project.root
    for launch in lifecycle.ledger.chain(run):
        for entry in lifecycle.ledger.recent(launch.id):
            text = said_in(root, launch.id, entry.number) or entry.last_words
            yield {"iteration": entry.number, "story": entry.attempt.story if entry.attempt else None, "text": text}
        yield from ({"iteration": None, "story": None, "text": text} for text in said_in_unfinished(root, launch.id))


def _shown(entry: JsonObject) -> str:
    heading = f"iteration {entry['iteration']}" if entry["iteration"] else "an iteration that did not finish"
    if entry["story"]:
        heading += f", {one_line(entry['story'])}"
    lines = printable(entry["text"]).splitlines() or ["(nothing)"]
    return "\n".join([f"{heading}:", *(f"  {line}" for line in lines)])


@click.command("log", epilog=options.example("log", "log --json"))
@click.argument("run", required=False)
@options.as_json
def log_command(run: str | None, as_json: bool) -> Response:
    """Show what the agent said in each iteration.

    RUN is the id of an earlier run. Of a Stop-hook loop, only the last words of each turn are kept.
    """
    with caught_up(options.project_here()) as lifecycle:
        chosen = _chosen_run(lifecycle, run)
        entries = list(_entries(lifecycle, chosen))
    action = f"{counted(len(entries), 'iteration')} of the run {chosen.id}"
    return Response("ok", action, text="\n".join(map(_shown, entries)), fields={"id": chosen.id, "iterations": entries})
