"""`report`, `history` and `log`: what happened in a run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click

from ralph_check.cli import options
from ralph_check.cli.options import caught_up
from ralph_check.ledger.agent_logs import said_in, said_in_unfinished
from ralph_check.loop.runs.foreign_runs import latest_status
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.loop.runs.status import Status, status_reason
from ralph_check.plans.model import COMPLETE, Story
from ralph_check.plans.scope import matching_stories
from ralph_check.reports.branches.branch_response import Outputs, write_outputs
from ralph_check.reports.json_documents import branch_document, listed_document, summary_document
from ralph_check.reports.outlines.branch_outline import branch_action, branch_outline
from ralph_check.reports.outlines.outline import ReportOutline
from ralph_check.reports.outlines.run_outline import run_outline
from ralph_check.reports.outlines.story_outline import titling
from ralph_check.reports.response import Response
from ralph_check.reports.texts.report_text import report_text
from ralph_check.reports.texts.run_lines import history_text, local_time
from ralph_check.reports.texts.run_verdict import status_action
from ralph_check.reports.texts.story_text import story_text
from ralph_check.review.decisions import require_unchanged, review_since_last_run, reviewed_story
from ralph_check.summary.branch_summary import summarise_branch
from ralph_check.summary.history import chosen_status, listed_runs
from ralph_check.summary.run_summary import summarise
from ralph_check.summary.story_summaries import StorySummary
from ralph_check.system.documents import JsonObject
from ralph_check.system.errors import UsageError
from ralph_check.system.text import counted, one_line, printable, some_of
from ralph_check.vocabulary import RunState

_RUNS_LISTED = 20


def _one_story(outline: ReportOutline, fields: JsonObject, story: StorySummary) -> tuple[ReportOutline, JsonObject]:
    shown = [each for each in outline.stories if each.id == story.id][:1]
    if not shown:
        raise UsageError(f"{story.label} was done before any run, so nothing is known of it", "name another story")
    diff = "".join(each.text for each in shown[0].patches())
    fields = fields | {
        "stories": [each | {"diff": diff} for each in fields["stories"] if each["id"] == story.id][:1],
        "review": [each for each in fields["review"] if each["story"] == story.id],
    }
    return outline._replace(first={}, in_brief={}, stories=shown, last={}, points=(), iterations=()), fields


def _named(stories: Sequence[StorySummary], token: str) -> StorySummary | None:
    by_story = {Story(each.id, each.ref, each.number, each.title, COMPLETE): each for each in stories}
    return next((by_story[story] for story in matching_stories(list(by_story), token)), None)


class _Report(NamedTuple):
    response: Response
    outline: ReportOutline
    stories: Sequence[StorySummary]


def _of_run(lifecycle: Lifecycle, run: str | None) -> _Report:
    status = chosen_status(lifecycle.project, lifecycle.ledger, run)
    summary = summarise(lifecycle.project, lifecycle.ledger, status)
    action = status_action(status) if summary.is_latest else f"{status_reason(status)}; a later run has begun since"
    response = Response(status.verdict, titling(summary.stories)(action), fields=summary_document(summary))
    return _Report(response, run_outline(summary), summary.stories)


def _of_last_review(lifecycle: Lifecycle, story: str | None) -> _Report | None:
    """A bare `report` is of a run wherever there is one."""
    review = review_since_last_run(lifecycle)
    if review is None:
        return None
    if latest_status(lifecycle.project, lifecycle.ledger) and not (story and reviewed_story(review, story)):
        return None
    require_unchanged(lifecycle.project.root, review)
    summary = summarise_branch(lifecycle.project.root, review)
    as_of = f"This is the review of {local_time(review.at)}."
    outline = branch_outline(summary)
    response = Response(summary.answer.merge, branch_action(summary), fields=branch_document(summary))
    return _Report(response, outline._replace(facts=[as_of, *outline.facts]), summary.stories)


@click.command(
    "report",
    epilog=options.example(
        "report", "report --story US-002", "report --html overnight.html", "report 3f9a --markdown pull-request.md"
    ),
)
@click.argument("run", required=False)
@click.option("--story", metavar="STORY", help="Only this story: its criteria, findings, tests and diff.")
@options.combined(options.shared("html", type=options.FILE), options.shared("markdown", type=options.FILE))
@options.combined(options.verbose, options.as_json)
def report_command(
    run: str | None, story: str | None, html: str | None, markdown: str | None, verbose: bool, as_json: bool
) -> Response:
    """Say what a run did, story by story, and what needs a person.

    RUN is the id of an earlier run, or the start of one. The default is the latest, or else the last review.
    """
    with caught_up(options.project_here()) as lifecycle:
        response, outline, stories = (None if run else _of_last_review(lifecycle, story)) or _of_run(lifecycle, run)
    if story is None:
        text = report_text(outline, verbose)
    elif named := _named(stories, story):
        outline, fields = _one_story(outline, response.fields or {}, named)
        text, response = story_text(outline.stories[0], verbose), response._replace(fields=fields)
    else:
        raise UsageError(f"there is no story {story!r}", f"name one of: {some_of([each.label for each in stories], 8)}")
    return response._replace(text="\n".join([text, *write_outputs(Outputs(html, markdown), outline)]))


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
        is_under_way = launch.id == status.run.id and status.state in (RunState.RUNNING, RunState.SILENT)
        unfinished: JsonObject = {"iteration": None, "story": None, **({"under_way": True} if is_under_way else {})}
        yield from (unfinished | {"text": text} for text in said_in_unfinished(root, launch.id))


def _shown(entry: JsonObject) -> str:
    heading = f"iteration {entry['iteration']}" if entry["iteration"] else "an iteration that did not finish"
    if entry.get("under_way"):
        heading = "an iteration that is under way"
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
