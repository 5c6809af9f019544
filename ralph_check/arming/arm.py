"""From a plan or a request to an armed loop. No file of the user's is written until every question has its answer."""

import math
import os
import time
from typing import NamedTuple

from ralph_check.arming import questions
from ralph_check.arming.baseline_notes import with_baseline
from ralph_check.arming.candidate import Candidate, save_draft, with_edit
from ralph_check.arming.offers import Offers
from ralph_check.arming.previous_run import find_earlier, next_iteration, require_uncontested
from ralph_check.arming.questions import Answers, Dialogue, PreflightNotes, RefusedError
from ralph_check.arming.state_text import placed, placeholder_values, session_id, state_text
from ralph_check.hosts.registry import chosen_host
from ralph_check.ledger.records import Run, Terms, new_run, scope_text
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.cap import cap_warnings, default_cap, iterations_needed
from ralph_check.loop.runs.adoption import Earlier
from ralph_check.loop.runs.lifecycle import Lifecycle, NewStateFile, open_lifecycle
from ralph_check.loop.runs.runner_lock import runner_is_alive
from ralph_check.loop.runs.status import Status
from ralph_check.loop.runs.survey import Survey, survey
from ralph_check.loop.runs.transitions import Command, Phase, refusal
from ralph_check.preflight import checks
from ralph_check.preflight.draft import Draft, new_draft, resumed_draft
from ralph_check.preflight.hook_checks import (
    NO_PLACE_FOR_A_PROMPT,
    dialect_to_arm,
    hook_notes,
    is_pausable,
    lacking_settings,
    needs_owner,
    session_notes,
)
from ralph_check.preflight.notes import Note, Topic, first_failure
from ralph_check.preflight.permission_checks import rehearsal_notes
from ralph_check.preflight.prompt_checks import NamedRun, Prompt, hook_among
from ralph_check.probe.probe_report import ProbeReport
from ralph_check.probe.shapes import LONG_REASON
from ralph_check.probe.suite import ProbeOptions, Suite
from ralph_check.probe.verdict import ReadinessCause, ReadinessConclusion, not_ready, probe_conclusion, readiness_reason
from ralph_check.prompts.lint import hazards_in
from ralph_check.prompts.loop_prompt import Brief
from ralph_check.prompts.snapshots import snapshot_path
from ralph_check.runner.recovery import recover_last_runner
from ralph_check.state.dialect import USUAL_SIGNAL, Dialect, filled
from ralph_check.state.fields import Value
from ralph_check.state.file import path_of, states_on_disk
from ralph_check.system.client_process import client_process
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
    """For `resume`: make no edit that the earlier launch did not agree to."""
    is_typed: bool = False
    """A person typed the slash command, so this is not the session's agent at work."""
    baseline_seconds: float = math.inf
    permission_mode: str = ""
    """That of the session which will run the loop, if it is known."""
    probe: ProbeOptions = ProbeOptions()


class Armed(NamedTuple):
    """What came of `arm`. The state file's path and text, and the prompt, are there once pre-flight has passed."""

    conclusion: ReadinessConclusion
    notes: tuple[Note, ...]
    launched: bool = False
    state_file: str = ""
    state: str = ""
    prompt: str = ""
    scope: str = ""
    """What the loop is over, in words."""


class _Arming:
    def __init__(self, project: Project, work: Work, options: ArmOptions, dialogue: Dialogue) -> None:
        self.project, self.work, self.options, self.dialogue = project, work, options, dialogue
        self.host, self.started = chosen_host(project, options.probe.host), time.monotonic()
        self.answers = Answers(options.flags, options.yes or options.dry_run, dialogue)
        self.session = session_id(self.host, options.session_id)
        self.preflight = PreflightNotes(dialogue)
        self.tell = self.preflight.tell
        self.offers = Offers(project, self.host, self.answers, self.preflight, options.dry_run)
        self.on_disk = states_on_disk(project.root)
        self.resumes: Earlier | None = None
        self.left_behind: Status | None = None
        """The earlier run, if it could be resumed and is not going to be."""
        self.placeholders: dict[str, Value] = {}

    def look_at_current_run(self) -> Survey:
        if runner_is_alive(self.project.root):
            raise RefusedError(not_ready(str(refusal(Phase.RUNNER_ALIVE, Command.ARM))))
        with open_ledger(self.project.root) as ledger:
            lifecycle = Lifecycle(self.project, ledger)
            if not self.options.dry_run:
                lifecycle.catch_up()
            found = lifecycle.found
        self.tell(Note(Topic.EARLIER_RUN, Level.WARN, warning) for warning in lifecycle.warnings)
        if found.phase is Phase.RUNNER_GONE:
            if "--resume" in self.options.flags:
                raise RalphError(
                    "the last run was started by ralph-check run, so arm cannot resume it", "use ralph-check resume"
                )
            text = "ralph-check run was interrupted here; arming ends that run, and reopens its unverified stories"
            self.tell([Note(Topic.EARLIER_RUN, Level.WARN, text)])
        return found

    def choose_whether_to_resume(self, found: Survey) -> None:
        must_resume = "--resume" in self.options.flags
        try:
            earlier = find_earlier(self.project, self.work, found)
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
        if not must_resume:
            if status.run.is_finished:
                return
            if self.answers.to(questions.EARLIER_RUN, suggested="resume" if status.state_file else "") == "fresh":
                self.left_behind = status
                return
        with open_ledger(self.project.root) as ledger:
            earlier.require_adoptable(ledger, self.session)
        if "--replace" not in self.options.flags:
            require_uncontested(status, self.session)
        self.answers.inherit(status.run.terms.consents, silence_is_no=self.options.as_launched and status.run.is_ours)
        self.resumes = earlier

    def first_iteration(self) -> int:
        return next_iteration(self.resumes.status) if self.resumes else 1

    def with_cap(self, draft: Draft) -> Draft:
        cap, used = draft.brief.max_iterations, self.first_iteration() - 1
        needed = iterations_needed(draft.plan, draft.brief.scope)
        if self.work.max_iterations is None and not self.resumes:
            cap = default_cap(cap, needed)
        if 0 < cap <= used:
            raise RefusedError(not_ready(f"the earlier run has used its {cap} iterations; raise --max-iterations"))
        self.tell(Note(Topic.WORK, Level.WARN, warning) for warning in cap_warnings(cap, used, needed))
        return draft._replace(brief=draft.brief._replace(max_iterations=cap))

    def draft(self) -> Draft:
        try:
            if self.resumes:
                draft = resumed_draft(self.project, self.work, self.resumes.status.run.terms)
            else:
                draft = new_draft(self.project, self.work)
        except UsageError:
            raise
        except RalphError as error:
            raise RefusedError(not_ready(str(error))) from error
        draft = self.with_cap(draft)
        # The baseline runs the same commands again, and both must fit in the time that there is.
        seconds = 0 if self.options.dry_run else self.options.baseline_seconds / 2
        self.tell(checks.work_notes(self.project, draft, seconds), may_refuse=True)
        self.offers.switch_branch(draft)
        self.offers.clear_plan_gates(draft)
        return draft

    def hooks(self) -> tuple[str, ...]:
        if self.resumes and not self.options.probe.hooks:
            return tuple(self.resumes.status.run.terms.hooks)
        return self.options.probe.hooks

    def probe(self, brief: Brief) -> ProbeReport:
        """Play what decides, and the shapes that this run's notes depend on."""
        options = self.options.probe._replace(hooks=self.hooks())
        also = {"paused", "blank_session", LONG_REASON}
        also |= {hazard.shape for hazard in hazards_in(brief.request, brief.phrase)}
        with Suite(self.project, options, replays_only=True) as suite:
            cases = [case for case in suite.cases if options.strict or case.shape.required or case.shape.name in also]
            report = suite.run(cases)._replace(partial=False)
        lacking = lacking_settings(self.project, report, brief.max_iterations) if report.loop_hooks else []
        if self.offers.add_settings(lacking) and any(setting.pins_folder for setting in lacking):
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
            raise RefusedError(conclusion._replace(may_override=True))
        dialect = dialect_to_arm(report)
        if dialect is None:
            raise RefusedError(not_ready(f"{NO_PLACE_FOR_A_PROMPT}; run ralph-check install{report.host_flag}"))
        root = self.project.root
        self.placeholders = placeholder_values(dialect, self.host, root, self.session, needs_owner(report, dialect))
        dialect = placed(dialect, self.placeholders)
        # Until now, nothing said that a loop could be armed in this file.
        if os.path.isfile(path := path_of(root, dialect.file)) and path not in self.on_disk:
            self.on_disk[path] = read_tail(path, 8 * MEGABYTE)
        return dialect

    def check_prompt(self, brief: Brief, report: ProbeReport) -> str:
        run = NamedRun(self.options.run_name, self.work)
        prompt = Prompt.of_loop(run, brief)
        level = Level.WARN if self.options.allow_unsafe_hook and not prompt.problems else Level.FAIL
        self.tell([Note(Topic.PROMPT, level, problem) for problem in prompt.lint(report)], may_refuse=True)
        # A resumed run's terms come from the ledger, so no command could take a snapshot of its prompt.
        if snapshot_path(self.project.root, prompt.name).exists() and not self.resumes:
            # A cap that was fitted to the plan changes with the work, and a snapshot must not.
            as_snapshot = Prompt.of_loop(run, brief._replace(signal=USUAL_SIGNAL, max_iterations=self.work.cap))
            problems = as_snapshot.snapshot_problems(self.project, self.hooks())
            self.tell(Note(Topic.PROMPT, Level.WARN, each) for each in problems)
        return prompt.text

    def offer_to_replace(self) -> None:
        own = self.resumes.status.state_file if self.resumes else None
        others = {path: content for path, content in self.on_disk.items() if not own or path != own.path}
        for path, content in others.items():
            self.dialogue.show(f"A state file is already there, in {path}", content.decode(errors="replace"))
        if others and self.answers.to(questions.REPLACE) == "no" and not self.answers.missing:
            remedy = "pass --replace, or cancel it first"
            if self.left_behind and self.left_behind.state_file:
                carry_on = f"pass --resume to continue it at iteration {next_iteration(self.left_behind)}"
                remedy = f"{carry_on}, or --replace to begin again at iteration 1"
            level = Level.WARN if self.options.dry_run else Level.FAIL
            self.tell(
                [Note(Topic.STATE, level, f"a loop is already armed in {min(others)}; {remedy}")], may_refuse=True
            )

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
        is_own_session = bool(self.session) and self.session == self.host.sessions.id_here()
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
            hook=brief.hook,
            host=self.host.key,
            client=client_process(self.host.sessions.client_process_here()) if is_own_session else None,
            progress=earlier.terms.progress if earlier else settings.progress,
            pausable=is_pausable(report, dialect),
            evidence=brief.evidence,
            consents=self.answers.consents(),
        )
        run = new_run(RunKind.LOOP, terms, self.session)
        needs_session = self.session and brief.words and brief.words.needs_session
        session_line = f"Session id: {self.session}" if needs_session else ""
        prompt = "\n\n".join(filter(None, [prompt, session_line, dialect.announcement]))
        return Candidate(
            run, state_text(dialect, run, prompt, self.first_iteration(), self.placeholders), prompt, dialect
        )

    def launch(self, draft: Draft, candidate: Candidate) -> ReadinessConclusion:
        self.tell(Note(Topic.EARLIER_RUN, Level.WARN, text) for text in recover_last_runner(self.project))
        self.offers.make_changes()
        # After our own edits, which are not the agent's work. The plan is read again, since putting a killed
        # runner's work in order may have taken marks back.
        run = with_baseline(
            self.project,
            candidate.run,
            draft.file.read() if draft.file else None,
            self.earlier_launch(),
            is_typed=self.options.is_typed,
            seconds=self.options.baseline_seconds - (time.monotonic() - self.started),
            tell=self.tell,
        )
        with open_lifecycle(self.project, create=True) as lifecycle:
            lifecycle.launch(run, NewStateFile(candidate.state_text, self.on_disk, candidate.dialect), self.resumes)
        self.tell(Note(Topic.EARLIER_RUN, Level.WARN, warning) for warning in lifecycle.warnings)
        if self.session:
            return ReadinessConclusion(Readiness.READY, ReadinessCause.ARMED_FOR_SESSION, detail=self.session)
        start = self.host.sessions.start_command(run.terms.state_file)
        return ReadinessConclusion(Readiness.READY, ReadinessCause.ARMED, detail=start)

    def arm(self) -> Armed:
        self.choose_whether_to_resume(self.look_at_current_run())
        draft = self.draft()
        report = self.probe(draft.brief)
        dialect = self.accept_hook(report)
        signal = filled(dialect.signal, self.placeholders) or USUAL_SIGNAL
        brief = draft.brief._replace(signal=signal, phrase=dialect.fixed_phrase or draft.brief.phrase)
        draft = draft._replace(brief=brief).under(hook_among(each.hook for each in report.hooks))
        self.tell(Note(Topic.CLIENT, Level.WARN, caution) for caution in self.host.hook_files.cautions)
        self.tell(session_notes(self.host, self.session))
        self.tell(checks.readiness_notes(self.project, draft), may_refuse=True)
        mode = self.options.permission_mode
        granted = self.offers.grant_permissions(draft, mode)
        self.offers.ignore_state_file(dialect)
        self.offers.ignore_settings(may_ask=not self.resumes)
        prompt = self.check_prompt(draft.brief, report)
        self.offer_to_replace()
        self.tell(rehearsal_notes(self.host, self.project, draft, self.options.probe, granted, mode), may_refuse=True)
        candidate = self.candidate(draft, dialect, report, prompt)
        is_for_review = self.options.dry_run or self.answers.is_open(questions.LAUNCH)
        # Where the file holds the prompt in some other form, the prompt itself is shown after the launch.
        if not self.answers.missing and (is_for_review or candidate.prompt in candidate.state_text):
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
            tuple(self.preflight.notes),
            launched=launched,
            state_file=dialect.file,
            state=candidate.state_text,
            prompt=candidate.prompt,
            scope=scope_text(candidate.run.terms),
        )


def _host_of_last_run(project: Project) -> str | None:
    """The host that the current run was armed for, where that is not the one that the settings would choose."""
    with open_ledger(project.root) as ledger:
        current = survey(project, ledger).current
    host = current.run.terms.host if current else ""
    return None if host in ("", chosen_host(project).key) else host


def arm(project: Project, work: Work, options: ArmOptions, dialogue: Dialogue) -> Armed:
    """Run pre-flight, and arm the loop if it passes. A refusal is a result; bad usage raises RalphError."""
    if "--resume" in options.flags and not options.probe.host:
        options = options._replace(probe=options.probe._replace(host=_host_of_last_run(project)))
    arming = _Arming(project, work, options, dialogue)
    try:
        return arming.arm()
    except RefusedError as refused:
        return Armed(refused.conclusion, tuple(arming.preflight.notes))
