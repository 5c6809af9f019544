"""The morning-after page, of a run or of a branch."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ralph_check.reports.outlines.outline import Item, Lists, ReportOutline, StoryOutline
from ralph_check.reports.pages.chart_page import chart_section
from ralph_check.reports.pages.page import Markup, element, folded, page
from ralph_check.reports.pages.story_page import change_of, item_entry, story_section
from ralph_check.vocabulary import Merge

# A phone copes with this many lines of diff, as long as most of them are folded away.
_MOST_LINES = 40_000
_LINES_FOR_A_STORY = (100, 3000)
_STORIES_OPEN = 3
_MOST_ENTRIES_UNFOLDED = 12


def _entry(item: Item, anchors: Mapping[str, str]) -> Markup:
    """The evidence of a story's item is with the story."""
    if item.story in anchors:
        return element("li", element("a", item.text, href=f"#{anchors[item.story]}"))
    return item_entry(item)


def _sections(lists: Lists, anchors: Mapping[str, str]) -> Iterator[Markup]:
    for title, items in lists.items():
        entries = [_entry(item, anchors) for item in items]
        shown, rest = entries[:_MOST_ENTRIES_UNFOLDED], entries[_MOST_ENTRIES_UNFOLDED:]
        more = [folded(f"And {len(rest)} more", [element("ul", rest)])] if rest else []
        yield element("section", element("h2", title), element("ul", shown), more)


def _row(story: StoryOutline, columns: list[str], anchor: str) -> Markup:
    cells = [
        element("td", story.cells[column], data_name=column, class_=story.tone if column == "grade" else "")
        for column in columns
    ]
    return element("tr", element("th", element("a", story.label, href=f"#{anchor}"), scope="row"), cells)


def _table(outline: ReportOutline, anchors: list[str]) -> list[Markup]:
    if not outline.stories:
        return []
    columns = outline.columns
    head = element("tr", (element("th", name.capitalize(), scope="col") for name in ["story", *columns]))
    body = element("tbody", (_row(story, columns, at) for story, at in zip(outline.stories, anchors, strict=True)))
    return [element("section", element("h2", "Stories"), element("table", element("thead", head), body))]


def _lines_for_each(count: int) -> int:
    fewest, most = _LINES_FOR_A_STORY
    return min(most, max(fewest, _MOST_LINES // count))


def _stories(outline: ReportOutline, anchors: list[str]) -> Iterator[Markup]:
    """Those that need a person come first."""
    in_order = sorted(zip(outline.stories, anchors, strict=True), key=lambda each: each[0].urgency)
    sharing = defaultdict(list)
    for story, anchor in in_order:
        sharing[story.changes].append((story, anchor))
    for position, (story, anchor) in enumerate(in_order):
        first, where = sharing[story.changes][0]
        if story is first or not story.changes:
            change = list(change_of([each for each, _ in sharing[story.changes]], _lines_for_each(len(sharing))))
        else:
            change = [element("p", "It is shared with ", element("a", first.label, href=f"#{where}"), ".")]
        needs_a_person = story.merge is not Merge.YES and bool(story.commands)
        is_open = len(in_order) == 1 or (position < _STORIES_OPEN and needs_a_person)
        yield story_section(story, anchor, is_open, change, _lines_for_each(len(in_order)))


def report_page(outline: ReportOutline) -> str:
    """A report as one self-contained HTML page."""
    anchors = [f"story-{number}" for number in range(1, len(outline.stories) + 1)]
    by_id = {story.id: anchor for story, anchor in zip(outline.stories, anchors, strict=True)}
    iterations = [element("li", text, class_="lines") for text in outline.iterations]
    return page(
        f"ralph-check: {outline.verdict}",
        element("h1", outline.verdict, class_=outline.tone),
        element("p", outline.reason),
        element("p", outline.answer, class_=f"answer {outline.tone}"),
        (element("p", fact, class_="soft") for fact in outline.facts),
        _sections(outline.before_stories, by_id),
        _stories(outline, anchors),
        _table(outline, anchors),
        chart_section(outline.points),
        _sections(outline.after_stories, by_id),
        [element("section", folded("Every iteration", [element("ul", iterations)]))] if iterations else [],
    )
