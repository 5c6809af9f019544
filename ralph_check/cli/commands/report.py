"""`report`, `history` and `log`: what happened in a run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from ralph_check.cli import options
from ralph_check.ledger.agent_logs import said_in, said_in_unfinished
from ralph_check.ledger.reviews import BranchReview
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.loop.runs.status import Status, status_reason
from ralph_check.plans.model import COMPLETE, Story
from ralph_check.plans.scope import matching_stories
from ralph_check.reports.branches.branch_response import Outputs, write_outputs
from ralph_check.reports.json_documents import branch_document, history_entry_document, summary_document
from ralph_check.reports.outlines.branch_outline import branch_action, branch_outline
from ralph_check.reports.outlines.outline import ReportOutline
from ralph_check.reports.outlines.run_outline import run_outline
from ralph_check.reports.outlines.story_outline import title_replacer
from ralph_check.reports.response import Response
from ralph_check.reports.texts.report_text import report_text
from ralph_check.reports.texts.run_lines import history_text, local_time
from ralph_check.reports.texts.run_verdict import NOTHING_HAS_RUN, status_action
from ralph_check.reports.texts.story_text import story_text
from ralph_check.review.decisions import require_unchanged, review_since_last_run, reviewed_story
from ralph_check.summary.branch_summary import summarise_branch
from ralph_check.summary.history import RunHistory
from ralph_check.summary.run_summary import summarise
from ralph_check.summary.story_summaries import StorySummary
from ralph_check.system.documents import JsonObject
from ralph_check.system.errors import UsageError
from ralph_check.system.text import counted, one_line, printable, some_of
from ralph_check.vocabulary import RunState

_RUNS_LISTED = 20


def _one_story(outline: ReportOutline, fields: JsonObject, story: StorySummary) -> tuple[ReportOutline, JsonObject]:
    shown = next((each for each in outline.stories if each.id == story.id), None)
    if shown is None:
        raise UsageError(f"{story.label} was done before any run, so nothing is known of it", "name another story")
    document = next(each for each in fields["stories"] if each["id"] == story.id)
    fields = fields | {
        "stories": [document | {"diff": "".join(each.text for each in shown.patches())}],
        "review": [each for each in fields["review"] if each["story"] == story.id],
    }
    alone = outline._replace(stories=[shown], before_stories={}, story_notes={}, after_stories={})
    return alone._replace(points=(), iterations=()), fields


def _named(stories: Sequence[StorySummary], token: str) -> StorySummary | None:
    by_story = {Story(each.id, each.ref, each.number, each.title, COMPLETE): each for each in stories}
    return next((by_story[story] for story in matching_stories(list(by_story), token)), None)


class _Report(NamedTuple):
    response: Response
    outline: ReportOutline
    stories: Sequence[StorySummary]


def _of_run(history: RunHistory, run: str | None) -> _Report:
    status = history.find(run)
    summary = summarise(history, status)
    action = status_action(status) if summary.is_latest else f"{status_reason(status)}; a later run has begun since"
    response = Response(status.verdict, title_replacer(summary.stories)(action), fields=summary_document(summary))
    return _Report(response, run_outline(summary), summary.stories)


def _review_to_report(lifecycle: Lifecycle, history: RunHistory, story: str | None) -> BranchReview | None:
    """A bare `report` is of a run wherever there is one."""
    review = review_since_last_run(lifecycle)
    if review and (history.current is None or (story and reviewed_story(review, story))):
        return review
    return None


def _of_review(root: Path, review: BranchReview) -> _Report:
    require_unchanged(root, review)
    summary = summarise_branch(root, review)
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
    with options.caught_up(options.project_here()) as lifecycle:
        history = RunHistory(lifecycle)
        review = None if run else _review_to_report(lifecycle, history, story)
        response, outline, stories = _of_review(lifecycle.project.root, review) if review else _of_run(history, run)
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
    with options.caught_up(options.project_here()) as lifecycle:
        runs = RunHistory(lifecycle).entries(None if verbose or as_json else _RUNS_LISTED + 1)
    fields = {"runs": list(map(history_entry_document, runs))}
    if not runs:
        return Response("no_run", NOTHING_HAS_RUN, fields=fields)
    shown = runs if verbose or as_json else runs[:_RUNS_LISTED]
    count = counted(len(runs), "run") if shown == runs else f"the last {len(shown)} runs (-v lists all)"
    return Response("ok", f"{count}; ralph-check report RUN opens one", text=history_text(shown), fields=fields)


def _log_entries(lifecycle: Lifecycle, status: Status) -> Iterator[JsonObject]:
    root = lifecycle.project.root
    for launch in lifecycle.ledger.chain(status.run):
        for entry in (each for each in status.iterations if each.run_id == launch.id):
            text = said_in(root, launch.id, entry.number) or entry.last_words
            yield {"iteration": entry.number, "story": entry.attempt.story if entry.attempt else None, "text": text}
        unfinished: JsonObject = {"iteration": None, "story": None}
        if launch.id == status.run.id and status.state in (RunState.RUNNING, RunState.SILENT):
            unfinished["under_way"] = True
        yield from (unfinished | {"text": text} for text in said_in_unfinished(root, launch.id))


def _log_text(entry: JsonObject) -> str:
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
    with options.caught_up(options.project_here()) as lifecycle:
        status = RunHistory(lifecycle).find(run)
        entries = list(_log_entries(lifecycle, status))
    fields = {"id": status.run.id, "iterations": entries}
    action = f"{counted(len(entries), 'iteration')} of the run {status.run.id}"
    return Response("ok", action, text="\n".join(map(_log_text, entries)), fields=fields)
