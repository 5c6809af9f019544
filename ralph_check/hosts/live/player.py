"""The model's side of a live play. It runs inside the confinement, on orders that it reads from a file."""

import json
import os
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ralph_check.system.documents import JsonObject
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.process import Finished, run_process


class Player:
    """Hands out the scripted replies, and notes each Stop that the client fires."""

    def __init__(self, orders_file: str) -> None:
        self.orders: JsonObject = json.loads(Path(orders_file).read_text())
        self._lock = threading.Lock()
        self._position = 0
        self._stops: list[JsonObject] = []
        self._is_over = False

    def _note_stop(self, continued: bool, fed_back: str = "") -> None:
        """Record a Stop if one has fired since the last. A hook of ours adds each payload to a file."""
        payloads = read_tail(self.orders["payloads"], 64 * MEGABYTE).splitlines()
        if len(payloads) > len(self._stops):
            path = self.orders["state"]
            state = read_tail(path, 64 * MEGABYTE).decode("latin-1") if os.path.isfile(path) else None
            payload = payloads[len(self._stops)].decode(errors="replace")
            self._stops.append({"continued": continued, "fed_back": fed_back, "state": state, "payload": payload})
            self._position = 0

    def next_reply(self, fed_back: str) -> Any:
        """The next reply in the orders; None once they are played. A request after a Stop shows that it went on."""
        with self._lock:
            if not self._is_over:
                self._note_stop(True, fed_back)
            self._is_over = self._is_over or len(self._stops) == len(self.orders["turns"])
            if self._is_over:
                return None
            replies = self.orders["turns"][len(self._stops)]
            self._position += 1
            return replies[min(self._position, len(replies)) - 1]

    def end(self) -> None:
        """Note the last Stop, after which the client did not go on."""
        with self._lock:
            if not self._is_over:
                self._note_stop(False)
            self._is_over = True

    def run(self, command: Sequence[str], env: Mapping[str, str], last_event: bytes) -> Finished:
        """Run the client until it prints its `last_event`, and then print what was seen, as JSON."""
        recent, has_ended = b"", False

        def watch(chunk: bytes) -> None:
            # With a task or a wake-up pending a client lives on after its result, so the result is the end.
            nonlocal recent, has_ended
            recent = recent[-len(last_event) :] + chunk
            if last_event in recent:
                self.end()
                has_ended = True

        finished = run_process(
            command,
            Path(self.orders["project"]),
            self.orders["timeout"],
            env={**os.environ, **env},
            stdin=self.orders["prompt"],
            on_stdout=watch,
            stop_when=lambda: has_ended,
            keep=32 * MEGABYTE,
        )
        self.end()
        complaint = "it timed out" if finished.timed_out else finished.stderr or finished.stdout[-300:]
        json.dump({"stops": self._stops, "complaint": complaint}, sys.stdout)
        return finished
