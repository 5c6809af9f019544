"""`review`, `accept` and `redo`: judging a branch, and acting on it story by story."""

from pathlib import Path
from typing import Any

import click

from ralph_check.cli import options
from ralph_check.plans.model import COMPLETE
from ralph_check.plans.story_names import name_of
from ralph_check.reports.branches.branch_response import Outputs, branch_response
from ralph_check.reports.response import Response
from ralph_check.reports.texts.run_verdict import resume_advice
from ralph_check.review.answer import answer_for
from ralph_check.review.decisions import accept, redo
from ralph_check.review.review import review_branch
from ralph_check.summary.branch_summary import summarise_branch
from ralph_check.system.project import find_root
from ralph_check.system.settings import Work
from ralph_check.system.text import counted, one_line


@click.command(
    "review",
    cls=options.EverydayFirst,
    everyday=("--base", "--reviewer", "--verify-command", "--html"),
    epilog=options.example("review", "review --reviewer claude --html review.html", "review --base develop --json"),
)
@options.combined(
    options.shared("base"),
    options.reviewer,
    options.shared("allow-unread"),
    options.verify,
    options.named_plan,
    options.shared("story-filter", help="Only these stories must be done. The plan's others may stay open."),
    options.shared("request", help="Judge the branch as one story, against this text."),
    options.shared("html", type=options.FILE),
    options.shared("markdown", type=options.FILE),
    click.option(
        "--junit", "--junitxml", type=options.FILE, help="Write a JUnit report too, with a test for each story."
    ),
    options.verbose,
    options.as_json,
)
def review_command(base: str | None, allow_unread: bool, verbose: bool, as_json: bool, **values: Any) -> Response:
    """Say whether a branch can be merged, whoever made it.

    It needs no set-up and no run, counts uncommitted work, and changes nothing in the checkout. The settings and the
    plan's criteria are those of the base. Exit 0 is yes, 1 read it first, 2 could not run, and 3 no.
    """
    root = find_root(Path.cwd())
    review = review_branch(root, base, Work.from_options(values))
    outputs = Outputs(values["html"], values["markdown"], values["junit"])
    return branch_response(root, summarise_branch(root, review), outputs, allow_unread, verbose)


@click.command("accept", epilog=options.example("accept US-002 US-005", "accept"))
@click.argument("story", nargs=-1)
@options.as_json
def accept_command(story: tuple[str, ...], as_json: bool) -> Response:
    """Accept stories that you have read, or the review items.

    A STORY is an id, a number or a title, from the last run or review. Once accepted it can be merged, and needs no
    test, until its change is rewritten. With no STORY, the open review items and plan changes are accepted, no story
    counts as read, and no grade is waived. It is refused while an agent is at work, and from an agent's session.
    """
    project = options.project_here()
    with options.caught_up(project) as lifecycle:
        accepted = accept(lifecycle, story)
    parts = [f"{counted(len(accepted.lines), 'item')} accepted" if accepted.lines else "there is nothing to accept"]
    if accepted.review:
        parts.append(f"{answer_for(accepted.review).note()}, for the branch as it was last reviewed")
    elif story and (status := options.caught_up_status(project)):
        parts += [status.merge.note(), resume_advice(status)]
    text = "\n".join(f"accepted: {one_line(each, 400)}" for each in accepted.lines)
    return Response("ok", "; ".join(filter(None, parts)), text=text, fields={"accepted": accepted.lines})


@click.command("redo", epilog=options.example("redo US-002 --note 'an unknown code must exit 2'"))
@click.argument("story")
@click.option("--note", metavar="TEXT", default="", help="What is wrong, for the agent that takes the story.")
@options.combined(options.named_plan, options.as_json)
def redo_command(story: str, note: str, as_json: bool, **values: Any) -> Response:
    """Send a story back, with a note.

    Its mark is taken back, and the note is written beside it in the plan, so that any loop's agent reads it. Its work
    stays where it is. It is refused while an agent is at work.
    """
    project = options.project_here()
    with options.caught_up(project) as lifecycle:
        opened, file = redo(lifecycle, Work.from_options(values), story, note)
    name = one_line(name_of(opened.ref, opened.title), 120)
    state = "open again" if opened.status == COMPLETE else "open already"
    where = f"is {state} in {project.shown(file.path)}{', with your note' if note.strip() else ''}"
    return Response(
        "ok", f"{name} {where}; start your loop again, as with ralph-check run", fields={"story": opened.id}
    )
