"""The runs on record, and finding the one that a person means."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.ledger.records import Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.runs.foreign_runs import latest_status
from ralph_check.loop.runs.status import Status, status_of
from ralph_check.loop.runs.survey import Standing, ended_phase, survey
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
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


class Listed(NamedTuple):
    """One run of the history."""

    status: Status
    span: Span


def _statuses(project: Project, ledger: Ledger, runs: Sequence[Run]) -> list[Status]:
    still_open = {standing.run.id: standing for standing in survey(project, ledger).open}
    return [status_of(project, ledger, still_open.get(run.id) or Standing(run, ended_phase(run))) for run in runs]


def listed_runs(project: Project, ledger: Ledger, most: int = -1) -> list[Listed]:
    """The last runs, newest first. A run and its resumes count as one."""
    current = latest_status(project, ledger)
    statuses = [current] if current else []
    others = [run for run in ledger.heads(most) if not current or run.id != current.run.id]
    statuses += _statuses(project, ledger, others)
    return [Listed(each, Span.of(ledger.chain(each.run))) for each in (statuses if most < 0 else statuses[:most])]


def chosen_status(project: Project, ledger: Ledger, name: str | None) -> Status:
    """The run whose id begins with `name`, or else the latest. Raises RalphError unless there is exactly one."""
    current = latest_status(project, ledger)
    if current is None:
        raise RalphError(f"no run is on record in {project.root}", "start one with ralph-check arm or ralph-check run")
    if name is None or name == current.run.id:
        return current
    start = name.lower()
    ids = [name] if ledger.holds(name) else ledger.ids_beginning(start)
    runs = {run.id: run for run in map(ledger.head, ids) if run}
    if not runs or not name:
        raise RalphError(f"no run has an id that begins with {one_line(name, 60)!r}", _LIST_THEM)
    if len(runs) > 1:
        raise RalphError(f"{len(runs)} runs have an id that begins with {name!r}", f"give more of it; {_LIST_THEM}")
    return current if current.run.id in runs else _statuses(project, ledger, list(runs.values()))[0]
