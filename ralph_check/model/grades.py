"""A story's grade, which follows from its findings alone."""

from collections.abc import Iterable

from ralph_check.model.findings import Finding, Objection, ReviewItem, Support
from ralph_check.vocabulary import Grade

GRADE_MEANINGS = {
    Grade.MARKED: "The plan says that it is done, and no test confirmed that.",
    Grade.PASSING: "The verify commands pass, which does not show that it was built.",
    Grade.TESTED: "Tests that came with it fail on the code before it, and pass now.",
    Grade.PROVEN: "A check that was written before its work failed then, and passes now.",
}


def highest(*grades: Grade) -> Grade:
    """The best of some grades; `marked` if there are none."""
    return max(grades, key=lambda each: each.rank, default=Grade.MARKED)


def lowest(*grades: Grade) -> Grade:
    """The worst of some grades."""
    return min(grades, key=lambda each: each.rank)


def grade(findings: Iterable[Finding], earned: Grade = Grade.MARKED) -> Grade:
    """The grade that one story's findings give it. `earned` is what an earlier judgement found."""
    findings = list(findings)
    if any(isinstance(each, Objection) for each in findings):
        return Grade.MARKED
    best = highest(earned, *(each.grade for each in findings if isinstance(each, Support)))
    return lowest(best, Grade.PASSING) if any(isinstance(each, ReviewItem) for each in findings) else best
