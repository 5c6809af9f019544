"""The hook behind /ralph-loop, /ralph and /cancel-ralph. The client hands it their arguments as JSON."""

import contextlib
import io
import json
import os
import sys
from pathlib import Path

import click

from ralph_check.arming.install import is_our_command
from ralph_check.arming.slash import split_arguments
from ralph_check.cli.arming import arm_command
from ralph_check.cli.main import outcome_of
from ralph_check.reports.outcome import Outcome
from ralph_check.system.documents import mapping, parse_json
from ralph_check.system.project import find_root
from ralph_check.system.text import without_promise_tags


def _arguments(name: str, typed: str, session: str) -> list[str]:
    if name == "cancel-ralph":
        return ["cancel"]
    known = {
        opt: not option.is_flag
        for option in arm_command.params
        if isinstance(option, click.Option)
        for opt in option.opts
        if opt.startswith("--")
    }
    text, flags = split_arguments(typed, known)
    work = text.split()
    if name != "ralph" and (text or not flags):
        work = [f"--request={text}"]
    return ["arm", *work, *flags, "--yes", "--json", f"--session-id={session}"]


def _reply(outcome: Outcome) -> dict[str, object]:
    fields = outcome.fields or {}
    notes = [f"{note['topic']}: {note['text']}" for note in fields.get("checks", ()) if note["level"] != "ok"]
    if not fields.get("armed"):
        # Nothing is left for the model to do, so the prompt is stopped here and the person reads why.
        return {
            "decision": "block",
            "reason": "\n".join(
                [*notes, fields.get("state", ""), f"ralph-check: {outcome.verdict}: {outcome.action}"]
            ).strip(),
        }
    context = f"ralph-check: the loop is armed. Begin on this prompt now.\n\n{fields['prompt']}"
    return {
        "systemMessage": without_promise_tags("\n".join([f"ralph-check: armed {fields['state_file']}", *notes])),
        "hookSpecificOutput": {"hookEventName": "UserPromptExpansion", "additionalContext": context},
    }


@click.command("slash-command", hidden=True)
def slash_command_command() -> None:
    payload = mapping(parse_json(sys.stdin.buffer.read().decode(errors="replace"), "the payload"))
    name = str(payload.get("command_name"))
    os.chdir(os.environ.get("CLAUDE_PROJECT_DIR", "."))
    if is_our_command(find_root(Path.cwd()), name, str(payload.get("command_source"))):
        with contextlib.redirect_stderr(io.StringIO()):
            outcome = outcome_of(
                _arguments(name, str(payload.get("command_args", "")), str(payload.get("session_id", "")))
            )
        if isinstance(outcome, Outcome):
            print(json.dumps(_reply(outcome)))
