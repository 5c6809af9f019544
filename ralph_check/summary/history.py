"""The runs on record, and finding the one that a person means."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.ledger.records import Run
from ralph_check.loop.runs.foreign_runs import latest_status
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.loop.runs.status import Status, status_of
from ralph_check.loop.runs.survey import Standing, ended_phase
from ralph_check.system.errors import RalphError
from ralph_check.system.text import one_line

_LIST_THEM = "ralph-check history lists the runs"


class Span(NamedTuple):
    """When a run and those that it resumed were open."""

    started_at: float
    seconds: float
    launches: int

    @classmethod
    def of(cls, chain: Sequence[Run]) -> "Span":
        """The span of a run's launches, oldest first. The time between them is left out."""
        seconds = sum(max(0, each.updated_at - each.started_at) for each in chain)
        return cls(chain[0].started_at, seconds, len(chain))


class HistoryEntry(NamedTuple):
    """One run of the history."""

    status: Status
    span: Span


class RunHistory:
    """A project's runs. The `current` one is read once, since that can mean reading the plan and the files."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self.project, self.ledger, self._found = lifecycle.project, lifecycle.ledger, lifecycle.found
        self.current = latest_status(self.project, self.ledger, self._found)

    def _statuses(self, runs: Sequence[Run]) -> list[Status]:
        still_open = {standing.run.id: standing for standing in self._found.open}
        standings = (still_open.get(run.id) or Standing(run, ended_phase(run)) for run in runs)
        return [status_of(self.project, self.ledger, standing) for standing in standings]

    def entries(self, most: int | None = None) -> list[HistoryEntry]:
        """The last runs, newest first. A run and its resumes count as one."""
        statuses, runs = [], self.ledger.heads(most or -1)
        if self.current:
            statuses.append(self.current)
            runs = [run for run in runs if run.id != self.current.run.id]
        statuses += self._statuses(runs)
        return [HistoryEntry(each, Span.of(self.ledger.chain(each.run))) for each in statuses[:most]]

    def find(self, name: str | None) -> Status:
        """The run whose id begins with `name`, or else the latest. Raises RalphError unless there is exactly one."""
        current, ledger = self.current, self.ledger
        if current is None:
            raise RalphError(
                f"no run is on record in {self.project.root}", "start one with ralph-check arm or ralph-check run"
            )
        if name is None or name == current.run.id:
            return current
        ids = [name] if ledger.holds(name) else ledger.ids_beginning(name.lower())
        runs = {run.id: run for run in map(ledger.head, ids) if run}
        if not runs or not name:
            raise RalphError(f"no run has an id that begins with {one_line(name, 60)!r}", _LIST_THEM)
        if len(runs) > 1:
            raise RalphError(f"{len(runs)} runs have an id that begins with {name!r}", f"give more of it; {_LIST_THEM}")
        return current if current.run.id in runs else self._statuses(list(runs.values()))[0]
