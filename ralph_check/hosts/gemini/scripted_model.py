"""A Gemini API on loopback that answers from a script, and the part of a live play that runs beside it."""

import contextlib
import json
from collections.abc import Callable

from ralph_check.hosts.live.player import Player
from ralph_check.hosts.live.server import serving
from ralph_check.system.documents import JsonObject

OFFLINE_SETTINGS: JsonObject = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}
_USAGE = {"promptTokenCount": 420, "cachedContentTokenCount": 300, "candidatesTokenCount": 7, "totalTokenCount": 427}


def client_environment(url: str) -> dict[str, str]:
    """The variables that, with `OFFLINE_SETTINGS`, point the client at a scripted model and at nothing else."""
    # The client otherwise starts itself a second time, with a larger heap.
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy-key", "GEMINI_CLI_NO_RELAUNCH": "true"}


def _chunk(parts: list[JsonObject], is_last: bool) -> JsonObject:
    candidate = {"content": {"role": "model", "parts": parts}, **({"finishReason": "STOP"} if is_last else {})}
    return {"candidates": [candidate], **({"usageMetadata": _USAGE} if is_last else {})}


def scripted_model(script: Callable[[JsonObject], list[JsonObject] | None]) -> contextlib.AbstractContextManager[str]:
    """Serve `script`, which answers each request with the parts of a reply, or with None for an API error."""

    def respond(path: str, request: JsonObject) -> tuple[int, str]:
        # A request that is not streamed is the client's own, to choose a model or the like.
        if not path.endswith(":streamGenerateContent"):
            return 200, json.dumps(_chunk([{"text": "{}"}], is_last=True))
        parts = script(request)
        if parts is None:
            return 400, json.dumps({"error": {"code": 400, "message": "scripted failure"}})
        chunks = [*(_chunk([part], is_last=False) for part in parts[:-1]), _chunk(parts[-1:], is_last=True)]
        return 200, "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)

    return serving(respond)


def fed_back(request: JsonObject) -> str:
    """The text of a request's last message, which after a block is the hooks' reason."""
    return "\n".join(part["text"] for part in request["contents"][-1]["parts"] if "text" in part)


def main(orders_file: str) -> None:
    """Play the orders in a file, and print what was seen as JSON."""
    player = Player(orders_file)
    with scripted_model(lambda request: player.next_reply(fed_back(request))) as url:
        player.run(player.orders["command"], client_environment(url), b'"type":"result"')
