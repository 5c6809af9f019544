"""Registering our hook and slash commands with Gemini, and taking them out again."""

import json
from collections.abc import Callable
from pathlib import Path

from ralph_check.hosts.gemini.client_settings import EVENT, config_folder, read_object
from ralph_check.hosts.json_edit import json_edit
from ralph_check.hosts.registration import (
    COMMAND_TEXT,
    COMMANDS,
    SIGNATURE,
    STOP_SECONDS,
    command_edits,
    interpreter_warnings,
    never_blocking,
    our_handlers,
    our_programs,
    register_in_place,
    remove_ours,
    sharing_edits,
)
from ralph_check.system.documents import JsonObject
from ralph_check.system.edits import FileEdit
from ralph_check.system.errors import RalphError

TYPED = "The user typed: /"
"""What follows our text in a command's prompt, and comes before the command's name and arguments."""
_PROMPT_SECONDS = 600


def _folder(root: Path, scope: str) -> Path:
    """Gemini has no local settings, so the local and the project scope share one file."""
    return config_folder() if scope == "user" else root / ".gemini"


def _command_file(name: str) -> str:
    description = " ".join(filter(None, COMMANDS[name]))
    remedy = "the folder must be trusted, and that ralph-check probe --host gemini shows what else is wrong."
    # With no shell command in the prompt, Gemini pastes the arguments as they are, and our hook reads them as data.
    prompt = f"{COMMAND_TEXT}{remedy}\n\n{TYPED}{name} {{{{args}}}}"
    return f"description = {json.dumps(description)}\nprompt = {json.dumps(prompt)}\n"


def _command_edits(root: Path, scope: str, wanted: bool) -> tuple[list[FileEdit], list[str]]:
    folder = _folder(root, scope) / "commands"
    edits, taken = command_edits({folder / f"{name}.toml": _command_file(name) for name in COMMANDS}, wanted)
    return edits, [f"{path} is another tool's, so /{path.stem} was left as it is" for path in taken]


def _handlers(scope: str) -> dict[str, JsonObject]:
    stop, prompt = our_programs(scope)
    # This event fires before every iteration too, so the shell keeps all but our commands from starting Python.
    for_our_commands = (
        f"ralph_check_payload=$(cat); case $ralph_check_payload in *'{SIGNATURE}'*) "
        f'printf %s "$ralph_check_payload" | {never_blocking(f"{prompt} --host gemini")};; esac'
    )
    commands = {
        EVENT: ("ralph-check-hook", never_blocking(stop), STOP_SECONDS),
        "BeforeAgent": ("ralph-check-commands", for_our_commands, _PROMPT_SECONDS),
    }
    return {
        event: {"name": name, "type": "command", "command": command, "timeout": seconds * 1000}
        for event, (name, command, seconds) in commands.items()
    }


def _hooks_edit(path: Path, change: Callable[[JsonObject], None]) -> FileEdit:
    values, fault = read_object(path)
    if fault:
        raise RalphError(f"Gemini cannot read {path}: {fault}", "correct the file first")
    return json_edit(path, values, change)


def install_edits(root: Path, scope: str, raises_cap: bool = True) -> tuple[list[FileEdit], list[str]]:
    """The changes that install makes, and warnings about what it leaves. This client has no cap to raise."""
    path = _folder(root, scope) / "settings.json"
    commands, warnings = _command_edits(root, scope, wanted=True)
    sharing, about_git = sharing_edits(root, scope, ".gemini/settings.json")
    edits = [_hooks_edit(path, lambda values: register_in_place(values, _handlers(scope), path)), *commands, *sharing]
    return [edit for edit in edits if edit.changes], [*warnings, *about_git, *interpreter_warnings(scope)]


def installed_scopes(root: Path) -> list[str]:
    """The scopes whose settings hold a handler of ours."""
    scopes = []
    if handlers := our_handlers(read_object(_folder(root, "project") / "settings.json")[0]):
        scopes.append("project" if "PYTHONPATH= ralph-check" in handlers[0]["command"] else "local")
    if our_handlers(read_object(config_folder() / "settings.json")[0]):
        scopes.append("user")
    return scopes


def uninstall_edits(root: Path, scope: str) -> list[FileEdit]:
    """The changes that uninstall makes."""
    settings = _hooks_edit(_folder(root, scope) / "settings.json", remove_ours)
    return [edit for edit in (settings, *_command_edits(root, scope, wanted=False)[0]) if edit.changes]


def after_install() -> list[str]:
    """What a person should know once our hook is registered."""
    return ['In a session, start a loop with /ralph or /ralph-loop "PROMPT", and end one with /cancel-ralph.']
