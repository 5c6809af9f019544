"""Grades and review items, in words."""

from collections.abc import Mapping, Sequence

from ralph_check.conclusion import Conclusion
from ralph_check.ledger.evidence import Evidence, ReviewItem, StoryEvidence
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.vocabulary import Author, Ending, Grade

GRADE_MEANINGS = {
    Grade.MARKED: "The plan says that it is done, and no test confirmed that.",
    Grade.PASSING: "The verify commands pass, which does not show that it was built.",
    Grade.TESTED: "Tests that came with it fail on the code before it, and pass now.",
    Grade.PROVEN: "A check that was written before its work failed then, and passes now.",
}
_AUTHORS = {
    Author.SETTINGS: "a person, in the settings",
    Author.PLAN: "the plan's author",
    Author.PROJECT: "whoever wrote the tests that were there at launch",
    Author.AGENT: "the agent, before the story was built",
}


def review_line(item: ReviewItem, width: int) -> str:
    """A review item with its story, on one line."""
    return one_line(f"{item.story}: {item.text}", width)


def evidence_note(evidence: Evidence, conclusion: Conclusion | None, width: int = 260) -> str:
    """The grade and the worst review item, for a last line; empty while no story is done."""
    if evidence.grade is None:
        return ""
    is_all_done = conclusion is not None and conclusion.ending in (Ending.COMPLETE, Ending.STOP_UNVERIFIABLE)
    parts = [f"{'grade' if is_all_done else 'grade so far'}: {evidence.grade}"]
    if evidence.review:
        first = "" if len(evidence.review) == 1 else ", first"
        parts.append(f"{counted(len(evidence.review), 'review item')}{first}: {review_line(evidence.review[0], width)}")
    elif unchecked := [story.id for story in evidence.stories if story.not_checked]:
        parts.append(f"partly not checked: {one_line(some_of(unchecked, 3), width)}")
    return "; ".join(parts)


def story_facts(story: StoryEvidence, most_tests: int = 10) -> dict[str, str]:
    """What is known of one story, by name, without what does not apply."""
    facts = {
        "grade": story.grade,
        "tests": some_of(list(story.tests), most_tests),
        "check written by": " and ".join(_AUTHORS[author] for author in story.authors),
        "criteria with no test": ", ".join(map(str, story.criteria_without_test)),
        "not checked": story.not_checked,
    }
    return {name: text for name, text in facts.items() if text}


def story_lines(evidence: Evidence, refs: Mapping[str, str]) -> list[str]:
    """A line for each done story, the lowest grade first. `refs` has what people call each, by its id."""
    lines = []
    for story in sorted(evidence.stories, key=lambda story: story.grade.rank):
        facts = [f"{name}: {text}" for name, text in story_facts(story, 2).items() if name != "grade"]
        lines.append("; ".join([f"{refs.get(story.id, story.id)} is {story.grade}", *facts]))
    return lines


def discarded_note(run_id: str, files: Sequence[str]) -> str:
    """That some of the user's own work is gone, and how to get it back; empty if none is."""
    if not files:
        return ""
    names = some_of([one_line(file, 60) for file in files])
    return f"uncommitted work of yours is gone from {names}; ralph-check restore {run_id} brings it back"
