"""Linting prompts: our own text by fixed rules, and a user's by what their hook would do to it."""

import re
from typing import NamedTuple

from ralph_check.prompts.plain import HEADER_KEYS, RISKY_LINE_START, TAG
from ralph_check.state.promise import tagged
from ralph_check.system.text import one_line

# One argument of a command holds 128 KB, and shell hooks pass the prompt as one.
_ARGUMENT_BYTES = 128 * 1024 - 1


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
                f"a line holds a backtick, a tag or markdown: {one_line(line, 80)}; move that into a script"
            )
    return problems


def hazards_in(request: str, phrase: str) -> list[Hazard]:
    """What a request holds that some hooks mishandle."""
    found = {
        Hazard("dashes_in_body", "a line that is exactly ---"): re.search(r"(?m)^---$", request),
        Hazard("key_in_body", "a line that starts like a key of the state file"): re.search(
            rf"(?m)^({'|'.join(HEADER_KEYS)}):", request
        ),
        Hazard("tab_in_body", "a tab or a backslash"): re.search(r"[\t\\]", request),
        Hazard("huge_prompt", "more than 128 KB"): len(request.encode(errors="replace")) > _ARGUMENT_BYTES,
        Hazard("promise_in_prompt", "the tagged promise"): tagged(phrase) in request,
    }
    return [hazard for hazard, present in found.items() if present]
