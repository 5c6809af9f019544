"""What pre-flight has found so far in one call of `arm`, told to the person as it comes."""

from collections.abc import Iterable

from ralph_check.arming.questions import Dialogue
from ralph_check.preflight.notes import Note, first_failure
from ralph_check.probe.verdict import ReadinessConclusion, not_ready


class RefusedError(Exception):
    """Pre-flight says no."""

    def __init__(self, conclusion: ReadinessConclusion) -> None:
        self.conclusion = conclusion


class PreflightNotes:
    """The notes of one call of `arm`."""

    def __init__(self, dialogue: Dialogue) -> None:
        self.dialogue = dialogue
        self.notes: list[Note] = []

    def tell(self, notes: Iterable[Note], may_refuse: bool = False) -> None:
        """Keep notes, and show them. With `may_refuse`, a failure among them raises RefusedError."""
        told = list(notes)
        self.notes += told
        for note in told:
            self.dialogue.note(note)
        if may_refuse and (failure := first_failure(told)):
            raise RefusedError(not_ready(failure.text))
