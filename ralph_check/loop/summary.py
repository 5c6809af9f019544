"""What happened in a run and in those that it resumed, gathered for a report."""

from itertools import pairwise
from typing import NamedTuple

from ralph_check.completion.reading import Open, Reading
from ralph_check.ledger.store import Ledger
from ralph_check.loop.status import Status
from ralph_check.loop.step import is_stalled, read_marks
from ralph_check.system.git import try_git
from ralph_check.system.project import Project


class Point(NamedTuple):
    """One iteration on a chart. Work is stories and coverage rows together."""

    number: int
    open: int
    done: int
    cost: float
    marks: tuple[str, ...]
    """Any of `verified`, `refused`, `stalled` and `resumed`."""


class Summary(NamedTuple):
    status: Status
    reading: Reading | None
    """The plan as it stands now; None for a run that another tool made."""
    points: tuple[Point, ...]
    commits: tuple[str, ...]
    launches: int
    seconds: float
    tokens: int | None
    cost: float | None

    def open_work(self, for_a_person: bool) -> list[Open]:
        return [
            item
            for item in (self.reading.open if self.reading else ())
            if (item.kind == "unverifiable") == for_a_person
        ]

    @property
    def drift(self) -> tuple[str, ...]:
        """All that any iteration saw changed, even if it has been put back since."""
        seen = [text for entry in self.status.iterations for text in entry.details.get("drift", ())]
        return tuple(dict.fromkeys([*(self.reading.drift if self.reading else ()), *seen]))


def _points(status: Status) -> tuple[Point, ...]:
    points: list[Point] = []
    for before, entry in pairwise((None, *status.iterations)):
        assert entry
        # An iteration whose check could not run has no counts, and the work did not vanish with them.
        last = points[-1] if points else Point(0, 0, 0, 0, ())
        done = entry.counts.get("stories_done", 0) + entry.counts.get("rows_marked", 0) if entry.counts else last.done
        left = entry.counts.get("stories", 0) + entry.counts.get("rows", 0) - done if entry.counts else last.open
        marks = {
            "verified": entry.details.get("verified"),
            "refused": entry.details.get("refused"),
            "stalled": before and entry.tree and is_stalled([before, entry], 2),
            "resumed": before and before.run_id != entry.run_id,
        }
        points.append(
            Point(
                entry.number,
                left,
                done,
                entry.details.get("cost") or 0,
                tuple(name for name, on in marks.items() if on),
            )
        )
    return tuple(points)


def summarise(project: Project, ledger: Ledger, status: Status) -> Summary:
    run, chain = status.run, ledger.chain(status.run)
    start = next((each.baseline["head"] for each in chain if "head" in each.baseline), None)
    log = None
    if start is not None:
        until = [f"--until=@{int(run.updated_at) + 60}"] if run.ending else []
        log = try_git(
            project.root, "log", "--reverse", "--format=%h %s", *until, f"{start}..HEAD" if start else "HEAD", "--"
        )
    spent = run.checkpoint or {}
    return Summary(
        status=status,
        reading=read_marks(project, ledger, run) if run.baseline else None,
        points=_points(status),
        commits=tuple((log or "").splitlines()),
        launches=len(chain),
        seconds=sum(max(0, each.updated_at - each.started_at) for each in chain),
        tokens=spent.get("tokens"),
        cost=spent.get("cost"),
    )
