"""Gemini's settings files and the hooks in them, read as the client does."""

import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.hosts.gemini.system_files import why_skipped
from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.json_edit import without_comments
from ralph_check.system.documents import JsonObject, mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes

EVENT = "AfterAgent"
DEFAULT_TIMEOUT = 60.0
SYSTEM_VARIABLE = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"


def config_folder() -> Path:
    """The client's configuration folder."""
    return Path(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")).absolute() / ".gemini"


def system_settings() -> Path:
    """Where an administrator's settings lie."""
    folder = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
    return Path(os.environ.get(SYSTEM_VARIABLE) or f"{folder}/settings.json")


def read_object(path: Path, comments_allowed: bool = True) -> tuple[JsonObject, str]:
    """What can be read of a JSON file, which need not exist; and why the client cannot read it, if it cannot."""
    if not os.path.exists(path):
        return {}, ""
    try:
        data = read_bytes(path, 8 * MEGABYTE)
        text = data.decode("utf-8-sig", errors="replace")
        values = parse_json(without_comments(text) if comments_allowed else text, "it")
    except RalphError as error:
        return {}, error.cause
    if not isinstance(values, dict):
        return {}, "it is not a JSON object"
    return values, "it begins with a byte order mark" if data[:3] == b"\xef\xbb\xbf" else ""


class SettingsFile(NamedTuple):
    """One settings file. With a `fault` in any, the client does not start."""

    scope: str
    path: Path
    values: JsonObject
    fault: str
    skipped: str = ""
    """Why the client goes on without it, if it does."""


def _system_file(path: Path) -> SettingsFile:
    values, fault = read_object(path)
    skipped = why_skipped(path)
    # What is wrong inside a file that is never opened stops nothing.
    return SettingsFile("managed", path, values, "" if skipped else fault, skipped)


def settings_files(root: Path) -> list[SettingsFile]:
    """Every settings file that the client looks for when it is started at `root`, weakest first."""
    system = system_settings()
    defaults = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or system.with_name("system-defaults.json")
    scopes = {"user": config_folder() / "settings.json"}
    if os.path.realpath(root) != os.path.realpath(config_folder().parent):
        scopes["project"] = root / ".gemini/settings.json"
    own = [SettingsFile(scope, path, *read_object(path)) for scope, path in scopes.items()]
    return [_system_file(Path(defaults)), *own, _system_file(system)]


def value_in(files: list[SettingsFile], *keys: str) -> Any:
    """The value in force under a path of keys; None if no file sets one."""
    for file in reversed(files):
        if file.skipped:
            continue
        found: Any = file.values
        for key in keys:
            found = mapping(found).get(key)
        if found is not None:
            return found
    return None


def _seconds(timeout: object) -> float:
    if timeout is None:
        return DEFAULT_TIMEOUT
    # Node's timers take any number that they cannot hold for one millisecond.
    milliseconds = float(str(timeout)) if re.fullmatch(r"\d{1,10}(\.\d+)?", str(timeout)) else 0
    return milliseconds / 1000 if 1 <= milliseconds < 2**31 else 0.001


def _hook_from(handler: JsonObject, template: Hook, misplaced: str) -> Hook:
    is_sound = handler.get("type") == "command" and handler.get("command")
    fault = "" if is_sound else "Gemini drops a handler that has no command, or whose type is not command"
    return template._replace(
        name=template.name or str(handler.get("name") or ""),
        command=str(handler.get("command") or ""),
        timeout=_seconds(handler.get("timeout")),
        env=tuple((name, str(value)) for name, value in mapping(handler.get("env")).items() if "=" not in name),
        inactive=misplaced or template.inactive or fault,
    )


def hooks_in(events: object, template: Hook) -> list[Hook]:
    """The handlers that are meant for the end of a turn, filled in from `template`. One with no name keeps none."""
    hooks = []
    for event, misplaced in ((EVENT, ""), ("Stop", f"Gemini has no Stop event; register it for {EVENT}")):
        for group in map(mapping, sequence(mapping(events).get(event))):
            if "hooks" not in group and "type" in group:
                hooks.append(_hook_from(group, template, "Gemini drops a handler that is not inside a hooks list"))
            hooks += [_hook_from(mapping(handler), template, misplaced) for handler in sequence(group.get("hooks"))]
    return hooks


def our_hook_timeout(root: str) -> float:
    """The shortest timeout with which our own hook is registered for a project."""
    files = settings_files(Path(os.environ.get("GEMINI_PROJECT_DIR") or root))
    hooks = [
        hook for file in files if not file.skipped for hook in hooks_in(file.values.get("hooks"), Hook("", "", ""))
    ]
    return min((hook.timeout for hook in hooks if hook.is_ours and not hook.inactive), default=DEFAULT_TIMEOUT)
