"""Having a run's stories read by the reviewer, and seeing to it that what was said of them still holds."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.changes.rewrites import rewriting_between
from ralph_check.evidence.commands.trials import NotCheckedError, Trials
from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.findings import EarlierTestBroken, FromReviewer, ReviewItem
from ralph_check.plans.model import Story
from ralph_check.reviewer.reply import NoReadingError
from ralph_check.reviewer.reviewer_call import Reviewer
from ralph_check.reviewer.story_question import Subject
from ralph_check.vocabulary import ReadBy


def _has_lapsed(trials: Trials, found: StoryEvidence, later: Change, items: Sequence[ReviewItem]) -> bool:
    opinion = found.opinion
    assert opinion
    # A person would have to accept each story again whenever a line of it is touched, so theirs takes more.
    is_persons = opinion.by is ReadBy.PERSON
    for item in items:
        if is_persons and isinstance(item, EarlierTestBroken) and found.is_broken_by(item):
            return True
        if not is_persons and isinstance(item, FromReviewer) and any(path in opinion.files for path in item.files):
            return True
    if later.edits.keys().isdisjoint(opinion.files):
        return False
    done = [rewriting_between(trials, own, (later.before, later.after)) for own in found.changes]
    return not done or any(each.is_mostly_gone if is_persons else each.is_touched for each in done)


def after_later_work(trials: Trials, found: StoryEvidence, later: Change, items: Sequence[ReviewItem]) -> StoryEvidence:
    """An earlier story's evidence, whose reading lapses if a `later` change with these `items` may have undone it."""
    if found.opinion and found.read_by and _has_lapsed(trials, found, later, items):
        return found.outdated()
    return found


class ReviewerRounds:
    """By their keys, `stories` are all in scope, in their words at launch, and `judged` is what is known of them."""

    def __init__(
        self, reviewer: Reviewer, trials: Trials, stories: Mapping[str, Story], judged: Mapping[str, StoryEvidence]
    ) -> None:
        self._reviewer, self._trials, self._stories, self._judged = reviewer, trials, stories, judged
        self._by_id = {story.id: story for story in stories.values()}

    def _wholes(self, story: Story) -> Iterator[Story]:
        while story.part_of in self._by_id:
            story = self._by_id[story.part_of]
            yield story

    def _neighbours(self, story: Story, found: StoryEvidence, files: Collection[str]) -> Iterator[Story]:
        for key, other in self._judged.items():
            shares_files = other.opinion is not None and any(path in files for path in other.opinion.files)
            if key != story.key and key in self._stories and (shares_files or other.before == found.before):
                yield self._stories[key]

    def _first_tree(self, story: Story, found: StoryEvidence) -> str:
        """The work of a story that has parts begins with the first of them."""
        if not story.parts:
            return found.before
        for key, other in self._judged.items():
            if other.is_of_this_run and key in self._stories and story in self._wholes(self._stories[key]):
                return other.before
        return found.before

    def subject(self, key: str, found: StoryEvidence) -> Subject:
        """What the reviewer is to read of a story. Raises NotCheckedError."""
        trials, story = self._trials, self._stories[key]
        changes = [*found.earlier_changes, (self._first_tree(story, found), found.after)]
        change = trials.change(changes[0][0], trials.tree)
        own = {path: edit for pair in changes for path, edit in trials.change(*pair).edits.items()}
        return Subject(
            story,
            found,
            change,
            files=[path for path in own if path in change.edits],
            wholes=list(self._wholes(story)),
            neighbours=list(self._neighbours(story, found, own)),
            is_read_again=any(edit != change.edits.get(path) for path, edit in own.items()),
        )

    def read(self, key: str, found: StoryEvidence) -> StoryEvidence:
        """A story's evidence, with the reviewer's opinion and items, or why it gave none. Raises OutOfTimeError."""
        story = self._stories[key]
        try:
            opinion = self._reviewer.read(self.subject(key, found))
        except (NoReadingError, NotCheckedError) as error:
            return found._replace(opinion=None, not_read=str(error))
        others = [item for item in found.review if not isinstance(item, FromReviewer)]
        items = [item.replace(before=found.before, after=self._trials.tree) for item in opinion.items(story.id)]
        return found._replace(opinion=opinion, not_read="", review=[*others, *items])

    def is_due(self, key: str, found: StoryEvidence) -> bool:
        """Whether a story that was accepted earlier needs another reading."""
        if key not in self._stories or not found.before:
            return False
        if found.opinion is None:
            return bool(found.not_read)
        return found.opinion.is_outdated or not self._reviewer.trusts(found.opinion)

    def read_again(self, keys: Sequence[str]) -> dict[str, StoryEvidence]:
        """Those of these stories that are due, once they are read. Raises OutOfTimeError."""
        read: dict[str, StoryEvidence] = {}
        why_not = ""
        for key in (key for key in keys if self.is_due(key, self._judged[key])):
            # A reviewer that is down would hold the finish up once for each story.
            found = self._judged[key]
            read[key] = found._replace(opinion=None, not_read=why_not) if why_not else self.read(key, found)
            why_not = read[key].not_read
        return read
