"""`status`: for a Stop-hook loop and for the runner alike."""

from typing import Any

import click

from ralph_check.cli import options
from ralph_check.loop.runs.status import Status
from ralph_check.model.conclusion import action_text
from ralph_check.reports.json_documents import check_document, status_document
from ralph_check.reports.relay import relay_text
from ralph_check.reports.response import Response
from ralph_check.reports.texts.run_lines import status_text
from ralph_check.reports.texts.run_verdict import NOTHING_HAS_RUN, status_action
from ralph_check.runner.story_commands import pick_story
from ralph_check.system.project import Project
from ralph_check.system.settings import Work


def _run_response(status: Status | None, verbose: bool) -> Response:
    if status is None:
        return Response("no_run", NOTHING_HAS_RUN, fields=status_document(None))
    text = status_text(status, len(status.iterations) if verbose else 5)
    return Response(status.verdict, status_action(status), text=text, fields=status_document(status))


def _with_plan(response: Response, project: Project, status: Status | None, work: Work, verbose: bool) -> Response:
    plan, reading, _ = pick_story(project, work)
    response = response._replace(
        text="\n".join(filter(None, [relay_text(reading, project, verbose, with_verdict=False), response.text])),
        fields=check_document(reading) | (response.fields or {}),
    )
    if status and project.root / status.run.terms.plan_path == plan.path:
        return response
    return response._replace(verdict=reading.verdict, action=action_text(reading.conclusion))


@click.command("status", epilog=options.example("status", "status --plan prd.json --json"))
@options.combined(options.named_plan, options.verbose, options.as_json)
def status_command(verbose: bool, as_json: bool, **values: Any) -> Response:
    """Say where the latest run stands.

    Where a plan is named, it also says how much of that is done.
    """
    project, work = options.project_here(), Work.from_options(values)
    status = options.caught_up_status(project)
    response = _run_response(status, verbose)
    return _with_plan(response, project, status, work, verbose) if work.plan or work.tag else response
