"""The morning-after page."""

from collections.abc import Iterator

from ralph_check.reports.chart_page import chart_section
from ralph_check.reports.page import Markup, element, folded, page
from ralph_check.reports.run_lines import iteration_report
from ralph_check.reports.run_outline import Excerpt, Item, Lists, ReportOutline, StoryRow, run_outline
from ralph_check.summary.run import Summary

_MOST_LINES = 400
_DIFF_TONES = {"+": "good", "-": "bad", "@": "soft"}


def _excerpt(excerpt: Excerpt) -> Markup:
    lines = excerpt.text.strip("\n").split("\n")
    shown = [f"{line[:1000]}\n" for line in lines[:_MOST_LINES]]
    if excerpt.is_diff:
        shown = [element("span", line, class_=_DIFF_TONES.get(line[0], "")) for line in shown]
    if len(lines) > _MOST_LINES:
        shown.append(f"... and {len(lines) - _MOST_LINES} more lines")
    return element("div", element("h3", excerpt.title), element("pre", shown))


def _item(item: Item) -> Markup:
    if item.excerpts:
        return element("li", folded(item.text, map(_excerpt, item.excerpts)), class_="opens")
    return element("li", item.text)


def _lists(lists: Lists, container: str, heading: str) -> Iterator[Markup]:
    for title, items in lists.items():
        yield element(container, element(heading, title), element("ul", map(_item, items)))


def _story(row: StoryRow, columns: list[str]) -> Markup:
    cells = [
        element("td", row.cells[column], data_name=column, class_=row.tone if column == "grade" else "")
        for column in columns
    ]
    label = folded(row.label, _lists(row.details, "div", "h3")) if row.details else row.label
    return element("tr", element("th", label, scope="row"), cells)


def _stories(outline: ReportOutline) -> list[Markup]:
    if not outline.rows:
        return []
    head = element("tr", (element("th", name.capitalize(), scope="col") for name in ["story", *outline.columns]))
    body = element("tbody", (_story(row, outline.columns) for row in outline.rows))
    return [element("section", element("h2", "Stories"), element("table", element("thead", head), body))]


def run_page(summary: Summary) -> str:
    """A run's report as one self-contained HTML page."""
    outline = run_outline(summary)
    iterations = [element("li", iteration_report(entry), class_="lines") for entry in summary.status.iterations]
    return page(
        f"ralph-check: {outline.verdict}",
        element("h1", outline.verdict, class_=outline.tone),
        element("p", outline.reason),
        element("p", outline.answer, class_=f"answer {outline.tone}"),
        (element("p", fact, class_="soft") for fact in outline.facts),
        _lists(outline.first, "section", "h2"),
        _stories(outline),
        chart_section(summary.points),
        _lists(outline.last, "section", "h2"),
        [element("section", folded("Every iteration", [element("ul", iterations)]))] if iterations else [],
    )
