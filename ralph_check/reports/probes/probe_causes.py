"""A probe's misses, sorted by their cause and explained, for the terminal, the page and JSON alike."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from ralph_check.hosts.host import Host
from ralph_check.probe.compare import Symptom
from ralph_check.probe.probe_report import HookReport, ProbeReport, Result
from ralph_check.probe.shapes import PLAIN_TURN
from ralph_check.vocabulary import Outcome


def rerun_command(report: ProbeReport, shapes: Sequence[str]) -> str:
    """The command that plays these shapes again, against the same hooks."""
    strict = ["--strict"] if report.strict else []
    return shlex.join(["ralph-check", "probe", *report.rerun, *strict, *(f"--shape={shape}" for shape in shapes), "-v"])


def decides(report: ProbeReport, result: Result) -> bool:
    """Whether a result is a miss that the verdict rests on."""
    return result.outcome in (Outcome.FAIL, Outcome.ERROR) and (report.strict or result.shape.required)


def causes(report: ProbeReport, hook: HookReport) -> list[list[Result]]:
    """Misses that share a cause: those with one remedy, or all of them where even the plain turn fails."""
    groups = defaultdict(list)
    plain = next((result.finding for result in hook.results if result.shape.name == PLAIN_TURN), None)
    for result in hook.results:
        finding = result.finding
        if finding.outcome in (Outcome.FAIL, Outcome.ERROR):
            like_plain = (
                plain
                and plain.outcome is Outcome.FAIL
                and not plain.remedy
                and finding.symptom in (plain.symptom, Symptom.LUCKY, Symptom.CRASHED)
            )
            remedy = remedy_for(result, bool(hook.dialects), report.host)
            cause = finding.happened if finding.outcome is Outcome.ERROR else remedy
            groups["" if like_plain else cause].append(result)
    return list(groups.values())


_FOR_A_NEIGHBOUR = (
    "Disable it while another hook runs a loop, or have it leave that loop's state alone and not send continue: false."
)


def remedy_for(result: Result, runs_a_loop: bool, host: Host) -> str:
    """A shape's own remedy speaks to the author of a loop hook, and does not fit every other."""
    shape = result.shape
    if runs_a_loop:
        return result.finding.remedy or shape.remedy
    if shape.other_hooks != "alone":
        return _FOR_A_NEIGHBOUR
    for_a_gate = f"Change the hook to {host.rules.letting_go}, or make its check pass, or disable it."
    return for_a_gate if shape.state.armed == "none" else shape.remedy


def remedy_to_show(report: ProbeReport, hook: HookReport, result: Result) -> str:
    """Only a failure has one for a reader, since an error says nothing against the hook."""
    return remedy_for(result, bool(hook.dialects), report.host) if result.outcome is Outcome.FAIL else ""
