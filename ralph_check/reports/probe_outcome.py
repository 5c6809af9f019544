"""The probe's and the gate's outcomes, for both front ends."""

from ralph_check.preflight.gate import GateReport
from ralph_check.probe.results import EXIT_CODES, ProbeReport
from ralph_check.reports.documents import notes_document, probe_document
from ralph_check.reports.outcome import Outcome
from ralph_check.reports.probe_page import probe_page
from ralph_check.reports.probe_text import gate_text, probe_text
from ralph_check.system.files import write_atomic


def probe_outcome(report: ProbeReport, verbose: bool, html: str | None) -> Outcome:
    if html:
        write_atomic(html, probe_page(report))
    verdict, action = report.conclusion()
    return Outcome(verdict, action, EXIT_CODES[verdict], probe_text(report, verbose), probe_document(report))


def gate_outcome(gate: GateReport, verbose: bool) -> Outcome:
    verdict, action = gate.conclusion()
    fields = probe_document(gate.probe) | notes_document(gate.notes)
    return Outcome(verdict, action, EXIT_CODES[verdict], gate_text(gate.probe, gate.notes, verbose), fields)
