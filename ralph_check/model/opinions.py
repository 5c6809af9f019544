"""What someone other than a story's author made of its change."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ralph_check.model.findings import CriterionUnmet, FromReviewer, ReviewerFinding
from ralph_check.vocabulary import ReadBy


class CriterionRead(NamedTuple):
    """The reviewer's word on one criterion."""

    number: int
    text: str
    is_met: bool
    why: str = ""


class Remark(NamedTuple):
    """Something that the reviewer would refuse the merge for. `line` is 0 if it named none."""

    file: str
    line: int
    text: str


class Opinion(NamedTuple):
    """One reading of a story. A person's has no criteria, since they accept the story whole."""

    by: ReadBy
    criteria: Sequence[CriterionRead] = ()
    remarks: Sequence[Remark] = ()
    needs_test: bool = False
    files: Sequence[str] = ()
    """Those that the story changed."""
    unseen: Sequence[str] = ()
    """Those whose change was too large to send."""
    subject: str = ""
    """A digest of the criteria and the change that were read."""
    environment: str = ""
    """If the agent's own command started the reviewer, a digest of the variables that it did so with."""
    tree: str = ""
    """The project as it stood when a person accepted the story."""
    is_outdated: bool = False
    """Later work has rewritten what was read."""

    @property
    def unmet(self) -> list[CriterionRead]:
        """The criteria that are not met."""
        return [each for each in self.criteria if not each.is_met]

    def items(self, story: str) -> Iterator[FromReviewer]:
        """Its review items, for the story of this id."""
        for each in self.unmet:
            yield CriterionUnmet(story=story, number=each.number, criterion=each.text, why=each.why)
        for file, line, text in self.remarks:
            yield ReviewerFinding(story=story, files=[file] if file else [], line_number=line, words=text)

    def in_brief(self) -> "Opinion":
        """As much of it as the merge answer needs."""
        return self._replace(criteria=self.unmet, remarks=(), files=())


class Spending(NamedTuple):
    """What some calls have used. A total stays None for as long as none of them reports it."""

    calls: int = 0
    tokens: int | None = None
    cost: float | None = None

    def plus(self, other: "Spending") -> "Spending":
        """The two together."""
        return Spending(
            self.calls + other.calls,
            self.tokens if other.tokens is None else (self.tokens or 0) + other.tokens,
            self.cost if other.cost is None else (self.cost or 0) + other.cost,
        )


class ReviewerLog(NamedTuple):
    """One run's calls of its reviewer. Stories go by `Story.key`."""

    spent: Spending = Spending()
    opinions: Mapping[str, Sequence[Opinion]] = {}
    """Those that are not yet part of a story's evidence, so that no change is read twice."""
    failures: Mapping[str, str] = {}
    """Why a call gave no reading, by a digest of its subject and its variables."""
    sent_back: Mapping[str, Sequence[str]] = {}
    """The subject of each opinion that a story was sent back with."""
