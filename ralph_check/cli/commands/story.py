"""`init`, `new`, `story`, `get-story` and `mark-complete`."""

from pathlib import Path
from typing import Any

import click

from ralph_check.cli import options
from ralph_check.hosts.agents.agent import Agent
from ralph_check.model.conclusion import action_text
from ralph_check.model.results import all_green
from ralph_check.plans.locate import format_of
from ralph_check.plans.prd.format import PRD
from ralph_check.prompts.story_prompt import read_template, story_detail
from ralph_check.reports.json_documents import story_document, verification_document
from ralph_check.reports.response import Response
from ralph_check.runner.new_plan import create_prd, starter, write_prd_by_agent
from ralph_check.runner.story_commands import mark_complete, pick_story, prompt_for
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import counted, last_lines, some_of

_target = click.option("--prd", type=options.FILE, help="Where to write it.  [default: prd.json]")
_picking = options.combined(options.named_plan, options.story_filter, options.as_json)


def _new_plan_path(project: Project, given: str | None) -> Path:
    named = (path for path in project.settings.plans if format_of(project.root / path) is PRD)
    return project.root / (given or next(named, "prd.json"))


@click.command("init", epilog=options.example("init 'CSV exporter' --prd prd.json"))
@click.argument("name")
@options.combined(_target, options.as_json)
def init_command(name: str, prd: str | None, as_json: bool) -> Response:
    """Write a starter PRD. It never overwrites a file."""
    project = options.project_here()
    path = _new_plan_path(project, prd)
    create_prd(path, starter(name))
    return Response(
        "ok", f"write your stories in {project.shown(path)}, then start ralph-check run", fields={"plan": str(path)}
    )


@click.command("new", epilog=options.example("new 'Export any table as CSV, with a header row'"))
@click.argument("description")
@click.option("-a", "--agent", metavar="CMD", default="claude", show_default=True, help="As for run.")
@click.option(
    "--timeout", type=options.SECONDS, default="15m", show_default=True, help="How long to wait for the agent."
)
@options.combined(_target, options.as_json)
def new_command(description: str, agent: str, timeout: float, prd: str | None, as_json: bool) -> Response:
    """Have the agent write a PRD, and validate it before saving."""
    project = options.project_here()
    path = _new_plan_path(project, prd)
    stories = write_prd_by_agent(project, path, description, Agent.parse(agent), timeout).stories.values()
    action = (
        f"read the {counted(len(stories), 'story', 'stories')} in {project.shown(path)}, then start ralph-check run"
    )
    return Response("ok", action, 0, "\n".join(story.label for story in stories), {"plan": str(path)})


@click.command("get-story", epilog=options.example("story next --plan tasks/prd.json", "get-story --json"))
@_picking
def get_story_command(**values: Any) -> Response:
    """Show the unblocked story of highest priority.

    story next and get-story are two names for this command.
    """
    plan, reading, story = pick_story(options.project_here(), Work.from_options(values))
    response = Response(reading.verdict, action_text(reading.conclusion), fields={"next": None, "story": None})
    if story is None:
        return response
    lines = [story.label, story_detail(plan, story), *(f"- {criterion.text}" for criterion in story.criteria)]
    fields = {"next": story.id, "story": story_document(story)}
    return response._replace(text="\n".join(filter(None, lines)), fields=fields)


@click.group(
    "story", commands={"next": get_story_command}, epilog=options.example("story next", "story prompt --story US-002")
)
def story_command() -> None:
    """Show the next story of a plan, or a story's prompt."""


@story_command.command("prompt", epilog=options.example("story prompt --story US-002 | claude -p"))
@click.option("--story", metavar="ID", help="This story, and not the next.")
@click.option("-p", "--prompt", type=options.FILE, help="A prompt template.")
@options.combined(options.verify, _picking)
def story_prompt_command(**values: Any) -> Response:
    """Print the prompt that run would give the agent."""
    project, work = options.project_here(), Work.from_options(values)
    pick = pick_story(project, work, work.story)
    if pick.story is None:
        raise RalphError(f"no story is ready ({pick.reading.verdict})", "name one with --story")
    prompt = prompt_for(
        project, work, pick, read_template(Path(work.prompt)) if work.prompt else None, project.settings.progress
    )
    return Response(
        "ok",
        f"this is the prompt for {pick.story.id}",
        text=prompt,
        fields={"story": story_document(pick.story), "prompt": prompt},
        verdict_in_text=True,
    )


@click.command("mark-complete", epilog=options.example("mark-complete US-002 --verify-command 'npm test'"))
@click.argument("story_id", metavar="ID")
@options.combined(options.named_plan, options.verify, options.as_json)
def mark_complete_command(story_id: str, **values: Any) -> Response:
    """Mark a story done, if verification passes.

    Exit 1 means that it did not pass, and that the plan is unchanged. In a loop under our hook it runs no
    tests, since the hook judges the story at the next stop.
    """
    marking = mark_complete(options.project_here(), Work.from_options(values), story_id)
    story, results, objection, open_parts = marking.story, marking.results, marking.objection, marking.open_parts
    is_green = all_green(results)
    fields = {"marked": not objection, "verified": is_green, "verification": list(map(verification_document, results))}
    if objection:
        action = f"{story.id} was not marked: {objection.text}"
        return Response("failed", action, 1, last_lines(objection.output, 20, 1500), fields)
    rest = f"; it stays open until its parts are done: {some_of(open_parts)}" if open_parts else ""
    if marking.is_left_to_the_run:
        return Response("ok", f"{story.id} is marked, and will be tested when you end your turn{rest}", fields=fields)
    if not results:
        return Response("ok", f"{story.id} is marked, not verified{rest}", fields=fields)
    how = "the verify commands pass"
    if not is_green:
        how = "some tests still fail, but each failed before the run began, or belongs to a later story"
    return Response("ok", f"{story.id} is marked; {how}{rest}", fields=fields)
