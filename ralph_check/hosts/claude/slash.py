"""Our slash commands, as the client hands them to a UserPromptExpansion hook."""

import json
import os
from pathlib import Path

from ralph_check.hosts.claude.install import is_our_command
from ralph_check.hosts.claude.stop_event import fits_as_context
from ralph_check.hosts.host import SlashCommand
from ralph_check.system.documents import mapping, parse_json
from ralph_check.system.project import find_root


def read_command(data: bytes) -> SlashCommand | None:
    """The command in a payload, unless it is another tool's of the same name. Moves to the session's project."""
    payload = mapping(parse_json(data.decode(errors="replace"), "the payload"))
    name = str(payload.get("command_name"))
    os.chdir(os.environ.get("CLAUDE_PROJECT_DIR", "."))
    if not is_our_command(find_root(Path.cwd()), name, str(payload.get("command_source"))):
        return None
    return SlashCommand(
        name,
        arguments=str(payload.get("command_args") or ""),
        session=str(payload.get("session_id") or ""),
        permission_mode=str(payload.get("permission_mode") or ""),
    )


def reply(message: str, prompt: str | None) -> str:
    """The hook's output. With no prompt the command is blocked, so that the person reads why and no model is called."""
    if prompt is None:
        return json.dumps({"decision": "block", "reason": message})
    context = {"hookEventName": "UserPromptExpansion", "additionalContext": prompt}
    return json.dumps({"systemMessage": message, "hookSpecificOutput": context})


def fits_first_turn(prompt: str) -> bool:
    """Whether the model would get this prompt of a `reply` whole."""
    return fits_as_context(prompt)
