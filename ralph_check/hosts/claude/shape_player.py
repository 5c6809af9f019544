"""The part of a live play that runs inside the confinement: the scripted model and the real client.

It reads its orders from the JSON file that it is given, and prints what it saw at each Stop.
"""

from pathlib import Path

from ralph_check.hosts.claude.scripted_model import (
    Answer,
    client_environment,
    message_text,
    saying,
    scripted_model,
)
from ralph_check.hosts.claude.transcript import FEEDBACK_PREFIX
from ralph_check.hosts.live.player import Player
from ralph_check.system.documents import JsonObject


def _fed_back(messages: list[JsonObject]) -> str:
    """The hooks' feedback in a request: whatever follows the model's last reply, less the opening prompt."""
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    texts = [message_text(message) for message in messages[replies[-1] + 1 if replies else 0 :]]
    news = "\n".join(texts)
    if FEEDBACK_PREFIX in news:
        return news[news.index(FEEDBACK_PREFIX) :]
    return news if replies else texts[-1]


def main(orders_file: str) -> None:
    """Play the orders in a file, and print what was seen as JSON."""
    player = Player(orders_file)

    def answer(request: JsonObject) -> Answer:
        opening = message_text(request["messages"][0])
        for task, report in player.orders["subagents"].items():
            if task in opening:
                return saying(report)
        reply = player.next_reply(_fed_back(request["messages"]))
        return Answer([], status=400) if reply is None else Answer(*reply)

    with scripted_model(answer) as url:
        finished = player.run(player.orders["command"], client_environment(url), b'"type":"result"')
    Path(player.orders["events"]).write_text(finished.stdout, encoding="utf-8")
