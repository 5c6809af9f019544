"""What happened in a run and in those that it resumed, gathered for a report."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.completion.reading import Open, Reading
from ralph_check.ledger.records import Iteration
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.status import Status
from ralph_check.loop.step import is_stalled, read_marks
from ralph_check.system.git import try_git
from ralph_check.system.project import Project


class Point(NamedTuple):
    """One iteration on a chart. Work is stories and coverage rows together."""

    number: int
    open: int
    done: int
    verified: int
    """The part of the done work that was there when the verify commands last passed."""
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


def _point(entry: Iteration, before: Iteration | None, last: Point) -> Point:
    counts, details = entry.counts, entry.details
    # An iteration whose check could not run has no counts, and the work did not vanish with them.
    done, left = last.done, last.open
    if counts:
        done = counts.get("stories_done", 0) + counts.get("rows_marked", 0)
        left = counts.get("stories", 0) + counts.get("rows", 0) - done
    marks = {
        "verified": details.get("verified"),
        "refused": details.get("refused"),
        "stalled": before and entry.tree and is_stalled([before, entry], 2),
        "resumed": before and before.run_id != entry.run_id,
    }
    return Point(
        number=entry.number,
        open=left,
        done=done,
        verified=done if marks["verified"] else min(last.verified, done),
        cost=details.get("cost") or 0,
        marks=tuple(name for name, on in marks.items() if on),
    )


def _points(entries: Sequence[Iteration]) -> tuple[Point, ...]:
    points = [Point(0, 0, 0, 0, 0, ())]
    for before, entry in zip((None, *entries), entries, strict=False):
        points.append(_point(entry, before, points[-1]))
    return tuple(points[1:])


def summarise(project: Project, status: Status) -> Summary:
    run = status.run
    with open_ledger(project.root) as ledger:
        chain = ledger.chain(run)
        reading = read_marks(project, ledger, run) if run.baseline else None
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
        reading=reading,
        points=_points(status.iterations),
        commits=tuple((log or "").splitlines()),
        launches=len(chain),
        seconds=sum(max(0, each.updated_at - each.started_at) for each in chain),
        tokens=spent.get("tokens"),
        cost=spent.get("cost"),
    )
