"""Writing to the ledger. Only the lifecycle does."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ralph_check.conclusion import Conclusion
from ralph_check.ledger import codec
from ralph_check.ledger.evidence import EvidenceLog
from ralph_check.ledger.keys import Stored
from ralph_check.ledger.records import Baseline, Iteration, Run
from ralph_check.ledger.store import Ledger, unusable

if TYPE_CHECKING:
    from ralph_check.ledger.checkpoint import Checkpoint


class LedgerWriter:
    """Each method is atomic, and joins the `transaction` that it is called in."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._connection = ledger.connection

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and one writer at a time. Raises LedgerError if the ledger cannot be written."""
        if self._connection.in_transaction:
            yield
            return
        try:
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield
        except sqlite3.Error as error:
            raise unusable(self._ledger.path, error) from error

    def _insert(self, verb: str, table: str, row: Stored) -> None:
        places = ", ".join("?" * len(row))
        self._connection.execute(f"{verb} INTO {table} ({', '.join(row)}) VALUES ({places})", [*row.values()])

    def _row(self, run_id: str) -> Stored:
        return dict(self._connection.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone())

    def _update(self, run_id: str, change: Stored, at: float | None = None) -> None:
        columns = "".join(f"{column} = ?, " for column in change)
        values = [*change.values(), at or time.time(), run_id]
        with self.transaction():
            self._connection.execute(f"UPDATE runs SET {columns}updated_at = ? WHERE id = ?", values)

    def add(self, run: Run) -> None:
        """Put a run on record, as open. It is refused if its predecessor has a successor already."""
        with self.transaction():
            self._insert("INSERT", "runs", codec.encode_run(run))

    def set_owner(self, run_id: str, session_id: str) -> None:
        """Give a run to a session."""
        self._update(run_id, codec.owner_change(session_id))

    def set_interruption(self, run_id: str, words: str) -> None:
        """Say what cut the run's last iteration short. Its next iteration clears this."""
        self._update(run_id, codec.interruption_change(words))

    def set_checkpoint(self, run_id: str, checkpoint: "Checkpoint") -> None:
        """Save the runner's checkpoint."""
        with self.transaction():
            self._update(run_id, codec.checkpoint_change(self._row(run_id), checkpoint))

    def set_evidence(self, run_id: str, log: EvidenceLog) -> None:
        """Save what is known of the run's stories. That is no sign of life, so the run's time stays."""
        with self.transaction():
            row = self._row(run_id)
            self._update(run_id, codec.evidence_change(row, log), row["updated_at"])

    def set_baseline(self, run_id: str, baseline: Baseline) -> None:
        """Replace what the plan is compared with."""
        with self.transaction():
            self._update(run_id, codec.baseline_change(baseline), self._row(run_id)["updated_at"])

    def end(self, run_id: str, conclusion: Conclusion, words: str, at: float | None = None) -> bool:
        """Record an ending, as of `at` or else now. False if the run has one already, which then stands."""
        with self.transaction():
            row = self._row(run_id)
            if row["ending"] is not None:
                return False
            self._update(run_id, codec.conclusion_change(row, conclusion, words), at)
        return True

    def reopen(self, run_id: str) -> None:
        """Withdraw a run's ending."""
        with self.transaction():
            self._update(run_id, codec.conclusion_change(self._row(run_id), None, ""))

    def add_iteration(self, entry: Iteration, replace: bool) -> None:
        """Record an iteration. An entry that is there already for its number stays, unless `replace`."""
        verb = "INSERT OR REPLACE" if replace else "INSERT OR IGNORE"
        with self.transaction():
            self._insert(verb, "iterations", codec.encode_iteration(entry))
            self.set_interruption(entry.run_id, "")

    def skip(self, run_id: str, story_id: str, reason: str) -> None:
        """Record that a run has given up on a story."""
        row = {"run_id": run_id, "story_id": codec.storable(story_id), "reason": codec.storable(reason)}
        with self.transaction():
            self._insert("INSERT OR REPLACE", "skips", row)
