"""A person's word on a story, after a run or after a review: accepting it, or sending it back."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.detection import agent_shell
from ralph_check.ledger.reviews import (
    AcceptedChange,
    BranchReview,
    ReviewedStory,
    load_record,
    review_trees,
    save_record,
)
from ralph_check.loop.assessment import plan_file
from ralph_check.loop.handover import acceptance as in_runs
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import locate_plan
from ralph_check.plans.model import COMPLETE, SENT_BACK, Story
from ralph_check.plans.scope import matching_stories, one_story
from ralph_check.plans.story_names import name_of
from ralph_check.review.answer import answer_for
from ralph_check.review.branches.base import branch_here
from ralph_check.review.branches.branch import our_reports
from ralph_check.review.earlier_runs import has_committed_records, run_store
from ralph_check.review.standing_acceptances import with_acceptance
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.settings import Work
from ralph_check.system.text import one_line, some_of
from ralph_check.tree.rules import FileRules
from ralph_check.vocabulary import Merge

_MOST_ACCEPTANCES_KEPT = 2000
LONGEST_NOTE = 2000


class Accepted(NamedTuple):
    """Each thing that was accepted, in words, and the last review if that is what they were accepted in."""

    lines: Sequence[str]
    review: BranchReview | None = None


def reviewed_story(review: BranchReview, token: str) -> ReviewedStory | None:
    """The story of a review that an id, a number or a title names."""
    stories = {
        Story(each.evidence.id, each.ref, each.number, each.evidence.title, COMPLETE): each for each in review.stories
    }
    found = matching_stories(list(stories), token)
    if len(found) > 1:
        raise UsageError(
            f"{token!r} names {len(found)} stories", f"name one of: {some_of([each.ref for each in found])}"
        )
    return stories[found[0]] if found else None


def review_since_last_run(lifecycle: Lifecycle) -> BranchReview | None:
    """The last review, if it is of this branch. Once a run has been at work since, people have that before them."""
    root = lifecycle.project.root
    review, run = load_record(root).last, lifecycle.ledger.latest()
    if review is None or review.branch != branch_here(root):
        return None
    return review if run is None or review.at > run.updated_at or has_committed_records(root) else None


def require_unchanged(root: Path, review: BranchReview) -> None:
    """Raise RalphError unless a review still speaks of the checkout. After `redo` it does, and says no."""
    trees = review_trees(root, run_store(root))
    edits = trees.edits(review.tree, trees.save())
    rules = FileRules(root, plan=review.not_work, outputs=frozenset(our_reports(root, edits)))
    changed = [path for path in edits if rules.is_work(path) and path != review.plan_path]
    if review.plan_path in edits and answer_for(review).merge is not Merge.NO:
        changed.append(review.plan_path)
    if changed:
        raise RalphError(f"{some_of(changed, 3)} changed after the last review", "run ralph-check review again")


def _require_a_person_after_review(lifecycle: Lifecycle) -> None:
    """No run says which session made the branch, so any agent's may have."""
    in_runs.require_a_person(lifecycle)
    if agent_shell(os.environ)[0]:
        raise RalphError(
            "only a person may accept a story or send it back, and this command came from an agent's session",
            "leave that to a person, who works from a terminal of their own",
        )


def _after(story: ReviewedStory, accepted: AcceptedChange) -> ReviewedStory:
    found = with_acceptance(story.evidence, accepted)
    if accepted.is_read and story.lacks_grade:
        return story._replace(evidence=found._replace(is_refused=False), why_not_done="", lacks_grade=False)
    return story._replace(evidence=found)


def _accept_in_review(lifecycle: Lifecycle, review: BranchReview, named: Sequence[ReviewedStory]) -> Accepted:
    """What is accepted is the change as it was reviewed, whatever has become of the branch since."""
    stories = named or [story for story in review.stories if story.evidence.review]
    items = () if named else review.items
    if not stories and not items:
        return Accepted([])
    _require_a_person_after_review(lifecycle)
    in_runs.refuse_open_stories([name_of(each.ref, each.evidence.title) for each in named if each.evidence.is_open])
    given = {
        story.key: AcceptedChange(story.key, story.change, review.tree, story.evidence.review, is_read=bool(named))
        for story in stories
    }
    lines = [name_of(story.ref, story.evidence.title) for story in named]
    lines += [item.line(400) for item in (*(item for each in given.values() for item in each.findings), *items)]
    review = review._replace(
        stories=[_after(story, given[story.key]) if story.key in given else story for story in review.stories],
        items=review.items if named else (),
    )
    record = load_record(lifecycle.project.root)
    accepted = [*record.accepted, *given.values()]
    if items:
        accepted.append(AcceptedChange(key="", change="", tree="", findings=items))
    save_record(lifecycle.project.root, record._replace(last=review, accepted=accepted[-_MOST_ACCEPTANCES_KEPT:]))
    return Accepted(lines, review)


def accept(lifecycle: Lifecycle, tokens: Sequence[str]) -> Accepted:
    """Accept these stories as read, or with none the review items. Raises RalphError unless a person calls it."""
    review = review_since_last_run(lifecycle)
    named = [reviewed_story(review, token) for token in tokens] if review else []
    if review and not all(named) and lifecycle.ledger.latest() is None:
        names = some_of([name_of(each.ref, each.evidence.title) for each in review.stories], 8)
        raise UsageError(f"the last review has no story {tokens[named.index(None)]!r}", f"name one of: {names}")
    if review is None or not all(named):
        return Accepted([line for each in in_runs.accept(lifecycle, tokens) for line in each.lines])
    stories = list({story.key: story for story in named if story}.values())
    accepted = _accept_in_review(lifecycle, review, stories)
    # The run that built a story has the same change, so its report follows.
    built_here = [story.evidence.id for story in stories if story.is_from_a_run]
    of_runs = in_runs.accept(lifecycle, built_here) if built_here or not tokens else []
    lines = [*accepted.lines, *(line for each in of_runs for line in each.lines if not tokens)]
    return accepted._replace(lines=list(dict.fromkeys(lines)))


def _plan_at_hand(lifecycle: Lifecycle, work: Work, review: BranchReview | None) -> PlanFile:
    project, run = lifecycle.project, lifecycle.ledger.latest()
    if not work.plan and review and review.plan_path:
        work = Work(plan=str(project.root / review.plan_path), tag=review.plan_tag or None)
    elif not work.plan and review:
        raise RalphError("the branch has no plan in which to open a story", "give your agent the note yourself")
    elif not work.plan and run and (file := plan_file(project, run.terms, run.known_titles)):
        return file
    return locate_plan(project, work)


def _note_rejection(root: Path, story: Story, review: BranchReview | None) -> None:
    record = load_record(root)
    if not record.last and not record.accepted:
        return
    record = record._replace(accepted=[each for each in record.accepted if each.key != story.key])
    reviewed = next((each for each in review.stories if each.key == story.key), None) if review else None
    if review and reviewed:
        found = reviewed.evidence._replace(is_open=True, opinion=None)
        opened = reviewed._replace(evidence=found, why_not_done="it was sent back")
        last = review._replace(stories=[opened if each is reviewed else each for each in review.stories])
        record = record._replace(last=last, rejected=[*record.rejected, reviewed.change][-_MOST_ACCEPTANCES_KEPT:])
    save_record(root, record)


def redo(lifecycle: Lifecycle, work: Work, token: str, note: str) -> tuple[Story, PlanFile]:
    """Open a story again, with a note in the plan, where any loop's agent reads it. No acceptance of it stands."""
    if len(note) > LONGEST_NOTE:
        raise UsageError(f"the note has more than {LONGEST_NOTE:,} characters", "put the rest in a file, and name that")
    in_runs.require_a_person(lifecycle)
    review = review_since_last_run(lifecycle)
    file = _plan_at_hand(lifecycle, work, review)
    plan = file.read()
    story = one_story(plan, list(plan.stories.values()), token)
    if not file.format.can_mark:
        raise RalphError(
            f"{file.path} is a {file.format.title}, which ralph-check cannot change",
            "open the story again with the plan's own tool",
        )
    if words := one_line(note, LONGEST_NOTE):
        file.format.add_note(file.path, file.selection, story.id_in_file or story.id, f"{SENT_BACK} {words}")
    file.mark([story], done=False)
    in_runs.take_acceptance_back(lifecycle, story)
    _note_rejection(lifecycle.project.root, story, review)
    return story, file
