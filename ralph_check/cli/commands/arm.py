"""`arm`."""

import math
import sys
from typing import Any

import click

from ralph_check.arming.arm import ArmOptions, arm
from ralph_check.arming.questions import Dialogue
from ralph_check.cli import options
from ralph_check.cli.commands.probe import probe_options
from ralph_check.preflight.draft import named_run
from ralph_check.preflight.notes import Note
from ralph_check.probe.probe_report import ProbeReport
from ralph_check.reports.probes.probe_response import notes_document, readiness_response
from ralph_check.reports.probes.probe_text import note_line, probe_text
from ralph_check.reports.response import Response
from ralph_check.reports.terminal import Terminal
from ralph_check.system.project import Project
from ralph_check.system.settings import Work


class TerminalDialogue(Dialogue):
    """Talks on stdout, or under `--json` on stderr, and asks only where stdin is a terminal."""

    def __init__(self, as_json: bool) -> None:
        self._terminal = Terminal(to_stderr=as_json)
        self._can_ask = sys.stdin.isatty() and not as_json

    def note(self, note: Note) -> None:
        self._terminal.say(note_line(note))

    def show(self, title: str, text: str) -> None:
        self._terminal.say(f"\n{title}:\n{text}")

    def probed(self, report: ProbeReport) -> None:
        self._terminal.say(probe_text(report))

    def choose(self, question: str, choices: tuple[str, ...]) -> str | None:
        while self._can_ask:
            typed = str(click.prompt(f"{question} ({'/'.join(choices)})", default=choices[0])).strip().lower()
            if matching := [choice for choice in choices if choice.startswith(typed)]:
                return matching[0]
            click.echo(f"Type one of: {', '.join(choices)}.")
        return None

    def edit(self, text: str) -> str | None:
        return click.edit(text)


def arm_response(project: Project, work: Work, chosen: ArmOptions, as_json: bool) -> Response:
    """Arm a loop, and give the response of `arm` and `resume`."""
    armed = arm(project, work, chosen, TerminalDialogue(as_json))
    fields = {"armed": armed.launched, "state_file": armed.state_file, "state": armed.state, "prompt": armed.prompt}
    # The state file has been shown, and most hold the prompt as it is.
    text = f"\nThe prompt:\n\n{armed.prompt}\n" if armed.launched and armed.prompt not in armed.state else ""
    return readiness_response(armed.conclusion, text, fields | {"scope": armed.scope} | notes_document(armed.notes))


@click.command(
    "arm",
    cls=options.EverydayFirst,
    everyday=("--plan", "--request", "--verify-command", "--max-iterations", "--grant-permissions", "--yes"),
    epilog=options.example(
        "arm", "arm spec:2 --verify-command 'pytest -q' --yes", "arm --request 'Fix the flaky test' --dry-run"
    ),
)
@options.loop
@click.option(
    "--session-id", metavar="ID", help="The session that owns the loop.  [default: the one that runs this command]"
)
@options.stall_after
@options.flag("-y", "--yes", help="Take the safe answer to every question, and launch.")
@options.flag("--dry-run", help="Show the state file, and write nothing.")
@options.flag("--allow-unsafe-hook", help="Arm although the probe did not pass.")
@click.option("--baseline-seconds", type=float, default=math.inf, hidden=True)
@click.option("--typed", "is_typed", is_flag=True, hidden=True)
@click.option("--permission-mode", default="", hidden=True)
@options.answers(options.ARM_ANSWERS)
@options.flag("--live", help="Have the real client rehearse each step of the prompt first, against a scripted model.")
@options.combined(options.host, options.client, options.probing, options.as_json)
def arm_command(as_json: bool, **values: Any) -> Response:
    """Run the pre-flight checks, and arm a Stop-hook loop.

    SCOPE is as for check, and the exit codes are the gate's. Each question is a prompt on a terminal, and a
    flag elsewhere.
    """
    flags = options.answers_from(options.ARM_ANSWERS, values)
    project = options.project_here()
    chosen = ArmOptions(
        flags=flags,
        probe=probe_options(values),
        **{name: values[name] for name in ArmOptions._fields if name in values},
    )
    return arm_response(project, named_run(project, values["run_name"], Work.from_options(values)), chosen, as_json)
