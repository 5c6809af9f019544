"""A run with those that it resumed, as one value for every form of the report."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.completion.reading import OpenItem, OpenKind, Reading
from ralph_check.loop.assessment import read_marks
from ralph_check.loop.handover.discarded_work import still_discarded
from ralph_check.loop.runs.status import Status
from ralph_check.model.drift import Drift
from ralph_check.model.evidence import Acceptance
from ralph_check.summary.changes import KeptTrees, ReviewWithDiff, commits_of
from ralph_check.summary.chart import Point, chart_points
from ralph_check.summary.history import HistoryEntry, RunHistory, Span
from ralph_check.summary.story_summaries import StorySummary, story_summaries
from ralph_check.system.git import Commit


class RunSummary(NamedTuple):
    """All that a report shows."""

    status: Status
    span: Span
    reading: Reading | None
    """The plan as it stands now. It says nothing of an earlier run, or of one that another tool made."""
    stories: Sequence[StorySummary]
    review: Sequence[ReviewWithDiff]
    points: Sequence[Point]
    commits: Sequence[Commit]
    is_latest: bool
    previous: HistoryEntry | None
    """The run before it, if it is the latest."""
    trees: KeptTrees
    discarded: Sequence[str] = ()
    """The files from which the user's uncommitted work is gone."""

    def open_work(self, for_a_person: bool) -> list[OpenItem]:
        """What is still open: either all that only a person can verify, or all the rest."""
        if self.reading is None:
            return []
        return [item for item in self.reading.open if (item.kind is OpenKind.UNVERIFIABLE) == for_a_person]

    @property
    def accepted(self) -> Sequence[Acceptance]:
        """What people have accepted on this plan."""
        return self.status.run.evidence.accepted if self.status.run.evidence else ()

    @property
    def drift(self) -> tuple[Drift, ...]:
        """All that any iteration saw changed, even if it has been put back since."""
        now = self.reading.drift if self.reading else ()
        seen = [each for entry in self.status.iterations for each in entry.drift]
        return tuple(dict.fromkeys([*now, *seen]))


def summarise(history: RunHistory, status: Status) -> RunSummary:
    """Gather what a report shows."""
    project, ledger = history.project, history.ledger
    run, entries = status.run, status.iterations
    latest, *earlier = history.entries(2)
    is_latest, chain = latest.status.run.id == run.id, ledger.chain(run)
    reading = read_marks(project, ledger, run) if run.is_ours and is_latest else None
    commits, trees = commits_of(project, chain, entries, is_latest), KeptTrees.of_run(project, run)
    stories = story_summaries(chain, entries, reading, commits, ledger.skips(run.id), trees) if run.is_ours else []
    return RunSummary(
        status=status,
        span=Span.of(chain),
        reading=reading,
        stories=stories,
        review=[ReviewWithDiff(item, trees.diff_behind(item)) for item in run.shown.review],
        points=list(chart_points(entries, stories)),
        commits=commits,
        is_latest=is_latest,
        previous=earlier[0] if earlier and is_latest else None,
        trees=trees,
        discarded=sorted(still_discarded(project, run)),
    )
