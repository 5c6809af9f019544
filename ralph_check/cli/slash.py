"""The hook behind /ralph-loop, /ralph and /cancel-ralph. The host hands it their arguments as data."""

import contextlib
import io
import sys

import click

from ralph_check.arming.slash_arguments import split_arguments
from ralph_check.cli.arming import arm_command
from ralph_check.cli.main import response_to
from ralph_check.hosts.host import Host, SlashCommand
from ralph_check.hosts.registry import default_host
from ralph_check.reports.response import Response
from ralph_check.system.text import without_promise_tags
from ralph_check.vocabulary import Level

# The host ends this hook in silence after 600 s, and nothing would then be armed.
_BASELINE_SECONDS = 480


def _command_line(command: SlashCommand) -> list[str]:
    if command.name == "cancel-ralph":
        return ["cancel"]
    takes_value = {
        flag: not option.is_flag
        for option in arm_command.params
        if isinstance(option, click.Option)
        for flag in option.opts
        if flag.startswith("--")
    }
    text, flags = split_arguments(command.arguments, takes_value)
    work = text.split()
    if command.name != "ralph" and (text or not flags):
        work = [f"--request={text}"]
    fixed = ["--yes", "--json", f"--session-id={command.session}", f"--baseline-seconds={_BASELINE_SECONDS}"]
    return ["arm", *work, *flags, *fixed]


def _reply(host: Host, response: Response) -> str:
    fields = response.fields or {}
    notes = [f"{note['topic']}: {note['text']}" for note in fields.get("checks", ()) if note["level"] is not Level.OK]
    if not fields.get("armed"):
        lines = [*notes, fields.get("state", ""), f"ralph-check: {response.verdict}: {response.action}"]
        return host.slash_reply("\n".join(lines).strip())
    message = without_promise_tags("\n".join([f"ralph-check: armed {fields['state_file']}", *notes]))
    return host.slash_reply(message, f"ralph-check: the loop is armed. Begin on this prompt now.\n\n{fields['prompt']}")


@click.command("slash-command", hidden=True)
def slash_command_command() -> None:
    """Run the command that a session's user typed, and answer the host."""
    host = default_host()
    command = host.slash_command(sys.stdin.buffer.read())
    if command is None:
        return
    with contextlib.redirect_stderr(io.StringIO()):
        response = response_to(_command_line(command))
    if isinstance(response, Response):
        print(_reply(host, response))
