"""The part of the host seam that our own hook needs.

The hook loads this on every stop of a loop, so it does without pathlib, typing and dataclasses.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator

Payload = dict[str, object]


def json_object(data: bytes) -> Payload:
    """The object in a payload or a transcript's line; an empty one if it cannot be read."""
    try:
        parsed = json.loads(data.decode("utf-8-sig", errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def records_backwards(tail: bytes) -> Iterator[Payload]:
    """The readable records at the end of a transcript, newest first."""
    end = len(tail)
    while end > 0:
        start = tail.rfind(b"\n", 0, end) + 1
        if start < end and (record := json_object(tail[start:end])):
            yield record
        end = start - 1


def objects_in(value: object) -> list[Payload]:
    """The objects in what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def unescaped(text: str) -> str:
    """A reply without the escapes that a model may copy from a host that shows it our tags as `&lt;promise&gt;`."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") if "&lt;promise" in text else text


class StopEvent(ABC):
    """One call of our hook by a host."""

    session: str
    ends_turn: bool
    """The main agent has stopped, so the loop may go on. False for a subagent, or for a failure."""
    last_words: str
    """The agent's last reply."""
    api_error = ""
    """What went wrong, if an API error ended the turn. The host then ignores our reply."""
    client_pid = 0
    refusal = ""
    """Why no loop can run under this host, if none can."""
    bookmark: str | None = None
    """How far the agent's text has been read, where the host hands earlier turns over again at each stop."""

    def read_on_from(self, bookmark: str) -> None:  # noqa: B027
        """Leave out the text that was read at the stop which left this `bookmark`."""

    @abstractmethod
    def gives_promise(self, phrase: str, bare_counts: bool) -> bool:
        """Whether the main agent gave the promise in this turn."""

    @abstractmethod
    def denied_tools(self) -> list[str]:
        """The tool calls that the client refused the main agent in this turn."""

    @abstractmethod
    def seconds_allowed(self, root: str) -> float:
        """Our hook's registered timeout, past which the host would drop the reply. It reads the host's settings."""

    def background_work(self) -> list[str]:
        """The ids of the background tasks that the agent may have stopped to wait for."""
        return []

    def await_background_work(self, seconds: float) -> list[str]:
        """Wait that long at most for one of those to end. Returns what the model should be told of each that has."""
        return []

    def takes_whole(self, feedback: str) -> bool:
        """Whether the model would get all of this feedback."""
        return True

    def outlives_the_loop(self) -> str:
        """What will keep the session working although the loop has ended, with its remedy; empty if nothing will."""
        return ""

    def reply(self, message: str, feedback: str | None, must_block: bool = True) -> str:
        """The hook's output: `message` for the person, and `feedback` for the model if the loop is to go on.

        Unless it `must_block`, the feedback takes the cheapest way that this client is known to honour.
        """
        block = {} if feedback is None else {"decision": "block", "reason": feedback}
        return json.dumps({**block, "systemMessage": message}) + "\n"
