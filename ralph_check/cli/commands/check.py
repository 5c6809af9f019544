"""`check`, `skip` and `stop`: what the agent in a loop runs."""

from typing import Any

import click

from ralph_check.cli import options
from ralph_check.loop.check import check, skip_story, stop_loop
from ralph_check.model.conclusion import action_text, reason_text
from ralph_check.reports.check_response import check_response, ping_response
from ralph_check.reports.response import Response
from ralph_check.system.settings import Work


@click.command(
    "check",
    cls=options.EverydayFirst,
    everyday=("--plan", "--verify-command", "--verbose"),
    epilog=options.example("check", "check 02-01 02-03", "check spec:2 --verify-command 'pytest -q'"),
)
@options.combined(options.plan, options.verbose, options.as_json)
def check_command(verbose: bool, as_json: bool, **values: Any) -> Response:
    """Answer "is it done?" for a checklist, a PRD or a DPM plan.

    SCOPE is epic ids, references such as 02-03, a range such as 1-4, or one spec. Without it, every pending
    epic or the whole plan is checked. Exit 0 is complete, 1 more to do, 2 could not run, and 3 a stop verdict.
    """
    if ping := ping_response():
        return ping
    project = options.project_here()
    return check_response(project, check(project, Work.from_options(values)), verbose, as_json)


@click.command("skip", epilog=options.example("skip US-004 --reason 'needs a production key'"))
@click.argument("story")
@click.option("--reason", required=True, help="Why the loop gives up on it.")
@options.as_json
def skip_command(story: str, reason: str, as_json: bool) -> Response:
    """Give up on a story for the rest of the run."""
    with options.caught_up(options.project_here()) as lifecycle:
        reading = skip_story(lifecycle, story, reason)
    then = action_text(reading.conclusion) if reading.next else "run the check for the verdict"
    return Response("ok", f"{story} is skipped; {then}")


@click.command("stop", epilog=options.example("stop --reason 'US-004 needs a production key'"))
@click.option("--reason", default="", help="What is left, and why. It is kept as the agent's last words.")
@options.as_json
def stop_command(reason: str, as_json: bool) -> Response:
    """End the armed loop, but only on a stop verdict.

    It is how an agent leaves a loop under a hook that is not ours. Exit 2 means that it was refused.
    """
    with options.caught_up(options.project_to_stop()) as lifecycle:
        reading, is_disarmed = stop_loop(lifecycle, reason)
    if is_disarmed:
        ended = f"the loop has ended as {reading.verdict}: {reason_text(reading.conclusion)}"
        return Response("ok", f"{ended}; report this, and end your turn")
    if reading.hook is None:
        return Response.could_not_run("stop", "the loop is paused, so it stops when this turn ends; end your turn")
    answer = f"{reading.verdict}: {action_text(reading.conclusion, reading.hook)}"
    return Response.could_not_run(
        "stop", f"the loop goes on, because the check has not given a stop verdict; the check says {answer}"
    )
