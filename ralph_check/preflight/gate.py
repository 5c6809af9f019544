"""The gate: probe, prompts and pre-flight together. It asks nothing and changes nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.hosts.host import Host
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.cap import default_cap, iterations_needed
from ralph_check.loop.run_terms import evidence_terms
from ralph_check.loop.runs.adoption import earlier_loop
from ralph_check.loop.runs.survey import survey
from ralph_check.preflight import checks, git_checks
from ralph_check.preflight.draft import Draft, named_run, new_draft
from ralph_check.preflight.hook_checks import dialect_to_arm, hook_notes, lacking_settings, session_notes, setting_notes
from ralph_check.preflight.notes import Note, Topic, first_failure
from ralph_check.preflight.permission_checks import missing_rules_note, obstacle_notes, prompt_steps, rehearsal_notes
from ralph_check.preflight.prompt_checks import (
    NamedRun,
    Prompt,
    hook_among,
    reviewers_prompt,
    runners_prompt,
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
    yield from checks.plan_gate_notes(draft)
    yield from checks.readiness_notes(project, draft)
    permissions = host.permissions(project.root, prompt_steps(project, draft), "")
    if permissions.missing and host.local_settings:
        yield missing_rules_note(host.local_settings, permissions)
    yield from obstacle_notes(permissions)
    yield from rehearsal_notes(host, project, draft, options)
    with open_ledger(project.root) as ledger:
        earlier = earlier_loop(project, ledger, survey(project, ledger), draft.file)
    if earlier:
        yield from checks.earlier_notes(earlier.status)


def _run_notes(project: Project, run: NamedRun, report: ProbeReport, options: ProbeOptions) -> Iterator[Note]:
    if run.work.story is None:
        draft = new_draft(project, run.work).under(hook_among(each.hook for each in report.hooks))
        cap = run.work.cap
        if run.work.max_iterations is None:
            cap = default_cap(cap, iterations_needed(draft.plan, draft.brief.scope))
        yield from setting_notes(lacking_settings(project, report, cap))
        yield from _loop_notes(project, draft, report.host, options)
        own_prompt = Prompt.of_loop(run, draft.brief)
    else:
        own_prompt = runners_prompt(project, run, run.work.story)
        yield from checks.reviewer_notes(project, evidence_terms(project.settings, run.work, None))
    for prompt in [own_prompt, *reviewers_prompt(project, [run])]:
        problems = prompt.lint(report) + prompt.snapshot_problems(project, options.hooks)
        yield from (Note(Topic.PROMPT, Level.FAIL, each) for each in problems)
        if not problems:
            yield Note(Topic.PROMPT, Level.OK, f"{prompt.name} passes its lint and matches its snapshot")


def run_gate(
    project: Project, work: Work, report: ProbeReport, run_name: str | None, options: ProbeOptions
) -> GateReport:
    """Check every run under test against a probe that has been made with these `options`."""
    # `--reviewer ''` is for a machine that lacks the reviewer's program. The loop that it gates still has a reviewer,
    # and so have the snapshots of its prompts.
    lacks_reviewer = work.reviewer == ""
    if lacks_reviewer:
        work = work._replace(reviewer=named_run(project, run_name, Work()).reviewer)
    notes = list(hook_notes(project, report))
    for run in runs_under_test(project, work, run_name):
        try:
            notes += _run_notes(project, run, report, options)
        except UsageError:
            raise
        except RalphError as error:
            notes += setting_notes(lacking_settings(project, report, run.work.cap))
            notes.append(Note(Topic.WORK, Level.FAIL, str(error)))
    if lacks_reviewer:
        notes = [note for note in notes if note.topic is not Topic.REVIEWER]
    notes += session_notes(report.host, report.host.sessions.id_here())
    notes += filter(None, [git_checks.ignore_note(project, dialect_to_arm(report) or MARKDOWN)])
    notes += git_checks.tracked_settings_notes(report.host, project)
    notes += git_checks.unignored_settings_notes(report.host, project)
    return GateReport(report, tuple(dict.fromkeys(notes)))
