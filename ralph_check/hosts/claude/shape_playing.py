"""The part of a live play that runs inside the confinement: the scripted model and the real client.

It reads its orders from the JSON file that it is given, and prints what it saw at each Stop.
"""

import json
import os
import sys
import threading
from pathlib import Path

from ralph_check.hosts.claude.scripted_model import (
    Answer,
    Json,
    client_environment,
    message_text,
    saying,
    scripted_model,
)
from ralph_check.hosts.claude.transcript import FEEDBACK_PREFIX
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.process import run_process


def _fed_back(messages: list[Json]) -> str:
    """The hooks' feedback in a request: whatever follows the model's last reply, less the opening prompt."""
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    texts = [message_text(message) for message in messages[replies[-1] + 1 if replies else 0 :]]
    news = "\n".join(texts)
    if FEEDBACK_PREFIX in news:
        return news[news.index(FEEDBACK_PREFIX) :]
    return news if replies else texts[-1]


class _Player:
    """Plays the model's side of the orders, and notes each Stop that the client fires."""

    def __init__(self, orders: Json) -> None:
        self._orders = orders
        self._lock = threading.Lock()
        self._position = 0
        self._stream = b""
        self.stops: list[Json] = []
        self.over = False
        self.has_result = False

    def _note_stop(self, continued: bool, fed_back: str = "") -> None:
        """Record a Stop if one has fired since the last. A hook of ours adds each payload to a file."""
        payloads = read_tail(self._orders["payloads"], 64 * MEGABYTE).splitlines()
        if len(payloads) > len(self.stops):
            path = self._orders["state"]
            state = read_tail(path, 64 * MEGABYTE).decode("latin-1") if os.path.isfile(path) else None
            payload = payloads[len(self.stops)].decode(errors="replace")
            self.stops.append({"continued": continued, "fed_back": fed_back, "state": state, "payload": payload})
            self._position = 0

    def answer(self, request: Json) -> Answer:
        """The next scripted reply. A request that follows a Stop shows that the client went on."""
        opening = message_text(request["messages"][0])
        for task, report in self._orders["subagents"].items():
            if task in opening:
                return saying(report)
        with self._lock:
            if not self.over:
                self._note_stop(True, _fed_back(request["messages"]))
            self.over = self.over or len(self.stops) == len(self._orders["turns"])
            if self.over:
                return Answer([], status=400)
            replies = self._orders["turns"][len(self.stops)]
            self._position += 1
            return Answer(*replies[min(self._position, len(replies)) - 1])

    def watch(self, chunk: bytes) -> None:
        """Read the client's output as it comes."""
        # With a task or a wake-up pending the client lives on after its result, so the result is the end.
        self._stream = self._stream[-20:] + chunk
        if b'"type":"result"' in self._stream:
            self.end()
            self.has_result = True

    def end(self) -> None:
        """Note the last Stop, after which the client did not go on."""
        with self._lock:
            if not self.over:
                self._note_stop(False)
            self.over = True


def main(orders_file: str) -> None:
    """Play the orders in a file, and print what was seen as JSON."""
    orders = json.loads(Path(orders_file).read_text())
    player = _Player(orders)
    with scripted_model(player.answer) as url:
        finished = run_process(
            orders["command"],
            Path(orders["project"]),
            orders["timeout"],
            env={**os.environ, **client_environment(url)},
            stdin=orders["prompt"],
            on_stdout=player.watch,
            stop_when=lambda: player.has_result,
            keep=32 * MEGABYTE,
        )
    player.end()
    Path(orders["events"]).write_text(finished.stdout, encoding="utf-8")
    complaint = "it timed out" if finished.timed_out else finished.stderr or finished.stdout[-300:]
    json.dump({"stops": player.stops, "complaint": complaint}, sys.stdout)
