"""A report as GitHub's markdown, for a pull request or a CI summary. Other people's text stays text."""

import html
import re
from collections.abc import Iterator, Sequence

from ralph_check.reports.outlines.outline import Excerpt, Item, Lists, ReportOutline
from ralph_check.reports.texts.report_text import chart_lines
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line, printable

# GitHub refuses a pull request's description of over 65,536 characters.
_BUDGET = 60_000
_SIZES = (200, 50, 20, 8, 3, 1)
# No escape stops GitHub from making a mention, a link, an emoji or a closed issue of these. A word joiner does.
_STARTS_A_LINK = re.compile(r"(?i)(@|#(?=\w)|:(?=//|[\w+-]+:)|\bwww(?=\.)|\bGH(?=-\d))")


def _unlinked(text: str) -> str:
    return _STARTS_A_LINK.sub("\\1\u2060", one_line(masked(text), 600))


def plain(text: str) -> str:
    """Text that markdown shows as it is, on one line."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$!#]", r"\\\g<0>", _unlinked(text))
    # These mean something only at the start of a line.
    return re.sub(r"^(\d+(?=[.)]( |$))|)([-+=.)])", r"\1\\\3", escaped)


def _fenced(text: str, language: str = "text") -> list[str]:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return [f"{fence}{language}", text, fence, ""]


def _folded(summary: str, lines: Sequence[str]) -> list[str]:
    """Markdown is not read inside the summary, which is HTML."""
    return [f"<details><summary>{html.escape(_unlinked(summary))}</summary>", "", *lines, "</details>", ""]


class _Writer:
    """Writes no more than `most` of any list."""

    def __init__(self, most: int) -> None:
        self._most = most

    def _left_out(self, listed: Sequence[object]) -> list[str]:
        rest = len(listed) - self._most
        return [f"And {rest} more, which `ralph-check report -v` lists.", ""] if rest > 0 else []

    def _excerpt(self, excerpt: Excerpt) -> list[str]:
        lines = [line[:300] for line in masked(printable(excerpt.text)).strip("\n").split("\n")]
        kept = self._most * 4
        if len(lines) > kept:
            lines = ["...", *lines[-kept:]] if excerpt.is_output else [*lines[:kept], "..."]
        return [f"{excerpt.title}:", "", *_fenced("\n".join(lines), "diff" if excerpt.is_diff else "text")]

    def _items(self, items: Sequence[Item]) -> Iterator[str]:
        for item in items[: self._most]:
            yield f"- {plain(item.text)}"
            if item.excerpts:
                yield ""
                yield from _folded("Evidence", [line for each in item.excerpts for line in self._excerpt(each)])
        yield ""
        yield from self._left_out(items)

    def _lists(self, lists: Lists, heading: str) -> Iterator[str]:
        for title, items in lists.items():
            yield from (heading.format(title), "")
            yield from self._items(items)

    def _stories(self, outline: ReportOutline) -> Iterator[str]:
        rows, columns = outline.stories[: self._most], outline.columns
        yield from ("### Stories", "")
        yield f"| {' | '.join(['Story', *map(str.capitalize, outline.columns)])} |"
        yield "|---" * (len(outline.columns) + 1) + "|"
        for row in rows:
            yield f"| {' | '.join(map(plain, [row.label, *(row.cells[column] for column in columns)]))} |"
        yield ""
        yield from self._left_out(outline.stories)
        for row in rows:
            if details := row.all_details:
                yield from _folded(row.label, list(self._lists(details, "**{}**")))

    def document(self, outline: ReportOutline, chart: Sequence[str]) -> str:
        lines = [f"## ralph-check: `{outline.verdict}`", "", plain(outline.reason), ""]
        lines += [f"**{plain(outline.answer)}**", "", *(f"- {plain(fact)}" for fact in outline.facts), ""]
        lines += self._lists(outline.before_stories | outline.story_notes, "### {}")
        if outline.stories:
            lines += self._stories(outline)
        if chart:
            lines += _fenced("\n".join(chart))
        lines += self._lists(outline.after_stories, "### {}")
        return re.sub(r"\n+\Z", "\n", "\n".join(lines))


def report_markdown(outline: ReportOutline) -> str:
    """The report, with its lists cut until it fits in a pull request's description."""
    chart = chart_lines(outline.points)
    for most in _SIZES:
        text = _Writer(most).document(outline, chart)
        if len(text) <= _BUDGET:
            break
    return text
