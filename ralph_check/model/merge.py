"""The merge answer, for each story and for the whole. It follows from the evidence alone."""

from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from ralph_check.model.evidence import Evidence, StoryEvidence
from ralph_check.model.findings import EarlierTestBroken, ReviewItem, by_story
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.vocabulary import Ending, Grade, Merge, ReadBy

HOW_TO_GET_A_REVIEWER = 'to have a model read each story, set reviewer = "claude" or pass --reviewer'


class Doubt(IntEnum):
    """Why a story is not known to be finished, the gravest first."""

    OPEN = auto()
    REFUSED = auto()
    SUITE_RED = auto()
    CRITERION_UNMET = auto()
    REVIEW_ITEMS = auto()
    BROKEN_LATER = auto()
    UNVERIFIED = auto()
    UNTESTED = auto()
    OUTDATED = auto()
    PARTLY_READ = auto()
    UNREAD = auto()


class StoryAnswer(NamedTuple):
    """The answer for one done story."""

    story: StoryEvidence
    doubts: Sequence[Doubt]
    items: Sequence[ReviewItem] = ()

    @property
    def merge(self) -> Merge:
        """Whether it can be merged."""
        if not self.doubts:
            return Merge.YES
        return Merge.NO if self.doubts[0] <= Doubt.SUITE_RED else Merge.READ

    @property
    def name(self) -> str:
        """What people know the story by."""
        return f'"{one_line(self.story.title, 80)}"' if self.story.title else f"the {self.story.id}"

    def _words(self, doubt: Doubt) -> str:
        story, opinion = self.story, self.story.opinion
        match doubt:
            case Doubt.OPEN:
                return "it is not marked done"
            case Doubt.REFUSED:
                return "it is marked done, and was not accepted"
            case Doubt.SUITE_RED:
                return "a verify command fails"
            case Doubt.CRITERION_UNMET:
                numbers = [str(each.number) for each in opinion.unmet] if opinion else []
                return f"the reviewer found criterion {some_of(numbers)} not met"
            case Doubt.REVIEW_ITEMS:
                kinds = list(dict.fromkeys(str(item.kind) for item in self.items))
                return f"it has {counted(len(self.items), 'review item')} ({some_of(kinds)})"
            case Doubt.BROKEN_LATER:
                return "a later story broke or removed its tests"
            case Doubt.UNVERIFIED:
                return "no test confirms it"
            case Doubt.UNTESTED:
                return "no test shows that it was built"
            case Doubt.OUTDATED:
                return "later work changed it after it was read"
            case Doubt.PARTLY_READ:
                unseen = some_of(list(opinion.unseen), 3) if opinion else ""
                return f"its change was too large for the reviewer, which was not sent {unseen}"
            case Doubt.UNREAD if story.not_read:
                return f"the reviewer gave no reading: {story.not_read}"
            case Doubt.UNREAD:
                return "nobody has checked that it does all that was asked"

    @property
    def reasons(self) -> list[str]:
        """What to read it for."""
        return list(map(self._words, self.doubts))


def _is_broken_later(story: StoryEvidence, breaks: Sequence[tuple[int, EarlierTestBroken]]) -> bool:
    return any(
        item.story != story.id and iteration >= (story.accepted_in or 0) and story.is_broken_by(item)
        for iteration, item in breaks
    )


def _doubts(story: StoryEvidence, items: Sequence[ReviewItem], is_red: bool, is_broken: bool) -> Iterator[Doubt]:
    opinion = story.opinion
    if story.is_open or story.is_refused:
        yield Doubt.OPEN if story.is_open else Doubt.REFUSED
        return
    if is_red:
        yield Doubt.SUITE_RED
    if opinion and opinion.unmet and not opinion.is_outdated:
        yield Doubt.CRITERION_UNMET
    if items:
        yield Doubt.REVIEW_ITEMS
    if story.read_by is ReadBy.PERSON:
        return
    if is_broken:
        yield Doubt.BROKEN_LATER
    if story.grade is Grade.MARKED:
        yield Doubt.UNVERIFIED
    # An item holds the grade down by itself, and says nothing of the story's tests.
    elif story.grade is Grade.PASSING and story.needs_test and not (items and story.tests):
        yield Doubt.UNTESTED
    if opinion is None:
        yield Doubt.UNREAD
    elif opinion.is_outdated:
        yield Doubt.OUTDATED
    elif opinion.unseen:
        yield Doubt.PARTLY_READ


def story_answers(evidence: Evidence) -> list[StoryAnswer]:
    """The answer for each of `evidence.stories`, and then for each of `evidence.earlier`."""
    stories, found = (*evidence.stories, *evidence.earlier), by_story(evidence.review)
    accepted_in = {story.id: story.accepted_in or 0 for story in stories}
    breaks = [(accepted_in.get(each.story, 0), each) for each in evidence.review if isinstance(each, EarlierTestBroken)]
    answers = []
    for story in stories:
        items = found[story.id]
        doubts = _doubts(story, items, evidence.is_red, _is_broken_later(story, breaks))
        answers.append(StoryAnswer(story, list(doubts), items))
    return answers


class MergeAnswer(NamedTuple):
    """The answer for a run or a branch."""

    merge: Merge
    why: str = ""
    """What decides it, where that is not a story."""
    stories: Sequence[StoryAnswer] = ()
    """Those that agents built, the most doubtful first."""

    @property
    def to_read(self) -> list[StoryAnswer]:
        """The stories that need a reader."""
        return [each for each in self.stories if each.merge is Merge.READ]

    @property
    def lacks_a_reviewer(self) -> bool:
        """Whether some story was never put before one."""
        return any(Doubt.UNREAD in each.doubts and not each.story.not_read for each in self.stories)

    def note(self) -> str:
        """It, for a last line."""
        if self.merge is not Merge.READ:
            return f"merge: {self.merge}"
        if not (to_read := self.to_read):
            return f"merge: read, since {self.why}"
        others = f" and {len(to_read) - 1} more" if len(to_read) > 1 else ""
        return f"merge: read {to_read[0].name}{others} first"


def _most_doubtful_first(answer: StoryAnswer) -> tuple[int, int, int]:
    gravest = answer.doubts[0] if answer.doubts else len(Doubt) + 1
    return gravest, -len(answer.doubts), -len(answer.story.criteria_without_test)


def merge_answer(evidence: Evidence, ending: Ending | None) -> MergeAnswer:
    """The worst of the stories' answers. One that was done before any run began is nobody's work here."""
    built = [each for each in story_answers(evidence) if each.story.was_built]
    built.sort(key=_most_doubtful_first)
    if ending is None:
        return MergeAnswer(Merge.NO, "the run has not ended", built)
    if ending is not Ending.COMPLETE:
        return MergeAnswer(Merge.NO, "the run ended before its work was accepted as complete", built)
    if not built:
        return MergeAnswer(Merge.READ, "no story was judged in this run or an earlier one")
    if built[0].merge is Merge.NO:
        whose = "" if built[0].doubts[0] is Doubt.SUITE_RED else f"{built[0].name}: "
        return MergeAnswer(Merge.NO, whose + built[0].reasons[0], built)
    if built[0].merge is Merge.READ:
        return MergeAnswer(Merge.READ, "", built)
    if evidence.review:
        return MergeAnswer(Merge.READ, f"a person must look at {counted(len(evidence.review), 'review item')}", built)
    return MergeAnswer(Merge.YES, "", built)
