"""`check` and `skip`."""

from typing import Any

import click

from ralph_check.cli import options
from ralph_check.loop.check import check, skip_story
from ralph_check.reports.check_response import check_response, ping_response
from ralph_check.reports.response import Response
from ralph_check.reports.sentences.runs import action_text


@click.command(
    "check", epilog=options.example("check", "check 02-01 02-03", "check spec:2 --verify-command 'pytest -q'")
)
@options.combined(options.plan, options.verbose, options.as_json)
def check_command(verbose: bool, as_json: bool, **values: Any) -> Response:
    """Answer "is it done?" for a DPM plan or a PRD.

    SCOPE is epic ids, references such as 02-03, a range such as 1-4, or one spec. Without it, every pending
    epic or the whole PRD is checked. Exit 0 is complete, 1 more to do, 2 could not run, and 3 a stop verdict.
    """
    if ping := ping_response():
        return ping
    project = options.project_here()
    return check_response(project, check(project, options.work_from(values)), verbose, as_json)


@click.command("skip", epilog=options.example("skip US-004 --reason 'needs a production key'"))
@click.argument("story")
@click.option("--reason", required=True, help="Why the loop gives up on it.")
@options.as_json
def skip_command(story: str, reason: str, as_json: bool) -> Response:
    """Give up on a story for the rest of the run."""
    # Imported here, since the check runs in every iteration and has no use for it.
    from ralph_check.cli.catching_up import caught_up

    with caught_up(options.project_here()) as lifecycle:
        reading = skip_story(lifecycle, story, reason)
    then = action_text(reading.conclusion) if reading.next else "run the check for the verdict"
    return Response("ok", f"{story} is skipped; {then}")
