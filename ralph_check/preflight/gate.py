"""The gate: probe, prompts and pre-flight together. It asks nothing and changes nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.ledger.store import open_ledger
from ralph_check.loop.adoption import earlier_loop
from ralph_check.preflight import checks
from ralph_check.preflight.draft import new_draft
from ralph_check.preflight.hook_checks import dialect_to_arm, hook_notes, lacking_settings, setting_notes
from ralph_check.preflight.notes import Note, Topic, first_failure
from ralph_check.preflight.prompt_checks import assembled, runs_under_test
from ralph_check.probe.results import ProbeReport
from ralph_check.probe.verdict import ReadinessCause, ReadinessConclusion, not_ready, probe_conclusion
from ralph_check.prompts.snapshots import snapshot_difference
from ralph_check.state.dialect import MARKDOWN, Dialect
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.project import Project
from ralph_check.system.settings import DEFAULT_MAX_ITERATIONS, Work
from ralph_check.vocabulary import Level, Readiness


class GateReport(NamedTuple):
    """What the probe and pre-flight found."""

    probe: ProbeReport
    notes: tuple[Note, ...]

    def conclusion(self) -> ReadinessConclusion:
        """The probe's verdict if that did not pass, and otherwise pre-flight's."""
        probed = probe_conclusion(self.probe)
        if probed.verdict is not Readiness.FAILS_CLOSED:
            return probed
        if failure := first_failure(self.notes):
            return not_ready(failure.text)
        return ReadinessConclusion(Readiness.READY, ReadinessCause.PREFLIGHT_PASSED)


def _run_notes(project: Project, name: str | None, work: Work, report: ProbeReport, dialect: Dialect) -> Iterator[Note]:
    prompt = assembled(project, work, name)
    if work.story is None:
        draft = new_draft(project, work)
        yield from checks.work_notes(project, draft)
        yield from checks.gate_notes(draft)
        yield from checks.readiness_notes(report.host, project, draft, dialect)
        with open_ledger(project.root) as ledger:
            earlier = earlier_loop(project, ledger, draft.file)
        if earlier:
            yield from checks.earlier_notes(earlier.status)
    problems = [*prompt.lint(report), snapshot_difference(project.root, prompt.name, prompt.text)]
    failures = [Note(Topic.PROMPT, Level.FAIL, problem) for problem in problems if problem]
    yield from failures or [Note(Topic.PROMPT, Level.OK, f"{prompt.name} passes its lint and matches its snapshot")]


def run_gate(project: Project, work: Work, report: ProbeReport, run_name: str | None) -> GateReport:
    """Check every run under test against a probe that has been made."""
    dialect, runs = dialect_to_arm(report) or MARKDOWN, runs_under_test(project, work, run_name)
    notes = list(hook_notes(project, report))
    for name, run in runs:
        cap = DEFAULT_MAX_ITERATIONS if run.max_iterations is None else run.max_iterations
        notes += setting_notes(lacking_settings(project, report, cap))
        try:
            notes += _run_notes(project, name, run, report, dialect)
        except UsageError:
            raise
        except RalphError as error:
            notes.append(Note(Topic.WORK, Level.FAIL, str(error)))
    notes += filter(None, [checks.ignore_note(project, dialect)])
    return GateReport(report, tuple(dict.fromkeys(notes)))
