"""Registering our hook and slash commands with the client, and taking them out again."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ralph_check.hosts.claude.client_settings import ClientSettings, read_settings_file, settings_path
from ralph_check.hosts.claude.replies import BLOCK_CAP_VARIABLE, block_cap
from ralph_check.hosts.host import INSTALL_SCOPES
from ralph_check.hosts.json_edit import json_edit
from ralph_check.hosts.registration import (
    COMMAND_TEXT,
    COMMANDS,
    STOP_SECONDS,
    command_edits,
    groups_of,
    interpreter_warnings,
    is_our_file,
    never_blocking,
    our_handlers,
    our_programs,
    remove_ours,
)
from ralph_check.system.documents import mapping
from ralph_check.system.edits import FileEdit
from ralph_check.system.errors import RalphError
from ralph_check.system.git import main_checkout
from ralph_check.system.settings import DEFAULT_MAX_ITERATIONS

# The client ignores unknown keys in a handler. These remember the cap that uninstall puts back, and the one that
# install set. A handler with only the first is from a release that always set 0.
_FORMER_CAP = "ralphCheckFormerBlockCap"
_OUR_CAP = "ralphCheckBlockCap"


def settings_edit(path: Path, change: Callable[[dict[str, Any]], None]) -> FileEdit:
    """The edit that `change` makes to the parsed settings. Raises RalphError if the file is broken."""
    file = read_settings_file("", path)
    if file.dropped and path.exists():
        raise RalphError(f"the client drops {path}: {file.dropped}", "correct the file first")
    return json_edit(path, file.values, change)


def _restore_block_cap(values: dict[str, Any]) -> None:
    """Put back the cap that install lifted, unless the user has set another since."""
    env = mapping(values.get("env"))
    handler = next((each for each in our_handlers(values) if _FORMER_CAP in each), None)
    if handler is None or env.get(BLOCK_CAP_VARIABLE) != handler.get(_OUR_CAP, "0"):
        return
    if handler[_FORMER_CAP] is None:
        del env[BLOCK_CAP_VARIABLE]
    else:
        env[BLOCK_CAP_VARIABLE] = handler[_FORMER_CAP]
    if not env:
        del values["env"]


def _remove(values: dict[str, Any]) -> None:
    _restore_block_cap(values)
    remove_ours(values)


def _cap_note(values: dict[str, Any], cap_elsewhere: str | None) -> dict[str, Any]:
    """What our handler must remember if the cap is to be raised; empty if it is high enough."""
    former = mapping(values.get("env")).get(BLOCK_CAP_VARIABLE)
    cap = block_cap(cap_elsewhere if former is None else str(former))
    return {_FORMER_CAP: former, _OUR_CAP: str(DEFAULT_MAX_ITERATIONS)} if cap and cap < DEFAULT_MAX_ITERATIONS else {}


def _add(values: dict[str, Any], scope: str, path: Path, raises_cap: bool, cap_elsewhere: str | None) -> None:
    hook, slash = map(never_blocking, our_programs(scope))
    # Under -p the client exits on an API error, and signals this hook before an interpreter can start.
    on_failure = f"trap '' TERM; {hook}"
    current = our_handlers(values)
    without_ours = copy.deepcopy(values)
    _remove(without_ours)
    cap_note = _cap_note(without_ours, cap_elsewhere) if raises_cap else {}
    wanted_cap = cap_note.get(_OUR_CAP, mapping(without_ours.get("env")).get(BLOCK_CAP_VARIABLE))
    if (
        sorted(each["command"] for each in current) == sorted([hook, on_failure, slash])
        and mapping(values.get("env")).get(BLOCK_CAP_VARIABLE) == wanted_cap
    ):
        return
    _remove(values)
    groups = {
        "Stop": {"hooks": [{"type": "command", "command": hook, "timeout": STOP_SECONDS, **cap_note}]},
        "StopFailure": {"hooks": [{"type": "command", "command": on_failure}]},
        # The arguments arrive here as JSON. In a command file they would be pasted into a shell line.
        "UserPromptExpansion": {"matcher": "|".join(COMMANDS), "hooks": [{"type": "command", "command": slash}]},
    }
    for event, group in groups.items():
        groups_of(values, event, path).append(group)
    if cap_note:
        values.setdefault("env", {})[BLOCK_CAP_VARIABLE] = wanted_cap


def _command_file(name: str) -> str:
    description, hint = COMMANDS[name]
    return (
        f"---\ndescription: {description}\nargument-hint: '{hint}'\ndisable-model-invocation: true\n---\n\n"
        f"{COMMAND_TEXT}ralph-check install mends this.\n"
    )


def _command_edits(root: Path, scope: str, wanted: bool) -> tuple[list[FileEdit], list[str]]:
    folder = settings_path(scope, root).parent / "commands"
    edits, taken = command_edits({folder / f"{name}.md": _command_file(name) for name in COMMANDS}, wanted)
    return edits, [f"{path} is another tool's, so /{path.stem} was left as it is" for path in taken]


def is_our_command(root: Path, name: str, source: str) -> bool:
    """Whether the slash command that the client expanded is ours, and not another of the same name."""
    scope = {"projectSettings": "project", "userSettings": "user"}.get(source)
    if scope is None or name not in COMMANDS:
        return False
    # A worktree that lies inside its main checkout has the commands of that too.
    folders = filter(None, [root, main_checkout(root)])
    paths = (settings_path(scope, folder).parent / "commands" / f"{name}.md" for folder in folders)
    nearest = next((path for path in paths if path.exists()), None)
    return nearest is not None and is_our_file(nearest)


def install_edits(root: Path, scope: str, raises_cap: bool = True) -> tuple[list[FileEdit], list[str]]:
    """The changes that install makes, and warnings about what it leaves."""
    path = settings_path(scope, root)
    commands, warnings = _command_edits(root, scope, wanted=True)
    warnings += interpreter_warnings(scope)
    other_files = tuple(file for file in ClientSettings.load(root).files if file.path != path)
    elsewhere = ClientSettings(other_files).env().get(BLOCK_CAP_VARIABLE)
    edits = [settings_edit(path, lambda values: _add(values, scope, path, raises_cap, elsewhere)), *commands]
    return [edit for edit in edits if edit.changes], warnings


def installed_scopes(root: Path) -> list[str]:
    """The scopes whose settings hold a handler of ours."""
    return [
        scope for scope in INSTALL_SCOPES if our_handlers(read_settings_file(scope, settings_path(scope, root)).values)
    ]


def uninstall_edits(root: Path, scope: str) -> list[FileEdit]:
    """The changes that uninstall makes."""
    # The local and the project scope share one folder of commands.
    still_needed = scope != "user" and set(installed_scopes(root)) - {scope, "user"}
    edits = [] if still_needed else _command_edits(root, scope, wanted=False)[0]
    return [edit for edit in (settings_edit(settings_path(scope, root), _remove), *edits) if edit.changes]


def after_install() -> list[str]:
    """What a person should know once our hook is registered."""
    return [
        'In a session, start a loop with /ralph or /ralph-loop "PROMPT", and end one with /cancel-ralph. '
        "Add --grant-permissions to allow the steps that it needs."
    ]
