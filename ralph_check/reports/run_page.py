"""The morning-after page."""

from collections.abc import Callable, Iterator, Sequence

from ralph_check.loop.summary import Highlight, Point, Summary
from ralph_check.reports.page import Markup, element, listing, page
from ralph_check.reports.run_text import headline, iteration_report, sections, totals
from ralph_check.reports.sentences.evidence import evidence_note
from ralph_check.reports.sentences.status import status_reason
from ralph_check.vocabulary import Ending, RunState

_TONES = {Ending.COMPLETE: "good", RunState.RUNNING: "warn", RunState.PAUSED: "warn"}
_HIGHLIGHTS = {
    Highlight.VERIFIED: ("\u2713", "verify commands passed"),
    Highlight.REFUSED: ("\u2715", "promise refused"),
    Highlight.STALLED: ("\u25cf", "no progress"),
    Highlight.RESUMED: ("\u25b8", "resumed"),
}
_HIGHLIGHT_SLOTS = 120


def _area(points: Sequence[Point], height: Callable[[Point], float], top: float, name: str) -> Markup:
    """A stepped area, one unit wide for each iteration and 100 high."""
    steps = "".join(f"V{100 - 100 * height(point) / top:.1f}H{index + 1}" for index, point in enumerate(points))
    return element("path", d=f"M0 100{steps}V100Z", class_=name, fill="currentColor")


def _drawing(points: Sequence[Point], label: str, name: str, *shapes: Markup) -> Markup:
    return element(
        "svg",
        *shapes,
        viewBox=f"0 0 {len(points)} 100",
        preserveAspectRatio="none",
        role="img",
        aria_label=label,
        class_=name,
    )


def _highlight_rows(points: Sequence[Point]) -> Iterator[Markup]:
    """A row for each kind of highlight. They are text, since the drawing stretches with the page."""
    for highlight, (sign, meaning) in _HIGHLIGHTS.items():
        slots = {
            index * _HIGHLIGHT_SLOTS // len(points): (index, point)
            for index, point in enumerate(points)
            if highlight in point.highlights
        }
        spans = [
            element(
                "span",
                sign,
                title=f"iteration {point.number}: {meaning}",
                style=f"left:{100 * (index + 0.5) / len(points):.2f}%",
            )
            for index, point in slots.values()
        ]
        if spans:
            yield element("div", spans, class_=f"marks {highlight}")


def _legend(points: Sequence[Point], has_work: bool) -> Markup:
    last = points[-1]
    areas = {
        "passing": f"passing ({last.verified})",
        "done": f"only marked ({last.done - last.verified})",
        "open": f"open ({last.open})",
    }
    keys = [(name, "\u25a0", text) for name, text in areas.items() if has_work]
    keys += [
        (highlight, *_HIGHLIGHTS[highlight])
        for highlight in _HIGHLIGHTS
        if any(highlight in point.highlights for point in points)
    ]
    spans = (element("span", element("span", sign, class_=name), f" {text}") for name, sign, text in keys)
    return element("p", spans, class_="legend")


def _chart(points: Sequence[Point]) -> Iterator[Markup]:
    work, last = max(point.open + point.done for point in points), points[-1]
    dearest = max(point.cost for point in points)
    yield _legend(points, work > 0)
    if work:
        yield element("div", element("span", f"{work} stories and rows"), class_="axis")
        areas = (
            _area(points, lambda point: point.open + point.done, work, "open"),
            _area(points, lambda point: point.done, work, "done"),
            _area(points, lambda point: point.verified, work, "passing"),
        )
        yield _drawing(points, f"open work went from {points[0].open} to {last.open}", "work", *areas)
    yield element(
        "div", element("span", f"iteration {points[0].number}"), element("span", str(last.number)), class_="axis"
    )
    yield from _highlight_rows(points)
    if dearest:
        yield element("div", element("span", f"cost by iteration, up to ${dearest:.4f}"), class_="axis")
        yield _drawing(points, "cost by iteration", "cost", _area(points, lambda point: point.cost, dearest, "warn"))


def run_page(summary: Summary) -> str:
    """A run's report as one self-contained HTML page."""
    status = summary.status
    verdict = status.verdict
    tone = _TONES.get(verdict, "bad")
    if verdict is Ending.COMPLETE and status.run.shown.review:
        tone = "warn"
    chart = _chart(summary.points) if summary.points else [element("p", "No iteration was recorded.", class_="soft")]
    history = element(
        "ul", (element("li", iteration_report(entry), style="white-space:pre-wrap") for entry in status.iterations)
    )
    return page(
        f"ralph-check: {verdict}",
        element("h1", verdict, class_=tone),
        element(
            "p",
            "; ".join(filter(None, [status_reason(status), evidence_note(status.run.shown, status.run.conclusion)])),
        ),
        element("p", f"{headline(status)}; {totals(summary)}", class_="soft"),
        element("section", element("h2", "Work by iteration"), chart),
        (listing(title, texts) for title, texts in sections(summary).items()),
        element("section", element("details", element("summary", "Every iteration"), history)),
    )
