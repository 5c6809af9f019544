"""A Messages API on loopback that answers from a script, so that a real client runs at no token cost."""

import contextlib
import json
import uuid
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ralph_check.hosts.live.server import event_stream, serving
from ralph_check.system.documents import JsonObject

USAGE = {"input_tokens": 100, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300, "output_tokens": 7}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
# For each type of block: the type of its delta, the delta's field, and the block's field that it fills.
_DELTAS = {
    "text": ("text_delta", "text", "text"),
    "thinking": ("thinking_delta", "thinking", "thinking"),
    "tool_use": ("input_json_delta", "partial_json", "input"),
}


class Answer(NamedTuple):
    """One reply of the scripted model, or with another `status` an API error."""

    content: list[JsonObject]
    stop_reason: str = "end_turn"
    status: int = 200


def saying(text: str) -> Answer:
    """A reply of plain text."""
    return Answer([{"type": "text", "text": text}])


def client_environment(url: str) -> dict[str, str]:
    """The variables that point the client at a scripted model and at nothing else."""
    return {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "dummy-key",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "0",
        "DISABLE_AUTOUPDATER": "1",
    }


def message_text(message: JsonObject) -> str:
    """A message's text blocks, joined."""
    content = message.get("content", "")
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _events(answer: Answer, model: object) -> Iterator[JsonObject]:
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": USAGE}}
    for index, block in enumerate(answer.content):
        delta, delta_field, field = _DELTAS[block["type"]]
        is_text = isinstance(block[field], str)
        yield {"type": "content_block_start", "index": index, "content_block": {**block, field: "" if is_text else {}}}
        deltas = [{"type": delta, delta_field: block[field] if is_text else json.dumps(block[field])}]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield from ({"type": "content_block_delta", "index": index, "delta": each} for each in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": answer.stop_reason, "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": USAGE["output_tokens"]}}
    yield {"type": "message_stop"}


def scripted_model(script: Callable[[JsonObject], Answer]) -> contextlib.AbstractContextManager[str]:
    """Serve `script`, which answers each request of an agent."""

    def respond(path: str, request: JsonObject) -> tuple[int, str]:
        if not path.endswith("/v1/messages"):
            answer = Answer([], status=404)
        else:
            # A request without tools is the client's own, for a title or the like.
            answer = script(request) if request.get("tools") else saying("ok")
        if answer.status == 200:
            return 200, event_stream(_events(answer, request.get("model")))
        error = {"type": _ERROR_TYPES.get(answer.status, "api_error"), "message": "scripted failure"}
        return answer.status, json.dumps({"type": "error", "error": error})

    return serving(respond)
