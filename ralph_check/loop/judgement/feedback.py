"""What the agent is sent back for, before it is left to a person."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ralph_check.evidence.story_checks.bindings import required_grade
from ralph_check.model.evidence import EvidenceLog, Refusal, StoryEvidence
from ralph_check.model.findings import (
    ChecklistOpen,
    CriterionOpen,
    Finding,
    FromReviewer,
    NoTestShowsIt,
    ReviewItem,
    SuiteRed,
    by_story,
)
from ralph_check.model.terms import Standards
from ralph_check.plans.model import Story
from ralph_check.vocabulary import Grade, ReviewKind

_ALWAYS_TOLD = (ReviewKind.EARLIER_TEST, ReviewKind.CHECK_CHANGED)
_TIMES_FOR_THE_REVIEWER = 2
_MOST_RED_RUNS_KEPT = 3


class FeedbackContext(NamedTuple):
    """Whether the agent can be sent back for what would otherwise go to a person."""

    is_possible: bool = True
    """An iteration is left in which it could act."""
    closing: bool = True
    """The iteration is over, so what it is told reaches it only with its next prompt."""
    changes_tests: bool = False
    """It has said that it changed a test on purpose, which is all that it could answer. A person still reviews that."""


NOBODY_TO_TELL = FeedbackContext(is_possible=False)


def sent_back(log: EvidenceLog, stories: Sequence[Story], findings: Sequence[Finding]) -> EvidenceLog:
    """The log, with the refusal of each story that these findings are about."""
    claims, keys, found = dict(log.claims), [], by_story(findings)
    for story in stories:
        if own := found[story.id]:
            earlier = [each for each in claims.get(story.key, ()) if each not in own]
            told = [each for each in earlier if isinstance(each, ReviewItem | NoTestShowsIt)]
            red = [each.replace(output="") for each in earlier if isinstance(each, SuiteRed)]
            claims[story.key] = [*own, *told, *red[:_MOST_RED_RUNS_KEPT]]
            keys.append(story.key)
    return log._replace(refusal=Refusal(keys, findings), claims=claims)


def _topic(finding: Finding) -> object:
    if isinstance(finding, ChecklistOpen):
        # The agent is sent back for as long as that gets another task done.
        return finding
    return finding.kind if isinstance(finding, ReviewItem) else type(finding)


def _mendable(
    story: Story, items: Sequence[ReviewItem], terms: Standards, feedback: FeedbackContext
) -> Iterator[Finding]:
    """A stub or a skip is told only where a grade is required, since the easy way to mend one is to hide it."""
    is_strict = required_grade(terms.evidence, story) is not None
    for item in (each for each in items if not isinstance(each, FromReviewer)):
        if feedback.changes_tests and item.kind in _ALWAYS_TOLD and item.files:
            continue
        is_always_told = item.kind in _ALWAYS_TOLD or isinstance(item, CriterionOpen | ChecklistOpen)
        if is_always_told or (is_strict and item.kind is not ReviewKind.NOT_CHECKED):
            yield item


def lacks_a_test(story: Story, found: StoryEvidence, terms: Standards) -> bool:
    """Whether the agent could bring a story up to its required grade by writing a test."""
    if story.parts or found.review or found.not_tried or not terms.verify:
        return False
    return found.grade is Grade.PASSING and required_grade(terms.evidence, story, found) is Grade.TESTED


def told(
    log: EvidenceLog,
    stories: Mapping[Story, StoryEvidence],
    findings: Sequence[Finding],
    terms: Standards,
    feedback: FeedbackContext,
) -> EvidenceLog | None:
    """The log with a refusal, if the agent has yet to hear of some of these findings.

    It hears once of each kind, and of two of the reviewer's opinions on a story.
    """
    # The check that opens an iteration comes before the agent has acted on what the last one ended with.
    is_too_early = log.has_unread_news and not feedback.closing
    has_news = is_too_early
    times, found = dict(log.reviewer.sent_back), by_story(findings)
    to_tell: list[Finding] = []
    for story, evidence in stories.items():
        items = [each for each in found[story.id] if isinstance(each, ReviewItem)]
        opinion, earlier = evidence.opinion, times.get(story.key, ())
        if opinion and (reviewers := [each for each in items if isinstance(each, FromReviewer)]):
            is_new = opinion.subject not in earlier and len(earlier) < _TIMES_FOR_THE_REVIEWER
            if is_new:
                has_news, times[story.key] = True, [*earlier, opinion.subject]
            if is_new or (is_too_early and opinion.subject in earlier):
                to_tell += reviewers
        own = [
            *_mendable(story, items, terms, feedback),
            *(each for each in found[story.id] if isinstance(each, NoTestShowsIt)),
        ]
        heard = set(map(_topic, log.claims.get(story.key, ())))
        has_news = has_news or any(_topic(each) not in heard for each in own)
        to_tell += own
    if not (to_tell and has_news and feedback.is_possible):
        return None
    log = log._replace(has_unread_news=feedback.closing, reviewer=log.reviewer._replace(sent_back=times))
    return sent_back(log, list(stories), to_tell)
