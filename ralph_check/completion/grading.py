"""Adding up what is known of the done stories, and holding a finish to the grade that is required."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from ralph_check.completion.reading import Reading
from ralph_check.model.conclusion import Cause, Conclusion, Remedy
from ralph_check.model.evidence import Evidence, StoryEvidence
from ralph_check.model.findings import Finding, ReviewItem, by_story
from ralph_check.model.grades import grade, highest
from ralph_check.model.results import all_green
from ralph_check.plans.model import Story
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Ending, Grade, ReviewKind


def _standing(story: Story, judged: StoryEvidence | None, least: Grade, review: Sequence[Finding]) -> StoryEvidence:
    if judged is None:
        return StoryEvidence(story.id, least, story.title)
    standing = grade(review, earned=highest(judged.grade, least))
    return judged._replace(id=story.id, grade=standing, files=(), review=(), before="", after="", checked_at="")


def _on_record(reading: Reading) -> Iterator[ReviewItem]:
    """Every item that nobody has accepted, under the name that its story has now."""
    log, stories = reading.log, reading.plan.stories.values() if reading.plan else reading.stories
    ids, titles = {each.key: each.id for each in stories}, {each.id: each.title for each in stories}
    for key, judged in log.stories.items():
        yield from (item.replace(story=ids.get(key, judged.id)) for item in judged.review)
    for former in log.former:
        is_anothers_id = titles.get(former.id, former.title) != former.title
        name = f"the earlier {former.id} ({one_line(former.title, 60)})" if is_anothers_id else former.id
        yield from (item.replace(story=name) for item in former.review)


def graded(reading: Reading, unjudged: Collection[str] = (), more: Iterable[ReviewItem] = ()) -> Reading:
    """The reading, with the evidence to show. The stories in `unjudged` are marked, and have not been accepted."""
    log, done = reading.log, reading.done
    ids, kinds = {story.id for story in done}, list(ReviewKind)
    of_done_stories = (item for item in (*reading.reworded, *more) if item.story in ids)
    review = list(dict.fromkeys([*_on_record(reading), *of_done_stories, *reading.narrowed]))
    review.sort(key=lambda item: kinds.index(item.kind))
    items = by_story(review)
    is_green = all_green(reading.verification) if reading.verification else log.is_green
    stories = []
    for story in done:
        if story.key in unjudged:
            stories.append(_standing(story, None, Grade.MARKED, ()))
        else:
            least = Grade.PASSING if is_green else Grade.MARKED
            stories.append(_standing(story, log.stories.get(story.key), least, items[story.id]))
    evidence = Evidence(tuple(stories), tuple(review))
    conclusion = reading.conclusion
    if conclusion.ending is Ending.COMPLETE and not conclusion.verified and evidence.grade not in (None, Grade.MARKED):
        conclusion = conclusion._replace(detail=str(evidence.grade))
    return reading._replace(conclusion=conclusion, log=log._replace(shown=evidence))


def held_to_requirement(reading: Reading) -> Reading:
    """A graded reading, which is not complete with a review item or with less than the required grade."""
    required, evidence, verified = reading.terms.require, reading.log.shown, reading.conclusion.verified
    if required is None or reading.verdict is not Ending.COMPLETE:
        return reading
    stop = Conclusion(Ending.STOP_UNVERIFIABLE, Cause.GRADE_TOO_LOW, Remedy.BIND_CHECKS, verified, subject=required)
    left_out = (reading.plan.stories.keys() if reading.plan else set()) - {story.id for story in reading.stories}
    if review := [item for item in evidence.review if item.story not in left_out]:
        stop = stop._replace(cause=Cause.REVIEW_NEEDED, remedy=Remedy.REVIEW_AND_ACCEPT, amount=len(review))
        return reading._replace(conclusion=stop)
    # A spec whose epics were all archived is complete with no story to grade.
    reached = evidence.grade or (Grade.PASSING if verified else Grade.MARKED)
    if reached.rank >= required.rank:
        return reading
    low = {story.id for story in evidence.stories if story.grade.rank < required.rank}
    return reading._replace(conclusion=stop._replace(names=tuple(each.ref for each in reading.done if each.id in low)))
