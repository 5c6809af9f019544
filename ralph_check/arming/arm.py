"""From a plan or a request to an armed loop. Nothing is written until every question has its answer."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from ralph_check.arming import questions
from ralph_check.arming.launch import launch, session_id, state_text
from ralph_check.arming.questions import Answers, Dialogue
from ralph_check.hosts.registry import default_host
from ralph_check.ledger.records import LOOP, Run, Terms
from ralph_check.ledger.store import new_run, open_ledger, runs_folder
from ralph_check.loop.adoption import Earlier, earlier_loop, require_adoptable, require_resumable
from ralph_check.loop.baseline import take_baseline
from ralph_check.loop.status import runner_is_alive
from ralph_check.plans.dpm.runs import clear_plan_gates
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import locate_plan
from ralph_check.preflight import checks
from ralph_check.preflight.draft import Draft, new_draft, resumed_draft
from ralph_check.preflight.hook_checks import dialect_to_arm, hook_notes, is_pausable, lacking_settings, setting_notes
from ralph_check.preflight.notes import Note, Topic
from ralph_check.preflight.prompt_checks import Prompt
from ralph_check.probe.results import ProbeReport
from ralph_check.probe.suite import ProbeOptions, Suite
from ralph_check.probe.verdict import ReadinessCause, ReadinessConclusion, not_ready, probe_conclusion
from ralph_check.prompts.lint import hazards_in
from ralph_check.prompts.snapshots import snapshot_difference, snapshot_path
from ralph_check.reports.sentences.readiness import readiness_reason
from ralph_check.state.dialect import ARMABLE, Dialect
from ralph_check.state.file import State, states_on_disk
from ralph_check.system.edits import FileEdit, existing
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.files import TextFile, write_atomic
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import Level, Readiness

# Two resumes that start together may not overlap, so a run adopted this recently still counts as contested.
_CONTESTED_SECONDS = 60


class ArmOptions(NamedTuple):
    flags: frozenset[str] = frozenset()
    """The flags that answer questions, such as `--resume`."""
    yes: bool = False
    dry_run: bool = False
    allow_unsafe_hook: bool = False
    session_id: str | None = None
    stall_after: int | None = None
    run_name: str | None = None
    keep_baseline: bool = False
    """Do not take what has left the plan since the earlier launch as accepted."""
    probe: ProbeOptions = ProbeOptions()


class Armed(NamedTuple):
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
        self.answers = Answers(options.flags, options.yes or options.dry_run, dialogue)
        self.session = session_id(default_host(), options.session_id)
        self.notes: list[Note] = []
        self.changes: list[tuple[Callable[[], None], list[Note]]] = []
        self.on_disk = states_on_disk(project.root)
        self.earlier: Earlier | None = None
        self.resumed: Earlier | None = None

    def tell(self, notes: Iterable[Note], may_refuse: bool = False) -> None:
        told = list(notes)
        self.notes += told
        for note in told:
            self.dialogue.note(note)
        if may_refuse and (failures := [note for note in told if note.level is Level.FAIL]):
            raise _RefusedError(not_ready(failures[0].text))

    def _dpm_file(self) -> PlanFile | None:
        if self.work.prd or self.work.request or self.work.request_file:
            return None
        try:
            return locate_plan(self.project, Work(dpm=self.work.dpm))
        except RalphError:
            # The earlier run may be a request, which needs no plan. If not, drafting says what is wrong.
            return None

    def settle_earlier_run(self) -> None:
        must_resume = "--resume" in self.options.flags
        with open_ledger(self.project.root) as ledger:
            try:
                self.earlier = earlier = earlier_loop(self.project, ledger, self._dpm_file())
            except RalphError:
                # An unreadable state file or plan has its own question or message further on.
                if must_resume:
                    raise
                return
            if earlier is None:
                if must_resume:
                    raise RalphError("there is no earlier run to resume", "arm without --resume")
                return
            status = earlier.status
            self.tell(checks.earlier_notes(status))
            if must_resume or (status.ending != "complete" and self.answers.to(questions.EARLIER_RUN) == "resume"):
                require_resumable(status)
                require_adoptable(ledger, earlier, self.session)
                run = status.run
                just_adopted = (
                    run.predecessor and status.status == "running" and status.idle_seconds < _CONTESTED_SECONDS
                )
                if just_adopted and run.session_id != self.session and "--replace" not in self.options.flags:
                    raise RalphError(
                        f"the run was already adopted by session {run.session_id or 'unknown'}",
                        "pass --replace to take it over",
                    )
                self.resumed = earlier

    def first_iteration(self) -> int:
        if not self.resumed:
            return 1
        status = self.resumed.status
        return max(status.iteration, *(entry.number + 1 for entry in status.iterations[-1:]), 1)

    def draft(self) -> Draft:
        try:
            draft = (
                resumed_draft(self.project, self.work, self.resumed.status.run.terms)
                if self.resumed
                else new_draft(self.project, self.work)
            )
        except UsageError:
            raise
        except RalphError as error:
            raise _RefusedError(not_ready(str(error))) from error
        if 0 < draft.brief.max_iterations < self.first_iteration():
            raise _RefusedError(
                not_ready(
                    f"the earlier run has used its {draft.brief.max_iterations} iterations; raise --max-iterations"
                )
            )
        self.tell(checks.work_notes(self.project, draft), may_refuse=True)
        self.tell(checks.gate_notes(draft))
        gated = checks.gated_stories(draft)
        if gated and draft.plan and draft.plan.source == "database" and self.answers.to(questions.PLAN_GATES) == "yes":
            done = [Note(Topic.PLAN_GATES, Level.OK, f"cleared the plan gate of {story.label}") for story in gated]
            done.append(Note(Topic.PLAN_GATES, Level.WARN, "DPM needs a publish before the next commit"))
            self.changes.append((partial(clear_plan_gates, draft.plan.path, [story.id for story in gated]), done))
        return draft

    def probe(self, draft: Draft) -> ProbeReport:
        """Play what decides, and the shapes that this run's notes depend on."""
        options = self.options.probe
        if self.resumed and not options.hooks:
            options = options._replace(hooks=tuple(self.resumed.status.run.terms.hooks))
        also = {"paused", *(hazard.shape for hazard in hazards_in(draft.brief.request, draft.brief.phrase))}
        with Suite(self.project, options) as suite:
            cases = [case for case in suite.cases if options.strict or case.shape.required or case.shape.name in also]
            report = suite.run(cases, self.dialogue.progress)._replace(partial=False)
        self.options = self.options._replace(probe=options)
        wanted = lacking_settings(self.project, report, draft.brief.max_iterations) if report.loop_hooks else []
        self.tell(setting_notes(wanted))
        if wanted and self.answers.to(questions.CLIENT_SETTINGS) == "yes":
            edit = partial(report.host.settings_edit, self.project.root, wanted)
            # Tried now, so that a broken file stops us before anything is written. It is read again at launch.
            edit()
            done = [
                Note(
                    Topic.CLIENT,
                    Level.OK,
                    f"set {', '.join(each.name for each in wanted)} in {report.host.local_settings}",
                )
            ]
            self.changes.append((lambda: edit().apply(), done))
            report = report.once_pinned() if any(each.pins_folder for each in wanted) else report
        return report

    def accept_hook(self, report: ProbeReport) -> Dialect:
        conclusion = probe_conclusion(report)
        notes = list(hook_notes(self.project, report))
        if conclusion.verdict is Readiness.FAILS_CLOSED:
            names = ", ".join(each.hook.name for each in report.loop_hooks)
            self.tell([Note(Topic.HOOK, Level.OK, f"{names} passed every required shape"), *notes])
            if shared := [note.text for note in notes if note.level is Level.FAIL]:
                conclusion = not_ready(shared[0])
        else:
            self.dialogue.probed(report)
            self.tell([Note(Topic.HOOK, Level.FAIL, readiness_reason(conclusion)), *notes])
        if conclusion.verdict is not Readiness.FAILS_CLOSED and not self.options.allow_unsafe_hook:
            raise _RefusedError(conclusion._replace(may_override=True))
        dialect = dialect_to_arm(report)
        if dialect is None:
            raise _RefusedError(
                not_ready(
                    f"no hook answers to a dialect that arm writes ({', '.join(ARMABLE)}); run ralph-check install"
                )
            )
        return dialect

    def settle_ignore(self, dialect: Dialect) -> None:
        note = checks.ignore_note(self.project, dialect)
        if note is None:
            return
        self.tell([note._replace(level=Level.WARN)])
        if note.topic is Topic.IGNORE and self.answers.to(questions.IGNORE) == "yes":
            before = existing(self.project.root / ".gitignore")
            text = before.text if before else ""
            end = "\r\n" if "\r\n" in text else "\n"
            edit = FileEdit(
                self.project.root / ".gitignore",
                before,
                f"{text}{'' if text[-1:] in ('', end[-1]) else end}{dialect.file}{end}",
            )
            self.changes.append((edit.apply, [Note(Topic.IGNORE, Level.OK, f"added {dialect.file} to .gitignore")]))

    def check_prompt(self, draft: Draft, report: ProbeReport) -> str:
        prompt = Prompt.of(self.options.run_name or draft.brief.scope.mode, draft.brief)
        level = Level.WARN if self.options.allow_unsafe_hook and not prompt.problems else Level.FAIL
        self.tell([Note(Topic.PROMPT, level, problem) for problem in prompt.lint(report)], may_refuse=True)
        if snapshot_path(self.project.root, prompt.name).exists():
            as_snapshot = Prompt.of(prompt.name, draft.brief._replace(resumed=False, bare_signal=False)).text
            difference = snapshot_difference(self.project.root, prompt.name, as_snapshot)
            self.tell([Note(Topic.PROMPT, Level.WARN, difference)] if difference else [])
        return prompt.text

    def settle_existing_state(self) -> None:
        own = self.resumed.status.state if self.resumed else None
        others = {path: content for path, content in self.on_disk.items() if not own or path != own.path}
        for path, content in others.items():
            self.dialogue.show(f"A state file is already there, in {path}", content.decode(errors="replace"))
        if others and self.answers.to(questions.REPLACE) == "no" and not self.answers.missing:
            refusal = Note(
                Topic.STATE,
                Level.WARN if self.options.dry_run else Level.FAIL,
                f"a loop is already armed in {min(others)}; pass --replace, or cancel it first",
            )
            self.tell([refusal], may_refuse=True)

    def new_run(self, draft: Draft, dialect: Dialect, report: ProbeReport) -> Run:
        brief, settings = draft.brief, self.project.settings
        before = self.resumed.status.run if self.resumed and self.resumed.status.run.baseline else None
        stall_after = before.terms.stall_after if before else settings.stall_after
        terms = Terms(
            scope=brief.scope._asdict(),
            plan_kind=draft.file.format.name if draft.file else "",
            plan_path=self.project.shown(draft.file.path) if draft.file else "",
            request=brief.request,
            phrase=brief.phrase,
            verify=brief.verify,
            verify_timeout=settings.verify_timeout,
            max_iterations=brief.max_iterations,
            stall_after=stall_after if self.options.stall_after is None else self.options.stall_after,
            on_end=settings.on_end,
            state_file=dialect.file,
            hooks=self.options.probe.hooks,
            pausable=is_pausable(report, dialect),
        )
        baseline = (
            before.baseline
            if before and self.options.keep_baseline
            else take_baseline(self.project, draft.plan, brief.scope)
        )
        return new_run(LOOP, self.session, terms, baseline)

    def edited(self, text: str, run: Run, report: ProbeReport) -> tuple[str, Run, str]:
        text = self.dialogue.edit(text) or text
        try:
            state = State(run.terms.state_file, TextFile(text))
            state.validate()
            problems = Prompt("", "", hazards=tuple(hazards_in(state.prompt, state.phrase))).lint(report)
            if problems or state.run_id != run.id:
                raise RalphError(problems[0] if problems else "the edit changed the run's id", "edit it again")
        except RalphError as error:
            raise RalphError(
                error.cause, f"nothing was armed, and your edit is kept in {self.save_draft(text)}"
            ) from error
        return (
            text,
            run._replace(terms=run.terms._replace(max_iterations=state.max_iterations, phrase=state.phrase)),
            state.prompt,
        )

    def save_draft(self, text: str) -> str:
        path = runs_folder(self.project.root) / "draft.txt"
        write_atomic(path, text)
        return self.project.shown(path)

    def arm(self) -> Armed:
        if runner_is_alive(self.project.root):
            raise _RefusedError(not_ready("ralph-check run is at work in this project; cancel it first"))
        self.settle_earlier_run()
        draft = self.draft()
        report = self.probe(draft)
        dialect = self.accept_hook(report)
        draft = draft._replace(brief=draft.brief._replace(bare_signal=dialect.signal_is_bare))
        self.tell(checks.readiness_notes(report.host, self.project, draft, dialect))
        self.settle_ignore(dialect)
        prompt = self.check_prompt(draft, report)
        self.settle_existing_state()
        run = self.new_run(draft, dialect, report)
        text = state_text(dialect, run, prompt, self.first_iteration())
        if not self.answers.missing:
            self.dialogue.show(f"The state file, {dialect.file}", text)
        choice = self.answers.to(questions.LAUNCH)
        if self.answers.missing:
            raise RalphError(
                "there is no terminal to ask on",
                f"pass {'; '.join(self.answers.missing)} (--yes takes the safe answers)",
            )
        if self.options.dry_run or choice == "draft":
            ready = ReadinessConclusion(Readiness.READY, ReadinessCause.DRY_RUN)
            if not self.options.dry_run:
                ready = ready._replace(cause=ReadinessCause.DRAFT_SAVED, detail=self.save_draft(text))
            return Armed(ready, tuple(self.notes), False, dialect.file, text, prompt)
        if choice == "edit":
            text, run, prompt = self.edited(text, run, report)
        for change, done in self.changes:
            change()
            self.tell(done)
        launch(self.project.root, run, text, self.on_disk, self.earlier, self.resumed is not None)
        ready = ReadinessConclusion(Readiness.READY, ReadinessCause.ARMED_FOR_SESSION, detail=self.session)
        if not self.session:
            ready = ready._replace(cause=ReadinessCause.ARMED, detail=report.host.start_command(dialect.file))
        return Armed(ready, tuple(self.notes), True, dialect.file, text, prompt)


def arm(project: Project, work: Work, options: ArmOptions, dialogue: Dialogue) -> Armed:
    arming = _Arming(project, work, options, dialogue)
    try:
        return arming.arm()
    except _RefusedError as refusal:
        return Armed(refusal.conclusion, tuple(arming.notes))
