"""Our slash commands, as Gemini hands them to a BeforeAgent hook: expanded, with the arguments at the end."""

import json

from ralph_check.hosts.gemini.install import TYPED
from ralph_check.hosts.host import SlashCommand
from ralph_check.hosts.registration import COMMANDS, SIGNATURE
from ralph_check.hosts.stop_event import json_object


def read_command(data: bytes) -> SlashCommand | None:
    """The command in a payload, if its prompt is one of our commands' own."""
    payload = json_object(data)
    prompt = str(payload.get("prompt", "")).lstrip()
    name, _, arguments = prompt.partition(TYPED)[2].strip().partition(" ")
    if not prompt.startswith(SIGNATURE) or name not in COMMANDS:
        return None
    return SlashCommand(name, arguments.strip(), str(payload.get("session_id") or ""))


def reply(message: str, prompt: str | None) -> str:
    """The hook's output. With no prompt the command is denied, so that the person reads why and no model is called."""
    if prompt is None:
        return json.dumps({"decision": "deny", "reason": message})
    context = {"hookEventName": "BeforeAgent", "additionalContext": prompt}
    return json.dumps({"systemMessage": message, "hookSpecificOutput": context})


def fits_first_turn(prompt: str) -> bool:
    """Whether the model would get this prompt of a `reply` whole."""
    return True
