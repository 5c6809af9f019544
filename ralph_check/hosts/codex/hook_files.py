"""Reading the files in which hooks are registered with Codex, as strictly as Codex does."""

from pathlib import Path

from ralph_check.hosts.codex.client_settings import codex_home, project_folders, read_config
from ralph_check.hosts.hooks import DEFAULT_TIMEOUT, Hook
from ralph_check.system.documents import JsonObject, mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes

_TYPES = ("command", "mcp_tool", "prompt", "agent")
# A fault under any of these loses the file. An event that Codex does not know is ignored, with all that is in it.
_EVENTS = (
    *("PreToolUse", "PermissionRequest", "PostToolUse", "PreCompact", "PostCompact", "SessionStart", "SessionEnd"),
    *("UserPromptSubmit", "SubagentStart", "SubagentStop", "Stop"),
)


def _handler_fault(handler: JsonObject) -> str:
    timeout = handler.get("timeout")
    if handler.get("type") not in _TYPES:
        return f"a handler has the type {handler.get('type')!r}"
    if handler["type"] == "command" and not isinstance(handler.get("command"), str):
        return "a handler has no command"
    if timeout is not None and (type(timeout) is not int or timeout < 0):
        return f"a timeout is {timeout!r}, and not a whole number of seconds"
    return ""


def _fault(document: object) -> str:
    if not isinstance(document, dict) or not isinstance(events := document.get("hooks", {}), dict):
        return "it is not an object that holds an object named hooks"
    if stray := document.keys() - {"hooks", "description"}:
        return f"it has the key {min(stray)!r}, and only hooks and description are allowed"
    for event in _EVENTS:
        groups = events.get(event, [])
        if not isinstance(groups, list) or not all(isinstance(group, dict) for group in groups):
            return f"its {event} is not a list of objects"
        for handler in (mapping(handler) for group in groups for handler in sequence(group.get("hooks"))):
            if fault := _handler_fault(handler):
                return fault
    return ""


def read_hooks_file(path: Path) -> tuple[JsonObject, str]:
    """What can be read of a `hooks.json`, which need not exist; and why Codex drops the file, if it does."""
    if not path.exists():
        return {}, ""
    try:
        data = read_bytes(path, 8 * MEGABYTE)
        document = parse_json(data.decode("utf-8-sig", errors="replace"), "it")
    except RalphError as error:
        return {}, error.cause
    return mapping(document), "it begins with a byte order mark" if data[:3] == b"\xef\xbb\xbf" else _fault(document)


def _why_inactive(handler: JsonObject) -> str:
    if handler.get("type") in ("prompt", "agent"):
        return f"Codex skips a hook of type {handler['type']}"
    return "an async hook cannot block" if handler.get("async") is True else ""


def hook_from(handler: JsonObject, template: Hook) -> Hook:
    """A handler as a hook, filled in from `template`."""
    timeout = handler.get("timeout")
    return template._replace(
        type=str(handler.get("type")),
        command=str(handler.get("command") or handler.get("prompt") or handler.get("tool") or ""),
        timeout=min(max(timeout, 1), 10**9) if type(timeout) is int else DEFAULT_TIMEOUT,
        inactive=template.inactive or _why_inactive(handler),
    ).with_a_name()


def stop_hooks(events: object, origin: str, template: Hook) -> dict[str, Hook]:
    """The Stop handlers in an event map, by the key under which Codex keeps its trust in each."""
    hooks = {}
    for group_number, group in enumerate(map(mapping, sequence(mapping(events).get("Stop")))):
        if "hooks" not in group and "type" in group:
            misplaced = template._replace(inactive="Codex ignores a handler that is not inside a hooks list")
            hooks[f"{origin}:stop:{group_number}"] = hook_from(group, misplaced)
        for number, handler in enumerate(sequence(group.get("hooks"))):
            hooks[f"{origin}:stop:{group_number}:{number}"] = hook_from(mapping(handler), template)
    return hooks


def file_hooks(path: Path, template: Hook, warnings: list[str], origin: str = "") -> dict[str, Hook]:
    """The Stop hooks of one `hooks.json`. Their keys begin with `origin`, or else with its path."""
    document, fault = read_hooks_file(path)
    if fault:
        warnings.append(f"Codex drops the whole of {path}: {fault}")
        template = template._replace(inactive=warnings[-1])
    return stop_hooks(document.get("hooks"), origin or str(path), template)


def config_hooks(path: Path, template: Hook, warnings: list[str]) -> dict[str, Hook]:
    """The Stop hooks of one `config.toml`."""
    try:
        return stop_hooks(read_config(path).get("hooks"), str(path), template)
    except RalphError as error:
        warnings.append(f"Codex will not start: {error.cause}")
        return {}


def folder_hooks(folder: Path, template: Hook, warnings: list[str]) -> dict[str, Hook]:
    """The Stop hooks of a configuration folder. Those of both its files run."""
    template = template._replace(own_folder=folder)
    hooks = file_hooks(folder / "hooks.json", template, warnings)
    return hooks | config_hooks(folder / "config.toml", template, warnings)


def our_hook_timeout(root: str) -> float:
    """The shortest timeout with which our own hook is registered for a project."""
    folders = [codex_home(), *project_folders(Path(root))]
    hooks = [hook for folder in folders for hook in folder_hooks(folder, Hook("", "", ""), []).values()]
    return min((hook.timeout for hook in hooks if hook.is_ours and not hook.inactive), default=DEFAULT_TIMEOUT)
