"""The gate: probe, prompts and pre-flight together. It asks nothing and changes nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.hosts.host import Host
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.run_terms import evidence_terms
from ralph_check.loop.runs.adoption import earlier_loop
from ralph_check.preflight import checks, git_checks
from ralph_check.preflight.draft import Draft, new_draft
from ralph_check.preflight.hook_checks import dialect_to_arm, hook_notes, lacking_settings, session_notes, setting_notes
from ralph_check.preflight.notes import Note, Topic, first_failure
from ralph_check.preflight.permission_checks import missing_rules_note, obstacle_notes, prompt_steps, rehearsal_notes
from ralph_check.preflight.prompt_checks import (
    accepting_command,
    assembled,
    hook_among,
    reviewers_prompt,
    runs_under_test,
)
from ralph_check.probe.probe_report import ProbeReport
from ralph_check.probe.suite import ProbeOptions
from ralph_check.probe.verdict import ReadinessCause, ReadinessConclusion, not_ready, probe_conclusion
from ralph_check.state.dialect import MARKDOWN
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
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
        return ReadinessConclusion(Readiness.READY, ReadinessCause.PREFLIGHT_PASSED, host_flag=self.probe.host_flag)


def _loop_notes(project: Project, draft: Draft, host: Host, options: ProbeOptions) -> Iterator[Note]:
    yield from checks.work_notes(project, draft)
    if wrong := git_checks.wrong_branch(host, project, draft.plan):
        yield wrong.note
    yield from checks.gate_notes(draft)
    yield from checks.readiness_notes(project, draft)
    permissions = host.permissions(project.root, prompt_steps(project, draft), "")
    if permissions.missing and host.local_settings:
        yield missing_rules_note(host.local_settings, permissions)
    yield from obstacle_notes(permissions)
    yield from rehearsal_notes(host, project, draft, options)
    with open_ledger(project.root) as ledger:
        earlier = earlier_loop(project, ledger, draft.file)
    if earlier:
        yield from checks.earlier_notes(earlier.status)


def _run_notes(
    project: Project, name: str | None, work: Work, report: ProbeReport, options: ProbeOptions
) -> Iterator[Note]:
    hook = hook_among(each.hook for each in report.hooks)
    prompts = [assembled(project, work, name, hook), *reviewers_prompt(project, [work])]
    if work.story is None:
        yield from _loop_notes(project, new_draft(project, work).under(hook), report.host, options)
    else:
        yield from checks.reviewer_notes(project, evidence_terms(project.settings, work, None))
    for prompt in prompts:
        difference = prompt.difference(project.root, accepting_command(project, name, work, options.hooks))
        failures = [Note(Topic.PROMPT, Level.FAIL, each) for each in (*prompt.lint(report), difference) if each]
        yield from failures or [Note(Topic.PROMPT, Level.OK, f"{prompt.name} passes its lint and matches its snapshot")]


def run_gate(
    project: Project, work: Work, report: ProbeReport, run_name: str | None, options: ProbeOptions
) -> GateReport:
    """Check every run under test against a probe that has been made with these `options`."""
    dialect, runs = dialect_to_arm(report) or MARKDOWN, runs_under_test(project, work, run_name)
    notes = list(hook_notes(project, report))
    for name, run in runs:
        notes += setting_notes(lacking_settings(project, report, run.cap))
        try:
            notes += _run_notes(project, name, run, report, options)
        except UsageError:
            raise
        except RalphError as error:
            notes.append(Note(Topic.WORK, Level.FAIL, str(error)))
    notes += session_notes(report.host, report.host.sessions.session_here())
    notes += filter(None, [git_checks.ignore_note(project, dialect)])
    notes += git_checks.tracked_settings_notes(report.host, project)
    notes += git_checks.unignored_settings_notes(report.host, project)
    return GateReport(report, tuple(dict.fromkeys(notes)))
