"""The part of a dress rehearsal that runs inside the confinement: a scripted model that makes each call in turn.

It reads its orders from the JSON file that it is given, and prints the result of each call.
"""

import json
import os
import sys
from pathlib import Path

from ralph_check.hosts.claude.scripted_model import Answer, client_environment, saying, scripted_model
from ralph_check.system.documents import JsonObject
from ralph_check.system.process import run_process


class _Caller:
    def __init__(self, calls: list[JsonObject]) -> None:
        self._calls = calls
        self.results: dict[str, JsonObject] = {}

    def answer(self, request: JsonObject) -> Answer:
        """The first call that has no result yet."""
        for message in request["messages"]:
            for block in message["content"] if isinstance(message["content"], list) else ():
                if block.get("type") == "tool_result":
                    self.results[block["tool_use_id"]] = block
        waiting = [call for call in self._calls if call["id"] not in self.results]
        return Answer(waiting[:1], "tool_use") if waiting else saying("That was every step.")


def main(orders_file: str) -> None:
    """Play the orders in a file, and print what was seen as JSON."""
    orders = json.loads(Path(orders_file).read_text())
    caller = _Caller(orders["calls"])
    with scripted_model(caller.answer) as url:
        env = {**os.environ, **orders["env"], **client_environment(url)}
        finished = run_process(orders["command"], Path(orders["project"]), orders["timeout"], env=env, stdin="Begin.")
    complaint = "it timed out" if finished.timed_out else finished.stderr or finished.stdout[-300:]
    json.dump({"results": caller.results, "report": finished.stdout, "complaint": complaint}, sys.stdout)
