"""The probe's and the gate's report for a terminal."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ralph_check.preflight.notes import Note, Topic
from ralph_check.probe.judge import Symptom
from ralph_check.probe.results import HookReport, ProbeReport, Result, Role
from ralph_check.probe.shapes import EXPECTATIONS
from ralph_check.probe.verdict import probe_conclusion
from ralph_check.reports.sentences.readiness import readiness_reason
from ralph_check.system.text import counted, one_line
from ralph_check.vocabulary import Level, Outcome, Readiness

_HOOKS_PER_TABLE = 4


def rerun_command(report: ProbeReport, shapes: Sequence[str]) -> str:
    """The command that plays these shapes again, against the same hooks."""
    strict = ["--strict"] if report.strict else []
    return shlex.join(["ralph-check", "probe", *report.rerun, *strict, *(f"--shape={shape}" for shape in shapes), "-v"])


def _decides(report: ProbeReport, result: Result) -> bool:
    return result.outcome in (Outcome.FAIL, Outcome.ERROR) and (report.strict or result.shape.required)


def _label(report: ProbeReport, missed: list[Result]) -> str:
    deciding = {result.outcome for result in missed if _decides(report, result)}
    if not deciding:
        return "warn"
    return "FAIL" if Outcome.FAIL in deciding else "ERROR"


def _cell(report: ProbeReport, results: list[Result]) -> str:
    judged = [result for result in results if result.outcome is not Outcome.SKIP]
    missed = [result for result in judged if result.outcome is not Outcome.PASS]
    if not missed:
        return "ok" if judged else "-"
    return f"{_label(report, missed)} {len(missed)}/{len(judged)}"


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows)
    yield ""


def _table(report: ProbeReport, hooks: list[HookReport], verbose: bool) -> Iterator[str]:
    deciding, others = [], []
    for kind in dict.fromkeys(result.shape.kind for each in hooks for result in each.results):
        cells = [_cell(report, [result for result in each.results if result.shape.kind == kind]) for each in hooks]
        results = [result for each in hooks for result in each.results if result.shape.kind == kind]
        if any(_decides(report, result) for result in results):
            deciding.append([kind, *cells])
        elif verbose or any(result.outcome in (Outcome.FAIL, Outcome.ERROR) for result in results):
            others.append([kind, *cells])
    if deciding or others:
        yield from _aligned([["kind", *(one_line(each.hook.name, 40) for each in hooks)], *deciding, *others])


def _groups(hook: HookReport) -> list[list[Result]]:
    """Misses that share a cause: those with one remedy, or all of them where even the plain turn fails."""
    groups = defaultdict(list)
    plain = next((result.finding for result in hook.results if result.shape.name == "text_turn"), None)
    for result in hook.results:
        finding = result.finding
        if finding.outcome in (Outcome.FAIL, Outcome.ERROR):
            like_plain = plain and plain.outcome is Outcome.FAIL and finding.symptom in (plain.symptom, Symptom.LUCKY)
            cause = finding.happened if finding.outcome is Outcome.ERROR else result.shape.remedy
            groups["" if like_plain else cause].append(result)
    return list(groups.values())


def _details(report: ProbeReport, hook: HookReport, group: list[Result], verbose: bool) -> Iterator[str]:
    first = min(group, key=lambda result: not _decides(report, result))
    shape, finding = first.shape, first.finding
    names = one_line(", ".join(result.shape.name for result in group), 200)
    yield f"{_label(report, [first])} {hook.hook.name}: {names}"
    yield f"  sent      {shape.sent}"
    yield f"  expected  {EXPECTATIONS[shape.expect]}"
    yield f"  happened  {one_line(finding.happened, 400)}"
    if finding.outcome is Outcome.FAIL:
        yield f"  remedy    {shape.remedy}"
    yield f"  replay    {rerun_command(report, [shape.name])}"
    evidence = {
        "source": shape.source,
        "command": hook.hook.command_line,
        "payload": finding.payload,
        "stdout": finding.stdout,
        "stderr": finding.stderr,
    }
    yield from (f"  {name:<10}{one_line(text, 1500)}" for name, text in evidence.items() if verbose and text)
    yield ""


def _live(report: ProbeReport, verbose: bool) -> Iterator[str]:
    pairs = [(hook, result) for hook in report.hooks for result in hook.results if result.live]
    rows = [
        [
            hook.hook.name,
            result.shape.name,
            result.replayed.outcome,
            result.live.outcome,
            "DISAGREE" if result.disagrees else "",
        ]
        for hook, result in pairs
        if result.live and (verbose or result.outcome is not Outcome.PASS)
    ]
    if rows:
        yield from _aligned([["hook", "shape", "replay", "live", ""], *rows])
    disagreeing = [result.shape.name for _, result in pairs if result.disagrees]
    compared = counted(sum(result.compared for _, result in pairs), "cell")
    yield (
        f"live: {report.host.name} {report.client_version}, {compared} compared with the replay, "
        f"{counted(len(disagreeing), 'disagreement')}"
    )
    if disagreeing:
        yield (
            "The worse result decides. Please report the disagreement, "
            "with the client's version, the hook and the output of:"
        )
        yield f"  {rerun_command(report, disagreeing)} --json"


def probe_text(report: ProbeReport, verbose: bool = False) -> str:
    """Everything but the verdict line. A clean pass says nothing."""
    lines: list[str] = []
    if verbose or report.deciding(Outcome.FAIL) or report.deciding(Outcome.ERROR):
        shown = [
            hook for hook in report.hooks if hook.role is Role.LOOP or (hook.results and (verbose or _groups(hook)))
        ]
        for start in range(0, len(shown), _HOOKS_PER_TABLE):
            lines += _table(report, shown[start : start + _HOOKS_PER_TABLE], verbose)
    warnings = list(report.warnings)
    for hook in report.hooks:
        advisory = []
        for group in _groups(hook):
            if verbose or any(_decides(report, result) for result in group):
                lines += _details(report, hook, group, verbose)
            else:
                advisory += [result.shape.name for result in group]
        if advisory:
            warnings.append(
                f"{hook.hook.name} missed {counted(len(advisory), 'advisory shape')} (-v explains): "
                f"{', '.join(advisory)}"
            )
    if report.client_version:
        lines += _live(report, verbose)
    lines += [
        f"will not run: {each.hook.name}, from {each.hook.source}: {each.note}"
        for each in report.hooks
        if each.role is Role.INACTIVE
    ]
    lines += [f"warning: {warning}" for warning in warnings]
    if not report.bubblewrap and any(hook.results for hook in report.hooks):
        lines.append(
            "note: bubblewrap is not usable here, so hooks ran in a scratch project and HOME without a sandbox"
        )
    return "\n".join(lines)


def note_line(note: Note) -> str:
    """A pre-flight note as one line, with its level first."""
    return f"{'FAIL' if note.level is Level.FAIL else note.level:<5}{note.topic}: {note.text}"


def gate_text(report: ProbeReport, notes: Iterable[Note], verbose: bool = False) -> str:
    """The probe's text and the gate's notes, without the verdict line."""
    conclusion = probe_conclusion(report)
    level = Level.OK if conclusion.verdict is Readiness.FAILS_CLOSED else Level.FAIL
    hook = Note(Topic.HOOK, level, readiness_reason(conclusion))
    return "\n".join(filter(None, [probe_text(report, verbose), *map(note_line, [hook, *notes])]))
