"""The merge answer for a reviewed branch, and its exit code."""

from ralph_check.completion.required_grade import as_shown, worst_first
from ralph_check.ledger.reviews import BranchReview
from ralph_check.model.evidence import Evidence
from ralph_check.model.merge import Doubt, MergeAnswer, StoryAnswer, merge_answer
from ralph_check.model.results import all_green
from ralph_check.vocabulary import Ending, Grade, Merge

_EXIT_CODES = {Merge.YES: 0, Merge.READ: 1, Merge.NO: 3}
_ASK_ONLY_FOR_A_READER = (Doubt.UNVERIFIED, Doubt.UNTESTED, Doubt.OUTDATED, Doubt.PARTLY_READ, Doubt.UNREAD)


def evidence_of(review: BranchReview) -> Evidence:
    """Each story at the grade that it stands at, and the review items, worst first."""
    least = Grade.PASSING if all_green(review.verification) else Grade.MARKED
    found = [story.evidence for story in review.stories]
    items = [*(item for each in found for item in each.review), *review.items]
    return Evidence(
        stories=[as_shown(each, Grade.MARKED if each.is_open else least, each.review) for each in found],
        review=worst_first(items),
        is_red=not all(each.passed for each in review.verification),
    )


def answer_for(review: BranchReview) -> MergeAnswer:
    """The worst of its stories' answers."""
    answer = merge_answer(evidence_of(review), Ending.COMPLETE)
    if failed := next((each for each in review.verification if not each.passed), None):
        return answer._replace(why=f"{failed.command} {failed.result}")
    return answer


def is_only_unread(story: StoryAnswer) -> bool:
    """Whether nothing is known against a story, so that whoever reads the pull request can settle it."""
    return all(doubt in _ASK_ONLY_FOR_A_READER for doubt in story.doubts)


def exit_code(review: BranchReview, allow_unread: bool) -> int:
    """That of the `review` command."""
    merge = answer_for(review).merge
    if merge is Merge.READ and allow_unread and not evidence_of(review).review:
        return 0
    return _EXIT_CODES[merge]
