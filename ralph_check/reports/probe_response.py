"""The responses of the probe and the gate, for both front ends."""

from pathlib import Path

from ralph_check.preflight.gate import GateReport
from ralph_check.probe.results import ProbeReport
from ralph_check.probe.verdict import ReadinessConclusion, probe_conclusion
from ralph_check.reports.documents import JsonObject, notes_document, probe_document
from ralph_check.reports.probe_page import probe_page
from ralph_check.reports.probe_text import gate_text, probe_text
from ralph_check.reports.response import Response
from ralph_check.reports.sentences.readiness import readiness_action
from ralph_check.state.dialect_files import DIALECTS_FOLDER, save_dialect
from ralph_check.system.files import write_atomic
from ralph_check.system.project import Project
from ralph_check.vocabulary import Readiness

_EXIT_CODES = {
    Readiness.FAILS_CLOSED: 0,
    Readiness.READY: 0,
    Readiness.COULD_NOT_RUN: 1,
    Readiness.NO_HOOK: 2,
    Readiness.FAILS_OPEN: 3,
    Readiness.TRAPS: 3,
    Readiness.NOT_READY: 3,
}


def readiness_response(conclusion: ReadinessConclusion, text: str, fields: JsonObject) -> Response:
    """A response with the exit codes of the probe, the gate and `arm`."""
    return Response(conclusion.verdict, readiness_action(conclusion), _EXIT_CODES[conclusion.verdict], text, fields)


def probe_response(report: ProbeReport, verbose: bool, html: str | None) -> Response:
    """The probe's response. The page is written too, if `html` names a file."""
    if html:
        write_atomic(html, probe_page(report))
    return readiness_response(probe_conclusion(report), probe_text(report, verbose), probe_document(report))


def with_saved_dialects(response: Response, report: ProbeReport, project: Project, folder: Path) -> Response:
    """Write what the probe learnt into `folder`, and say so in its response."""
    saved = [project.shown(save_dialect(hook.dialects[0], folder)) for hook in report.hooks if hook.learnt_from]
    said = f"saved: {', '.join(saved)}" if saved else "saved: nothing, since no dialect had to be learnt"
    if saved and folder not in (project.root / each for each in (DIALECTS_FOLDER, *project.settings.dialects)):
        said += "; name that folder under dialects in the settings"
    return response._replace(
        text=f"{response.text}\n{said}".lstrip(), fields={**(response.fields or {}), "saved": saved}
    )


def gate_response(gate: GateReport, verbose: bool) -> Response:
    """The gate's response: the probe's, with the pre-flight notes."""
    fields = probe_document(gate.probe) | notes_document(gate.notes)
    return readiness_response(gate.conclusion(), gate_text(gate.probe, gate.notes, verbose), fields)
