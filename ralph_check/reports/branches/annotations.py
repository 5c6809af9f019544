"""A review's findings as GitHub Actions shows them, at their files and lines."""

import os
from collections.abc import Iterator
from pathlib import Path

from ralph_check.model.findings import CriterionUnmet, Narrowed, ReviewItem
from ralph_check.reports.outlines.story_outline import title_replacer
from ralph_check.summary.branch_summary import BranchSummary
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.git import repository_top
from ralph_check.system.secrets import masked
from ralph_check.system.settings import SETTINGS_FILE
from ralph_check.system.text import one_line
from ralph_check.vocabulary import Merge

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def _command(level: str, message: str, **properties: object) -> str:
    listed = (
        f"{name}={one_line(masked(str(value)), 400).translate(_IN_A_PROPERTY)}" for name, value in properties.items()
    )
    return f"::{level} {','.join(listed)}::{one_line(masked(message), 2000).translate(_IN_A_MESSAGE)}"


def _line_with(file: Path, words: str) -> int:
    text = read_tail(file, 8 * MEGABYTE).decode(errors="replace")
    return text.count("\n", 0, max(0, text.find(words.partition("\n")[0][:40]))) + 1


def _place(root: Path, summary: BranchSummary, item: ReviewItem, title: str) -> tuple[str, int]:
    """An item that names no file is about the plan or the settings."""
    if item.files:
        return item.files[0], summary.trees.line_of(item, summary.record.tree)
    if isinstance(item, Narrowed):
        return SETTINGS_FILE if (root / SETTINGS_FILE).exists() else "pyproject.toml", 1
    path = summary.record.plan_path
    if not path:
        return "", 0
    return path, _line_with(root / path, item.criterion if isinstance(item, CriterionUnmet) else title)


def annotations(root: Path, summary: BranchSummary) -> Iterator[str]:
    """The workflow commands, one on each line."""
    top = repository_top(root) or root
    stories = {each.id: each for each in summary.stories}
    titled = title_replacer(summary.stories)
    if summary.answer.merge is Merge.NO:
        yield _command("error", summary.answer.why, title="ralph-check: do not merge")
    for item, _ in summary.review:
        story = stories.get(item.story)
        path, line = _place(root, summary, item, story.title if story else "")
        place = {"file": os.path.relpath(root / path, top), "line": line} if path else {}
        title = f"{item.kind}: {one_line(story.label, 80)}" if story else item.kind
        yield _command("warning", titled(item.text), **place, title=title)
