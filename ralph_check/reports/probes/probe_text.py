"""The probe's and the gate's report for a terminal."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ralph_check.preflight.notes import Note, Topic
from ralph_check.probe.learning.learner import Origin
from ralph_check.probe.probe_report import HookReport, ProbeReport, Result, Role
from ralph_check.probe.shapes import EXPECTATIONS
from ralph_check.probe.verdict import probe_conclusion, readiness_reason
from ralph_check.reports.probes.probe_causes import causes, decides, remedy_to_show, rerun_command
from ralph_check.reports.terminal import aligned
from ralph_check.sandbox.confinement import Confinement
from ralph_check.state.dialect_files import dialect_table
from ralph_check.system.text import counted, one_line, some_of
from ralph_check.vocabulary import Level, Outcome, Readiness

_HOOKS_PER_TABLE = 4

_ORIGINS = {
    Origin.ARMED_FILE: "as in your armed file",
    Origin.SOURCE: "as guessed from its source",
    Origin.SET_UP: "as its own command writes it",
}


def _label(report: ProbeReport, missed: list[Result]) -> str:
    deciding = {result.outcome for result in missed if decides(report, result)}
    if not deciding:
        return "warn"
    return "FAIL" if Outcome.FAIL in deciding else "ERROR"


def _cell(report: ProbeReport, results: list[Result]) -> str:
    judged = [result for result in results if result.outcome is not Outcome.SKIP]
    missed = [result for result in judged if result.outcome is not Outcome.PASS]
    if not missed:
        return "ok" if judged else "-"
    return f"{_label(report, missed)} {len(missed)}/{len(judged)}"


def _table(report: ProbeReport, hooks: list[HookReport]) -> Iterator[str]:
    rows = [
        [kind, *(_cell(report, [result for result in each.results if result.shape.kind == kind]) for each in hooks)]
        for kind in dict.fromkeys(result.shape.kind for each in hooks for result in each.results)
    ]
    yield from aligned([["kind", *(one_line(each.hook.name, 40) for each in hooks)], *rows])
    yield ""


def _details(report: ProbeReport, hook: HookReport, group: list[Result], verbose: bool) -> Iterator[str]:
    first = min(group, key=lambda result: not decides(report, result))
    shape, finding = first.shape, first.finding
    names = [result.shape.name for result in group if verbose or decides(report, result)]
    yield f"{_label(report, [first])} {hook.hook.name}: {some_of(names, len(names) if verbose else 5)}"
    facts = {
        "sent": shape.sent if verbose or finding.outcome is Outcome.FAIL else "",
        "expected": EXPECTATIONS[shape.expect] if verbose else "",
        "happened": one_line(finding.happened, 400 if verbose else 200),
        "remedy": remedy_to_show(report, hook, first),
    }
    if verbose:
        facts |= {
            "replay": rerun_command(report, [shape.name]),
            "source": shape.source,
            "command": hook.hook.command_line,
            "payload": finding.payload,
            "stdout": finding.stdout,
            "stderr": finding.stderr,
        }
    yield from (f"  {name:<10}{one_line(text, 1500)}" for name, text in facts.items() if text)
    if verbose:
        yield ""


def _misses(report: ProbeReport, verbose: bool) -> Iterator[str]:
    """Each cause that decides, once, and one line for all the rest."""
    deciding, advisory = [], []
    for hook in report.hooks:
        groups = causes(report, hook)
        for group in groups:
            first_deciding = next((result for result in group if decides(report, result)), None)
            if verbose or first_deciding:
                yield from _details(report, hook, group, verbose)
            if first_deciding:
                deciding.append(first_deciding.shape.name)
        names = [each.shape.name for group in groups for each in group if not decides(report, each)]
        if names:
            advisory.append(f"{hook.hook.name} missed {counted(len(names), 'advisory shape')}: {some_of(names, 3)}")
    if deciding and not verbose:
        yield f"replay: {rerun_command(report, list(dict.fromkeys(deciding)))}"
    if advisory and not verbose:
        yield f"warning: {'; '.join(advisory)} (-v explains)"


def learnt_line(hook: HookReport) -> str:
    """The dialect that was learnt for a hook, in one line."""
    assert hook.learnt_from
    dialect = hook.dialects[0]
    signal = dialect.signal.replace("{phrase}", dialect.fixed_phrase or "PHRASE")
    facts = [
        f"counter {dialect.keys['iteration']}" if dialect.counts else "no counter",
        f"cap {dialect.keys.get('max_iterations', 'as given')}" if dialect.has("max_iterations") else "no cap",
        f"signal {signal}" if signal else "no signal",
    ]
    if dialect.companions:
        facts.append(f"beside {some_of(list(dialect.companions), 3)}")
    found = f"{hook.hook.name} loops on {dialect.file} ({', '.join(facts)})"
    return one_line(f"{found}, {_ORIGINS[hook.learnt_from]}; --save-dialects saves this format", 500)


def _roles(report: ProbeReport, verbose: bool) -> Iterator[str]:
    """What was learnt, who was cleared, and who will not run."""
    for hook in report.hooks:
        if hook.learnt_from:
            yield f"learnt: {learnt_line(hook)}"
        if hook.learnt_from and verbose:
            table = dialect_table(hook.dialects[0])
            yield from (f"  {key:<14}{one_line(json.dumps(value), 400)}" for key, value in table.items())
    is_cleared = (hook for hook in report.hooks if hook.role is Role.BYSTANDER and hook.results and not hook.note)
    if cleared := [hook.hook.name for hook in is_cleared if not causes(report, hook)]:
        yield f"cleared: {', '.join(cleared)}"
    inactive = defaultdict(list)
    for each in report.hooks:
        if each.role is Role.INACTIVE:
            inactive[each.note].append(f"{each.hook.name}, from {each.hook.source}" if verbose else each.hook.name)
    yield from (f"will not run: {', '.join(names)}: {why}" for why, names in inactive.items())


def _without_a_sandbox(confinement: Confinement) -> str:
    ran = "so hooks run without a sandbox, in a copy of the project, and their set-up commands are not tried"
    refusal = confinement.refusal
    if not refusal:
        return f"note: there is no bubblewrap here, {ran}"
    if confinement.program.endswith("sandbox-exec"):
        return f"note: sandbox-exec did not pass its trial ({refusal}), {ran}; it cannot work inside another sandbox"
    return (
        f"note: bubblewrap is installed but was denied ({refusal}), {ran}; on Ubuntu, allow it with "
        "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0, or give bwrap an AppArmor profile"
    )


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
        yield from aligned([["hook", "shape", "replay", "live", ""], *rows])
        yield ""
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
    """Everything but the verdict line. A lone hook's clean pass says nothing."""
    lines: list[str] = []
    shown = [hook for hook in report.hooks if hook.results and verbose]
    for start in range(0, len(shown), _HOOKS_PER_TABLE):
        lines += _table(report, shown[start : start + _HOOKS_PER_TABLE])
    lines += _misses(report, verbose)
    if report.client_version:
        lines += _live(report, verbose)
    lines += _roles(report, verbose)
    lines += [f"warning: {warning}" for warning in report.warnings]
    for host, names in report.elsewhere:
        seen = f"{host.name} has {counted(len(names), 'hook')} here too ({one_line(some_of(list(names), 3), 200)})"
        lines.append(f"note: {seen}; probe with --host {host.key}")
    if not report.confinement.is_confined and any(hook.role is not Role.INACTIVE for hook in report.hooks):
        lines.append(_without_a_sandbox(report.confinement))
    return "\n".join(lines)


def note_line(note: Note) -> str:
    """A pre-flight note as one line, with its level first."""
    level = "FAIL" if note.level is Level.FAIL else note.level
    return f"{level:<5}{note.topic}: {note.text}"


def gate_text(report: ProbeReport, notes: Iterable[Note], verbose: bool = False) -> str:
    """The probe's text and the gate's notes, without the verdict line."""
    conclusion = probe_conclusion(report)
    level = Level.OK if conclusion.verdict is Readiness.FAILS_CLOSED else Level.FAIL
    hook = Note(Topic.HOOK, level, readiness_reason(conclusion))
    return "\n".join(filter(None, [probe_text(report, verbose), *map(note_line, [hook, *notes])]))
