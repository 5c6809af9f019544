"""A reading as text that is short enough for a model to relay. The Stop hook sends it too."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.completion.reading import OpenKind, Reading, counts_line
from ralph_check.evidence.story_checks.test_tasks import note_on_test_task
from ralph_check.model.conclusion import action_text
from ralph_check.plans.locate import FORMATS
from ralph_check.plans.model import Plan
from ralph_check.system.project import Project
from ralph_check.system.text import counted, last_lines, one_line, printable, some_of, without_promise_tags

# Under 2 KB, with room for the lines that pytest and the hook add.
_BUDGET_BYTES = 1800
_ROOM_FOR_AN_INSTRUCTION = 200


class _Size(NamedTuple):
    """How many items of a list to show, or None for all, and how many characters of each."""

    items: int | None
    width: int


_WHOLE = _Size(None, 100_000)
_SHRINKING = (_Size(6, 160), _Size(4, 140), _Size(2, 120), _Size(2, 80), _Size(1, 40), _Size(1, 16))


def _listing(label: str, texts: Sequence[str], size: _Size) -> list[str]:
    lines = [f"{label}: {one_line(text, size.width)}" for text in texts[: size.items]]
    if left_out := len(texts) - len(lines):
        lines.append(f"{label}: and {left_out} more (-v lists all)")
    return lines


def _heading(reading: Reading, plan: Plan, project: Project, width: int) -> list[str]:
    scope = reading.scope.description
    if reading.scope.story_filter:
        scope += f"; stories {reading.scope.story_filter} only"
    lines = [
        f"plan: {one_line(project.shown(plan.path), width)} ({plan.source_title})",
        f"scope: {reading.scope.described(one_line(scope, width))}",
        counts_line(reading.counts),
    ]
    if reading.session and FORMATS[plan.format_name].words(reading.scope.mode).needs_session:
        lines.append(f"session id: {one_line(reading.session, 200)}")
    if reading.skipped:
        lines.append(f"skipped, so leave alone: {one_line(some_of([each.ref for each in reading.skipped], 20), width)}")
    return lines


def _findings(reading: Reading, project: Project, size: _Size) -> list[str]:
    plan = reading.plan
    lines = _heading(reading, plan, project, size.width) if plan else []
    fewer = size if size.items is None else size._replace(items=max(1, size.items // 2))
    lines += _listing("changed since launch", [each.text for each in reading.drift], fewer)
    evidence, refusal = reading.log.shown, reading.log.refusal
    if refusal and refusal.is_reviewers:
        lines += _listing("sent back", refusal.lines, size._replace(width=size.width * 4))
    longer = fewer._replace(width=size.width * 2)
    lines += _listing("review", [item.line(longer.width) for item in evidence.review], longer)
    if size.items is None:
        lines += _listing("done", evidence.story_lines({story.id: story.ref for story in reading.stories}), size)
    elif evidence.grade and not reading.conclusion.ending:
        lines.append(f"grade so far: {evidence.grade}")
    for_a_person = [item.text for item in reading.open if item.kind is OpenKind.UNVERIFIABLE]
    lines += _listing("open", [item.text for item in reading.open if item.kind is not OpenKind.UNVERIFIABLE], size)
    if reading.next and reading.next.note.strip():
        lines.append(f"notes on {reading.next.ref}: {one_line(reading.next.note, size.width * 4)}")
    if reading.next and reading.log.old_failures:
        lines.append(one_line(reading.log.old_failures_note, size.width * 4))
    if reading.next and (note := note_on_test_task(reading.next, reading.stories)):
        lines.append(one_line(note, 300))
    if plan and plan.is_working_list and (story := reading.next):
        detail = " ".join([story.description, *(each.text for each in story.criteria)]).strip()
        if detail:
            lines.append(f"detail of {story.ref}: {one_line(detail, size.width * 4)}")
    lines += _listing("unverifiable", for_a_person, fewer)
    lines += _listing("warning", reading.warnings, fewer)
    commands = plan.commands if plan and not reading.terms.trusts_plan else ()
    failures = [
        (f" of {one_line(each.command, size.width)}", each.output)
        for each in reading.verification
        if not each.passed and each.output
    ]
    if refusal and refusal.output and not (failures and refusal.is_for_red_suite):
        failures = [("", refusal.output)]
    if size.items is not None:
        failures = failures[:1]
        if commands:
            commands = (f"{counted(len(commands), 'command')}, such as {commands[0]}",)
    lines += _listing("in the plan, and never run", commands, size)
    for whose, output in failures:
        lines += [f"end of the output{whose}:", last_lines(output, 60, size.width * 4)]
    return lines


def relay_text(reading: Reading, project: Project, verbose: bool = False, with_verdict: bool = True) -> str:
    """The counts, what is open, and the verdict line. Unless `verbose`, it is cut to fit. It holds no promise tag."""
    for size in (_WHOLE,) if verbose else _SHRINKING:
        lines = _findings(reading, project, size)
        if with_verdict:
            evidence = reading.log.shown.note(reading.conclusion, min(size.width * 2, 260))
            width = max(_ROOM_FOR_AN_INSTRUCTION, min(size.width * 4, 700))
            action = action_text(reading.conclusion, reading.hook, evidence, width)
            lines.append(f"ralph-check: {reading.verdict}: {action}")
        text = without_promise_tags(printable("\n".join(lines)))
        if len(text.encode()) <= _BUDGET_BYTES:
            break
    return text
