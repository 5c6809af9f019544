"""The part of the host seam that our own hook needs.

The hook loads this on every stop of a loop, so it does without pathlib, typing and dataclasses.
"""

from abc import ABC, abstractmethod


class StopEvent(ABC):
    """One call of our hook by a host."""

    session: str
    ends_turn: bool
    """The main agent has stopped, so the loop may go on. False for a subagent, or for a failure."""
    api_error: str
    """What went wrong, if an API error ended the turn. The host then ignores our reply."""
    is_waiting: bool
    """The agent has stopped to wait for work in the background."""
    last_words: str
    """The agent's last reply."""

    @abstractmethod
    def gives_promise(self, phrase: str, bare_counts: bool) -> bool:
        """Whether the main agent gave the promise in this turn."""

    @abstractmethod
    def denied_tools(self) -> list[str]:
        """The tool calls that the client refused the main agent in this turn."""

    @abstractmethod
    def seconds_allowed(self, root: str) -> float:
        """Our hook's registered timeout, past which the host would drop the reply. It reads the host's settings."""

    @abstractmethod
    def reply(self, message: str, feedback: str | None, must_block: bool = True) -> str:
        """The hook's output: `message` for the person, and `feedback` for the model if the loop is to go on.

        Unless it `must_block`, the feedback takes the cheapest way that this client is known to honour.
        """
