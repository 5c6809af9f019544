"""A Responses API on loopback that answers from a script, and the part of a live play that runs beside it."""

import contextlib
import html
import json
import re
from collections.abc import Callable

from ralph_check.hosts.live.player import Player
from ralph_check.hosts.live.server import event_stream, serving
from ralph_check.system.documents import JsonObject

DUMMY_KEY = {"SCRIPTED_MODEL_KEY": "dummy-key"}
USAGE = {"input_tokens": 420, "input_tokens_details": {"cached_tokens": 300}, "output_tokens": 7, "total_tokens": 427}


def client_options(url: str) -> list[str]:
    """The options that point the client at a scripted model and at nothing else. It also needs `DUMMY_KEY`."""
    provider = (
        f'name = "scripted", base_url = "{url}/v1", env_key = "SCRIPTED_MODEL_KEY", wire_api = "responses", '
        "request_max_retries = 0, stream_max_retries = 0"
    )
    settings = ['model="scripted"', 'model_provider="scripted"', f"model_providers.scripted={{{provider}}}"]
    settings += ["analytics.enabled=false", "feedback.enabled=false", "check_for_update_on_startup=false"]
    return [word for setting in settings for word in ("-c", setting)]


def scripted_model(script: Callable[[JsonObject], list[JsonObject] | None]) -> contextlib.AbstractContextManager[str]:
    """Serve `script`, which answers each request with the items of a reply, or with None for an API error."""

    def respond(path: str, request: JsonObject) -> tuple[int, str]:
        items = script(request) if path.endswith("/responses") else None
        if items is None:
            return 400, json.dumps({"error": {"message": "scripted failure"}})
        events = [
            {"type": "response.created", "response": {"id": "r"}},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": "r", "usage": USAGE}},
        ]
        return 200, event_stream(events)

    return serving(respond)


def fed_back(request: JsonObject) -> str:
    """The reasons of the hooks that have just blocked, as they wrote them."""
    text = "".join(part.get("text", "") for part in request["input"][-1].get("content") or ())
    return "\n".join(map(html.unescape, re.findall(r"(?s)<hook_prompt[^>]*>(.*?)</hook_prompt>", text)))


def main(orders_file: str) -> None:
    """Play the orders in a file, and print what was seen as JSON."""
    player = Player(orders_file)
    program, *arguments = player.orders["command"]
    with scripted_model(lambda request: player.next_reply(fed_back(request))) as url:
        player.run([program, *client_options(url), *arguments], DUMMY_KEY, b'"type":"turn.completed"')
