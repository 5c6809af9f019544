"""A reading as text for a model to relay. It is here, below the reports, because the Stop hook sends it too."""

from collections.abc import Sequence

from ralph_check.completion.reading import Reading
from ralph_check.system.project import Project
from ralph_check.system.text import counted, last_lines, one_line, printable, some_of, without_promise_tags

# Under 2 KB, with room for the lines that pytest and the hook add.
_BUDGET_BYTES = 1800


def verdict_line(verdict: str, action: str) -> str:
    return without_promise_tags(f"ralph-check: {verdict}: {one_line(action, 700)}")


def drift_note(drift: Sequence[str]) -> str:
    return f"changed since launch: {some_of([one_line(each, 100) for each in drift], 3)}" if drift else ""


def counts_line(counts: dict[str, int]) -> str:
    parts = [f"{counts.get('stories_done', 0)}/{counts.get('stories', 0)} stories done"]
    if counts.get("rows"):
        parts.append(f"{counts['rows_marked']}/{counts['rows']} rows marked")
    apart = {
        "stories_blocked": ("blocked story", "blocked stories"),
        "rows_unverifiable": ("unverifiable row", ""),
        "requirements_untraced": ("untraced requirement", ""),
        "stories_retired": ("retired story", "retired stories"),
        "requirements_ruled_out": ("ruled-out requirement", ""),
        "criteria_without_row": ("criterion with no row", "criteria with no row"),
    }
    return ", ".join(parts + [counted(counts[key], *nouns) for key, nouns in apart.items() if counts.get(key)])


def _listing(label: str, texts: Sequence[str], most: int | None, width: int) -> list[str]:
    lines = [f"{label}: {one_line(text, width)}" for text in texts[:most]]
    return lines + ([f"{label}: and {len(texts) - len(lines)} more (-v lists all)"] if len(texts) > len(lines) else [])


def _render(reading: Reading, project: Project, most: int | None, width: int) -> str:
    lines = []
    if plan := reading.plan:
        lines.append(f"plan: {one_line(project.shown(plan.path), width)} ({plan.source_title})")
        narrowed = f"; stories {reading.scope.story_filter} only" if reading.scope.story_filter else ""
        lines.append(f"scope: {reading.scope.mode} mode, {one_line(reading.scope.description + narrowed, width)}")
        lines.append(counts_line(reading.counts))
    few = most and max(1, most // 2)
    lines += _listing("changed since launch", reading.drift, few, width)
    lines += _listing("open", [item.text for item in reading.open], most, width)
    lines += _listing("warning", reading.warnings, few, width)
    if plan and plan.commands:
        shown = (
            plan.commands if most is None else [f"{counted(len(plan.commands), 'command')}, such as {plan.commands[0]}"]
        )
        lines += _listing("in the plan, and never run", shown, None, width)
    for failed in [each for each in reading.verification if not each.passed and each.output][: most and 1]:
        lines += [f"end of the output of {one_line(failed.command, width)}:", last_lines(failed.output, 60, width * 4)]
    lines.append(verdict_line(reading.verdict, one_line(reading.action, width * 4)))
    return without_promise_tags(printable("\n".join(lines)))


def relay_text(reading: Reading, project: Project, verbose: bool = False) -> str:
    if verbose:
        return _render(reading, project, None, 100_000)
    for most, width in ((6, 160), (4, 140), (2, 120), (2, 80), (1, 40), (1, 16)):
        text = _render(reading, project, most, width)
        if len(text.encode()) <= _BUDGET_BYTES:
            break
    return text
