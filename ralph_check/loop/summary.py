"""What happened in a run and in those that it resumed, gathered for a report."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from ralph_check.completion.reading import OpenItem, OpenKind, Reading
from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.assess import read_marks
from ralph_check.loop.decide import are_alike
from ralph_check.loop.status import Status
from ralph_check.system.git import try_git
from ralph_check.system.project import Project


class Highlight(StrEnum):
    """What a chart points out about an iteration."""

    VERIFIED = "verified"
    REFUSED = "refused"
    STALLED = "stalled"
    RESUMED = "resumed"


class Point(NamedTuple):
    """One iteration on a chart. Work is stories and coverage rows together."""

    number: int = 0
    open: int = 0
    done: int = 0
    verified: int = 0
    """The part of the done work that was there when the verify commands last passed."""
    cost: float = 0
    highlights: tuple[Highlight, ...] = ()


class Summary(NamedTuple):
    """A run with its predecessors. `seconds` is the time for which they were open."""

    status: Status
    reading: Reading | None
    """The plan as it stands now; None for a run that another tool made."""
    points: tuple[Point, ...]
    commits: tuple[str, ...]
    launches: int
    seconds: float

    def open_work(self, for_a_person: bool) -> list[OpenItem]:
        """What is still open: either all that only a person can verify, or all the rest."""
        if self.reading is None:
            return []
        return [item for item in self.reading.open if (item.kind is OpenKind.UNVERIFIABLE) == for_a_person]

    @property
    def drift(self) -> tuple[str, ...]:
        """All that any iteration saw changed, even if it has been put back since."""
        now = self.reading.drift if self.reading else ()
        seen = [text for entry in self.status.iterations for text in entry.drift]
        return tuple(dict.fromkeys([*now, *seen]))


def _highlights(entry: Iteration, before: Iteration | None) -> Iterator[Highlight]:
    if entry.verified:
        yield Highlight.VERIFIED
    if entry.refused:
        yield Highlight.REFUSED
    if before and entry.tree and are_alike([before, entry]):
        yield Highlight.STALLED
    if before and before.run_id != entry.run_id:
        yield Highlight.RESUMED


def _point(entry: Iteration, before: Iteration | None, last: Point) -> Point:
    counts = entry.counts
    # An iteration whose check could not run has no counts, and the work did not vanish with them.
    done, left = last.done, last.open
    if counts:
        done = counts.get("stories_done", 0) + counts.get("rows_marked", 0)
        left = counts.get("stories", 0) + counts.get("rows", 0) - done
    cost = entry.attempt.cost if entry.attempt else None
    return Point(
        number=entry.number,
        open=left,
        done=done,
        verified=done if entry.verified else min(last.verified, done),
        cost=cost or 0,
        highlights=tuple(_highlights(entry, before)),
    )


def _points(entries: Sequence[Iteration]) -> Iterator[Point]:
    before, point = None, Point()
    for entry in entries:
        point = _point(entry, before, point)
        yield point
        before = entry


def _commits(project: Project, chain: Sequence[Run]) -> tuple[str, ...]:
    start = next((each.baseline.head for each in chain if each.is_ours), None)
    if start is None:
        return ()
    arguments = ["log", "--reverse", "--format=%h %s", f"{start}..HEAD" if start else "HEAD"]
    if chain[-1].conclusion:
        arguments.append(f"--until=@{int(chain[-1].updated_at) + 60}")
    return tuple((try_git(project.root, *arguments, "--") or "").splitlines())


def summarise(project: Project, status: Status) -> Summary:
    """Gather what a report shows. It runs no verify command, and records nothing."""
    run = status.run
    with open_ledger(project.root) as ledger:
        chain = ledger.chain(run)
        reading = read_marks(project, ledger, run) if run.is_ours else None
    return Summary(
        status=status,
        reading=reading,
        points=tuple(_points(status.iterations)),
        commits=_commits(project, chain),
        launches=len(chain),
        seconds=sum(max(0, each.updated_at - each.started_at) for each in chain),
    )
