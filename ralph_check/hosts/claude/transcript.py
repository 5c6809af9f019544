"""Finding the promise in the turn that has just ended."""

import json

from ralph_check.state.promise import gives_promise
from ralph_check.system.files import MEGABYTE, read_tail

FEEDBACK_PREFIX = "Stop hook feedback:"

# A promise closes a turn, so it lies near the end however long the session has been.
_WINDOW = MEGABYTE


def _blocks(record: dict[str, object]) -> list[dict[str, object]]:
    message = record.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []


def _texts(record: dict[str, object]) -> list[str]:
    return [str(block.get("text", "")) for block in _blocks(record) if block.get("type") == "text"]


def _begins_turn(record: dict[str, object]) -> bool:
    if record.get("type") == "system":
        return record.get("subtype") == "stop_hook_summary"
    if record.get("type") != "user" or any(block.get("type") == "tool_result" for block in _blocks(record)):
        return False
    # The client's own nudges are meta records inside a turn; a hook's feedback is one that starts a turn.
    return not record.get("isMeta") or any(text.startswith(FEEDBACK_PREFIX) for text in _texts(record))


def _is_earlier_turn(newest: dict[str, object], last_message: str) -> bool:
    """Whether the newest reply on disk closed some other turn, because the transcript lags."""
    message = newest.get("message")
    ended = isinstance(message, dict) and message.get("stop_reason") == "end_turn"
    return ended and bool(last_message) and last_message.strip() not in "".join(_texts(newest))


def turn_texts(tail: bytes, last_message: str) -> list[str]:
    """The main agent's text blocks in the last turn of a transcript, newest first."""
    texts: list[str] = []
    seen_reply = False
    end = len(tail)
    while end > 0:
        start = tail.rfind(b"\n", 0, end) + 1
        line, end = tail[start:end], start - 1
        try:
            record = json.loads(line.decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            continue
        if not isinstance(record, dict) or record.get("isSidechain"):
            continue
        if _begins_turn(record):
            break
        if record.get("type") == "assistant":
            if not seen_reply and _is_earlier_turn(record, last_message):
                break
            seen_reply = True
            texts += reversed(_texts(record))
    return texts


def turn_gives_promise(payload: dict[str, object], phrase: str, bare_counts: bool) -> bool:
    """Look in the Stop payload first, since the transcript may lag, and then at the transcript's end."""
    if not phrase.strip():
        return False
    last_message = str(payload.get("last_assistant_message") or "")
    if gives_promise(last_message, phrase, bare_counts):
        return True
    path = payload.get("transcript_path")
    tail = read_tail(path, _WINDOW) if isinstance(path, str) else b""
    if not bare_counts and b"promise" not in tail:
        return False
    return any(gives_promise(text, phrase, bare_counts) for text in turn_texts(tail, last_message))
