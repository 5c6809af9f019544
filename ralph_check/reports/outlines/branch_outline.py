"""What the report of a reviewed branch says."""

from collections.abc import Iterator

from ralph_check.ledger.reviews import BranchReview
from ralph_check.plans.model import REQUEST
from ralph_check.reports.outlines.outline import TONES, Excerpt, Item, ReportOutline, excerpts, lists
from ralph_check.reports.outlines.story_outline import (
    NEEDS_A_PERSON,
    answer_text,
    failure,
    grade_text,
    refusal_item,
    review_items,
    story_notes,
    story_outlines,
    title_replacer,
    with_titles,
)
from ralph_check.reports.texts.run_lines import reviewers_usage
from ralph_check.review.answer import evidence_of
from ralph_check.summary.branch_summary import BranchSummary
from ralph_check.summary.story_summaries import StoryState
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.vocabulary import Merge


def _subject(review: BranchReview) -> str:
    counts = {"commit": len(review.commits), "uncommitted file": len(review.uncommitted)}
    amount = [counted(count, noun) for noun, count in counts.items() if count]
    of_plan = sum(story.key != REQUEST.key for story in review.stories)
    stories = f", with {counted(of_plan, 'story', 'stories')} of {review.plan_path}" if of_plan else ""
    where = f"{review.branch or 'the checkout'} has {' and '.join(amount) or 'only ticks in the plan'}"
    commit = "" if review.merge_base.startswith(review.base) else f" ({review.merge_base[:7]})"
    return f"{where} beyond {review.base}{commit}{stories}"


def _left_open(review: BranchReview) -> str:
    return f"{counted(len(review.left_open), 'open story', 'open stories')} of the plan, with no work on this branch"


def _facts(review: BranchReview) -> Iterator[str]:
    if review.uncommitted:
        yield f"Uncommitted work is counted, so commit it before you merge: {some_of(list(review.uncommitted))}."
    if review.left_open:
        yield f"The answer leaves out {_left_open(review)}."
    yield from review.notes
    if review.verification:
        results = (f"{each.command} {'passes' if each.passed else each.result}" for each in review.verification)
        yield f"On the branch as it stands, {'; '.join(results)}."
    if grade := evidence_of(review).grade:
        yield f"Grade: {grade_text(grade)}"
    if review.spent.calls:
        yield f"The reviewer: {reviewers_usage(review.spent)}."


def _for_a_person(summary: BranchSummary) -> Iterator[Item]:
    failed = [each for each in summary.record.verification if not each.passed]
    for result in failed:
        yield Item(f"{result.command} {result.result}", excerpts(Excerpt("The output", result.output, is_output=True)))
    yield from review_items(summary.review, summary.stories)
    for story in summary.stories:
        if story.state is StoryState.OPEN and story.why_not_done:
            yield failure(story, f"{story.ref} is open: ")
        elif story.state is StoryState.REFUSED:
            yield refusal_item(story)
    if untouched := [each.label for each in summary.stories if each.state is StoryState.OPEN and not each.why_not_done]:
        advice = "to merge the rest without them, name the finished stories with --story-filter"
        yield Item(
            f"the branch's own plan still has {some_of([one_line(each, 80) for each in untouched])} open; {advice}"
        )


def branch_outline(summary: BranchSummary) -> ReportOutline:
    """The report of a branch."""
    review = summary.record
    outline = ReportOutline(
        verdict=summary.answer.merge,
        tone=TONES[summary.answer.merge],
        reason=_subject(review),
        answer=answer_text(summary.answer, review.has_reviewer),
        facts=list(_facts(review)),
        before_stories=lists({NEEDS_A_PERSON: list(_for_a_person(summary))}),
        story_notes=story_notes(summary.answer, summary.stories, any(each.is_from_a_run for each in review.stories)),
        stories=story_outlines(summary.stories, summary.review, summary.trees),
        after_stories=lists(
            {"Still open, and not on this branch": review.left_open, "Commits": list(map(str, review.commits))}
        ),
    )
    return with_titles(outline, summary.stories)


def branch_action(summary: BranchSummary) -> str:
    """The text of a review's verdict line."""
    answer, review = summary.answer, summary.record
    if answer.merge is Merge.YES:
        parts = [f"{counted(len(answer.stories), 'story', 'stories')} can be merged into {review.base}"]
    elif answer.merge is Merge.NO:
        parts = [answer.why]
    else:
        parts = [answer.note().removeprefix("merge: ")] if answer.to_read else []
    if items := evidence_of(review).review:
        which = ", first" if len(items) > 1 else ""
        parts.append(f"{counted(len(items), 'review item')}{which}: {items[0].line(260)}")
    if review.uncommitted:
        parts.append("uncommitted work is counted, so commit it first")
    if review.left_open:
        parts.append(f"this leaves out {_left_open(review)}")
    return title_replacer(summary.stories)("; ".join(parts))
