"""Counting the tries at each story and at its check, and giving up on either."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Attempt, Run, RunOptions
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.plans.model import Story
from ralph_check.runner.attempts.story_evidence import RunnerEvidence
from ralph_check.runner.workplaces.workplace import InPlace
from ralph_check.system.text import counted

_TRIES_AT_A_CHECK = 2


class AttemptCounts(NamedTuple):
    """Keeps the counts of one run's checkpoint. `note` tells the person who watches."""

    lifecycle: Lifecycle
    run: Run
    options: RunOptions
    checkpoint: Checkpoint
    evidence: RunnerEvidence
    note: Callable[[str], None]

    def is_last(self, story: Story) -> bool:
        """Whether one more failure would make a story stuck."""
        return 0 < self.options.stuck_threshold <= self.checkpoint.failures.get(story.key, 0) + 1

    def needs_check(self, story: Story) -> bool:
        """Whether to ask for a check first. Not every story can have one, so two tries are enough."""
        if not self.options.tests_first or self.evidence.log.failing_checks(story.key):
            return False
        return self.checkpoint.check_tries.get(story.key, 0) < _TRIES_AT_A_CHECK

    def count_try_at_check(self, place: InPlace, story: Story, attempt: Attempt) -> None:
        """Count an attempt to write a story's check."""
        checkpoint = self.checkpoint
        checkpoint.check_tries[story.key] = checkpoint.check_tries.get(story.key, 0) + 1
        checkpoint.last_failure.pop(place.key, None)
        if self.needs_check(story):
            checkpoint.last_failure[place.key] = "\n".join(attempt.issues)
        elif not attempt.passed:
            self.note(f"the agent wrote no failing test for {story.ref}, so that story is built without one")

    def _put_aside(self, place: InPlace, messages: Sequence[str]) -> None:
        for note in place.put_aside(messages):
            self.note(f"{place.story_id}: {note}")
        self.evidence.forget_written_check(place.key)
        self.checkpoint.check_tries.pop(place.key, None)

    def count_failure(self, place: InPlace, undo_messages: Sequence[str]) -> int:
        """Count a failed attempt, and return the story's total. Under --keep-going, a stuck story is skipped."""
        checkpoint, options = self.checkpoint, self.options
        failures = checkpoint.failures[place.key] = checkpoint.failures.get(place.key, 0) + 1
        if not place.key or not options.keep_going:
            return failures
        if 0 < options.stuck_threshold <= failures:
            reason = f"it failed {counted(failures, 'time')}"
            self.note(f"{place.story_id} is skipped: {reason}")
            self._put_aside(place, undo_messages)
            self.lifecycle.skip(self.run, place.story_id, reason)
        elif place.story_id in self.lifecycle.ledger.skips(self.run.id):
            self._put_aside(place, undo_messages)
        return failures
