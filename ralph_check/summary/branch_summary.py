"""A reviewed branch, as one value for every form of the report."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.reviews import BranchReview, ReviewedStory, review_trees
from ralph_check.model.merge import MergeAnswer, StoryAnswer, story_answers
from ralph_check.review.answer import answer_for, evidence_of
from ralph_check.review.earlier_runs import run_store
from ralph_check.summary.changes import KeptTrees, ReviewWithDiff
from ralph_check.summary.story_summaries import Effort, StoryState, StorySummary
from ralph_check.tree.rules import FileRules


class BranchSummary(NamedTuple):
    """All that the report of a branch shows."""

    record: BranchReview
    answer: MergeAnswer
    stories: Sequence[StorySummary]
    review: Sequence[ReviewWithDiff]
    trees: KeptTrees


def _state(story: ReviewedStory) -> StoryState:
    if story.evidence.is_open:
        return StoryState.OPEN
    return StoryState.REFUSED if story.why_not_done else StoryState.DONE


def _story(story: ReviewedStory, answer: StoryAnswer, trees: KeptTrees) -> StorySummary:
    found = story.evidence
    return StorySummary(
        id=found.id,
        ref=story.ref,
        title=found.title,
        state=_state(story),
        number=story.number,
        description=story.description,
        criteria=story.criteria,
        evidence=answer.story,
        review=answer.items,
        effort=Effort(commits=tuple(story.commits), closing_words=tuple(story.closing_words)),
        changes=found.changes,
        files=trees.files_in(found.changes),
        why_not_done=story.why_not_done,
        answer=answer,
        criteria_read=found.opinion.criteria if found.opinion else (),
        together_with=story.together_with,
    )


def summarise_branch(root: Path, review: BranchReview) -> BranchSummary:
    """Gather what the report of a branch shows."""
    trees = KeptTrees(review_trees(root, run_store(root)), FileRules(root, plan=review.not_work))
    evidence = evidence_of(review)
    return BranchSummary(
        record=review,
        answer=answer_for(review),
        stories=[_story(*each, trees) for each in zip(review.stories, story_answers(evidence), strict=True)],
        review=[ReviewWithDiff(item, trees.diff_behind(item)) for item in evidence.review],
        trees=trees,
    )
