"""How a run shows its progress, since the runner prints nothing itself: to its front end, and to `status`."""

import time
from pathlib import Path
from typing import Protocol

from ralph_check.ledger.in_hand import InHand, post
from ralph_check.ledger.records import Iteration
from ralph_check.vocabulary import StoryPhase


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


class StatusBoard:
    """What `status` shows as under way. Work goes by its story's id, and keeps the time of its first attempt."""

    def __init__(self, root: Path, run_id: str) -> None:
        self._root, self._run_id = root, run_id
        self._work: dict[str, InHand] = {}
        self._began_at: dict[str, float] = {}

    def show(self, story: str, label: str, phase: StoryPhase) -> None:
        """Some work has entered a phase."""
        now = time.time()
        began_at = now if phase is StoryPhase.BASELINE else self._began_at.setdefault(story, now)
        self._work[story] = InHand(story, label, phase, began_at, now)
        post(self._root, self._run_id, list(self._work.values()))

    def clear(self, story: str) -> None:
        """It is no longer in hand."""
        self._work.pop(story, None)
        post(self._root, self._run_id, list(self._work.values()))
