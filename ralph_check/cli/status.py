"""`status` and `accept`: for a Stop-hook loop and for the runner alike."""

from typing import Any

import click

from ralph_check.cli import options
from ralph_check.cli.catching_up import caught_up, caught_up_status
from ralph_check.loop.accepting import accept
from ralph_check.loop.status import Status
from ralph_check.model.conclusion import action_text
from ralph_check.reports.documents import check_document, status_document
from ralph_check.reports.relay import relay_text
from ralph_check.reports.response import Response
from ralph_check.reports.run_lines import status_text
from ralph_check.reports.run_verdict import resume_advice, status_action
from ralph_check.runner.stories import pick_story
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import counted, one_line


def _run_response(status: Status | None, verbose: bool) -> Response:
    if status is None:
        action = "nothing has run here; start with ralph-check arm or ralph-check run"
        return Response("no_run", action, fields=status_document(None))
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
    project, work = options.project_here(), options.work_from(values)
    status = caught_up_status(project)
    response = _run_response(status, verbose)
    return _with_plan(response, project, status, work, verbose) if work.plan_file or work.tag else response


@click.command("accept", epilog=options.example("accept US-002 US-005", "accept"))
@click.argument("story", nargs=-1)
@options.as_json
def accept_command(story: tuple[str, ...], as_json: bool) -> Response:
    """Accept stories that you have read, or the review items.

    A STORY is an id, a number or a title. Once accepted it can be merged, and needs no test. With no STORY, the open
    review items and plan changes are accepted, no story counts as read, and no grade is waived. It is refused
    while an agent is at work, and from the run's own session.
    """
    project = options.project_here()
    with caught_up(project) as lifecycle:
        accepted = [line for each in accept(lifecycle, story) for line in each.lines]
    action = f"{counted(len(accepted), 'item')} accepted" if accepted else "there is nothing to accept"
    if story and (status := caught_up_status(project)):
        action = "; ".join(filter(None, [action, status.merge.note(), resume_advice(status)]))
    text = "\n".join(f"accepted: {one_line(each, 400)}" for each in accepted)
    return Response("ok", action, text=text, fields={"accepted": accepted})
