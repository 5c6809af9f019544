"""How Codex reads what a Stop hook did. Whatever it cannot read lets the turn end, and `exec --json` shows nothing."""

import json

from ralph_check.hosts.codex.stop_event import TEXT_LIMIT, fits
from ralph_check.hosts.turns import Reply
from ralph_check.sandbox.hook_process import HookExit

_OPTIONAL_TEXT = (str, type(None))
_FIELD_TYPES: dict[str, type | tuple[type, ...]] = {
    "continue": bool,
    "suppressOutput": bool,
    **dict.fromkeys(("stopReason", "systemMessage", "decision", "reason"), _OPTIONAL_TEXT),
}


def _fault(output: object) -> str:
    if not isinstance(output, dict):
        return "its output is not exactly one JSON object"
    if stray := output.keys() - _FIELD_TYPES.keys():
        return f"its reply has the key {min(stray)}, which Codex does not know, so the whole reply was dropped"
    if wrong := [key for key, value in output.items() if not isinstance(value, _FIELD_TYPES[key])]:
        return f"its reply has an invalid {wrong[0]}"
    if output.get("decision") not in ("block", None):
        return f"its decision is {output['decision']!r}, and Codex knows only block"
    return ""


def _blocking(explanation: str, reason: str, message: str = "") -> Reply:
    reason = reason.strip()
    if fits(reason):
        return Reply(True, explanation, reason, message)
    data, half = reason.encode(errors="replace"), TEXT_LIMIT // 2
    kept = (data[:half] + b" [truncated] " + data[-half:]).decode(errors="ignore")
    cut = f"Warning: truncated output\n\n{kept}"
    return Reply(True, f"{explanation}, and Codex cut the middle out of its reason", cut, message)


def read_reply(result: HookExit) -> Reply:
    """Judge one hook's result."""
    if result.timed_out:
        return Reply(False, "it timed out, so its output was dropped", failed=True)
    if result.exit_code == 2 and result.stderr.strip():
        return _blocking("it exited 2, which blocks", result.stderr)
    if result.exit_code:
        return Reply(False, f"it exited {result.exit_code}, so its output was dropped", failed=True)
    try:
        output = json.loads(result.stdout.strip() or "{}")
    except (ValueError, RecursionError):
        output = None
    if fault := _fault(output):
        return Reply(False, fault, failed=True)
    message = output.get("systemMessage") or ""
    if output.get("continue") is False:
        return Reply(False, "it sent continue: false", message=message or output.get("stopReason") or "", prevents=True)
    if output.get("decision") is None:
        return Reply(False, "it exited 0 without blocking", message=message)
    if not (output.get("reason") or "").strip():
        return Reply(False, "it blocked with no reason, which Codex ignores", message=message, failed=True)
    return _blocking("it blocked", output["reason"], message)
