"""Registering our hook and commands with Codex, and taking them out again.

Codex trusts a hook by its command line and by its place in the file, and only a person can give that trust. So the
command line names a script of ours that stays where it is, and an upgrade rewrites that script alone.
"""

import os
import shlex
from collections.abc import Callable
from pathlib import Path

from ralph_check.hosts.codex.client_settings import codex_home, project_folders
from ralph_check.hosts.codex.hook_files import read_hooks_file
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
from ralph_check.system.edits import FileEdit, existing
from ralph_check.system.errors import RalphError

_SCRIPT = "ralph-check-hook.sh"
_FOR_CODEX = "--host codex"


def _folder(root: Path, scope: str) -> Path:
    """Codex has no local settings, so the local and the project scope share one file."""
    return codex_home() if scope == "user" else next(reversed(project_folders(root)), codex_home())


def skill_file(root: Path, scope: str, name: str) -> Path:
    """Where the skill lies that a command of ours loads."""
    return (Path(os.path.expanduser("~")) if scope == "user" else root) / ".agents/skills" / name / "SKILL.md"


def _skill_edits(root: Path, scope: str, wanted: bool) -> tuple[list[FileEdit], list[str]]:
    edits, warnings = [], []
    for name, (description, hint) in COMMANDS.items():
        path, usage = skill_file(root, scope, name), f"${name} {hint}".strip()
        files = {
            path: (
                f"---\nname: {name}\ndescription: {description}\n---\n\nUsage: {usage}\n\n{COMMAND_TEXT}the command "
                "must begin their message, and the hooks of ralph-check must be trusted under /hooks.\n"
            ),
            path.parent / "agents/openai.yaml": f"# {SIGNATURE}\npolicy:\n  allow_implicit_invocation: false\n",
        }
        changes, taken = command_edits(files, wanted)
        if taken:
            warnings.append(f"{path.parent} is another tool's, so ${name} was left as it is")
        else:
            edits += changes
    return edits, warnings


def _script_text(scope: str) -> str:
    stop, prompt = our_programs(scope)
    # Each command ends in a comment, which takes up the carriage return if an editor adds one.
    return (
        "# Written by ralph-check install. An upgrade changes this file, and not the command that Codex has trusted.\n"
        f'if [ "$1" = prompt ]; then exec {prompt} {_FOR_CODEX}; fi #\n'
        f"exec {stop} #\n"
    )


def _commands(folder: Path, scope: str) -> tuple[str, str]:
    """The command lines for the Stop event and for the user's prompt."""
    if scope == "project":
        stop, prompt = our_programs(scope)
        return never_blocking(stop), never_blocking(f"{prompt} {_FOR_CODEX}")
    script = f"/bin/sh {shlex.quote(str(folder / _SCRIPT))}"
    return never_blocking(script), never_blocking(f"{script} prompt")


def _hooks_edit(path: Path, change: Callable[[JsonObject], None]) -> FileEdit:
    values, fault = read_hooks_file(path)
    if fault:
        raise RalphError(f"Codex drops the whole of {path}: {fault}", "correct the file first")
    return json_edit(path, values, change)


def _script_edit(folder: Path, text: str | None) -> FileEdit:
    return FileEdit(folder / _SCRIPT, existing(folder / _SCRIPT), text)


def _worktree_edits(root: Path, scope: str, wanted: bool) -> list[FileEdit]:
    """A file that makes sure of a `.codex` folder in a linked worktree. Git is already told to ignore its name."""
    own = root / ".codex"
    if scope != "local" or _folder(root, scope) in (own, codex_home()):
        return []
    text = "# Codex runs the main checkout's hooks in this worktree only while this folder exists.\n"
    return [_script_edit(own, text if wanted else None)]


def install_edits(root: Path, scope: str, raises_cap: bool = True) -> tuple[list[FileEdit], list[str]]:
    """The changes that install makes, and warnings about what it leaves. This client has no cap to raise."""
    folder = _folder(root, scope)
    path, (stop, prompt) = folder / "hooks.json", _commands(folder, scope)
    handlers: dict[str, JsonObject] = {
        "Stop": {"type": "command", "command": stop, "timeout": STOP_SECONDS},
        # The arguments arrive here as JSON, before the model has seen them.
        "UserPromptSubmit": {"type": "command", "command": prompt},
    }
    skills, warnings = _skill_edits(root, scope, wanted=True)
    sharing, about_git = sharing_edits(folder.parent, scope, ".codex/hooks.json", [f".codex/{_SCRIPT}"])
    edits = [
        _script_edit(folder, None if scope == "project" else _script_text(scope)),
        _hooks_edit(path, lambda values: register_in_place(values, handlers, path)),
        *_worktree_edits(root, scope, wanted=True),
        *skills,
        *sharing,
    ]
    return [edit for edit in edits if edit.changes], [*warnings, *about_git, *interpreter_warnings(scope)]


def installed_scopes(root: Path) -> list[str]:
    """The scopes whose file holds a handler of ours."""
    scopes = []
    if handlers := our_handlers(read_hooks_file(_folder(root, "project") / "hooks.json")[0]):
        scopes.append("local" if _SCRIPT in handlers[0]["command"] else "project")
    if our_handlers(read_hooks_file(codex_home() / "hooks.json")[0]):
        scopes.append("user")
    return scopes


def uninstall_edits(root: Path, scope: str) -> list[FileEdit]:
    """The changes that uninstall makes. The hooks that follow ours keep their places, and so their trust."""
    folder = _folder(root, scope)
    edits = [
        _hooks_edit(folder / "hooks.json", lambda values: remove_ours(values, keeps_places=True)),
        _script_edit(folder, None),
        *_worktree_edits(root, scope, wanted=False),
        *_skill_edits(root, scope, wanted=False)[0],
    ]
    return [edit for edit in edits if edit.changes]


def after_install() -> list[str]:
    """What a person should know once our hook is registered."""
    return [
        "Codex runs a hook only once you have trusted it: start codex here, open /hooks, and review both of ours, "
        "for Stop and for UserPromptSubmit.",
        'In a session, start a loop with $ralph or $ralph-loop "PROMPT", and end one with $cancel-ralph.',
    ]
