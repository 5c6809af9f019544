"""How a run shows its progress, since the runner prints nothing itself."""

from typing import Protocol

from ralph_check.ledger.records import Iteration


class Observer(Protocol):
    """How a run shows its progress. `label` names the work that an agent is at."""

    def note(self, text: str) -> None:
        """Tell something that the person should know."""

    def started(self, label: str, prompt: str) -> None:
        """An agent is being called."""

    def output(self, label: str, text: str) -> None:
        """An agent has said something. This is called from its thread."""

    def finished(self, entry: Iteration) -> None:
        """An iteration is on record."""
