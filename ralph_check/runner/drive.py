"""The outer loop: give an agent a story, believe only the checks, and let the lifecycle decide."""

import math
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple, NoReturn

from ralph_check.completion.reading import Reading
from ralph_check.conclusion import Cause, Conclusion
from ralph_check.evidence.verify import Verification, run_verify
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Attempt, Run
from ralph_check.loop.assess import Turn, assess, plan_file
from ralph_check.loop.decide import FATAL_FAULTS, Fault, Limits, Measurement, Usage, decide
from ralph_check.loop.lifecycle import Lifecycle
from ralph_check.loop.runner_lock import PLAN_VARIABLE, RUNNER_VARIABLE
from ralph_check.loop.step import Step, step_runner
from ralph_check.plans.model import PENDING, Plan, Story
from ralph_check.prompts.story_prompt import Assignment, story_prompt
from ralph_check.reports.sentences.runs import reason_text
from ralph_check.runner.agent_output import AgentResult
from ralph_check.runner.calls import Caller
from ralph_check.runner.marks import back_up, open_keys, set_mark
from ralph_check.runner.observer import Observer
from ralph_check.runner.preparation import Preparation
from ralph_check.runner.progress import append_progress, recent_progress
from ralph_check.runner.recovery import put_in_order
from ralph_check.runner.workplaces import InPlace, InWorktree, Judgement, RunContext
from ralph_check.state.promise import gives_promise
from ralph_check.system.process import tag_named
from ralph_check.system.text import counted, last_lines, one_line
from ralph_check.vocabulary import AgentFault, Ending, Verdict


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


def _outputs(results: Sequence[Verification]) -> str:
    failed = [each for each in results if not each.passed]
    return "\n".join(
        f"The end of the output of {each.command}:\n{last_lines(each.output, 40, 3000)}" for each in failed
    )


class Driver:
    """Drives one launched run."""

    def __init__(
        self, lifecycle: Lifecycle, run: Run, prepared: Preparation, observer: Observer, interrupt: threading.Event
    ) -> None:
        self._lifecycle, self._project, self._run = lifecycle, lifecycle.project, run
        self._options, self._template = prepared.options, prepared.template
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
        self._context = RunContext(
            root=self._project.root,
            plan=plan_file(self._project, run.terms),
            progress=self._project.root / self._options.progress,
            repository=prepared.repository,
            checkpoint=self._checkpoint,
            auto_commit=self._options.auto_commit,
            save=self._save,
            verify=self._verify,
        )

    def _update_clock(self) -> float:
        self._checkpoint.seconds = time.monotonic() - self._began
        return self._checkpoint.seconds

    def _save(self) -> None:
        self._update_clock()
        self._lifecycle.save_checkpoint(self._run, self._checkpoint)

    def _verify(self) -> tuple[Verification, ...]:
        terms = self._run.terms
        results = run_verify(
            terms.verify, self._project.root, terms.verify_timeout, env=self._tag, stop_when=self._interrupt.is_set
        )
        if self._interrupt.is_set():
            raise _InterruptedError
        return results

    def _place(self, story: Story | None, in_worktree: bool) -> InPlace:
        repository = self._context.repository
        if in_worktree and repository and story:
            return InWorktree(self._context, story, repository.worktree(self._checkpoint.family, story.key))
        return InPlace(self._context, story)

    def _environment(self, place: InPlace) -> dict[str, str]:
        env = {**os.environ, **self._tag, RUNNER_VARIABLE: str(self._project.root), "RALPH_CHECK_STORY": place.story_id}
        if place.plan:
            env[PLAN_VARIABLE] = str(place.plan.path)
        return env

    def _prompt(self, place: InPlace, reading: Reading, story: Story | None) -> str:
        terms = self._run.terms
        request = terms.request
        if terms.plan_path and not story:
            why = reason_text(reading.conclusion)
            request = f"No story of {terms.plan_path} is open, but the work is not complete: {why}"
        assignment = Assignment(
            plan=reading.plan,
            story=story,
            prd=os.path.relpath(place.plan.path, place.root) if place.plan else "",
            progress_file=os.path.relpath(place.progress, place.root),
            verify=terms.verify,
            rules=self._project.settings.rules,
            request=request,
            progress=recent_progress(self._context.progress),
            last_failure=self._checkpoint.last_failure.get(place.key) or _outputs(reading.verification),
        )
        return story_prompt(assignment, self._template)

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
        place.open()
        self._record_start(place, reading.plan)
        subject = story.label if story else self._run.terms.request or reason_text(reading.conclusion)
        job = _Job(place, one_line(subject, 70), time.monotonic(), place.fingerprint())
        prompt = self._prompt(place, reading, story)
        self._observer.started(job.label, prompt)
        on_text = partial(self._observer.output, job.label)
        call = pool.submit(
            self._caller.call, prompt, place.root, self._environment(place), on_text, self._observer.note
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
        )
        seen = self._measurement(result)
        if judgement.passed:
            checkpoint.open_stories = [key for key in checkpoint.open_stories if key != place.key]
            checkpoint.last_failure.pop(place.key, None)
        else:
            checkpoint.last_failure[place.key] = "\n".join([*attempt.issues, _outputs(judgement.verification)])
            failures = 0 if fault else self._count_failure(place)
            seen = seen._replace(fault=fault, story=place.story_id, story_failures=failures)
        # A merge that was taken back leaves another tree than the one that was verified.
        is_same_tree = judgement.passed or not isinstance(place, InWorktree)
        turn = Turn(
            checkpoint.iteration,
            promised=gives_promise(result.text, "COMPLETE") if self._context.plan else judgement.passed,
            verification=judgement.verification if is_same_tree else None,
        )
        step = step_runner(self._lifecycle, self._run, turn, attempt, seen, checkpoint)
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

    def _loop(self, pool: ThreadPoolExecutor) -> NoReturn:
        self._judge_earlier_claims()
        reading = assess(self._project, self._lifecycle.ledger, self._run, Turn(self._checkpoint.iteration))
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
