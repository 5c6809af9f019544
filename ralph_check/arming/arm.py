"""From a plan or a request to an armed loop. No file of the user's is written until every question has its answer."""

import math
import os
from collections.abc import Iterable
from typing import NamedTuple

from ralph_check.arming import edits, questions
from ralph_check.arming.baseline import with_baseline
from ralph_check.arming.candidate import Candidate, save_draft, with_edit
from ralph_check.arming.earlier import find_earlier, next_iteration, require_uncontested
from ralph_check.arming.edits import PendingEdit
from ralph_check.arming.questions import Answers, Dialogue
from ralph_check.arming.state_text import placed, placeholder_values, session_id, state_text
from ralph_check.hosts.registry import default_host
from ralph_check.ledger.records import Run, Terms, new_run
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.adoption import Earlier
from ralph_check.loop.lifecycle import Lifecycle, NewStateFile, open_lifecycle
from ralph_check.loop.runner_lock import runner_is_alive
from ralph_check.loop.transitions import Command, Phase, refusal
from ralph_check.preflight import checks
from ralph_check.preflight.draft import Draft, new_draft, resumed_draft
from ralph_check.preflight.hook_checks import (
    NO_PLACE_FOR_A_PROMPT,
    dialect_to_arm,
    hook_notes,
    is_pausable,
    lacking_settings,
    needs_owner,
    setting_notes,
)
from ralph_check.preflight.notes import Note, Topic, first_failure
from ralph_check.preflight.prompt_checks import Prompt
from ralph_check.probe.results import ProbeReport
from ralph_check.probe.suite import ProbeOptions, Suite
from ralph_check.probe.verdict import ReadinessCause, ReadinessConclusion, not_ready, probe_conclusion
from ralph_check.prompts.lint import hazards_in
from ralph_check.prompts.loop_prompt import Brief
from ralph_check.prompts.snapshots import snapshot_difference, snapshot_path
from ralph_check.reports.sentences.readiness import readiness_reason
from ralph_check.runner.recovery import recover_last_runner
from ralph_check.state.dialect import USUAL_SIGNAL, Dialect, filled
from ralph_check.state.fields import Value
from ralph_check.state.file import path_of, states_on_disk
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import Level, Readiness, RunKind


class ArmOptions(NamedTuple):
    """How to arm, as the flags of the same names give it."""

    flags: frozenset[str] = frozenset()
    """The flags that answer questions, such as `--resume`."""
    yes: bool = False
    dry_run: bool = False
    allow_unsafe_hook: bool = False
    session_id: str | None = None
    stall_after: int | None = None
    run_name: str | None = None
    as_launched: bool = False
    """For `resume`: accept no drift since the earlier launch, and make no edit that it did not agree to."""
    baseline_seconds: float = math.inf
    probe: ProbeOptions = ProbeOptions()


class Armed(NamedTuple):
    """What came of `arm`. The state file's path and text, and the prompt, are there once pre-flight has passed."""

    conclusion: ReadinessConclusion
    notes: tuple[Note, ...]
    launched: bool = False
    state_file: str = ""
    state: str = ""
    prompt: str = ""


class _RefusedError(Exception):
    """Pre-flight says no."""

    def __init__(self, conclusion: ReadinessConclusion) -> None:
        self.conclusion = conclusion


class _Arming:
    def __init__(self, project: Project, work: Work, options: ArmOptions, dialogue: Dialogue) -> None:
        self.project, self.work, self.options, self.dialogue = project, work, options, dialogue
        self.host = default_host()
        self.answers = Answers(options.flags, options.yes or options.dry_run, dialogue)
        self.session = session_id(self.host, options.session_id)
        self.notes: list[Note] = []
        self.edits: list[PendingEdit] = []
        self.on_disk = states_on_disk(project.root)
        self.resumes: Earlier | None = None
        self.placeholders: dict[str, Value] = {}

    def tell(self, notes: Iterable[Note], may_refuse: bool = False) -> None:
        told = list(notes)
        self.notes += told
        for note in told:
            self.dialogue.note(note)
        if may_refuse and (failure := first_failure(told)):
            raise _RefusedError(not_ready(failure.text))

    def look_at_current_run(self) -> None:
        if runner_is_alive(self.project.root):
            raise _RefusedError(not_ready(str(refusal(Phase.RUNNER_ALIVE, Command.ARM))))
        with open_ledger(self.project.root) as ledger:
            lifecycle = Lifecycle(self.project, ledger)
            if not self.options.dry_run:
                lifecycle.catch_up()
            phase = lifecycle.survey().phase
        self.tell(Note(Topic.EARLIER_RUN, Level.WARN, warning) for warning in lifecycle.warnings)
        if phase is Phase.RUNNER_GONE:
            if "--resume" in self.options.flags:
                raise RalphError("the run to resume is the runner's, and not a loop", "use ralph-check resume")
            interrupted = (
                "ralph-check run was interrupted here; arming ends that run, and takes back its unverified marks"
            )
            self.tell([Note(Topic.EARLIER_RUN, Level.WARN, interrupted)])

    def choose_whether_to_resume(self) -> None:
        must_resume = "--resume" in self.options.flags
        try:
            earlier = find_earlier(self.project, self.work)
        except RalphError:
            # An unreadable state file or plan has its own question or message further on.
            if must_resume:
                raise
            return
        if earlier is None:
            if must_resume:
                raise refusal(Phase.NO_RUN, Command.RESUME)
            return
        status = earlier.status
        self.tell(checks.earlier_notes(status))
        if not must_resume and (status.run.is_finished or self.answers.to(questions.EARLIER_RUN) == "fresh"):
            return
        with open_ledger(self.project.root) as ledger:
            earlier.require_adoptable(ledger, self.session)
        if "--replace" not in self.options.flags:
            require_uncontested(status, self.session)
        self.answers.inherit(status.run.terms.consents, silence_is_no=self.options.as_launched and status.run.is_ours)
        self.resumes = earlier

    def first_iteration(self) -> int:
        return next_iteration(self.resumes.status) if self.resumes else 1

    def draft(self) -> Draft:
        try:
            if self.resumes:
                draft = resumed_draft(self.project, self.work, self.resumes.status.run.terms)
            else:
                draft = new_draft(self.project, self.work)
        except UsageError:
            raise
        except RalphError as error:
            raise _RefusedError(not_ready(str(error))) from error
        cap = draft.brief.max_iterations
        if 0 < cap < self.first_iteration():
            raise _RefusedError(not_ready(f"the earlier run has used its {cap} iterations; raise --max-iterations"))
        self.tell(checks.work_notes(self.project, draft), may_refuse=True)
        self.tell(checks.gate_notes(draft))
        gated = checks.gated_stories(draft)
        if gated and draft.plan and checks.can_clear_gates(draft) and self.answers.to(questions.PLAN_GATES) == "yes":
            self.edits.append(edits.clearing_gates(draft.plan.path, gated))
        return draft

    def hooks(self) -> tuple[str, ...]:
        if self.resumes and not self.options.probe.hooks:
            return tuple(self.resumes.status.run.terms.hooks)
        return self.options.probe.hooks

    def probe(self, brief: Brief) -> ProbeReport:
        """Play what decides, and the shapes that this run's notes depend on."""
        options = self.options.probe._replace(hooks=self.hooks())
        also = {"paused", "blank_session", *(hazard.shape for hazard in hazards_in(brief.request, brief.phrase))}
        with Suite(self.project, options) as suite:
            cases = [case for case in suite.cases if options.strict or case.shape.required or case.shape.name in also]
            report = suite.run(cases, self.dialogue.progress)._replace(partial=False)
        lacking = lacking_settings(self.project, report, brief.max_iterations) if report.loop_hooks else []
        self.tell(setting_notes(lacking))
        if lacking and self.answers.to(questions.CLIENT_SETTINGS) == "yes":
            self.edits.append(edits.adding_settings(self.host, self.project.root, lacking))
            if any(setting.pins_folder for setting in lacking):
                return report.once_pinned()
        return report

    def accept_hook(self, report: ProbeReport) -> Dialect:
        conclusion, notes = probe_conclusion(report), list(hook_notes(self.project, report))
        if conclusion.verdict is Readiness.FAILS_CLOSED:
            self.tell(
                [Note(Topic.HOOK, Level.OK, f"{', '.join(conclusion.names)} passed every required shape"), *notes]
            )
            if failure := first_failure(notes):
                conclusion = not_ready(failure.text)
        else:
            self.dialogue.probed(report)
            self.tell([Note(Topic.HOOK, Level.FAIL, readiness_reason(conclusion)), *notes])
        if conclusion.verdict is not Readiness.FAILS_CLOSED and not self.options.allow_unsafe_hook:
            raise _RefusedError(conclusion._replace(may_override=True))
        dialect = dialect_to_arm(report)
        if dialect is None:
            raise _RefusedError(not_ready(f"{NO_PLACE_FOR_A_PROMPT}; run ralph-check install"))
        root = self.project.root
        self.placeholders = placeholder_values(dialect, self.host, root, self.session, needs_owner(report, dialect))
        dialect = placed(dialect, self.placeholders)
        # Until now, nothing said that a loop could be armed in this file.
        if os.path.isfile(path := path_of(root, dialect.file)) and path not in self.on_disk:
            self.on_disk[path] = read_tail(path, 8 * MEGABYTE)
        return dialect

    def offer_to_ignore(self, dialect: Dialect) -> None:
        note = checks.ignore_note(self.project, dialect)
        if note is None:
            return
        self.tell([note._replace(level=Level.WARN)])
        if note.topic is Topic.IGNORE and self.answers.to(questions.IGNORE) == "yes":
            self.edits.append(edits.ignoring(self.project.root, dialect.file))

    def check_prompt(self, brief: Brief, report: ProbeReport) -> str:
        prompt = Prompt.of(self.options.run_name or brief.scope.mode, brief)
        level = Level.WARN if self.options.allow_unsafe_hook and not prompt.problems else Level.FAIL
        self.tell([Note(Topic.PROMPT, level, problem) for problem in prompt.lint(report)], may_refuse=True)
        if snapshot_path(self.project.root, prompt.name).exists():
            as_snapshot = Prompt.of(prompt.name, brief._replace(resumed=False, signal=USUAL_SIGNAL)).text
            if difference := snapshot_difference(self.project.root, prompt.name, as_snapshot):
                self.tell([Note(Topic.PROMPT, Level.WARN, difference)])
        return prompt.text

    def offer_to_replace(self) -> None:
        own = self.resumes.status.state_file if self.resumes else None
        others = {path: content for path, content in self.on_disk.items() if not own or path != own.path}
        for path, content in others.items():
            self.dialogue.show(f"A state file is already there, in {path}", content.decode(errors="replace"))
        if others and self.answers.to(questions.REPLACE) == "no" and not self.answers.missing:
            level = Level.WARN if self.options.dry_run else Level.FAIL
            text = f"a loop is already armed in {min(others)}; pass --replace, or cancel it first"
            self.tell([Note(Topic.STATE, level, text)], may_refuse=True)

    def earlier_launch(self) -> Run | None:
        """The run that is being resumed, if it is one that we launched."""
        return self.resumes.status.run if self.resumes and self.resumes.status.run.is_ours else None

    def stall_after(self) -> int:
        if self.options.stall_after is not None:
            return self.options.stall_after
        if earlier := self.earlier_launch():
            return earlier.terms.stall_after
        return self.project.settings.stall_after

    def candidate(self, draft: Draft, dialect: Dialect, report: ProbeReport, prompt: str) -> Candidate:
        brief, settings, earlier = draft.brief, self.project.settings, self.earlier_launch()
        terms = Terms(
            scope=brief.scope,
            plan_format=draft.file.format.name if draft.file else "",
            plan_path=self.project.shown(draft.file.path) if draft.file else "",
            request=brief.request,
            phrase=brief.phrase,
            verify=brief.verify,
            verify_timeout=settings.verify_timeout,
            max_iterations=brief.max_iterations,
            stall_after=self.stall_after(),
            on_end=settings.on_end,
            state_file=dialect.file,
            hooks=self.hooks(),
            pausable=is_pausable(report, dialect),
            evidence=brief.evidence,
            consents=self.answers.consents(),
            unknown=earlier.terms.unknown if earlier else {},
        )
        run = new_run(RunKind.LOOP, terms, self.session)
        prompt = "\n\n".join(filter(None, [prompt, dialect.announcement]))
        return Candidate(
            run, state_text(dialect, run, prompt, self.first_iteration(), self.placeholders), prompt, dialect
        )

    def launch(self, draft: Draft, candidate: Candidate) -> ReadinessConclusion:
        self.tell(Note(Topic.EARLIER_RUN, Level.WARN, text) for text in recover_last_runner(self.project))
        for edit in self.edits:
            edit.apply()
            self.tell(edit.notes)
        # After our own edits, which are not the agent's work. The plan is read again, since putting a killed
        # runner's work in order may have taken marks back.
        run = with_baseline(
            self.project,
            candidate.run,
            draft.file.read() if draft.file else None,
            self.earlier_launch(),
            accepts_drift=not self.options.as_launched,
            seconds=self.options.baseline_seconds,
            tell=self.tell,
        )
        with open_lifecycle(self.project, create=True) as lifecycle:
            lifecycle.launch(run, NewStateFile(candidate.state_text, self.on_disk, candidate.dialect), self.resumes)
        self.tell(Note(Topic.EARLIER_RUN, Level.WARN, warning) for warning in lifecycle.warnings)
        if self.session:
            return ReadinessConclusion(Readiness.READY, ReadinessCause.ARMED_FOR_SESSION, detail=self.session)
        start = self.host.start_command(run.terms.state_file)
        return ReadinessConclusion(Readiness.READY, ReadinessCause.ARMED, detail=start)

    def arm(self) -> Armed:
        self.look_at_current_run()
        self.choose_whether_to_resume()
        draft = self.draft()
        report = self.probe(draft.brief)
        dialect = self.accept_hook(report)
        signal = filled(dialect.signal, self.placeholders) or USUAL_SIGNAL
        draft = draft._replace(
            brief=draft.brief._replace(signal=signal, phrase=dialect.fixed_phrase or draft.brief.phrase)
        )
        self.tell(checks.readiness_notes(self.host, self.project, draft, dialect))
        self.offer_to_ignore(dialect)
        prompt = self.check_prompt(draft.brief, report)
        self.offer_to_replace()
        candidate = self.candidate(draft, dialect, report, prompt)
        if not self.answers.missing:
            self.dialogue.show(f"The state file, {dialect.file}", candidate.state_text)
        choice = self.answers.to(questions.LAUNCH)
        if self.answers.missing:
            flags = "; ".join(self.answers.missing)
            raise RalphError("there is no terminal to ask on", f"pass {flags} (--yes takes the safe answers)")
        launched = False
        if self.options.dry_run:
            conclusion = ReadinessConclusion(Readiness.READY, ReadinessCause.DRY_RUN)
        elif choice == "draft":
            saved = save_draft(self.project, candidate.state_text)
            conclusion = ReadinessConclusion(Readiness.READY, ReadinessCause.DRAFT_SAVED, detail=saved)
        else:
            if choice == "edit":
                text = self.dialogue.edit(candidate.state_text) or candidate.state_text
                candidate = with_edit(self.project, candidate, text, report)
            conclusion, launched = self.launch(draft, candidate), True
        return Armed(
            conclusion,
            tuple(self.notes),
            launched=launched,
            state_file=dialect.file,
            state=candidate.state_text,
            prompt=candidate.prompt,
        )


def arm(project: Project, work: Work, options: ArmOptions, dialogue: Dialogue) -> Armed:
    """Run pre-flight, and arm the loop if it passes. A refusal is a result; bad usage raises RalphError."""
    arming = _Arming(project, work, options, dialogue)
    try:
        return arming.arm()
    except _RefusedError as refused:
        return Armed(refused.conclusion, tuple(arming.notes))
