"""What `install` does alike for every host: our command lines, our handlers in a `hooks` object, and command files."""

import os
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ralph_check.hosts.hooks import is_our_hook
from ralph_check.system.documents import JsonObject, mapping, sequence
from ralph_check.system.edits import FileEdit, existing, keeping_out_of_git
from ralph_check.system.errors import RalphError
from ralph_check.system.git import is_tracked, repository_top, would_stage

COMMANDS = {
    "ralph-loop": ("Loop on a request until its promise", '"PROMPT" [--completion-promise DONE] [--max-iterations 50]'),
    "ralph": ("Loop over the project's plan until the check says complete", "[SCOPE] [--prd FILE] [--resume]"),
    "cancel-ralph": ("Cancel the armed loop", ""),
}
SIGNATURE = "This command was installed by ralph-check."
COMMAND_TEXT = (
    f'{SIGNATURE} Its hook has acted on the command already, and has added a message that begins with "ralph-check:". '
    "Do as that message says. If there is none, tell the user that nothing was done, and that "
)
"""What the model reads of each command. Each host ends the sentence with its own remedy."""
STOP_SECONDS = 1800
"""Long enough for a slow test suite, since verify commands must finish inside it."""

_CACHE_FOLDERS = (".cache", "Caches", "archive-v0")
# Users' settings name this file by its path, so it can never move.
_LAUNCH_SCRIPT = Path(__file__).parents[1] / "stop_hook/launch.py"


def our_programs(scope: str) -> tuple[str, str]:
    """The command lines of our Stop hook and of the hook behind our commands. No project file can shadow a module."""
    if scope == "project":
        return (
            'RALPH_CHECK_PYTHONPATH="$PYTHONPATH" PYTHONPATH= ralph-check-hook',
            "PYTHONPATH= ralph-check slash-command",
        )
    python = shlex.quote(sys.executable)
    return f"{python} -I -S {shlex.quote(str(_LAUNCH_SCRIPT))}", f"{python} -E -P -m ralph_check slash-command"


def never_blocking(command: str) -> str:
    """A command line that exits 1 if our install is broken. No host takes that code for a block."""
    return f"{command} || exit 1"


def is_ours(handler: object) -> bool:
    """Whether a handler is one that `install` registers, for whatever event."""
    command = str(mapping(handler).get("command"))
    return is_our_hook(command) or "ralph-check slash-command" in command or "ralph_check slash-command" in command


def _handlers_in(groups: object) -> list[JsonObject]:
    return [each for group in sequence(groups) for each in sequence(mapping(group).get("hooks")) if is_ours(each)]


def our_handlers(values: JsonObject) -> list[JsonObject]:
    """Our handlers in a parsed file, under every event."""
    return [handler for groups in mapping(values.get("hooks")).values() for handler in _handlers_in(groups)]


def remove_ours(values: JsonObject, keeps_places: bool = False) -> None:
    """Take our handlers out. With `keeps_places`, a group that they leave empty stays while others follow it."""
    if not our_handlers(values):
        return
    events = values["hooks"]
    for event, groups in list(events.items()):
        if not _handlers_in(groups):
            continue
        for index, group in reversed(list(enumerate(groups))):
            if _handlers_in([group]):
                group["hooks"] = [handler for handler in group["hooks"] if not is_ours(handler)]
                if not group["hooks"] and not (keeps_places and groups[index + 1 :]):
                    del groups[index]
        if not groups:
            del events[event]
    if not events:
        del values["hooks"]


def groups_of(values: JsonObject, event: str, path: Path) -> list[Any]:
    """The list of an event's groups in a parsed file, which is added if it is lacking."""
    events = values.setdefault("hooks", {})
    if not isinstance(events, dict) or not isinstance(groups := events.setdefault(event, []), list):
        raise RalphError(f"{path}: hooks is not an object of lists", "correct the file first")
    return groups


def register_in_place(values: JsonObject, handlers: Mapping[str, JsonObject], path: Path) -> None:
    """Give each event its handler. One that is there keeps its place, and a timeout that the user has given it."""
    for event, handler in handlers.items():
        groups = groups_of(values, event, path)
        for current in _handlers_in(groups):
            current["command"] = handler["command"]
        if not _handlers_in(groups):
            groups.append({"hooks": [handler]})


def is_our_file(path: Path) -> bool:
    """Whether a command's file is there, and is one that `install` wrote."""
    file = existing(path)
    return file is not None and SIGNATURE in file.text


def command_edits(files: Mapping[Path, str], wanted: bool) -> tuple[list[FileEdit], list[Path]]:
    """The changes that write these files or remove them, and the paths that another tool has taken."""
    taken = [path for path in files if path.exists() and not is_our_file(path)]
    edits = [FileEdit(path, existing(path), text if wanted else None) for path, text in files.items()]
    return [edit for edit in edits if edit.path not in taken], taken


def interpreter_warnings(scope: str) -> list[str]:
    """A warning if the hook would be registered under a Python that is going to vanish."""
    caches = filter(None, map(os.environ.get, ("UV_CACHE_DIR", "XDG_CACHE_HOME")))
    python = Path(sys.executable)
    is_cached = any(part in _CACHE_FOLDERS for part in python.parts) or any(map(python.is_relative_to, caches))
    if scope == "project" or not is_cached:
        return []
    return [
        f"the hook will run under {sys.executable}, which lies in a cache and stops working when that is cleared; "
        "put ralph-check where it stays, with uv tool or pipx, and register the hook from there"
    ]


def sharing_edits(root: Path, scope: str, file: str, beside: Iterable[str] = ()) -> tuple[list[FileEdit], list[str]]:
    """For a host whose local and project scopes are one `file`: what keeps it out of git, or in it, and warnings."""
    if scope == "user" or not repository_top(root):
        return [], []
    if scope == "project":
        is_ignored = not is_tracked(root, file) and not would_stage(root, file)
        return [], [f"git ignores {file}; share it with git add -f {file}"] if is_ignored else []
    edit = keeping_out_of_git(root, file, *beside)
    shared = f"git tracks {file}, which now names a path of this machine; use --scope project or --scope user instead"
    return [edit] if edit else [], [shared] if is_tracked(root, file) else []
