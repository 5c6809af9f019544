"""Reading the turn that has just ended: its promise, and what the agent was denied."""

from collections.abc import Iterator

from ralph_check.hosts.stop_event import records_backwards
from ralph_check.state.promise import gives_promise
from ralph_check.system.files import MEGABYTE, read_tail

FEEDBACK_PREFIX = "Stop hook feedback:"

# A promise closes a turn, so it lies near the end however long the session has been.
_WINDOW = MEGABYTE
# How clients that do not yet mark a denial as such word one.
_DENIAL_WORDS = ("requires approval", "require approval", "haven't granted it yet", "has been denied")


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
    if isinstance(attachment := record.get("attachment"), dict):
        return attachment.get("type") == "hook_additional_context" and attachment.get("hookEvent") == "Stop"
    if record.get("type") != "user" or any(block.get("type") == "tool_result" for block in _blocks(record)):
        return False
    # The client's own nudges are meta records inside a turn; a hook's feedback is one that starts a turn.
    return not record.get("isMeta") or any(text.startswith(FEEDBACK_PREFIX) for text in _texts(record))


def _is_earlier_turn(newest: dict[str, object], last_message: str) -> bool:
    """Whether the newest reply on disk closed some other turn, because the transcript lags."""
    message = newest.get("message")
    ended = isinstance(message, dict) and message.get("stop_reason") == "end_turn"
    return ended and bool(last_message) and last_message.strip() not in "".join(_texts(newest))


def _turn_records(tail: bytes, last_message: str) -> Iterator[dict[str, object]]:
    """The main agent's records in the last turn of a transcript, newest first."""
    seen_reply = False
    for record in records_backwards(tail):
        if record.get("isSidechain"):
            continue
        if _begins_turn(record):
            return
        if record.get("type") == "assistant":
            if not seen_reply and _is_earlier_turn(record, last_message):
                return
            seen_reply = True
        yield record


def turn_texts(tail: bytes, last_message: str) -> list[str]:
    """The main agent's text blocks in the last turn of a transcript, newest first."""
    replies = (record for record in _turn_records(tail, last_message) if record.get("type") == "assistant")
    return [text for record in replies for text in reversed(_texts(record))]


def transcript_tail(payload: dict[str, object]) -> bytes:
    """The end of the transcript that a payload names."""
    path = payload.get("transcript_path")
    return read_tail(path, _WINDOW) if isinstance(path, str) else b""


def _is_denial(record: dict[str, object], block: dict[str, object]) -> bool:
    if block.get("type") != "tool_result" or not block.get("is_error"):
        return False
    said = str(block.get("content"))[:2000]
    # A command that ran and failed may print any words.
    is_worded_as_one = not said.startswith("Exit code") and any(words in said for words in _DENIAL_WORDS)
    return bool(record.get("toolDenialKind")) or is_worded_as_one


def _call_text(call: dict[str, object]) -> str:
    given = call.get("input")
    subject = (given.get("command") or given.get("file_path")) if isinstance(given, dict) else None
    return f"{call.get('name')}({subject})" if subject else str(call.get("name"))


def denied_in_turn(payload: dict[str, object]) -> list[str]:
    """The calls that the client refused in the last turn, in their order, and each once."""
    tail = transcript_tail(payload)
    if b"is_error" not in tail:
        return []
    refused, calls = set(), []
    for record in _turn_records(tail, str(payload.get("last_assistant_message") or "")):
        for block in reversed(_blocks(record)):
            if _is_denial(record, block):
                refused.add(str(block.get("tool_use_id")))
            elif block.get("type") == "tool_use" and str(block.get("id")) in refused:
                calls.append(_call_text(block))
    return list(dict.fromkeys(reversed(calls)))


def turn_gives_promise(payload: dict[str, object], phrase: str, bare_counts: bool) -> bool:
    """Look in the Stop payload first, since the transcript may lag, and then at the transcript's end."""
    if not phrase.strip():
        return False
    last_message = str(payload.get("last_assistant_message") or "")
    if gives_promise(last_message, phrase, bare_counts):
        return True
    tail = transcript_tail(payload)
    if not bare_counts and b"promise" not in tail:
        return False
    return any(gives_promise(text, phrase, bare_counts) for text in turn_texts(tail, last_message))
