"""How Gemini reads what an AfterAgent hook did. The exit code counts only where the output is not JSON."""

import json

from ralph_check.hosts.turns import Reply
from ralph_check.sandbox.hook_process import HookExit


def _parsed(text: str) -> object:
    output = json.loads(text)
    return json.loads(output) if isinstance(output, str) else output


def _from_plain_text(text: str, code: int) -> Reply:
    if code > 1:
        return Reply(True, f"it exited {code} with text, which Gemini takes for a block", text, failed=code != 2)
    if code == 1:
        return Reply(False, "it exited 1", message=text, failed=True)
    if "{" in text:
        return Reply(False, "its output is not exactly one JSON object", message=text, failed=True)
    return Reply(False, "it exited 0 without blocking", message=text)


def read_reply(result: HookExit) -> Reply:
    """Judge one hook's result."""
    if result.timed_out:
        return Reply(
            False, "it timed out (Gemini's timeouts are in milliseconds), so its output was dropped", failed=True
        )
    text = result.stdout.lstrip("\ufeff").strip() or result.stderr.strip()
    # To Gemini, a hook that a signal has ended has no exit code.
    code = 0 if result.exit_code > 128 else result.exit_code
    try:
        output = _parsed(text or "{}")
    except (ValueError, RecursionError):
        return _from_plain_text(text, code)
    fields = output if isinstance(output, dict) else {}
    message = str(fields.get("systemMessage") or "")
    if fields.get("continue") is False:
        said = message or str(fields.get("stopReason") or "")
        return Reply(False, "it sent continue: false", message=said, prevents=True)
    if fields.get("decision") in ("block", "deny"):
        return Reply(True, "it blocked", str(fields.get("reason") or "No reason provided"), message)
    explanation = f"it exited {result.exit_code} without blocking"
    return Reply(False, explanation, message=message, failed=bool(result.exit_code))
