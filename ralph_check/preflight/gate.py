"""The gate: probe, prompts and pre-flight together. It asks nothing and changes nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.ledger.store import open_ledger
from ralph_check.loop.adoption import earlier_loop
from ralph_check.preflight import checks
from ralph_check.preflight.checks import Note
from ralph_check.preflight.draft import DEFAULT_MAX_ITERATIONS, new_draft
from ralph_check.preflight.prompt_checks import assembled, runs_under_test
from ralph_check.probe.results import ProbeReport
from ralph_check.prompts.snapshots import snapshot_difference
from ralph_check.protocol.state import MARKDOWN, Layout
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work


class GateReport(NamedTuple):
    probe: ProbeReport
    notes: tuple[Note, ...]

    def conclusion(self) -> tuple[str, str]:
        verdict, action = self.probe.conclusion()
        failures = [note for note in self.notes if note.level == "fail"]
        if verdict != "fails_closed":
            return verdict, action
        if failures:
            return "not_ready", failures[0].text.partition("\n")[0]
        return "ready", "arm the loop with ralph-check arm"


def _run_notes(project: Project, name: str | None, work: Work, report: ProbeReport, layout: Layout) -> Iterator[Note]:
    prompt = assembled(project, work, name)
    if work.story is None:
        draft = new_draft(project, work)
        yield from checks.work_notes(project, draft)
        yield from checks.gate_notes(draft)
        yield from checks.readiness_notes(project, draft, layout)
        with open_ledger(project.root) as ledger:
            earlier = earlier_loop(project, ledger, draft.file)
        yield from checks.earlier_notes(earlier.status) if earlier else ()
    problems = [*prompt.lint(report), snapshot_difference(project.root, prompt.name, prompt.text)]
    failures = [Note("prompt", "fail", problem) for problem in problems if problem]
    yield from failures or [Note("prompt", "ok", f"{prompt.name} passes its lint and matches its snapshot")]


def run_gate(project: Project, work: Work, report: ProbeReport, run_name: str | None) -> GateReport:
    layout, runs = checks.layout_for(report) or MARKDOWN, runs_under_test(project, work, run_name)
    notes = list(checks.hook_notes(project, report))
    for name, run in runs:
        cap = DEFAULT_MAX_ITERATIONS if run.max_iterations is None else run.max_iterations
        notes += checks.client_notes(checks.wanted_client_env(project, report, cap))
        try:
            notes += _run_notes(project, name, run, report, layout)
        except UsageError:
            raise
        except RalphError as error:
            notes.append(Note("work", "fail", str(error)))
    notes += filter(None, [checks.ignore_note(project, layout)])
    return GateReport(report, tuple(dict.fromkeys(notes)))
