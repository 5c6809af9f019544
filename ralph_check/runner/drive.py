"""The outer loop: give an agent a story, believe only the checks, and let the lifecycle decide."""

import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple, NoReturn

from ralph_check.completion.reading import Reading
from ralph_check.conclusion import Cause, Conclusion
from ralph_check.evidence.verify import Verification
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Attempt, Run
from ralph_check.loop.assess import assess, plan_file
from ralph_check.loop.decide import FATAL_FAULTS, Fault, Limits, Measurement, Usage, decide
from ralph_check.loop.judging import verifier_for
from ralph_check.loop.lifecycle import Lifecycle
from ralph_check.loop.step import Step, step_runner
from ralph_check.loop.turn import Turn
from ralph_check.plans.model import PENDING, REQUEST, Plan, Story
from ralph_check.reports.sentences.runs import reason_text
from ralph_check.runner.agent_output import AgentResult
from ralph_check.runner.briefing import Briefing
from ralph_check.runner.calls import Caller
from ralph_check.runner.evidence import Checked, RunnerEvidence
from ralph_check.runner.judgement import Judgement
from ralph_check.runner.marks import back_up, open_keys, set_mark
from ralph_check.runner.observer import Observer
from ralph_check.runner.preparation import Preparation
from ralph_check.runner.progress import append_progress
from ralph_check.runner.recovery import put_in_order
from ralph_check.runner.workplaces import InPlace, InWorktree, RunContext, WritingCheck
from ralph_check.state.promise import gives_promise
from ralph_check.system.descendants import tag_named
from ralph_check.system.text import counted, one_line
from ralph_check.vocabulary import AgentFault, Ending, Verdict

_TRIES_AT_A_CHECK = 2


class _Job(NamedTuple):
    place: InPlace
    label: str
    started: float
    tree_before: tuple[str, str] | None = None


class _InterruptedError(Exception):
    """A signal or `cancel` has asked the runner to stop."""


class _EndedError(Exception):
    """The run is over. If its ending is not on record yet, `measurement` is what will decide it."""

    def __init__(self, measurement: Measurement | None = None) -> None:
        self.measurement = measurement


class Driver:
    """Drives one launched run."""

    def __init__(
        self, lifecycle: Lifecycle, run: Run, prepared: Preparation, observer: Observer, interrupt: threading.Event
    ) -> None:
        self._lifecycle, self._project, self._run = lifecycle, lifecycle.project, run
        self._options = prepared.options
        self._observer, self._interrupt = observer, interrupt
        self._halt = threading.Event()
        self._checkpoint = run.checkpoint or Checkpoint()
        self._tag = {tag_named(self._checkpoint.family): "1"}
        self._began = time.monotonic() - self._checkpoint.seconds
        self._caller = Caller(
            agent=prepared.agent,
            timeout=self._options.timeout,
            rate_limit_wait=self._project.settings.rate_limit_wait,
            deadline=self._began + (self._options.max_time or math.inf),
            halt=self._halt,
        )
        self._jobs: dict[Future[AgentResult], _Job] = {}
        verifier = verifier_for(self._project, run.terms)._replace(env=self._tag, stop_when=interrupt.is_set)
        self._evidence = RunnerEvidence(self._project, run, verifier)
        self._context = RunContext(
            root=self._project.root,
            plan=plan_file(self._project, run.terms),
            progress=self._project.root / self._options.progress,
            repository=prepared.repository,
            checkpoint=self._checkpoint,
            auto_commit=self._options.auto_commit,
            save=self._save,
            check=self._check,
            take_check=self._take_check,
        )
        self._briefing = Briefing(self._project, run.terms, prepared.template, self._context, self._tag)

    def _update_clock(self) -> float:
        self._checkpoint.seconds = time.monotonic() - self._began
        return self._checkpoint.seconds

    def _save(self) -> None:
        self._update_clock()
        self._lifecycle.save_checkpoint(self._run, self._checkpoint)

    def _stop_if_interrupted(self) -> None:
        """Commands that a signal cut short say nothing of the work."""
        if self._interrupt.is_set():
            raise _InterruptedError

    def _is_last_iteration(self, number: int) -> bool:
        return 0 < self._options.max_iterations <= number

    def _check(self, claimed: Story | None) -> Checked:
        failures = self._checkpoint.failures.get(claimed.key, 0) if claimed else 0
        is_last_try = claimed is not REQUEST and 0 < self._options.stuck_threshold <= failures + 1
        # Stories that are under way in other worktrees have their iterations set aside.
        is_last = is_last_try or self._is_last_iteration(self._checkpoint.iteration + 1 + len(self._jobs))
        checked = self._evidence.check(claimed, may_tell=not is_last)
        self._stop_if_interrupted()
        return checked

    def _take_check(self, story: Story) -> Checked:
        checked = self._evidence.take_check(story)
        self._stop_if_interrupted()
        return checked

    def _needs_check(self, story: Story | None) -> bool:
        """Whether to ask for a check first. Not every story can have one, so two tries are enough."""
        if not self._options.tests_first or story is None or self._evidence.log.failing_checks(story.key):
            return False
        return self._checkpoint.check_tries.get(story.key, 0) < _TRIES_AT_A_CHECK

    def _turn(self, promised: bool = False, verification: Sequence[Verification] | None = None) -> Turn:
        number = self._checkpoint.iteration
        return Turn(
            number,
            is_last=self._is_last_iteration(number),
            promised=promised,
            verification=verification,
            verifier=self._evidence.verifier,
        )

    def _with_evidence(self) -> Run:
        return self._run._replace(evidence=self._evidence.log)

    def _place(self, story: Story | None, in_worktree: bool) -> InPlace:
        repository = self._context.repository
        if in_worktree and repository and story:
            return InWorktree(self._context, story, repository.worktree(self._checkpoint.family, story.key))
        return InPlace(self._context, story)

    def _record_start(self, place: InPlace, plan: Plan | None) -> None:
        """Save all that it takes to put things in order if we are killed from here on."""
        checkpoint = self._checkpoint
        if plan and self._context.plan:
            if not checkpoint.in_progress:
                checkpoint.open_stories = open_keys(plan)
            back_up(self._context.root, self._context.plan)
        checkpoint.in_progress[place.key] = isinstance(place, InWorktree)
        self._save()

    def _start(self, pool: ThreadPoolExecutor, reading: Reading, story: Story | None) -> None:
        place = self._place(story, in_worktree=self._options.parallel > 1)
        if place.story and self._needs_check(place.story):
            self._evidence.begin_check(place.story)
            self._lifecycle.save_evidence(self._run, self._evidence.log)
            place = WritingCheck(self._context, story)
        place.open()
        self._record_start(place, reading.plan)
        subject = story.label if story else self._run.terms.request or reason_text(reading.conclusion)
        if isinstance(place, WritingCheck):
            subject = f"the check of {subject}"
        job = _Job(place, one_line(subject, 70), time.monotonic(), place.fingerprint())
        prompt = self._briefing.prompt(place, reading, story, self._evidence.log)
        self._observer.started(job.label, prompt)
        on_text = partial(self._observer.output, job.label)
        call = pool.submit(
            self._caller.call, prompt, place.root, self._briefing.environment(place), on_text, self._observer.note
        )
        self._jobs[call] = job

    def _start_ready_stories(self, pool: ThreadPoolExecutor, reading: Reading) -> None:
        waiting: list[Story | None] = [
            story for story in reading.ready if story.key not in self._checkpoint.in_progress
        ]
        if not waiting and not self._jobs:
            # A request has no story, and nor has the repair of a plan whose stories are all marked.
            waiting = [None]
        for story in waiting:
            used = self._checkpoint.iteration + len(self._jobs)
            if len(self._jobs) >= self._options.parallel or 0 < self._options.max_iterations <= used:
                return
            self._start(pool, reading, story)

    def _fatal_fault(self, result: AgentResult, changed_nothing: bool) -> Fault | None:
        # A wait for a rate limit that the time budget cut short is that budget's doing.
        if result.fault and result.fault in FATAL_FAULTS and self._caller.time_left() > 0:
            return Fault(result.fault, result.message)
        if result.denied and changed_nothing:
            return Fault(AgentFault.DENIED, denied=tuple(dict.fromkeys(result.denied)))
        return None

    def _count_failure(self, place: InPlace) -> int:
        """Count a failed attempt, and return the story's total. Under --keep-going, a stuck story is skipped."""
        checkpoint, options = self._checkpoint, self._options
        failures = checkpoint.failures[place.key] = checkpoint.failures.get(place.key, 0) + 1
        if place.key and options.keep_going and 0 < options.stuck_threshold <= failures:
            reason = f"it failed {counted(failures, 'time')}"
            self._lifecycle.skip(self._run, place.story_id, reason)
            self._observer.note(f"{place.story_id} is skipped: {reason}")
            if self._context.repository and options.auto_commit:
                checkpoint.users_changes = self._context.repository.changed()
        return failures

    def _count_try_at_check(self, place: InPlace, story: Story, judgement: Judgement, attempt: Attempt) -> None:
        checkpoint = self._checkpoint
        checkpoint.check_tries[story.key] = checkpoint.check_tries.get(story.key, 0) + 1
        checkpoint.last_failure.pop(place.key, None)
        if self._needs_check(story):
            checkpoint.last_failure[place.key] = "\n".join(attempt.issues)
        elif not judgement.passed:
            self._observer.note(f"{story.ref} got no failing check, so it is built without one")

    def _measurement(self, result: AgentResult) -> Measurement:
        spent = self._checkpoint
        usage = Usage(
            tokens=spent.tokens or 0,
            cost=spent.cost or 0,
            seconds=self._update_clock(),
            context_used=result.context_used,
            context_size=result.context_size,
        )
        return Measurement(spent.iteration, usage=usage)

    def _record(self, job: _Job, result: AgentResult, judgement: Judgement, fault: Fault | None) -> Step:
        checkpoint, place, has_story = self._checkpoint, job.place, bool(job.place.key)
        checkpoint.iteration += 1
        attempt = Attempt(
            passed=judgement.passed,
            story=place.story_id or None,
            score=judgement.score(len(self._run.terms.verify), has_story),
            issues=judgement.all_issues(result.message, has_story),
            tokens=result.tokens,
            cost=result.cost,
            seconds=time.monotonic() - job.started,
            writes_check=judgement.writes_check,
        )
        seen = self._measurement(result)
        if judgement.writes_check and place.story:
            self._count_try_at_check(place, place.story, judgement, attempt)
            seen = seen._replace(fault=fault)
        elif judgement.passed:
            checkpoint.open_stories = [key for key in checkpoint.open_stories if key != place.key]
            checkpoint.last_failure.pop(place.key, None)
        else:
            checkpoint.last_failure[place.key] = "\n".join([*attempt.issues, judgement.outputs()])
            failures = 0 if fault else self._count_failure(place)
            seen = seen._replace(fault=fault, story=place.story_id, story_failures=failures)
        # A merge that was taken back leaves another tree than the one that was verified.
        is_same_tree = judgement.passed or not isinstance(place, InWorktree)
        is_met = judgement.passed and not judgement.writes_check
        turn = self._turn(
            promised=gives_promise(result.text, "COMPLETE") if self._context.plan else is_met,
            verification=judgement.checked.verification if is_same_tree else None,
        )
        step = step_runner(self._lifecycle, self._with_evidence(), turn, attempt, seen, checkpoint)
        self._evidence.log = step.reading.log
        place.close(judgement.passed)
        append_progress(self._context.progress, checkpoint.iteration, attempt)
        self._observer.finished(step.entry)
        return step

    def _finish(self, job: _Job, result: AgentResult) -> Reading:
        """Judge a job and step the run. Returns the new reading, unless the run is over."""
        checkpoint, place = self._checkpoint, job.place
        checkpoint.spend(result.tokens, result.cost)
        went_wrong = bool(result.fault or result.denied)
        failed_and_changed_nothing = went_wrong and place.fingerprint() == job.tree_before
        fault = self._fatal_fault(result, failed_and_changed_nothing)
        judgement = place.judge(job.label, agent_failed=failed_and_changed_nothing or fault is not None)
        del checkpoint.in_progress[place.key]
        checkpoint.unjudged.pop(place.key, None)
        if fault and fault.kind is not AgentFault.DENIED and not judgement.passed:
            # The agent never got to work, so this costs no iteration.
            raise _EndedError(Measurement(checkpoint.iteration, fault=fault))
        step = self._record(job, result, judgement, fault)
        if step.conclusion:
            raise _EndedError
        return step.reading

    def _judge_earlier_claims(self) -> None:
        """Judge what a stopped run left, so that no finished story is lost or redone."""
        checkpoint, file = self._checkpoint, self._context.plan
        while file and checkpoint.unjudged:
            key, in_worktree = next(iter(checkpoint.unjudged.items()))
            plan = file.read()
            story = plan.by_key(key)
            place = self._place(story, in_worktree)
            if not story or story.status != PENDING or (in_worktree and not place.is_claimed()):
                del checkpoint.unjudged[key]
                continue
            self._observer.note(f"{story.id} was claimed before the interruption, and is being verified")
            self._record_start(place, plan)
            if not in_worktree:
                set_mark(file, key, done=True)
            self._finish(_Job(place, one_line(story.label, 70), time.monotonic()), AgentResult())

    def _next_result(self) -> tuple[_Job, AgentResult]:
        """Wait for an agent. Of several that have finished, the one that began first is taken."""
        while not (done := wait(self._jobs, 0.2, FIRST_COMPLETED).done) and not self._interrupt.is_set():
            self._observer.waiting([job.label for job in self._jobs.values()], self._update_clock())
        if self._interrupt.is_set():
            raise _InterruptedError
        call = next(each for each in self._jobs if each in done)
        return self._jobs.pop(call), call.result()

    def _take_baseline(self) -> None:
        if self._run.terms.verify:
            self._observer.note("the verify commands are run once, to see what is red already")
        warnings = self._evidence.take_baseline(self._lifecycle.ledger)
        self._stop_if_interrupted()
        self._lifecycle.save_evidence(self._run, self._evidence.log)
        for warning in warnings:
            self._observer.note(warning)

    def _loop(self, pool: ThreadPoolExecutor) -> NoReturn:
        # A claim that an earlier release left in flight has its work in the tree, so it is too late for a baseline.
        if self._run.evidence is None and not self._checkpoint.unjudged:
            self._take_baseline()
        self._judge_earlier_claims()
        reading = assess(self._project, self._lifecycle.ledger, self._with_evidence(), self._turn())
        self._stop_if_interrupted()
        self._evidence.log = reading.log
        self._lifecycle.save_evidence(self._run, reading.log)
        before_any_work = self._measurement(AgentResult())._replace(work=reading.conclusion)
        if decide(before_any_work, (), Limits.of(self._run.terms)):
            raise _EndedError(before_any_work)
        while reading.verdict is not Verdict.COULD_NOT_RUN:
            self._start_ready_stories(pool, reading)
            reading = self._finish(*self._next_result())
        # Without a plan there is no story to hand out, so no later iteration could mend it.
        raise _EndedError(Measurement(self._checkpoint.iteration, error=reason_text(reading.conclusion)))

    def _clean_up(self) -> None:
        for call in self._jobs:
            if not call.exception():
                self._checkpoint.spend(call.result().tokens, call.result().cost)
        self._update_clock()
        for note in put_in_order(self._lifecycle, self._run, self._checkpoint):
            self._observer.note(note)

    def drive(self) -> None:
        """Run until the ledger has an ending or an interruption, and leave the project in order."""
        last = None
        try:
            with ThreadPoolExecutor(self._options.parallel) as pool:
                try:
                    self._loop(pool)
                finally:
                    self._halt.set()
        except _EndedError as ended:
            last = ended.measurement
        except _InterruptedError:
            self._lifecycle.interrupt(self._run, Conclusion(Ending.CANCELLED, Cause.SIGNALLED))
        finally:
            self._clean_up()
        if last:
            self._lifecycle.conclude(self._run, last)
