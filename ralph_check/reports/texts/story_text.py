"""One story for a terminal: its criteria, findings, tests and diff."""

from collections.abc import Iterator

from ralph_check.reports.outlines.outline import WHAT_WAS_ASKED, CriterionRow, Item, StoryOutline
from ralph_check.reports.texts.report_text import list_lines
from ralph_check.system.text import one_line, some_of


def _criterion(number: int, row: CriterionRow) -> Iterator[str]:
    yield f"  {number}. {one_line(row.text, 2000)}"
    if row.read:
        yield f"     {'met' if row.read.is_met else 'NOT MET'}: {one_line(row.read.why, 2000)}".rstrip(": ")
    if row.tests or row.lacks_a_test:
        yield f"     tests: {some_of(list(row.tests), 10) or 'none'}"


def _indented(title: str, text: str) -> list[str]:
    return ["", title, *(f"  {line}".rstrip() for line in text.split("\n"))] if text else []


def _in_short(item: Item) -> Item:
    return item._replace(excerpts=[each for each in item.excerpts if not (each.is_output and item.is_a_changed_test)])


def story_text(story: StoryOutline, verbose: bool) -> str:
    """All that is known of a story."""
    lines = [story.label, f"merge: {story.merge}; grade: {story.cells['grade']}"]
    lines += [f"  {reason}" for reason in story.reasons]
    lines += _indented(WHAT_WAS_ASKED, story.description)
    if story.criteria:
        lines += ["", "Criteria", *(line for each in enumerate(story.criteria, 1) for line in _criterion(*each))]
    items = list(story.items if verbose else map(_in_short, story.items))
    lines += list_lines({"Findings": items} if items else {}, verbose=True)
    lines += _indented("The agent's closing words", "\n\n".join(story.closing_words))
    lines += list_lines(story.details, verbose=True)
    if patches := story.patches():
        lines += ["", "The change"]
        lines += (each.text.rstrip("\n") or f"{each.path}: {each.left_out}" for each in patches)
    lines += ["", *(f"{purpose}: {command}" for purpose, command in story.commands.items())]
    return "\n".join(lines)
