"""`report`, `history` and `log`: what happened in a run."""

from collections.abc import Iterator

import click

from ralph_check.cli import options
from ralph_check.cli.catching_up import caught_up
from ralph_check.ledger.agent_logs import said_in, said_in_unfinished
from ralph_check.loop.lifecycle import Lifecycle
from ralph_check.loop.status import Status, status_reason
from ralph_check.reports.documents import listed_document, summary_document
from ralph_check.reports.response import Response
from ralph_check.reports.run_lines import history_text
from ralph_check.reports.run_markdown import run_markdown
from ralph_check.reports.run_page import run_page
from ralph_check.reports.run_text import report_text
from ralph_check.reports.run_verdict import status_action
from ralph_check.summary.history import chosen_status, listed_runs
from ralph_check.summary.run import summarise
from ralph_check.system.documents import JsonObject
from ralph_check.system.files import write_atomic
from ralph_check.system.text import counted, one_line, printable

_RUNS_LISTED = 20


@click.command(
    "report", epilog=options.example("report", "report --html overnight.html", "report 3f9a --markdown pull-request.md")
)
@click.argument("run", required=False)
@options.shared("html", type=options.FILE)
@click.option("--markdown", type=options.FILE, help="Write it as markdown too, for a pull request or a CI summary.")
@options.combined(options.verbose, options.as_json)
def report_command(run: str | None, html: str | None, markdown: str | None, verbose: bool, as_json: bool) -> Response:
    """Say what a run did, story by story, and what needs a person.

    RUN is the id of an earlier run, or the start of one. The default is the latest.
    """
    project = options.project_here()
    with caught_up(project) as lifecycle:
        status = chosen_status(project, lifecycle.ledger, run)
        summary = summarise(project, lifecycle.ledger, status)
    lines = [report_text(summary, verbose)]
    for path, render in ((html, run_page), (markdown, run_markdown)):
        if path:
            write_atomic(path, render(summary))
            lines.append(f"wrote {path}")
    action = status_action(status) if summary.is_latest else f"{status_reason(status)}; a later run has begun since"
    return Response(status.verdict, action, text="\n".join(lines), fields=summary_document(summary))


@click.command("history", epilog=options.example("history", "history --json"))
@options.combined(options.verbose, options.as_json)
def history_command(verbose: bool, as_json: bool) -> Response:
    """List the runs on record, newest first.

    A run and its resumes count as one. Without -v or --json, the last 20 are shown.
    """
    project = options.project_here()
    with caught_up(project) as lifecycle:
        runs = listed_runs(project, lifecycle.ledger, -1 if verbose or as_json else _RUNS_LISTED + 1)
    fields = {"runs": list(map(listed_document, runs))}
    if not runs:
        return Response("no_run", "nothing has run here; start with ralph-check arm or ralph-check run", fields=fields)
    shown = runs if verbose or as_json else runs[:_RUNS_LISTED]
    count = counted(len(runs), "run") if shown == runs else f"the last {len(shown)} runs (-v lists all)"
    return Response("ok", f"{count}; ralph-check report RUN opens one", text=history_text(shown), fields=fields)


def _entries(lifecycle: Lifecycle, status: Status) -> Iterator[JsonObject]:
    root = lifecycle.project.root
    for launch in lifecycle.ledger.chain(status.run):
        for entry in (each for each in status.iterations if each.run_id == launch.id):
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

    RUN is the id of an earlier run, or the start of one. Of a Stop-hook loop, only the last words of each turn are
    kept.
    """
    with caught_up(options.project_here()) as lifecycle:
        status = chosen_status(lifecycle.project, lifecycle.ledger, run)
        entries = list(_entries(lifecycle, status))
    fields = {"id": status.run.id, "iterations": entries}
    action = f"{counted(len(entries), 'iteration')} of the run {status.run.id}"
    return Response("ok", action, text="\n".join(map(_shown, entries)), fields=fields)
