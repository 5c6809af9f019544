"""A run's time, over all of its launches, and the signal that stops it."""

import math
import threading
import time

from ralph_check.ledger.checkpoint import Checkpoint


class RunClock:
    """Goes on from the seconds that a checkpoint has spent. A `max_time` of 0 is none."""

    def __init__(self, checkpoint: Checkpoint, max_time: float, interrupt: threading.Event) -> None:
        self._checkpoint, self.interrupt = checkpoint, interrupt
        self._began = time.monotonic() - checkpoint.seconds
        self.deadline = self._began + (max_time or math.inf)

    def time_left(self) -> float:
        """The seconds that the budget still allows."""
        return self.deadline - time.monotonic()

    def must_stop(self) -> bool:
        """Whether a signal has come, or the time is up."""
        return self.interrupt.is_set() or self.time_left() <= 0

    def update(self) -> float:
        """Put the seconds spent into the checkpoint, and return them."""
        self._checkpoint.seconds = time.monotonic() - self._began
        return self._checkpoint.seconds
