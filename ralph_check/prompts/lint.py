"""Linting prompts: our own text by fixed rules, and a user's by what their hook would do to it."""

import re
from typing import NamedTuple

from ralph_check.prompts.plain import HEADER_KEYS, RISKY_LINE_START, TAG
from ralph_check.state.promise import tagged
from ralph_check.system.text import one_line

# One argument of a command holds 128 KB, and shell hooks pass the prompt as one.
_ARGUMENT_BYTES = 128 * 1024 - 1
_KEY_LINE = re.compile(rf"(?m)^({'|'.join(HEADER_KEYS)}):")


class Hazard(NamedTuple):
    """Something in a user's prompt that harms only under a hook which fails `shape`."""

    shape: str
    text: str


def lint_instructions(text: str) -> list[str]:
    """Breaches of the plain-text rules. Only a command or a phrase of the user's can bring one in."""
    problems = []
    for line in text.split("\n"):
        if "`" in line or TAG.search(line) or RISKY_LINE_START.match(line):
            problems.append(
                f"a line of the prompt holds a backtick, a tag or markdown, which some hooks mishandle: "
                f"{one_line(line, 80)}; move that into a script"
            )
    return problems


def hazards_in(request: str, phrase: str) -> list[Hazard]:
    """What a request holds that some hooks mishandle."""
    cases = (
        ("dashes_in_body", "a line that is exactly ---", re.search(r"(?m)^---$", request)),
        ("key_in_body", "a line that starts like a key of the state file", _KEY_LINE.search(request)),
        ("tab_in_body", "a tab or a backslash", re.search(r"[\t\\]", request)),
        ("huge_prompt", "more than 128 KB", len(request.encode(errors="replace")) > _ARGUMENT_BYTES),
        ("promise_in_prompt", "the tagged promise", tagged(phrase) in request),
    )
    return [Hazard(shape, text) for shape, text, is_present in cases if is_present]
