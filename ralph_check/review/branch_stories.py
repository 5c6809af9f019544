"""Putting together all that is known of each story of a branch."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from ralph_check.completion.required_grade import requirement_missed
from ralph_check.ledger.reviews import ReviewedStory
from ralph_check.model.evidence import Refusal, StoryEvidence
from ralph_check.model.findings import (
    AddedTasksOpen,
    CriterionOpen,
    ReviewItem,
    Reworded,
    SuiteRed,
    UnchangedSinceSentBack,
)
from ralph_check.model.grades import highest
from ralph_check.model.opinions import Opinion
from ralph_check.model.terms import Standards
from ralph_check.plans.model import REQUEST, SENT_BACK, Story
from ralph_check.plans.scope import resolve_filter
from ralph_check.plans.story_names import name_of
from ralph_check.review.branch_judge import Judged
from ralph_check.review.branch_opinions import BranchReader
from ralph_check.review.branches.branch import Branch
from ralph_check.review.branches.branch_history import LoggedCommit
from ralph_check.review.standing_acceptances import Acceptances, change_id, with_acceptance
from ralph_check.system.text import one_line, some_of
from ralph_check.vocabulary import Grade, ReadBy, ReviewKind

_OF_A_TICK = (ReviewKind.NO_CHANGE, ReviewKind.LEFT_UNDONE)


def _name(story: Story) -> str:
    return one_line(name_of(story.ref, story.title), 120)


def _own_open_stories(branch: Branch, claimed: Collection[str], story_filter: str | None) -> list[Story]:
    """Open stories count against a branch if the plan is the branch's own, since its loop has then stopped short."""
    plan = branch.plan
    if plan is None or plan.plan is None:
        return []
    unclaimed = [story for story in plan.open_stories if story.key not in claimed]
    if story_filter is not None:
        wanted = resolve_filter(plan.plan, list(plan.plan.stories.values()), story_filter)
        return [story for story in unclaimed if story.id in wanted]
    if not branch.has_work and not plan.has_stories_on_the_branch:
        return []
    is_put_away = plan.path != plan.places[0] and plan.has_stories_on_the_branch
    if branch.base.branch in plan.branch_names or is_put_away:
        return unclaimed
    return [story for story in unclaimed if story.key in plan.brought]


def _open_rows(story: Story) -> Iterator[ReviewItem]:
    """A DPM criterion has its marks in rows."""
    for number, criterion in enumerate(story.criteria, 1):
        if not all(row.marked for row in criterion.rows):
            yield CriterionOpen(story=story.id, number=number, criterion=one_line(criterion.text))


class BranchStories:
    """The stories that a branch ticks or names, and the open ones that count against it. They go by `Story.key`."""

    def __init__(
        self, branch: Branch, terms: Standards, judged: Judged, story_filter: str | None, rejected: Collection[str]
    ) -> None:
        self._branch, self._terms, self._judged = branch, terms, judged
        self._keys = [key for key in branch.claimed if not self._is_taken_back(key)]
        self._has_filter = story_filter is not None
        self._open = _own_open_stories(branch, self._keys, story_filter)
        self._found = {
            key: self._with_plans_items(key, judged.stories[key]) for key in judged.stories if key in self._keys
        }
        self._changes = {key: change_id(branch, key, found) for key, found in self._found.items()}
        for key, found in self._found.items():
            if self._changes[key] in rejected and not found.is_open:
                self._found[key] = found._replace(review=[*found.review, UnchangedSinceSentBack(story=found.id)])

    def _is_taken_back(self, key: str) -> bool:
        """Whether a story is open, and nothing is left of its work, as after a revert."""
        story, found = self._branch.latest[key], self._judged.stories[key]
        is_untouched = not self._branch.is_done(key) and not story.is_begun and not story.awaits_parts
        return is_untouched and all(self._branch.has_same_work(*pair) for pair in found.changes)

    def _with_plans_items(self, key: str, found: StoryEvidence) -> StoryEvidence:
        branch, story = self._branch, self._branch.latest[key]
        drift = branch.plan.drift if branch.plan else ()
        items = [
            *(Reworded(story=story.id, change=each) for each in drift if each.key == key),
            *(_open_rows(story) if branch.is_done(key) else ()),
        ]
        # These say that it is marked done.
        own = [item for item in found.review if branch.is_done(key) or item.kind not in _OF_A_TICK]
        return found._replace(
            title=branch.asked[key].title,
            review=[*own, *items],
            is_open=not branch.is_done(key),
            is_refused=any(not isinstance(each, SuiteRed) for each in self._judged.refused.get(key, ())),
        )

    def items_of_the_plan(self) -> list[ReviewItem]:
        """What was weakened in stories that have no work here, and the work that the branch has put off."""
        plan = self._branch.plan
        if plan is None:
            return []
        items: list[ReviewItem] = [Reworded(change=each) for each in plan.drift if each.key not in self._found]
        # A new task may be an idea for later, or the part of a story that was not built. Only a person can tell.
        added = plan.added_stories
        put_off = [_name(story) for story in self._other_open_stories() if story.key in added]
        if put_off and self._branch.has_work and not self._has_filter:
            items.append(AddedTasksOpen(tasks=put_off))
        return items

    def read(self, reader: BranchReader, may_call: bool, acceptances: Acceptances) -> None:
        """Add what people have accepted, and the reviewer's opinion of the rest."""
        for key, found in self._found.items():
            given = acceptances.given(key)
            holding = [each for each in given if acceptances.holds(each, found, self._changes[key])]
            if not any(each.is_read for each in holding):
                found = reader.read(key, self._found, may_call and not found.is_open and not found.is_refused)
            for accepted in holding:
                found = with_acceptance(found, accepted)
            if found.opinion is None and not found.not_read and any(each.is_read for each in given):
                # One that held would have given it an opinion, so a person has accepted it in another form.
                found = found._replace(opinion=Opinion(ReadBy.PERSON, is_outdated=True))
            self._found[key] = found

    def _commits(self) -> Mapping[str, list[LoggedCommit]]:
        branch, commits = self._branch, defaultdict[str, list[LoggedCommit]](list)
        for span in branch.spans:
            # The last story answers for what comes after it.
            last = len(branch.history.steps) if span is branch.spans[-1] else span.last
            for key in span.stories:
                commits[key] += branch.commits_in(span.first, last)
        return commits

    @functools.cached_property
    def _sharing_a_change(self) -> list[list[str]]:
        """The groups of stories whose work cannot be told apart. A story that has parts shares theirs by nature."""
        branch, by_start = self._branch, defaultdict(list)
        for key, found in self._found.items():
            for before, after in found.changes:
                if not branch.latest[key].parts:
                    by_start[before, after].append(key)
        return [keys for pair, keys in by_start.items() if len(keys) > 1 and not branch.has_same_work(*pair)]

    def _why_not_done(self, key: str) -> str:
        if objections := self._judged.refused.get(key):
            refusal = Refusal([key], objections)
            return "\n".join([*refusal.lines, refusal.output])
        return "the branch has work for it, and the plan does not mark it done" if self._found[key].is_open else ""

    def _story(self, key: str, found: StoryEvidence) -> ReviewedStory:
        story = self._branch.asked[key]
        description = "\n".join([story.own_description, *(f"{SENT_BACK} {each}" for each in story.sent_back_for)])
        criteria = [each.text for each in story.criteria]
        return ReviewedStory(key, story.ref, story.number, found, description.strip(), criteria)

    def _held_to_requirement(self, story: ReviewedStory) -> ReviewedStory:
        found = story.evidence
        earned = found._replace(grade=highest(found.grade, Grade.PASSING if self._terms.verify else Grade.MARKED))
        missed = requirement_missed(self._terms.evidence, self._branch.asked[story.key], earned)
        if story.why_not_done or not missed:
            return story
        why = f"it must have the grade {missed}, and has only {earned.grade}"
        return story._replace(evidence=found._replace(is_refused=True), why_not_done=why, lacks_grade=True)

    def reviewed(self, from_runs: Mapping[str, Sequence[str]]) -> list[ReviewedStory]:
        """`from_runs` has the agent's closing words on each story whose results are a run's."""
        branch, commits, groups = self._branch, self._commits(), self._sharing_a_change
        stories = []
        for key in self._keys:
            bodies = [body for each in commits[key] if (body := each.message.strip().partition("\n")[2].strip())]
            others = dict.fromkeys(other for keys in groups if key in keys for other in keys if other != key)
            story = self._story(key, self._found[key])._replace(
                commits=[each.commit for each in commits[key]],
                closing_words=from_runs.get(key) or ([] if key == REQUEST.key else bodies),
                together_with=[_name(branch.asked[other]) for other in list(others)[:20]],
                why_not_done=self._why_not_done(key),
                change=self._changes[key],
                is_from_a_run=key in from_runs,
            )
            stories.append(self._held_to_requirement(story))
        for each in self._open:
            found = StoryEvidence(each.id, Grade.MARKED, branch.asked[each.key].title, was_built=True, is_open=True)
            stories.append(self._story(each.key, found))
        return stories

    def _other_open_stories(self) -> list[Story]:
        counted_here = {*self._keys, *(story.key for story in self._open)}
        plan = self._branch.plan
        return [story for story in (plan.open_stories if plan else ()) if story.key not in counted_here]

    @property
    def left_open(self) -> list[str]:
        """The names of the plan's other open stories."""
        return list(map(_name, self._other_open_stories()))

    def notes(self) -> Iterator[str]:
        """How the stories were found."""
        branch, plan = self._branch, self._branch.plan
        if REQUEST.key in branch.claimed:
            lead = f"No commit ticks or names a story of {plan.path}" if plan else "No plan was found"
            if branch.is_requested:
                yield "The branch is judged as one story, against the request that was given."
            else:
                yield f"{lead}, so the branch is judged as one story, against its commit messages."
        elif plan and not plan.is_in_git:
            yield f"{plan.path} is in no commit, so it is taken as it stands, and a pull request will not have it."
        elif plan and plan.brought:
            yield f"{plan.path} came with the branch, and is taken as it was first committed."
        if plan and plan.is_in_git and (keys := plan.ticked[-1]):
            yield f"The marks of {some_of([_name(branch.asked[key]) for key in keys], 3)} are not committed."
        for keys in self._sharing_a_change:
            names = some_of([f'"{one_line(_name(branch.asked[key]), 60)}"' for key in keys], 6)
            yield f"These are judged together, since their work cannot be told apart: {names}."
