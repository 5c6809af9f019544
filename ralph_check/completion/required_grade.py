"""Adding up what is known of the done stories, and holding a finish to the grade that is required."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from ralph_check.completion.reading import Reading
from ralph_check.evidence.story_checks.bindings import required_grade
from ralph_check.model.conclusion import Cause, Conclusion, Remedy
from ralph_check.model.evidence import Evidence, StoryEvidence
from ralph_check.model.findings import Finding, ReviewItem, by_story
from ralph_check.model.grades import grade, highest
from ralph_check.model.results import all_green
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.model import Story
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Ending, Grade, ReadBy, ReviewKind


def as_shown(judged: StoryEvidence, least: Grade, review: Sequence[Finding]) -> StoryEvidence:
    """A story at the grade that it stands at with these items, without what only a later judgement needs."""
    standing = grade(review, earned=highest(judged.grade, least))
    opinion = judged.opinion and judged.opinion.in_brief()
    return judged._replace(
        grade=standing, review=(), before="", after="", earlier_changes=(), checked_at="", opinion=opinion
    )


def worst_first(items: Iterable[ReviewItem]) -> list[ReviewItem]:
    """Review items, in the order of their kinds."""
    kinds = list(ReviewKind)
    return sorted(items, key=lambda item: kinds.index(item.kind))


def _on_record(reading: Reading) -> Iterator[ReviewItem]:
    """Every item that nobody has accepted, under the name that its story has now."""
    log = reading.log
    stories = reading.plan.stories.values() if reading.plan else reading.stories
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
    ids = {story.id for story in done}
    of_done_stories = (item for item in (*reading.reworded, *more) if item.story in ids)
    review = worst_first(dict.fromkeys([*_on_record(reading), *of_done_stories, *reading.narrowed]))
    items = by_story(review)
    is_green = all_green(reading.verification) if reading.verification else log.is_green
    least = Grade.PASSING if is_green else Grade.MARKED
    stories = []
    for story in done:
        if story.key in unjudged:
            stories.append(StoryEvidence(story.id, Grade.MARKED, story.title, was_built=True, is_refused=True))
        else:
            judged = log.stories.get(story.key) or StoryEvidence(story.id, Grade.MARKED, story.title)
            stories.append(as_shown(judged._replace(id=story.id), least, items[story.id]))
    keys = {story.key for story in reading.stories}
    others = [*log.former, *(each for key, each in log.stories.items() if key not in keys and each.was_built)]
    earlier = tuple(as_shown(each, least, each.review) for each in others)
    is_red = any(not each.passed for each in reading.verification)
    evidence = Evidence(tuple(stories), tuple(review), earlier, is_red)
    conclusion = reading.conclusion
    if conclusion.ending is Ending.COMPLETE and not conclusion.verified and evidence.grade not in (None, Grade.MARKED):
        conclusion = conclusion._replace(detail=str(evidence.grade))
    return reading._replace(conclusion=conclusion, log=log._replace(shown=evidence))


def requirement_missed(terms: EvidenceTerms, story: Story, shown: StoryEvidence) -> Grade | None:
    """The grade that a done story must have, if it stands lower."""
    required = required_grade(terms, story, shown)
    is_met = required is None or shown.grade.rank >= required.rank or shown.read_by is ReadBy.PERSON
    return None if is_met else required


def held_to_requirement(reading: Reading) -> Reading:
    """A graded reading, which is not complete with a review item or with less than the required grade."""
    terms, evidence, verified = reading.terms, reading.log.shown, reading.conclusion.verified
    if reading.verdict is not Ending.COMPLETE or not (terms.require or terms.stories):
        return reading
    own = {story.id: required for story in reading.done if (required := required_grade(terms, story))}
    if not own and not terms.require:
        return reading
    stop = Conclusion(Ending.STOP_UNVERIFIABLE, Cause.GRADE_TOO_LOW, Remedy.BIND_CHECKS, verified)
    left_out = (reading.plan.stories.keys() if reading.plan else set()) - {story.id for story in reading.stories}
    review = [item for item in evidence.review if item.story in own or (terms.require and item.story not in left_out)]
    if review:
        stop = stop._replace(cause=Cause.REVIEW_NEEDED, remedy=Remedy.REVIEW_AND_ACCEPT, amount=len(review))
        return reading._replace(conclusion=stop._replace(subject=terms.require or own[review[0].story]))
    shown = {story.id: story for story in evidence.stories}
    low = {each.ref: missed for each in reading.done if (missed := requirement_missed(terms, each, shown[each.id]))}
    if low:
        return reading._replace(conclusion=stop._replace(subject=highest(*low.values()), names=tuple(low)))
    # A spec whose epics were all archived is complete with no story to grade.
    reached = Grade.PASSING if verified else Grade.MARKED
    if not shown and terms.require and reached.rank < terms.require.rank:
        return reading._replace(conclusion=stop._replace(subject=terms.require))
    return reading
