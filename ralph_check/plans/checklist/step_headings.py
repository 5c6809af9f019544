"""Headings that are one story each, whose boxes are its steps or its criteria."""

import re
from collections.abc import Mapping

from ralph_check.plans.checklist.entries import Entry
from ralph_check.plans.checklist.markdown import Box, Heading, Outline

_FORMS = ("task", "iteration", "story", "us")
_HAS_OWN_ID = re.compile(r"\W*T\d{3}\b")


def _is_story(entry: Entry) -> bool:
    if entry.label is None or entry.heading.box:
        return False
    has_criteria = any("acceptance criteria" in line.text[:40].lower() for line in entry.heading.body)
    return entry.label.form in _FORMS or (has_criteria and entry.label.id[0].isalpha())


def steps_by_heading(outline: Outline, entries: Mapping[Heading, Entry]) -> dict[Heading, list[Box]]:
    """The boxes of each such heading that has some. A box is of the nearest one above it."""
    stories = {heading for heading, entry in entries.items() if _is_story(entry)} - {outline.title}
    steps: dict[Heading, list[Box]] = {}
    for box in outline.boxes if stories else ():
        # spec-kit's tasks are stories, whatever they stand under.
        if _HAS_OWN_ID.match(box.text):
            continue
        if heading := next((each for each in box.heading.upwards() if each in stories), None):
            steps.setdefault(heading, []).append(box)
    return steps
