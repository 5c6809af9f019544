"""Writing to the ledger. Only the lifecycle does."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ralph_check.ledger.records import Baseline, Iteration, Run
from ralph_check.ledger.rows import Row, as_json, ending_columns, iteration_row, run_row, storable
from ralph_check.ledger.store import Ledger, unusable
from ralph_check.model.conclusion import Conclusion
from ralph_check.model.evidence import EvidenceLog
from ralph_check.system.secrets import masked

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

    def _insert(self, verb: str, table: str, row: Row) -> None:
        places = ", ".join("?" * len(row))
        self._connection.execute(f"{verb} INTO {table} ({', '.join(row)}) VALUES ({places})", [*row.values()])

    def _column(self, run_id: str, column: str) -> Any:
        return self._connection.execute(f"SELECT {column} FROM runs WHERE id = ?", (run_id,)).fetchone()[0]

    def _update(self, run_id: str, change: Row, at: float | None = None) -> None:
        columns = "".join(f"{column} = ?, " for column in change)
        values = [*change.values(), at or time.time(), run_id]
        with self.transaction():
            self._connection.execute(f"UPDATE runs SET {columns}updated_at = ? WHERE id = ?", values)

    def add(self, run: Run) -> None:
        """Put a run on record, as open. It is refused if its predecessor has a successor already."""
        with self.transaction():
            self._insert("INSERT", "runs", run_row(run))

    def set_owner(self, run_id: str, session_id: str) -> None:
        """Give a run to a session."""
        self._update(run_id, {"session_id": storable(session_id)})

    def set_interruption(self, run_id: str, words: str) -> None:
        """Say what cut the run's last iteration short. Its next iteration clears this."""
        self._update(run_id, {"interruption": storable(masked(words))})

    def set_checkpoint(self, run_id: str, checkpoint: "Checkpoint") -> None:
        """Save the runner's checkpoint."""
        self._update(run_id, {"checkpoint": as_json(checkpoint)})

    def _update_quietly(self, run_id: str, change: Row) -> None:
        """Such a change is no sign of life, so the run's time stays."""
        with self.transaction():
            self._update(run_id, change, self._column(run_id, "updated_at"))

    def set_evidence(self, run_id: str, log: EvidenceLog) -> None:
        """Save what is known of the run's stories."""
        self._update_quietly(run_id, {"evidence": as_json(log)})

    def set_baseline(self, run_id: str, baseline: Baseline) -> None:
        """Replace what the plan is compared with."""
        self._update_quietly(run_id, {"baseline": as_json(baseline)})

    def end(self, run_id: str, conclusion: Conclusion, at: float | None = None) -> bool:
        """Record an ending, as of `at` or else now. False if the run has one already, which then stands."""
        with self.transaction():
            if self._column(run_id, "ending") is not None:
                return False
            self._update(run_id, ending_columns(conclusion), at)
        return True

    def reopen(self, run_id: str) -> None:
        """Withdraw a run's ending."""
        self._update(run_id, ending_columns(None))

    def add_iteration(self, entry: Iteration, replace: bool) -> None:
        """Record an iteration. An entry that is there already for its number stays, unless `replace`."""
        verb = "INSERT OR REPLACE" if replace else "INSERT OR IGNORE"
        with self.transaction():
            self._insert(verb, "iterations", iteration_row(entry))
            self.set_interruption(entry.run_id, "")

    def skip(self, run_id: str, story_id: str, reason: str) -> None:
        """Record that a run has given up on a story."""
        row = {"run_id": run_id, "story_id": storable(story_id), "reason": storable(reason)}
        with self.transaction():
            self._insert("INSERT OR REPLACE", "skips", row)
