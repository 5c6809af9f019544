"""The prompt that asks the reviewer to read one story."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.prompts.story_prompt import fill_template
from ralph_check.system.files import read_text
from ralph_check.system.secrets import masked


class ReviewerQuestion(NamedTuple):
    """All that the reviewer is told of one story."""

    story: str
    criteria: Sequence[str]
    diff: str
    tests: Sequence[str]
    """What the tests showed, a line for each thing."""
    left_out: Sequence[str] = ()
    """The changed files that are not in the diff, each with the reason."""
    neighbours: Sequence[str] = ()
    """The other stories that changed the same files."""
    is_read_again: bool = False


IN_OUTLINE = ReviewerQuestion("(the story)", ["(each criterion)"], "(the diff)", ["(each command, and its tests)"])
"""What a snapshot of the prompt holds in place of the parts that change with each story."""

_NEIGHBOURS = "Other stories have changed the same files. What they ask for is no fault, and it must still work:"
_READ_AGAIN = "The change holds later work on the same files. Judge whether this story still holds after that work."


def _listed(lead: str, lines: Sequence[str]) -> str:
    return "\n".join([lead, *(f"- {line}" for line in lines)]).strip() if lines else ""


def reviewer_prompt(question: ReviewerQuestion, rules: Sequence[str]) -> str:
    """The whole prompt, without any secret."""
    # The material cannot hold its own digest, so it cannot seem to end early. The digest is of a plain tuple, so that
    # renaming a field changes nobody's snapshot.
    fence = hashlib.sha256(ascii(tuple(question)).encode()).hexdigest()[:12]
    context = [_READ_AGAIN if question.is_read_again else "", _listed(_NEIGHBOURS, question.neighbours)]
    values = {
        "story": question.story,
        "criteria": "\n".join(f"{number}. {text}" for number, text in enumerate(question.criteria, 1)),
        "context": "\n".join(filter(None, context)),
        "rules": _listed("The project's rules, which the change must keep:", rules),
        "fence": fence,
        "tests": _listed("", question.tests),
        "left_out": _listed("These files changed too, and are not shown below:", question.left_out),
        "diff": question.diff.rstrip("\n") or "No file changed.",
    }
    return masked(fill_template(read_text(Path(__file__).with_name("reviewer.txt")), values))
