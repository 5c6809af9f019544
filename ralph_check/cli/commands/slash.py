"""The hook behind /ralph-loop, /ralph and /cancel-ralph. The host hands it their arguments as data."""

import contextlib
import io
import sys
import time

import click

from ralph_check.arming.slash_arguments import split_arguments
from ralph_check.cli import options
from ralph_check.cli.commands.arm import arm_command
from ralph_check.cli.main import response_to
from ralph_check.hosts.host import Host, SlashCommand
from ralph_check.hosts.registry import HOSTS, default_host
from ralph_check.ledger.records import Terms
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.check import marks_under_terms
from ralph_check.preflight.notes import Topic
from ralph_check.reports.relay import relay_text
from ralph_check.reports.response import Response
from ralph_check.system.errors import UsageError
from ralph_check.system.project import Project
from ralph_check.system.text import without_promise_tags
from ralph_check.vocabulary import Level, LoopHook

# The host ends this hook in silence after 600 s, and nothing would then be armed.
_BASELINE_SECONDS = 480
# A client that is running takes up new rules about a second after they are written, and a quick model is faster.
_NEW_RULES_SECONDS = 3
_ARMED = "ralph-check: the loop is armed."
_ALWAYS_SHOWN = (Topic.PERMISSIONS, Topic.REHEARSAL)


def _command_line(host: Host, command: SlashCommand) -> list[str]:
    if command.name == "cancel-ralph":
        return ["cancel", "--typed"]
    takes_value = {
        flag: not option.is_flag
        for option in arm_command.params
        if isinstance(option, click.Option) and not option.hidden
        for flag in option.opts
        if flag.startswith("--")
    }
    text, flags = split_arguments(command.arguments, takes_value, is_prose=command.name != "ralph")
    work = text.split()
    if command.name != "ralph" and (text or not flags):
        work = [f"--request={text}"]
    fixed = ["--yes", "--json", "--typed", f"--session-id={command.session}", f"--baseline-seconds={_BASELINE_SECONDS}"]
    return ["arm", *work, *flags, *fixed, f"--host={host.key}", f"--permission-mode={command.permission_mode}"]


def _first_verdict(project: Project, terms: Terms, session: str) -> str:
    """What our hook would have said, which spares the agent a first check. An ending needs the check itself."""
    reading = marks_under_terms(project) if terms.hook is LoopHook.OURS and terms.plan_format else None
    if reading is None or reading.conclusion.ending:
        return ""
    return relay_text(reading._replace(session=session), project)


def _first_turn(host: Host, prompt: str, session: str) -> str:
    """What the model begins on. The host cuts a long text short, so that one keeps our instructions and a pointer."""
    project = options.project_here()
    with open_ledger(project.root) as ledger:
        terms = ledger.open_runs()[0].terms
    verdict = _first_verdict(project, terms, session)
    whole = "\n\n".join(filter(None, [f"{_ARMED} Begin on this prompt now.", prompt, verdict]))
    if host.commands.fits_first_turn(whole):
        return whole
    text = f"{_ARMED} Its prompt is too long to be given here, so read all of it in {terms.state_file}, and then begin."
    for paragraph in prompt.removeprefix(terms.request.strip("\n")).strip("\n").split("\n\n"):
        if not host.commands.fits_first_turn(longer := f"{text}\n\n{paragraph}"):
            break
        text = longer
    return text


def _reply(host: Host, command: SlashCommand, response: Response) -> str:
    fields = response.fields or {}
    notes = [
        f"{note['topic']}: {note['text']}"
        for note in fields.get("checks", ())
        if note["level"] is not Level.OK or note["topic"] in _ALWAYS_SHOWN
    ]
    if not fields.get("armed"):
        lines = [*notes, fields.get("state", ""), f"ralph-check: {response.verdict}: {response.action}"]
        return host.commands.reply("\n".join(lines).strip(), prompt=None)
    lines = [f"ralph-check: armed {fields['state_file']}", f"scope: {fields['scope']}", *notes]
    return host.commands.reply(
        without_promise_tags("\n".join(lines)), _first_turn(host, fields["prompt"], command.session)
    )


@click.command("slash-command", hidden=True)
@click.option("--host", "host_key", type=click.Choice(list(HOSTS)), default=default_host().key)
def slash_command_command(host_key: str) -> None:
    """Run the command that a session's user typed, and answer the host."""
    host = HOSTS[host_key]
    command = host.commands.read_command(sys.stdin.buffer.read())
    if command is None:
        return
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            arguments = _command_line(host, command)
            response = response_to(arguments)
        if "--grant-permissions" in arguments:
            time.sleep(_NEW_RULES_SECONDS)
    except UsageError as error:
        response = Response.of_error("arm", error)
    if isinstance(response, Response):
        print(_reply(host, command, response))
