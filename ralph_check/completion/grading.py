"""Adding up what is known of the done stories, and holding a finish to the grade that is required."""

from collections.abc import Collection, Iterable

from ralph_check.completion.reading import Reading
from ralph_check.conclusion import Cause, Conclusion, Remedy
from ralph_check.evidence.verify import all_green
from ralph_check.ledger.evidence import Evidence, ReviewItem, StoryEvidence
from ralph_check.plans.model import Story
from ralph_check.vocabulary import Ending, Grade, ReviewKind


def _standing(story: Story, judged: StoryEvidence | None, least: Grade, is_under_review: bool) -> StoryEvidence:
    if judged is None:
        return StoryEvidence(story.id, least, story.title)
    grade = judged.grade if judged.grade.rank > least.rank else least
    if is_under_review and grade.rank > Grade.PASSING.rank:
        grade = Grade.PASSING
    return judged._replace(id=story.id, grade=grade, files=(), review=(), before="", after="", checked_at="")


def graded(reading: Reading, unjudged: Collection[str] = (), more: Iterable[ReviewItem] = ()) -> Reading:
    """The reading, with the evidence to show. The stories in `unjudged` are marked, and have not been accepted."""
    log, done = reading.log, reading.done
    ids = {story.id for story in done}
    review = [
        item._replace(story=story.id)
        for story in done
        if story.key in log.stories
        for item in log.stories[story.key].review
    ]
    review += [item for item in (*reading.reworded, *more) if item.story in ids and item not in review]
    review.sort(key=lambda item: list(ReviewKind).index(item.kind))
    under_review = {item.story for item in review}
    is_green = all_green(reading.verification) if reading.verification else log.is_green
    stories = []
    for story in done:
        if story.key in unjudged:
            stories.append(_standing(story, None, Grade.MARKED, is_under_review=False))
        else:
            least = Grade.PASSING if is_green else Grade.MARKED
            stories.append(_standing(story, log.stories.get(story.key), least, story.id in under_review))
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
    if evidence.review:
        stop = stop._replace(cause=Cause.REVIEW_NEEDED, remedy=Remedy.REVIEW_AND_ACCEPT, amount=len(evidence.review))
        return reading._replace(conclusion=stop)
    # A spec whose epics were all archived is complete with no story to grade.
    grade = evidence.grade or (Grade.PASSING if verified else Grade.MARKED)
    if grade.rank >= required.rank:
        return reading
    low = {story.id for story in evidence.stories if story.grade.rank < required.rank}
    return reading._replace(conclusion=stop._replace(names=tuple(each.ref for each in reading.done if each.id in low)))
