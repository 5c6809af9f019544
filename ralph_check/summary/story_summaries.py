"""A run story by story: where each stands, what it took, and what it changed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from ralph_check.completion.reading import Reading
from ralph_check.ledger.records import Iteration, Run
from ralph_check.model.evidence import StoryEvidence
from ralph_check.model.findings import ReviewItem
from ralph_check.model.grades import grade
from ralph_check.model.merge import StoryAnswer, story_answers
from ralph_check.model.opinions import CriterionRead, Spending
from ralph_check.plans.model import COMPLETE, PENDING, REQUEST, SENT_BACK
from ralph_check.plans.story_names import name_of
from ralph_check.summary.changes import ChangedFile, KeptTrees, commits_by_iteration
from ralph_check.system.git import Commit
from ralph_check.vocabulary import Grade, Merge


class StoryState(StrEnum):
    """Where a story stands in one run."""

    DONE = "done"
    REFUSED = "refused"
    """It is marked done, and the run did not accept it."""
    SKIPPED = "skipped"
    OPEN = "open"
    DONE_BEFORE = "done_before"


class Effort(NamedTuple):
    """What the iterations that worked on one story took. Only the runner knows cost and tokens."""

    iterations: tuple[int, ...] = ()
    seconds: float = 0
    cost: float | None = None
    tokens: int | None = None
    commits: tuple[Commit, ...] = ()
    is_shared: bool = False
    """Other stories were accepted in one of these iterations too, and count it as theirs."""
    closing_words: tuple[str, ...] = ()
    """How the agent ended each of them."""


class StorySummary(NamedTuple):
    """One row of a report."""

    id: str
    ref: str
    """What people call it."""
    title: str
    state: StoryState
    criteria: Sequence[str] = ()
    evidence: StoryEvidence | None = None
    review: Sequence[ReviewItem] = ()
    effort: Effort = Effort()
    files: Sequence[ChangedFile] | None = None
    """None if they are not known."""
    why_not_done: str = ""
    accepted_in: int | None = None
    answer: StoryAnswer | None = None
    """None unless it is marked done."""
    criteria_read: Sequence[CriterionRead] = ()
    number: int = 0
    description: str = ""
    changes: Sequence[tuple[str, str]] = ()
    """The trees before and after each time that it was built."""
    together_with: Sequence[str] = ()

    @property
    def merge(self) -> Merge:
        """Whether it can be merged."""
        return self.answer.merge if self.answer else Merge.NO

    @property
    def grade(self) -> Grade | None:
        """The grade that it stands at; None if it is not done, or the run kept no grades."""
        return self.evidence.grade if self.evidence else None

    @property
    def was_built(self) -> bool:
        """Whether an agent built it, in this run or an earlier one."""
        return self.state is StoryState.DONE or (self.evidence is not None and self.evidence.was_built)

    @property
    def label(self) -> str:
        """Its reference and title."""
        return self.title if self.id == REQUEST.id and self.title else name_of(self.ref, self.title)


def _known_stories(run: Run, reading: Reading | None) -> dict[str, StorySummary]:
    """Each story by its key, as the launch saw it, and then as the plan has it now if this is the latest run."""
    judged = run.evidence.stories if run.evidence else {}
    stories = {}
    for key, at_launch in run.baseline.stories.items():
        state = StoryState.OPEN if at_launch.is_open else StoryState.DONE_BEFORE
        criteria = [criterion.text for criterion in at_launch.criteria]
        own = "" if at_launch.description == at_launch.title else at_launch.description or ""
        notes = [line for line in (at_launch.note or "").splitlines() if line.startswith(SENT_BACK)]
        description = "\n".join([own, *notes]).strip()
        story_id = judged[key].id if key in judged else key
        stories[key] = StorySummary(story_id, at_launch.ref, at_launch.title, state, criteria, description=description)
    if not run.terms.plan_path:
        stories[REQUEST.key] = StorySummary(REQUEST.id, REQUEST.ref, "", StoryState.OPEN, description=run.terms.request)
    for key, evidence in judged.items():
        known = stories.setdefault(key, StorySummary(evidence.id, evidence.id, evidence.title, StoryState.OPEN))
        if evidence.accepted_in == 0:
            stories[key] = known._replace(state=StoryState.DONE_BEFORE)
    for story in reading.stories if reading else ():
        criteria = [criterion.text for criterion in story.criteria]
        known = stories.get(story.key) or StorySummary("", "", story.title, StoryState.OPEN, criteria)
        stories[story.key] = known._replace(id=story.id, ref=story.ref, number=story.number)
        # Where no story was judged, the marks are all that there is.
        if run.evidence is None and story.status == COMPLETE and known.state is StoryState.OPEN:
            stories[story.key] = stories[story.key]._replace(state=StoryState.DONE)
    return stories


def _worked_on(entry: Iteration, accepted: Mapping[int, list[str]]) -> list[str]:
    """The runner hands each story out. In a loop the agent chooses, so we go by what it finished, or had next."""
    if entry.attempt:
        return [entry.attempt.story or REQUEST.id]
    return accepted.get(entry.number) or [entry.next_story or REQUEST.id]


def _with_times(chain: Sequence[Run], entries: Sequence[Iteration]) -> Iterator[tuple[Iteration, float]]:
    began = {run.id: run.started_at for run in chain}
    for entry in entries:
        if entry.attempt:
            yield entry, entry.attempt.seconds or 0
        else:
            yield entry, max(0, entry.at - began.get(entry.run_id, entry.at))
        began[entry.run_id] = entry.at


def _efforts(chain: Sequence[Run], entries: Sequence[Iteration], commits: Sequence[Commit]) -> dict[str, Effort]:
    """By the id of each story that was worked on."""
    run, accepted = chain[-1], defaultdict(list)
    for key, story in run.evidence.stories.items() if run.evidence else ():
        at_launch = run.baseline.stories.get(key)
        if story.accepted_in and (at_launch is None or at_launch.is_open):
            accepted[story.accepted_in].append(story.id)
    made, efforts = commits_by_iteration(commits, entries), defaultdict[str, Effort](Effort)
    for entry, seconds in _with_times(chain, entries):
        ids, attempt = _worked_on(entry, accepted), entry.attempt
        for story_id in ids:
            so_far = efforts[story_id]
            spent = Spending(tokens=so_far.tokens, cost=so_far.cost)
            if attempt:
                spent = spent.plus(Spending(tokens=attempt.tokens, cost=attempt.cost))
            efforts[story_id] = Effort(
                iterations=(*so_far.iterations, entry.number),
                seconds=so_far.seconds + seconds,
                cost=spent.cost,
                tokens=spent.tokens,
                commits=(*so_far.commits, *made[entry.number]),
                is_shared=so_far.is_shared or len(ids) > 1,
                closing_words=(*so_far.closing_words, *filter(None, [entry.last_words])),
            )
    return efforts


def _not_done(story: StorySummary, key: str, run: Run, skips: Mapping[str, str]) -> StorySummary:
    refusal = run.evidence.refusal if run.evidence else None
    if story.id in skips:
        return story._replace(state=StoryState.SKIPPED, why_not_done=skips[story.id])
    if refusal and key in refusal.stories:
        return story._replace(state=StoryState.REFUSED, why_not_done="\n".join([*refusal.lines, refusal.output]))
    failures = run.checkpoint.last_failure if run.checkpoint else {}
    # The runner keeps a request's failure under no key.
    return story._replace(why_not_done=failures.get("" if key == REQUEST.key else key, ""))


def story_summaries(
    chain: Sequence[Run],
    entries: Sequence[Iteration],
    reading: Reading | None,
    commits: Sequence[Commit],
    skips: Mapping[str, str],
    trees: KeptTrees,
) -> list[StorySummary]:
    """Every story of the last run of a chain, in the plan's order."""
    run, efforts = chain[-1], _efforts(chain, entries, commits)
    judged = run.evidence.stories if run.evidence else {}
    shown, review = {story.id: story for story in run.shown.stories}, defaultdict(list)
    for item in run.shown.review:
        review[item.story].append(item)
    sent_back: set[str] = set()
    if reading and run.ending:
        sent_back = {each.key for each in reading.stories if each.status == PENDING and each.key in judged}
    answers = {(each.story.id, each.story.title): each for each in story_answers(run.shown)}
    summaries = []
    for key, known in _known_stories(run, reading).items():
        story = known._replace(
            evidence=shown.get(known.id), review=review[known.id], effort=efforts.get(known.id, Effort())
        )
        if story.evidence is None and story.state is StoryState.DONE_BEFORE and key in judged:
            # It lies outside this run's scope.
            story = story._replace(evidence=judged[key]._replace(grade=grade(story.review, earned=judged[key].grade)))
        if story.state is StoryState.OPEN and key in judged:
            evidence = judged[key]
            story = story._replace(
                state=StoryState.DONE,
                evidence=story.evidence or evidence,
                accepted_in=evidence.accepted_in,
            )
        elif story.state is StoryState.OPEN:
            story = _not_done(story, key, run, skips)
        if story.evidence and story.state not in (StoryState.OPEN, StoryState.SKIPPED):
            story = story._replace(answer=answers.get((story.evidence.id, story.evidence.title)))
        if key in judged:
            changes, opinion = judged[key].changes, judged[key].opinion
            read = opinion.criteria if opinion else ()
            story = story._replace(changes=changes, files=trees.files_in(changes), criteria_read=read)
        if key in sent_back:
            story = story._replace(state=StoryState.OPEN, answer=None)
        summaries.append(story)
    present = {(story.id, story.title) for story in summaries}
    for each in run.evidence.former if run.evidence else ():
        if (each.id, each.title) not in present:
            # It has left the plan, and its work is still there.
            evidence = each._replace(grade=grade(each.review, earned=each.grade))
            former = StorySummary(id=each.id, ref=each.id, title=each.title, state=StoryState.DONE_BEFORE)
            summaries.append(former._replace(evidence=evidence, answer=answers.get((each.id, each.title))))
    return summaries
