"""Our commands `$ralph`, `$ralph-loop` and `$cancel-ralph`, as Codex hands them to a UserPromptSubmit hook."""

import json
import os
import re
from pathlib import Path

from ralph_check.hosts.codex.discovery import IN_PROMPT_HOOK
from ralph_check.hosts.codex.install import skill_file
from ralph_check.hosts.codex.stop_event import fits
from ralph_check.hosts.host import SlashCommand
from ralph_check.hosts.registration import COMMANDS, is_our_file
from ralph_check.hosts.stop_event import json_object
from ralph_check.system.project import find_root

# A skill that is picked from a menu may arrive as a link to its file.
_COMMAND = re.compile(r"\s*(?:\$([\w-]+)|\[\$([\w-]+)\]\([^)]*\))(?:\s+(.*))?", re.DOTALL)


def read_command(data: bytes) -> SlashCommand | None:
    """The command that a prompt begins with, unless it is none, or another tool's of the same name."""
    payload = json_object(data)
    found = _COMMAND.fullmatch(str(payload.get("prompt", "")))
    if not found or (name := found[1] or found[2]) not in COMMANDS:
        return None
    files = (skill_file(find_root(Path.cwd()), scope, name) for scope in ("project", "user"))
    nearest = next((file for file in files if file.exists()), None)
    if nearest and not is_our_file(nearest):
        return None
    os.environ[IN_PROMPT_HOOK] = "1"
    return SlashCommand(name, (found[3] or "").strip(), str(payload.get("session_id") or ""))


def reply(message: str, prompt: str | None) -> str:
    """The hook's output. `codex exec` shows no hook's words, so where no loop begins the model passes them on."""
    context = prompt or f"ralph-check: no loop is running. Give the user this message, and do nothing else:\n{message}"
    specific = {"hookEventName": "UserPromptSubmit", "additionalContext": context}
    return json.dumps({"systemMessage": message, "hookSpecificOutput": specific})


def fits_first_turn(prompt: str) -> bool:
    """Whether the model would get this prompt of a `reply` whole."""
    return fits(prompt)
