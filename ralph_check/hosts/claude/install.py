"""Registering our hook and slash commands with the client, and taking them out again."""

import copy
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from ralph_check.hosts.claude.replies import BLOCK_CAP_VARIABLE, block_cap
from ralph_check.hosts.claude.settings import ClientSettings, read_settings_file, settings_path
from ralph_check.hosts.claude.settings_edit import settings_edit
from ralph_check.hosts.hooks import is_our_hook
from ralph_check.hosts.host import INSTALL_SCOPES
from ralph_check.system.documents import mapping, sequence
from ralph_check.system.edits import FileEdit, existing
from ralph_check.system.errors import RalphError
from ralph_check.system.git import main_checkout
from ralph_check.system.settings import DEFAULT_MAX_ITERATIONS

SLASH_COMMANDS = {
    "ralph-loop": ("Loop on a request until its promise", '"PROMPT" [--completion-promise DONE] [--max-iterations 50]'),
    "ralph": ("Loop over the project's plan until the check says complete", "[SCOPE] [--prd FILE] [--resume]"),
    "cancel-ralph": ("Cancel the armed loop", ""),
}

# Long enough for a slow test suite, since verify commands must finish inside it.
_TIMEOUT_SECONDS = 1800
# The client ignores unknown keys in a handler. These remember the cap that uninstall puts back, and the one that
# install set. A handler with only the first is from a release that always set 0.
_FORMER_CAP = "ralphCheckFormerBlockCap"
_OUR_CAP = "ralphCheckBlockCap"
_CACHE_FOLDERS = (".cache", "Caches", "archive-v0")
# Users' settings name this file by its path, so it can never move.
_LAUNCH_SCRIPT = Path(__file__).parents[2] / "stop_hook/launch.py"
_SIGNATURE = "This command was installed by ralph-check."


def _commands(scope: str) -> tuple[str, str]:
    """The Stop hook's and the slash commands' command lines.

    Neither lets a file of the project shadow a module, and a broken install exits 1, which cannot block.
    """
    if scope == "project":
        return (
            'RALPH_CHECK_PYTHONPATH="$PYTHONPATH" PYTHONPATH= ralph-check-hook || exit 1',
            "PYTHONPATH= ralph-check slash-command || exit 1",
        )
    python = shlex.quote(sys.executable)
    return (
        f"{python} -I -S {shlex.quote(str(_LAUNCH_SCRIPT))} || exit 1",
        f"{python} -E -P -m ralph_check slash-command || exit 1",
    )


def _is_ours(handler: object) -> bool:
    command = str(mapping(handler).get("command"))
    return is_our_hook(command) or "ralph-check slash-command" in command or "ralph_check slash-command" in command


def _our_handlers(values: dict[str, Any]) -> list[dict[str, Any]]:
    groups = [group for event in mapping(values.get("hooks")).values() for group in sequence(event)]
    return [handler for group in groups for handler in sequence(mapping(group).get("hooks")) if _is_ours(handler)]


def _restore_block_cap(values: dict[str, Any]) -> None:
    """Put back the cap that install lifted, unless the user has set another since."""
    env = mapping(values.get("env"))
    handler = next((each for each in _our_handlers(values) if _FORMER_CAP in each), None)
    if handler is None or env.get(BLOCK_CAP_VARIABLE) != handler.get(_OUR_CAP, "0"):
        return
    if handler[_FORMER_CAP] is None:
        del env[BLOCK_CAP_VARIABLE]
    else:
        env[BLOCK_CAP_VARIABLE] = handler[_FORMER_CAP]
    if not env:
        del values["env"]


def _remove(values: dict[str, Any]) -> None:
    if not _our_handlers(values):
        return
    _restore_block_cap(values)
    events = values["hooks"]
    for event, groups in list(events.items()):
        for group in [each for each in sequence(groups) if any(map(_is_ours, sequence(mapping(each).get("hooks"))))]:
            group["hooks"] = [handler for handler in group["hooks"] if not _is_ours(handler)]
            if not group["hooks"]:
                groups.remove(group)
            if not groups:
                del events[event]
    if not events:
        del values["hooks"]


def _cap_note(values: dict[str, Any], cap_elsewhere: str | None) -> dict[str, Any]:
    """What our handler must remember if the cap is to be raised; empty if it is high enough."""
    former = mapping(values.get("env")).get(BLOCK_CAP_VARIABLE)
    cap = block_cap(cap_elsewhere if former is None else str(former))
    return {_FORMER_CAP: former, _OUR_CAP: str(DEFAULT_MAX_ITERATIONS)} if cap and cap < DEFAULT_MAX_ITERATIONS else {}


def _add(values: dict[str, Any], scope: str, path: Path, raises_cap: bool, cap_elsewhere: str | None) -> None:
    hook, slash = _commands(scope)
    # Under -p the client exits on an API error, and signals this hook before an interpreter can start.
    on_failure = f"trap '' TERM; {hook}"
    current = _our_handlers(values)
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
        "Stop": {"hooks": [{"type": "command", "command": hook, "timeout": _TIMEOUT_SECONDS, **cap_note}]},
        "StopFailure": {"hooks": [{"type": "command", "command": on_failure}]},
        # The arguments arrive here as JSON. In a command file they would be pasted into a shell line.
        "UserPromptExpansion": {"matcher": "|".join(SLASH_COMMANDS), "hooks": [{"type": "command", "command": slash}]},
    }
    events = values.setdefault("hooks", {})
    for event, group in groups.items():
        if not isinstance(events, dict) or not isinstance(events.setdefault(event, []), list):
            raise RalphError(f"{path}: hooks is not an object of lists", "correct the file first")
        events[event].append(group)
    if cap_note:
        values.setdefault("env", {})[BLOCK_CAP_VARIABLE] = wanted_cap


def _command_file(name: str) -> str:
    description, hint = SLASH_COMMANDS[name]
    return (
        f"---\ndescription: {description}\nargument-hint: '{hint}'\ndisable-model-invocation: true\n---\n\n"
        f"{_SIGNATURE} Its hook has acted on the command already, and has added a message that begins with "
        '"ralph-check:". Do as that message says. If there is none, tell the user that nothing was done, and that '
        "ralph-check install mends this.\n"
    )


def _command_edits(root: Path, scope: str, wanted: bool) -> tuple[list[FileEdit], list[str]]:
    edits, warnings = [], []
    for name in SLASH_COMMANDS:
        path = settings_path(scope, root).parent / "commands" / f"{name}.md"
        before = existing(path)
        if before and _SIGNATURE not in before.text:
            warnings.append(f"{path} is another tool's, so /{name} was left as it is")
        else:
            edits.append(FileEdit(path, before, _command_file(name) if wanted else None))
    return edits, warnings


def is_our_command(root: Path, name: str, source: str) -> bool:
    """Whether the slash command that the client expanded is ours, and not another of the same name."""
    scope = {"projectSettings": "project", "userSettings": "user"}.get(source)
    if scope is None or name not in SLASH_COMMANDS:
        return False
    # A worktree that lies inside its main checkout has the commands of that too.
    folders = filter(None, [root, main_checkout(root)])
    files = (existing(settings_path(scope, folder).parent / "commands" / f"{name}.md") for folder in folders)
    file = next(filter(None, files), None)
    return file is not None and _SIGNATURE in file.text


def _interpreter_is_cached() -> bool:
    caches = [os.environ.get(name) for name in ("UV_CACHE_DIR", "XDG_CACHE_HOME")]
    python = Path(sys.executable)
    return any(part in _CACHE_FOLDERS for part in python.parts) or any(
        python.is_relative_to(each) for each in caches if each
    )


def install_edits(root: Path, scope: str, raises_cap: bool = True) -> tuple[list[FileEdit], list[str]]:
    """The changes that install makes, and warnings about what it leaves."""
    path = settings_path(scope, root)
    commands, warnings = _command_edits(root, scope, wanted=True)
    if scope != "project" and _interpreter_is_cached():
        warnings.append(
            f"the hook will run under {sys.executable}, which lies in a cache and stops working when that is cleared; "
            "put ralph-check where it stays, with uv tool or pipx, and register the hook from there"
        )
    settings = ClientSettings.load(root)
    elsewhere = (
        settings._replace(files=tuple(file for file in settings.files if file.path != path))
        .env()
        .get(BLOCK_CAP_VARIABLE)
    )
    edits = [settings_edit(path, lambda values: _add(values, scope, path, raises_cap, elsewhere)), *commands]
    return [edit for edit in edits if edit.changes], warnings


def installed_scopes(root: Path) -> list[str]:
    """The scopes whose settings hold a handler of ours."""
    return [
        scope for scope in INSTALL_SCOPES if _our_handlers(read_settings_file(scope, settings_path(scope, root)).values)
    ]


def uninstall_edits(root: Path, scope: str) -> list[FileEdit]:
    """The changes that uninstall makes."""
    # The local and the project scope share one folder of commands.
    still_needed = scope != "user" and set(installed_scopes(root)) - {scope, "user"}
    edits = [] if still_needed else _command_edits(root, scope, wanted=False)[0]
    return [edit for edit in (settings_edit(settings_path(scope, root), _remove), *edits) if edit.changes]
