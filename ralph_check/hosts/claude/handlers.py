"""Reading hooks out of a `hooks` object, in settings or in a plugin."""

import re
from typing import Any

from ralph_check.hosts.hooks import DEFAULT_TIMEOUT, Hook
from ralph_check.system.documents import mapping, sequence

GATE_EVENTS = ("PreToolUse", "PermissionRequest")
# What an event's matcher is held against: a session that is new, and a command that the model runs.
_SUBJECTS = {"SessionStart": "startup", "PostToolUse": "Bash"}
_OTHER_TYPES = {"prompt": "prompt", "agent": "prompt", "http": "url", "mcp_tool": "tool"}


def _why_dropped(handler: dict[str, Any]) -> str:
    timeout, args = handler.get("timeout", DEFAULT_TIMEOUT), handler.get("args", [])
    kind = str(handler.get("type"))
    if kind not in ("command", *_OTHER_TYPES):
        return f"the client drops a handler of type {handler.get('type')!r}"
    if type(timeout) not in (int, float) or not timeout > 0:
        return f"the client drops a handler whose timeout is {timeout!r}"
    if kind == "command" and not isinstance(handler.get("command"), str):
        return "the client drops a handler that has no command"
    if not isinstance(args, list) or not all(isinstance(argument, str) for argument in args):
        return "the client drops a handler whose args are not a list of strings"
    return ""


def _why_inactive(handler: dict[str, Any]) -> str:
    if dropped := _why_dropped(handler):
        return dropped
    if not isinstance(handler.get("async", False), bool):
        return f"the client drops a handler whose async is {handler['async']!r}"
    if handler.get("if"):
        return "a handler with an if condition never runs on Stop"
    if handler.get("async") is True and handler.get("asyncRewake") is not True:
        return "an async hook cannot block"
    return ""


def _hook_from(handler: dict[str, Any], template: Hook, misplaced: str, honours_once: bool = False) -> Hook:
    inactive = misplaced or _why_inactive(handler)
    kind = str(handler.get("type"))
    hook = template._replace(
        type=kind,
        command=str(handler.get(_OTHER_TYPES.get(kind, "command"), "")),
        args=tuple(map(str, sequence(handler["args"]))) if "args" in handler else None,
        timeout=DEFAULT_TIMEOUT if inactive else min(handler.get("timeout", DEFAULT_TIMEOUT), 1e9),
        rewake=handler.get("asyncRewake") is True,
        inactive=template.inactive or inactive,
    )
    if honours_once and handler.get("once") is True:
        hook = hook._replace(condition=f"{hook.condition}, and until it first lets a stop pass")
    return hook.with_a_name()


def breaks_a_gate(events: object) -> bool:
    """Whether a hook that is asked about tool calls is malformed."""
    for event in GATE_EVENTS:
        groups = mapping(events).get(event) or []
        handlers = (mapping(each) for group in sequence(groups) for each in sequence(mapping(group).get("hooks")))
        if not isinstance(groups, list) or any(map(_why_dropped, handlers)):
            return True
    return False


def _matches(matcher: object, subject: str) -> bool:
    if matcher in (None, "", "*"):
        return True
    if re.fullmatch(r"[\w|, -]+", str(matcher)):
        return subject in re.split(r"[|, ]+", str(matcher))
    try:
        return bool(re.search(str(matcher), subject))
    except re.error:
        return False


def hooks_in(events: object, template: Hook, event: str = "Stop", honours_once: bool = False) -> list[Hook]:
    """The handlers of one event in an event map, each filled in from `template`."""
    hooks = []
    for group in map(mapping, sequence(mapping(events).get(event))):
        if event in _SUBJECTS and not _matches(group.get("matcher"), _SUBJECTS[event]):
            continue
        if "hooks" not in group and "type" in group:
            hooks.append(_hook_from(group, template, "the client drops a handler that is not inside a hooks list"))
        fault = (
            ""
            if isinstance(group.get("matcher", ""), str)
            else "the client drops a group whose matcher is not a string"
        )
        hooks += [
            _hook_from(mapping(handler), template, fault, honours_once) for handler in sequence(group.get("hooks"))
        ]
    return hooks
