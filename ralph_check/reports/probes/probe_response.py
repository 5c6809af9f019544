"""The responses of the probe and the gate, with their JSON, for both front ends."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ralph_check.hosts.host import Host
from ralph_check.preflight.notes import Note
from ralph_check.probe.probe_report import HookReport, ProbeReport, Result
from ralph_check.probe.shapes import EXPECTATIONS
from ralph_check.probe.verdict import ReadinessConclusion, probe_conclusion, readiness_action
from ralph_check.reports.probes.probe_causes import remedy_for, rerun_command
from ralph_check.reports.probes.probe_page import probe_page
from ralph_check.reports.probes.probe_text import gate_text, probe_text
from ralph_check.reports.response import Response
from ralph_check.state.dialect_files import DIALECTS_FOLDER, dialect_table, save_dialect
from ralph_check.system.documents import JsonObject
from ralph_check.system.files import write_atomic
from ralph_check.system.project import Project
from ralph_check.vocabulary import Outcome, Readiness

if TYPE_CHECKING:
    from ralph_check.preflight.gate import GateReport

_EXIT_CODES = {
    Readiness.FAILS_CLOSED: 0,
    Readiness.READY: 0,
    Readiness.COULD_NOT_RUN: 1,
    Readiness.NO_HOOK: 2,
    Readiness.FAILS_OPEN: 3,
    Readiness.TRAPS: 3,
    Readiness.NOT_READY: 3,
}
# The values of the key `role` are fixed, so the finer roles are told apart under `part`.
_BROAD_ROLES = {"stateless": "loop", "not_judged": "not_replayed"}


def _result_document(report: ProbeReport, hook: HookReport, result: Result) -> JsonObject:
    shape, finding = result.shape, result.finding
    document: JsonObject = {
        "shape": shape.name,
        "kind": shape.kind,
        "required": shape.required,
        "outcome": result.outcome,
        "dialect": finding.dialect,
        "happened": finding.happened,
        "seconds": round(result.replayed.seconds, 4),
    }
    if result.outcome in (Outcome.FAIL, Outcome.ERROR):
        document |= {
            "symptom": finding.symptom or "",
            "sent": shape.sent,
            "expected": EXPECTATIONS[shape.expect],
            "remedy": remedy_for(result, bool(hook.dialects), report.host),
            "source": shape.source,
            "rerun": rerun_command(report, [shape.name]),
            "payload": finding.payload,
            "stdout": finding.stdout,
            "stderr": finding.stderr,
        }
    if result.live:
        document |= {"replay": result.replayed.outcome, "live": result.live.outcome, "disagrees": result.disagrees}
    return document


def _hook_document(report: ProbeReport, each: HookReport) -> JsonObject:
    return {
        "name": each.hook.name,
        "host": report.host.key,
        "source": each.hook.source,
        "command": each.hook.command_line,
        "role": _BROAD_ROLES.get(each.role, each.role),
        "part": each.role,
        "note": each.note,
        "dialects": [dialect.name for dialect in each.dialects],
        "learnt": {"from": each.learnt_from, **dialect_table(each.dialects[0])} if each.learnt_from else None,
        "results": [_result_document(report, each, result) for result in each.results],
    }


def probe_document(report: ProbeReport) -> JsonObject:
    """The keys of `probe`, `gate` and `install`."""
    return {
        "host": report.host.key,
        "other_hosts": [{"host": host.key, "hooks": names} for host, names in report.elsewhere],
        "hooks": [_hook_document(report, each) for each in report.hooks],
        "warnings": report.warnings,
        "strict": report.strict,
        "partial": report.partial,
        "confinement": report.confinement.sandbox,
        "client_version": report.client_version,
        "seconds": round(report.seconds, 3),
        "replay_seconds": round(report.replay_seconds, 3),
    }


def notes_document(notes: Iterable[Note]) -> JsonObject:
    """Pre-flight's notes, for `gate` and `arm`."""
    return {"checks": [note._asdict() for note in notes]}


def readiness_response(conclusion: ReadinessConclusion, text: str, fields: JsonObject) -> Response:
    """A response with the exit codes of the probe, the gate and `arm`."""
    return Response(conclusion.verdict, readiness_action(conclusion), _EXIT_CODES[conclusion.verdict], text, fields)


def _for_all_hosts(responses: Mapping[Host, Response]) -> Response:
    """One response out of each host's own. The worst decides, and the lists of their JSON are joined."""
    host, worst = max(responses.items(), key=lambda pair: pair[1].exit_code)
    if len(responses) == 1:
        return worst
    fields = dict(worst.fields or {})
    for key in fields.keys() & {"hooks", "warnings", "checks"}:
        fields[key] = [item for each in responses.values() for item in (each.fields or {})[key]]
    fields["hosts"] = [
        {"host": each.key, "verdict": response.verdict, "action": response.action}
        for each, response in responses.items()
    ]
    parts = (
        "\n".join(filter(None, [f"== {each.name}", response.text, f"{response.verdict}: {response.action}"]))
        for each, response in responses.items()
    )
    action = f"under {host.name}, {worst.action}"
    if not worst.exit_code:
        action = f"the verdict is the same under {' and '.join(each.name for each in responses)}; see each above"
    return worst._replace(action=action, text="\n\n".join(parts) + "\n", fields=fields)


def probe_response(reports: Sequence[ProbeReport], verbose: bool, html: str | None) -> Response:
    """The probe's response, from a report for each host. The page is written too, if `html` names a file."""
    if html:
        write_atomic(html, probe_page(*reports))
    return _for_all_hosts(
        {
            each.host: readiness_response(probe_conclusion(each), probe_text(each, verbose), probe_document(each))
            for each in reports
        }
    )


def with_saved_dialects(response: Response, reports: Sequence[ProbeReport], project: Project, folder: Path) -> Response:
    """Write what the probe learnt into `folder`, and say so in its response."""
    learnt = {hook.dialects[0].name: hook.dialects[0] for each in reports for hook in each.hooks if hook.learnt_from}
    saved = [project.shown(save_dialect(dialect, folder)) for dialect in learnt.values()]
    said = f"saved: {', '.join(saved)}" if saved else "saved: nothing, since no dialect had to be learnt"
    if saved and folder not in (project.root / each for each in (DIALECTS_FOLDER, *project.settings.dialects)):
        said += "; to have them used, add that folder to the setting dialects"
    return response._replace(
        text=f"{response.text}\n{said}".lstrip(), fields={**(response.fields or {}), "saved": saved}
    )


def _one_gate(gate: "GateReport", verbose: bool) -> Response:
    fields = probe_document(gate.probe) | notes_document(gate.notes)
    return readiness_response(gate.conclusion(), gate_text(gate.probe, gate.notes, verbose), fields)


def gate_response(gates: Sequence["GateReport"], verbose: bool) -> Response:
    """The gate's response for each host: the probe's, with the pre-flight notes."""
    return _for_all_hosts({gate.probe.host: _one_gate(gate, verbose) for gate in gates})
