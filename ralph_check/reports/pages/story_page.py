"""One story on the page, with all that it takes to accept it or send it back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ralph_check.model.findings import ReviewItem
from ralph_check.reports.outlines.outline import TONES, CriterionRow, Excerpt, Item, StoryOutline
from ralph_check.reports.pages.diff_page import diff_block, diff_blocks
from ralph_check.reports.pages.page import Markup, element, folded
from ralph_check.summary.changes import FilePatch

_MOST_LINES = 400
_MOST_FILES = 200
_IN_THE_DIFF = ("Files", "Test files")


def _excerpt(excerpt: Excerpt, most_lines: int) -> Markup:
    if excerpt.is_diff:
        return element("div", diff_blocks(excerpt.text, most_lines))
    lines = excerpt.text.strip("\n").split("\n")
    shown = [f"{line[:1000]}\n" for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"... and {len(lines) - _MOST_LINES} more lines")
    if excerpt.is_output:
        return folded(excerpt.title, [element("pre", shown)])
    return element("div", element("h4", excerpt.title), element("blockquote", shown))


def item_entry(item: Item, most_lines: int = _MOST_LINES) -> Markup:
    """An entry of a list, which opens on its evidence."""
    if not item.excerpts:
        return element("li", item.text)
    evidence = (_excerpt(each, min(most_lines, _MOST_LINES)) for each in item.excerpts)
    return element("li", folded(item.text, evidence, is_open=item.is_a_changed_test), class_="opens")


def _criterion(row: CriterionRow) -> Markup:
    parts: list[str] = [element("p", row.text, class_="lines")]
    if read := row.read:
        word = element("strong", "Met. " if read.is_met else "Not met. ", class_="good" if read.is_met else "bad")
        parts.append(element("p", word, read.why, class_="soft"))
    if row.tests:
        parts.append(element("p", "Tests: ", ", ".join(row.tests), class_="soft"))
    elif row.lacks_a_test:
        parts.append(element("p", "No test is bound to it.", class_="warn"))
    return element("li", parts)


def _notes(patch: FilePatch, findings: Sequence[ReviewItem]) -> dict[int, list[str]]:
    """By their lines. A line's number holds only for the tree in which it was found."""
    notes = defaultdict(list)
    for item in (each for each in findings if each.line_number and each.files[0] == patch.path):
        notes[item.line_number if item.after == patch.after else 0].append(item.text)
    return notes


def change_of(stories: Sequence[StoryOutline], most_lines: int) -> Iterator[Markup]:
    """About `most_lines` of the change that some stories share, with the findings of them all."""
    findings = list({item.text: item for story in stories for item in story.findings}.values())
    patches = [(patch, _notes(patch, findings)) for patch in stories[0].patches()]
    times = list(dict.fromkeys(patch.after for patch, _ in patches))
    patches.sort(key=lambda each: (times.index(each[0].after), not each[1]))
    for patch, notes in patches[:_MOST_FILES]:
        when = f", change {times.index(patch.after) + 1} of {len(times)}" if len(times) > 1 else ""
        name = [element("code", patch.path), element("span", f" {patch.change}{when}", class_="soft")]
        if not patch.text:
            yield element("p", name, element("span", f": {patch.left_out}", class_="soft"), class_="file")
            continue
        block, shown = diff_block(patch.path, patch.text, notes, most_lines)
        most_lines -= shown
        yield folded(name, [block], is_open=shown > 0)
    if most_lines <= 0 or len(patches) > _MOST_FILES:
        yield element("p", "The page has no room for all of it. ralph-check report --story shows more.", class_="warn")


def _part(title: str, content: Sequence[str]) -> list[str]:
    return [element("h3", title), *content] if content else []


def _listed(tag: str, entries: Sequence[str], **attributes: str) -> list[str]:
    return [element(tag, entries, **attributes)] if entries else []


def story_section(story: StoryOutline, anchor: str, is_open: bool, change: Sequence[Markup], most_lines: int) -> Markup:
    """A story, with no more than `most_lines` of the diff behind each finding."""
    heading = [
        element("span", story.merge, class_=f"badge {TONES[story.merge]}"),
        element("strong", story.label),
        element("span", "; ".join([story.cells["grade"], *story.reasons]), class_="soft why"),
    ]
    findings = [item_entry(item, most_lines) for item in story.items]
    commands = [
        element("p", element("span", f"{purpose} ", class_="soft"), element("code", command, class_="command"))
        for purpose, command in story.commands.items()
    ]
    body: list[str] = []
    if story.description:
        body.append(element("blockquote", story.description[:5000]))
    body += _part("Criteria", _listed("ol", list(map(_criterion, story.criteria)), class_="criteria"))
    body += _part("Findings", _listed("ul", findings))
    body += _part("The agent's closing words", [element("blockquote", each) for each in story.closing_words])
    for title, items in story.details.items():
        if title not in _IN_THE_DIFF:
            body += _part(title, _listed("ul", list(map(item_entry, items))))
    body += _part("The change", change)
    body += _part("Your decision", commands)
    return element("section", folded(heading, [element("div", body, id=anchor)], is_open), class_="story")
