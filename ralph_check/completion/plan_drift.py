"""What a plan held at launch, and what has been removed or reworded since."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ralph_check.completion.reading import OpenItem, OpenKind, Reading
from ralph_check.completion.traversal import untraced_requirements
from ralph_check.ledger.records import Baseline, CriterionAtLaunch, Run, StoryAtLaunch
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.model.drift import (
    CriterionRemoved,
    CriterionReworded,
    DescriptionReworded,
    Drift,
    RequirementRemoved,
    RowRemoved,
    StoryRemoved,
    StoryRetired,
    TitleReworded,
)
from ralph_check.model.findings import Reworded
from ralph_check.plans.known_tasks import has_only_grown, known_again
from ralph_check.plans.model import COMPLETE, PENDING, REQUEST, Criterion, Plan, Scope, Story
from ralph_check.plans.story_names import name_of
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Author, Ending, Verdict

# The verdicts that removing open work can bring about.
_NOTHING_LEFT = (Ending.COMPLETE, Ending.STOP_EMPTY, Ending.NO_EPICS, Ending.STOP_UNVERIFIABLE)


class _Change(NamedTuple):
    drift: Drift
    reworded: Story | None = None
    """The story that now asks for something else than it did."""


def _plain(text: str) -> str:
    """Wrapping a text anew, or ticking its box, does not reword it."""
    return " ".join(text.replace("[x]", "[ ]").replace("[X]", "[ ]").split())


def _open_rows(criterion: Criterion) -> int:
    return sum(not row.marked for row in criterion.rows)


def _is_counted(plan: Plan, story: Story) -> bool:
    epic = plan.documents.get(story.epic_id)
    return story.live and (epic is None or epic.live)


def _at_launch(story: Story) -> StoryAtLaunch:
    criteria = [CriterionAtLaunch(each.id, each.text, len(each.rows), _open_rows(each)) for each in story.criteria]
    is_open = story.status == PENDING
    return StoryAtLaunch(story.ref, story.title, is_open, criteria, description=story.description, note=story.note)


def as_asked(run: Run, stories: Iterable[Story]) -> dict[str, Story]:
    """By their keys, those of some stories that were there at launch, in the words that they had then."""
    asked = {REQUEST.key: REQUEST._replace(description=run.terms.request)} if run.terms.request else {}
    for story in stories:
        if was := run.baseline.stories.get(story.key):
            asked[story.key] = story._replace(
                title=was.title,
                description=story.description if was.description is None else was.description,
                note=story.note if was.note is None else was.note,
                criteria=tuple(Criterion(each.id, each.text) for each in was.criteria),
            )
    return asked


def standing_baseline(run: Run, plan: Plan) -> Baseline:
    """A run's baseline. From a working list, a task may be cleared away once it is accepted and needs no person."""
    if not plan.is_working_list or run.evidence is None or run.terms.evidence.require:
        return run.baseline
    present = known_again(plan, run.known_titles).stories
    # A check of the user's is run again at the finish only for a story that is still there.
    cleared = {
        key
        for key, found in run.evidence.stories.items()
        if key not in present and not found.review and set(found.authors) <= {Author.AGENT}
    }
    return run.baseline._replace(stories={key: was for key, was in run.baseline.stories.items() if key not in cleared})


def plan_baseline(plan: Plan, scope: Scope) -> Baseline:
    """The plan's part of a baseline: its wording, and which parts are open."""
    return Baseline(
        stories={story.key: _at_launch(story) for story in scope.stories(plan) if _is_counted(plan, story)},
        untraced={each.id: each.label for each in untraced_requirements(plan, scope)},
    )


def _is_reworded(before: str, now: str, plan: Plan) -> bool:
    return _plain(before) != _plain(now) and not (plan.is_working_list and has_only_grown(before, now))


def _criterion_changes(was: StoryAtLaunch, story: Story, plan: Plan) -> Iterator[_Change]:
    now = {each.id or _plain(each.text): each for each in story.criteria}
    # Criteria with no ids are known by their text, so each new text can stand for one old one, reworded.
    new_texts = now.keys() - {each.id or _plain(each.text) for each in was.criteria}
    for old in was.criteria:
        criterion = now.get(old.id or _plain(old.text))
        may_have_grown = new_texts if criterion is None and plan.is_working_list else ()
        if grown := [each for each in may_have_grown if has_only_grown(old.text, each)]:
            new_texts.remove(min(grown, key=len))
        elif criterion is None and not old.id and new_texts:
            new_texts.pop()
            yield _Change(CriterionReworded(subject=story.ref, was=old.text), reworded=story)
        elif criterion is None:
            yield _Change(
                CriterionRemoved(subject=story.ref, was=old.text, hides_open_work=was.is_open or old.open_rows > 0)
            )
        elif _plain(criterion.text) != _plain(old.text):
            yield _Change(CriterionReworded(subject=story.ref, was=old.text), reworded=story)
        elif len(criterion.rows) < old.rows:
            yield _Change(RowRemoved(subject=story.ref, was=old.text, hides_open_work=old.open_rows > 0))


def _story_changes(was: StoryAtLaunch, story: Story | None, plan: Plan) -> Iterator[_Change]:
    name = one_line(name_of(was.ref, was.title), 90)
    had_open_work = was.is_open or any(each.open_rows for each in was.criteria)
    if story is None:
        yield _Change(StoryRemoved(subject=name, hides_open_work=had_open_work))
    elif not _is_counted(plan, story) and (story.status != COMPLETE or any(map(_open_rows, story.criteria))):
        yield _Change(StoryRetired(subject=name, hides_open_work=had_open_work))
    elif was.is_open or not plan.is_working_list:
        if _is_reworded(was.title, story.title, plan):
            yield _Change(TitleReworded(subject=name), reworded=story)
        elif was.description is not None and _is_reworded(was.description, story.description, plan):
            yield _Change(DescriptionReworded(subject=story.ref, was=was.description), reworded=story)
        yield from _criterion_changes(was, story, plan)


def _changes(baseline: Baseline, plan: Plan, scope: Scope) -> Iterator[_Change]:
    plan = known_again(plan, {key: story.title for key, story in baseline.stories.items()})
    now = {story.key: story for story in scope.stories(plan)}
    # A story with no id whose title is new, in the place and with the criteria of an old one, is that one reworded.
    retitled = {
        (story.ref, *(each.text for each in story.criteria)): story
        for key, story in now.items()
        if story.title_key and key not in baseline.stories
    }
    for key, was in baseline.stories.items():
        story = now.get(key) or retitled.get((was.ref, *(each.text for each in was.criteria)))
        yield from (change._replace(drift=change.drift.replace(key=key)) for change in _story_changes(was, story, plan))
    required = {each.id for each in plan.requirements if not each.ruled_out}
    for requirement_id, label in baseline.untraced.items():
        if requirement_id not in required:
            yield _Change(RequirementRemoved(subject=label, hides_open_work=True, key=requirement_id))


def plan_drift(baseline: Baseline, plan: Plan, scope: Scope) -> list[Drift]:
    """All that has been removed or reworded."""
    return [change.drift for change in _changes(baseline, plan, scope)]


def accepting(baseline: Baseline, plan: Plan, scope: Scope) -> Baseline:
    """A baseline that takes the plan as it stands. A story that was marked since launch is still to be judged."""
    now = plan_baseline(plan, scope)
    stories = {
        key: story._replace(is_open=story.is_open or (key in baseline.stories and baseline.stories[key].is_open))
        for key, story in now.stories.items()
    }
    return baseline._replace(stories=stories, untraced=now.untraced, set_aside={}, narrowed=())


def with_plan_drift(reading: Reading, baseline: Baseline) -> Reading:
    """Name what has shrunk since launch, and do not let deleted open work pass for finished work."""
    assert reading.plan
    changes = sorted(_changes(baseline, reading.plan, reading.scope), key=lambda each: not each.drift.hides_open_work)
    drift = tuple(change.drift for change in changes)
    hidden = tuple(OpenItem(OpenKind.REMOVED, "", each.text) for each in drift if each.hides_open_work)
    reworded = tuple(Reworded(story=each.reworded.id, change=each.drift) for each in changes if each.reworded)
    reading = reading._replace(drift=drift, open=reading.open + hidden, reworded=reworded)
    if hidden and reading.verdict in _NOTHING_LEFT:
        return reading._replace(conclusion=Conclusion(Verdict.WORK, Cause.WORK_REMOVED, detail=hidden[0].text))
    return reading
