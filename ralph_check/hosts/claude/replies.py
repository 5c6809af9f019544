"""How the client reads what a command hook did. Every rule here was measured on the real client."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ralph_check.hosts.turns import Reply
from ralph_check.sandbox.hook_process import HookExit

DEFAULT_BLOCK_CAP = 8
BLOCK_CAP_VARIABLE = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
PIN_VARIABLE = "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR"

_FIELD_TYPES = {
    "continue": bool,
    "suppressOutput": bool,
    "stopReason": str,
    "decision": str,
    "reason": str,
    "systemMessage": str,
    "hookSpecificOutput": dict,
}


def _invalid_field(output: dict[str, Any]) -> str | None:
    for key, kind in _FIELD_TYPES.items():
        if key in output and not isinstance(output[key], kind):
            return key
    if output.get("decision", "block") not in ("block", "approve"):
        return "decision"
    if "hookSpecificOutput" in output and "hookEventName" not in output["hookSpecificOutput"]:
        return "hookSpecificOutput"
    return None


def _parse(stdout: str) -> tuple[dict[str, Any], str]:
    """The reply object, and why there is none if the hook seems to have meant one."""
    text = stdout.lstrip("\ufeff").strip()
    try:
        output = json.loads(text)
    except (ValueError, RecursionError):
        output = None
    if not isinstance(output, dict):
        return {}, "its output is not exactly one JSON object" if "{" in text else ""
    if field := _invalid_field(output):
        return {}, f"its reply has an invalid {field}"
    return output, ""


def is_missing_script(result: HookExit) -> bool:
    """Exit 2 blocks, unless the client takes it for an interpreter that found no script."""
    return (
        result.exit_code == 2
        and not result.stdout.strip()
        and re.search(r"no such file|can't open", result.stderr, re.IGNORECASE) is not None
    )


def read_reply(result: HookExit, command: str, only_exit_two: bool = False) -> Reply:
    """Judge one hook's result. `only_exit_two` is for `asyncRewake` handlers, whose output is not read."""
    if result.timed_out:
        return Reply(False, "it timed out, so its output was dropped", failed=True)
    if re.match(r'\s*\{\s*"async"\s*:\s*true', result.stdout):
        return Reply(False, "it declared itself async, so it cannot block")
    output, fault = ({}, "") if only_exit_two else _parse(result.stdout)
    if result.held_pipes and output.get("decision") == "block" and result.exit_code != 2:
        return Reply(False, "a background child kept its output open, so its block was dropped")
    message = output.get("systemMessage", "")
    specific = output.get("hookSpecificOutput", {})
    context = specific.get("additionalContext") if specific.get("hookEventName") == "Stop" else None
    if output.get("continue") is False:
        return Reply(False, "it sent continue: false", message=message or output.get("stopReason", ""), prevents=True)
    if output.get("decision") == "block":
        reason = output.get("reason") or "Blocked by hook"
        return Reply(True, "it blocked", f"{reason}\n{context}" if context else reason, message)
    if result.exit_code == 2 and not is_missing_script(result):
        return Reply(True, "it exited 2, which blocks", f"[{command}]: {result.stderr or 'No stderr output'}")
    if context and isinstance(context, str):
        return Reply(True, "it sent additional context", context, message)
    if result.exit_code:
        return Reply(False, f"it exited {result.exit_code}", message=result.stderr.strip(), failed=True)
    return Reply(False, fault or "it exited 0 without blocking", message=message, failed=bool(fault))


def is_switched_on(value: str) -> bool:
    """Whether the client takes a variable's value for true."""
    return value.strip().lower() in ("1", "true", "yes", "on")


def is_pinned(env: Mapping[str, str]) -> bool:
    """Whether the client keeps its working folder at the project root."""
    return is_switched_on(env.get(PIN_VARIABLE, ""))


def block_cap(value: str | None) -> int | None:
    """How many blocks in a row the client honours, given its variable; None if there is no cap."""
    number = re.match(r"\s*[-+]?\d{1,15}", value or "")
    if not number:
        return DEFAULT_BLOCK_CAP
    return int(number[0]) if int(number[0]) > 0 else None
