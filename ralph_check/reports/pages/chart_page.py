"""The chart of a run's page: stories by grade after each iteration, on labelled axes."""

from collections.abc import Iterator, Sequence

from ralph_check.reports.pages.page import Markup, element
from ralph_check.summary.chart import Highlight, Point
from ralph_check.vocabulary import Grade

_HIGHLIGHTS = {
    Highlight.REFUSED: ("\u2715", "promise refused"),
    Highlight.SENT_BACK: ("\u21a9", "sent back"),
    Highlight.STALLED: ("\u25cf", "no progress"),
    Highlight.RESUMED: ("\u25b8", "resumed"),
}
_HIGHLIGHT_SLOTS = 120
_MOST_TICKS = 8


def _area(heights: Sequence[float], top: float, name: str) -> Markup:
    """A stepped area, one unit wide for each iteration and 100 high."""
    steps = "".join(f"V{100 - 100 * height / top:.1f}H{index}" for index, height in enumerate(heights, 1))
    return element("path", d=f"M0 100{steps}V100Z", class_=name, fill="currentColor")


def _tick_step(count: int) -> int:
    """The smallest of 1, 2, 5, 10, 20 and so on that gives few enough ticks."""
    steps: Iterator[int] = (digit * 10**power for power in range(12) for digit in (1, 2, 5))
    return next(step for step in steps if count / step <= _MOST_TICKS)


def _placed(text: str, side: str, share: float, **attributes: object) -> Markup:
    """Labels are text beside the drawing, since that stretches with the page."""
    return element("span", text, style=f"{side}:{100 * share:.2f}%", **attributes)


def _plot(title: str, ticks: Sequence[Markup], areas: Sequence[Markup], width: int, name: str) -> Iterator[Markup]:
    yield element("div", title, class_="y-title")
    yield element("div", ticks, class_="y-ticks")
    box = f"0 0 {width} 100"
    yield element("svg", areas, viewBox=box, preserveAspectRatio="none", role="img", aria_label=title, class_=name)


def _stories_plot(points: Sequence[Point], most: int) -> Iterator[Markup]:
    # Each area is drawn over the last, and holds the stories of its grade and of all the better ones.
    areas = [_area([point.stories for point in points], most, "open")]
    for grade in Grade:
        heights = [sum(count for each, count in point.grades.items() if each.rank >= grade.rank) for point in points]
        areas.append(_area(heights, most, grade))
    ticks = [_placed(str(count), "bottom", count / most) for count in range(0, most + 1, _tick_step(most))]
    return _plot("Stories", ticks, areas, len(points), "stories")


def _cost_plot(points: Sequence[Point], highest_cost: float) -> Iterator[Markup]:
    ticks = [_placed("$0", "bottom", 0), _placed(f"${highest_cost:.2f}", "bottom", 1)]
    return _plot("Cost", ticks, [_area([point.cost for point in points], highest_cost, "warn")], len(points), "cost")


def _along(points: Sequence[Point], index: int, text: str, **attributes: object) -> Markup:
    return _placed(text, "left", (index + 0.5) / len(points), **attributes)


def _highlight_rows(points: Sequence[Point]) -> Iterator[Markup]:
    for highlight, (sign, meaning) in _HIGHLIGHTS.items():
        found = (index for index, point in enumerate(points) if highlight in point.highlights)
        slots = {index * _HIGHLIGHT_SLOTS // len(points): index for index in found}
        spans = [
            _along(points, each, sign, title=f"iteration {points[each].number}: {meaning}") for each in slots.values()
        ]
        if spans:
            yield element("div", spans, class_=f"along marks {highlight}")


def _legend(points: Sequence[Point]) -> Markup:
    last = points[-1]
    keys = [
        (grade.value, "\u25a0", f"{grade} ({last.grades.get(grade, 0)})")
        for grade in reversed(Grade)
        if any(point.grades.get(grade) for point in points)
    ]
    if any(point.open for point in points):
        keys.append(("open", "\u25a0", f"open ({last.open})"))
    keys += [(each, *signs) for each, signs in _HIGHLIGHTS.items() if any(each in point.highlights for point in points)]
    spans = (element("span", element("span", sign, class_=name), f" {text}") for name, sign, text in keys)
    return element("p", spans, class_="legend")


def chart_section(points: Sequence[Point]) -> list[Markup]:
    """The chart; nothing if there is no more to show than one iteration."""
    if len(points) < 2:
        return []
    most, highest_cost = max(point.stories for point in points), max(point.cost for point in points)
    parts = [
        *(_stories_plot(points, most) if most else ()),
        *(_cost_plot(points, highest_cost) if highest_cost else ()),
    ]
    parts += _highlight_rows(points)
    if not parts:
        return []
    step = _tick_step(len(points))
    ticks = [_along(points, index, str(point.number)) for index, point in enumerate(points) if point.number % step == 0]
    axis = [element("div", ticks, class_="along x-ticks"), element("div", "Iteration", class_="x-title")]
    title = element("h2", "Stories by grade" if most else "Iterations")
    return [element("section", title, _legend(points), element("div", parts, axis, class_="chart"))]
