"""A report, for a terminal."""

import math
from collections.abc import Iterator, Sequence

from ralph_check.reports.outlines.outline import Item, Lists, ReportOutline
from ralph_check.reports.terminal import aligned
from ralph_check.summary.chart import Highlight, Point
from ralph_check.system.text import one_line, printable
from ralph_check.vocabulary import Grade

_BARS = "_\u2581\u2582\u2583\u2584\u2585\u2586\u2587\u2588"
_CHART_WIDTH = 50
_HIGHLIGHT_SIGNS = {Highlight.REFUSED: "!", Highlight.SENT_BACK: "<", Highlight.STALLED: "=", Highlight.RESUMED: "|"}
_MOST_ITEMS = 10
_MOST_STORIES = 20


def _row(name: str, cells: str, legend: str) -> str:
    return f"  {name:<10}{cells}  {legend}"


def _bars(name: str, values: Sequence[float], top: float, legend: str) -> str:
    return _row(name, "".join(_BARS[min(8, max(0, math.ceil(8 * value / top)))] for value in values), legend)


def chart_lines(points: Sequence[Point]) -> list[str]:
    """A row of bars for each grade that a story had; nothing if there is no more to show than one iteration."""
    if len(points) < 2:
        return []
    size, lines = math.ceil(len(points) / _CHART_WIDTH), []
    columns = [points[start : start + size] for start in range(0, len(points), size)]
    most = max(point.stories for point in points)
    counts = {grade.value: [point.grades.get(grade, 0) for point in points] for grade in Grade}
    for name, values in {"open": [point.open for point in points], **counts}.items():
        if any(values):
            at_each_columns_end = [values[min(start + size, len(values)) - 1] for start in range(0, len(values), size)]
            lines.append(_bars(name, at_each_columns_end, most, f"{values[0]} -> {values[-1]}"))
    costs = [sum(point.cost for point in column) for column in columns]
    if any(costs):
        lines.append(_bars("cost", costs, max(costs), f"${sum(costs):.4f}"))
    for highlight, sign in _HIGHLIGHT_SIGNS.items():
        found = [sum(highlight in point.highlights for point in column) for column in columns]
        if any(found):
            lines.append(
                _row(highlight.replace("_", " "), "".join(sign if count else "." for count in found), str(sum(found)))
            )
    title = f"{'Stories after each iteration' if most else 'Iterations'}, {points[0].number} to {points[-1].number}"
    return [title, *lines] if lines else []


def _item_lines(item: Item, verbose: bool) -> Iterator[str]:
    yield f"  {one_line(item.text, 2000 if verbose else 400)}"
    for excerpt in item.excerpts if verbose else ():
        yield f"    {excerpt.title}:"
        yield from (f"      {line}".rstrip() for line in printable(excerpt.text).strip("\n").split("\n"))


def list_lines(lists: Lists, verbose: bool) -> Iterator[str]:
    """Some lists under their titles. Only with `verbose` are they whole, and have their evidence."""
    for title, items in lists.items():
        shown = items if verbose else items[:_MOST_ITEMS]
        yield ""
        yield f"{title} ({len(items)})" if len(items) > 1 else title
        yield from (line for item in shown for line in _item_lines(item, verbose))
        if len(shown) < len(items):
            yield f"  and {len(items) - len(shown)} more (-v lists all)"
        elif not verbose and any(item.excerpts for item in items):
            yield "  (-v shows the evidence)"


def _story_lines(outline: ReportOutline, verbose: bool) -> Iterator[str]:
    rows, columns = outline.stories if verbose else outline.stories[:_MOST_STORIES], outline.columns
    cells = [[one_line(row.label, 40), *(row.cells[column] for column in columns)] for row in rows]
    yield ""
    yield from aligned([["Story", *columns], *([f"  {label}", *rest] for label, *rest in cells)])
    if len(rows) < len(outline.stories):
        yield f"  and {len(outline.stories) - len(rows)} more (-v lists all)"
    for row in rows if verbose else ():
        if details := row.all_details:
            yield from ("", row.label)
        for title, items in details.items():
            yield f"  {title}:"
            yield from (f"    {one_line(item.text, 2000)}" for item in items)


def report_text(outline: ReportOutline, verbose: bool = False) -> str:
    """The answer, what needs a person, the stories, a chart, and the rest."""
    lines = [f"{outline.verdict}: {one_line(outline.reason, 1500)}", outline.answer]
    lines += [one_line(fact, 1500) for fact in outline.facts]
    lines += list_lines(outline.before_stories | outline.story_notes, verbose)
    if outline.stories:
        lines += _story_lines(outline, verbose)
    if chart := chart_lines(outline.points):
        lines += ["", *chart]
    lines += list_lines(outline.after_stories, verbose)
    if verbose and outline.iterations:
        lines += list_lines({"Iterations": [Item(each.partition("\n")[0]) for each in outline.iterations]}, True)
    return "\n".join([*lines, ""])
