"""The outer loop: give an agent a story, believe only the checks, and let the lifecycle decide."""

import contextlib
import threading
import time
from collections import defaultdict
from functools import partial
from typing import NoReturn

from ralph_check.completion.reading import Reading
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.evidence.story_checks.test_tasks import last_builder
from ralph_check.hosts.agents.output import AgentResult
from ralph_check.ledger.agent_logs import AgentLog
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Attempt, Run
from ralph_check.ledger.saved_trees import trials_folder
from ralph_check.loop.assessment import assess
from ralph_check.loop.decide import FATAL_FAULTS, Fault, Limits, Measurement, Usage, decide
from ralph_check.loop.judgement.feedback import FeedbackContext
from ralph_check.loop.judgement.run_trials import verifier_for
from ralph_check.loop.runs.lifecycle import Lifecycle
from ralph_check.loop.step import Step, step_runner
from ralph_check.loop.turn import Turn, declares_changed_tests
from ralph_check.model.conclusion import Cause, Conclusion, reason_text
from ralph_check.plans.model import PENDING, REQUEST, Plan, Story
from ralph_check.runner.attempts.attempt_result import AttemptResult
from ralph_check.runner.attempts.briefing import Briefing
from ralph_check.runner.attempts.calls import Calls, Job
from ralph_check.runner.attempts.clock import RunClock
from ralph_check.runner.attempts.counts import AttemptCounts
from ralph_check.runner.attempts.progress_file import append_progress
from ralph_check.runner.attempts.story_evidence import Checked, RunnerEvidence
from ralph_check.runner.attempts.verified_marks import open_keys, set_mark
from ralph_check.runner.attempts.waits import TEMPORARY_FAULTS, Wait, clock_time
from ralph_check.runner.cleanup import RunTags
from ralph_check.runner.observer import Observer, StatusBoard
from ralph_check.runner.preparation import Preparation
from ralph_check.runner.recovery import put_in_order
from ralph_check.runner.repository.commit_messages import commit_messages
from ralph_check.runner.repository.worktrees import Worktrees
from ralph_check.runner.workplaces.checkout import Checkout
from ralph_check.runner.workplaces.in_worktree import InWorktree
from ralph_check.runner.workplaces.workplace import InPlace, RunContext
from ralph_check.runner.workplaces.worktree_checks import dependency_note, require_working_worktree
from ralph_check.state.promise import gives_promise
from ralph_check.system.activity import doing
from ralph_check.system.folders import remove
from ralph_check.system.git import StoppedError
from ralph_check.system.text import one_line
from ralph_check.system.watcher import watched
from ralph_check.tree.workspace import Workspace
from ralph_check.vocabulary import AgentFault, Ending, StoryPhase, Verdict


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
        self._checkpoint = run.checkpoint or Checkpoint()
        self._clock = RunClock(self._checkpoint, self._options.max_time, interrupt)
        self._calls = Calls(prepared.agent, self._options, run.terms.verify_timeout, self._clock.time_left)
        self._wait = Wait()
        self._last_words = ""
        """Those of the agent whose work is being judged."""
        self._spent_on_cut_calls: dict[str, Checkpoint] = defaultdict(Checkpoint)
        """By story, the usage of the calls that a limit or an outage cut short, which its next iteration shows."""
        self._board = StatusBoard(self._project.root, run.id)
        self._tags = RunTags.of(self._project.root, self._checkpoint.family)
        verifier = verifier_for(self._project, run.terms)
        verifier = verifier._replace(env=self._tags.tag, stop_when=interrupt.is_set, deadline=self._clock.deadline)
        self._evidence = RunnerEvidence(self._project, run, verifier)
        self._counts = AttemptCounts(lifecycle, run, self._options, self._checkpoint, self._evidence, observer.note)
        if repository := prepared.repository:
            git = repository.git._replace(must_stop=self._clock.must_stop).with_env(**self._tags.git_tag)
            repository = repository._replace(git=git)
        self._checkout = Checkout(self._project, run.terms, repository, self._checkpoint, run)
        self._worktrees = None
        if repository and self._options.commits:
            self._worktrees = Worktrees(repository, self._checkpoint.family, self._project.settings.worktree_links)
        self._context = RunContext(self._checkout, self._evidence, self._check, self._take_check)
        self._briefing = Briefing(self._project, run.terms, prepared.template, self._context, self._tags.tag)

    def _save(self) -> None:
        self._clock.update()
        self._lifecycle.save_checkpoint(self._run, self._checkpoint)

    def _stop_if_cut_short(self) -> None:
        """Commands that a signal or the time budget cut short say nothing of the work."""
        evidence = self._run.terms.evidence
        has_commands = self._run.terms.verify or evidence.stories or evidence.plan_commands
        if self._interrupt.is_set() or (has_commands and self._clock.time_left() <= 0):
            raise StoppedError

    def _is_last_iteration(self, number: int) -> bool:
        return 0 < self._options.max_iterations <= number

    def _check(self, claimed: Story | None, workspace: Workspace | None) -> Checked:
        if self._clock.time_left() <= 0 and claimed in (None, REQUEST):
            # The agent has used the time up, and there is no mark to keep for a resume.
            return Checked()
        is_last_try = claimed is not None and claimed is not REQUEST and self._counts.is_last(claimed)
        # Stories that are under way in other worktrees have their iterations set aside.
        is_last = is_last_try or self._is_last_iteration(self._checkpoint.iteration + 1 + len(self._calls.jobs))
        feedback = FeedbackContext(is_possible=not is_last, changes_tests=declares_changed_tests(self._last_words))
        checked = self._evidence.check(claimed, workspace, feedback)
        self._stop_if_cut_short()
        return checked

    def _take_check(self, story: Story, workspace: Workspace | None) -> Checked:
        checked = self._evidence.take_check(story, workspace)
        self._stop_if_cut_short()
        return checked

    def _verifier_of_finish(self, landed_from: Workspace | None) -> Verifier:
        """What stories have installed is in their worktrees, and not in the user's checkout."""
        if landed_from is None and self._worktrees and self._worktrees.of(None):
            landed_from = self._worktrees.take(None).workspace
        return self._evidence.verifier_in(landed_from)

    def _turn(self, landed_from: Workspace | None = None) -> Turn:
        number = self._checkpoint.iteration
        return Turn(
            number, is_last=self._is_last_iteration(number), verifier=partial(self._verifier_of_finish, landed_from)
        )

    def _with_evidence(self) -> Run:
        return self._run._replace(evidence=self._evidence.log)

    def _place(self, story: Story | None, in_worktree: bool, writes_check: bool = False) -> InPlace:
        if in_worktree and self._worktrees:
            return InWorktree(self._context, story, self._worktrees, writes_check)
        return InPlace(self._context, story, writes_check)

    def _job(self, place: InPlace, subject: str) -> Job:
        log = AgentLog(self._project.root, self._run.id, place.key)
        return Job(place, one_line(subject, 70), time.monotonic(), log)

    def _messages(self, job: Job, verb: str) -> list[str]:
        template, file = self._project.settings.commit_message, self._checkout.plan
        plan = file.read() if file and template else None
        story = job.place.story if job.place.key else None
        return commit_messages(template, plan, story, job.label, verb)

    def _record_start(self, place: InPlace, plan: Plan | None) -> None:
        """Save all that it takes to put things in order if we are killed from here on."""
        checkpoint = self._checkpoint
        if place.story and place.key:
            self._checkout.keep_name_of(place.story)
        if plan and not checkpoint.in_progress:
            checkpoint.open_stories = open_keys(plan)
        self._lifecycle.keep_safe(self._run, has_new_files=True)
        checkpoint.in_progress[place.key] = isinstance(place, InWorktree)
        self._save()

    def _start(self, reading: Reading, story: Story | None) -> None:
        if self._clock.must_stop():
            raise StoppedError
        if self._worktrees and self._checkpoint.rewritten is None:
            self._checkpoint.rewritten = require_working_worktree(
                self._worktrees, self._evidence, self._stop_if_cut_short
            )
        if story:
            # A story whose task is to write tests needs no check written for it.
            writes_check = self._counts.needs_check(story) and not last_builder(story, reading.stories)
        else:
            writes_check = not self._checkout.plan and self._counts.needs_check(REQUEST)
        place = self._place(story, self._options.commits, writes_check)
        place.open()
        if place.story and writes_check:
            self._evidence.begin_check(place.story, place.workspace)
            self._lifecycle.save_evidence(self._run, self._evidence.log)
        self._record_start(place, reading.plan)
        subject = story.label if story else self._run.terms.request
        subject = subject or f"the repair: {reason_text(reading.conclusion)}"
        job = self._job(place, f"the check of {subject}" if writes_check else subject)
        prompt = self._briefing.prompt(place, reading, story, self._evidence.log)
        self._observer.started(job.label, prompt)
        self._board.show(place.story_id, one_line(subject, 70), StoryPhase.CHECK if writes_check else StoryPhase.BUILD)
        self._calls.start(job, prompt, self._briefing.environment(place), partial(self._observer.output, job.label))

    def _start_ready_stories(self, reading: Reading) -> None:
        under_way = self._calls.jobs
        waiting: list[Story | None] = [
            story for story in reading.ready if story.key not in self._checkpoint.in_progress
        ]
        if not waiting and not under_way:
            # A request has no story, and nor has the repair of a plan whose stories are all marked.
            waiting = [None]
        for story in waiting:
            used = self._checkpoint.iteration + len(under_way)
            if len(under_way) >= self._options.parallel or (under_way and 0 < self._options.max_iterations <= used):
                return
            if story and any(job.place.story and job.place.story.batch != story.batch for job in under_way.values()):
                return
            self._start(reading, story)

    def _measurement(self, result: AgentResult) -> Measurement:
        spent = self._with_evidence()._replace(checkpoint=self._checkpoint).spent
        usage = Usage(
            tokens=spent.tokens or 0,
            cost=spent.cost or 0,
            seconds=self._clock.update(),
            context_used=result.context_used,
            context_size=result.context_size,
        )
        return Measurement(self._checkpoint.iteration, usage=usage)

    def _record(self, job: Job, result: AgentResult, judgement: AttemptResult, fault: Fault | None) -> Step:
        checkpoint, place, has_story = self._checkpoint, job.place, bool(job.place.key)
        spent = self._spent_on_cut_calls.pop(place.key, Checkpoint())
        spent.spend(result.tokens, result.cost)
        attempt = Attempt(
            passed=judgement.passed,
            story=place.story_id or None,
            score=judgement.score(len(self._run.terms.verify), has_story),
            issues=judgement.all_issues(result, has_story),
            tokens=spent.tokens,
            cost=spent.cost,
            seconds=time.monotonic() - job.started,
            writes_check=judgement.writes_check,
        )
        self._checkout.require_branch()
        checkpoint.iteration += 1
        seen = self._measurement(result)
        if judgement.writes_check and place.story:
            self._counts.count_try_at_check(place, place.story, attempt)
            seen = seen._replace(fault=fault)
        elif judgement.passed:
            checkpoint.open_stories = [key for key in checkpoint.open_stories if key != place.key]
            checkpoint.last_failure.pop(place.key, None)
        else:
            checkpoint.last_failure[place.key] = judgement.for_next_prompt(attempt.issues)
            failures = 0 if fault else self._counts.count_failure(place, self._messages(job, "undo"))
            seen = seen._replace(fault=fault, story=place.story_id, story_failures=failures)
        self._release(place)
        is_met = judgement.passed and not judgement.writes_check
        # After a landing, the worktree is what the user's checkout is.
        is_of_checkout = (is_met or place.workspace is None) and not judgement.checked.is_outdated
        turn = self._turn(place.workspace if is_met else None)._replace(
            promised=gives_promise(result.text, "COMPLETE") if self._checkout.plan else is_met,
            verification=(is_of_checkout and judgement.checked.verification) or None,
            work_elsewhere="" if is_met else place.unlanded_work(),
            last_words=result.text,
            denied=tuple(dict.fromkeys(result.denied)),
        )
        step = step_runner(self._lifecycle, self._with_evidence(), turn, attempt, seen, checkpoint)
        self._evidence.log = step.reading.log
        job.log.file_under(checkpoint.iteration)
        place.close(judgement.passed)
        append_progress(self._checkout.progress, step.entry)
        self._observer.finished(step.entry)
        return step

    def _release(self, place: InPlace) -> None:
        del self._checkpoint.in_progress[place.key]
        self._checkpoint.unjudged.pop(place.key, None)

    def _wait_or_end(self, result: AgentResult) -> None:
        """Deal with a fault that kept the agent from its work, and so costs no iteration."""
        assert result.fault
        seen = self._measurement(AgentResult())
        if decide(seen, (), Limits.of(self._run.terms)):
            raise _EndedError(seen)
        is_temporary = result.fault in TEMPORARY_FAULTS
        if is_temporary and self._wait.until > max(time.time(), result.resets_at or 0):
            # Another story's call has met the same trouble already.
            return
        wait = self._wait.after(result, self._project.settings.rate_limit_wait) if is_temporary else None
        if wait is None:
            until = f" (it lifts at {clock_time(result.resets_at)})" if result.resets_at else ""
            raise _EndedError(seen._replace(fault=Fault(result.fault, result.message + until)))
        self._wait = wait
        self._observer.note(wait.announcement(result))
        self._checkout.note_pause()
        self._save()

    def _finish(self, job: Job, result: AgentResult) -> Reading | None:
        """Judge a job and step the run. Returns the new reading; None if the job has to wait and be done again."""
        self._board.show(job.place.story_id, job.label, StoryPhase.JUDGE)
        with doing(f"judging {job.label}"):
            reading = self._judge(job, result)
        if reading is None:
            self._board.show(job.place.story_id, job.label, StoryPhase.LIMIT)
        else:
            self._board.clear(job.place.story_id)
        return reading

    def _judge(self, job: Job, result: AgentResult) -> Reading | None:
        place, self._last_words = job.place, result.text
        self._checkpoint.spend(result.tokens, result.cost)
        went_wrong = bool(result.fault or result.denied)
        aftermath = place.after_agent()
        self._save()
        is_kept_from_work = result.fault in FATAL_FAULTS
        is_idle = went_wrong and not aftermath.has_changed_files
        judgement = None
        if not is_kept_from_work or place.is_claimed():
            # A call that crashed or timed out may have left half of its work, so it claims nothing of a request.
            agent_failed = is_idle or bool(result.fault)
            judgement = place.judge(self._messages(job, "finish"), aftermath, agent_failed)
        if judgement is None or (is_kept_from_work and not judgement.passed):
            self._release(place)
            self._spent_on_cut_calls[place.key].spend(result.tokens, result.cost)
            self._wait_or_end(result)
            return None
        if time.time() >= self._wait.until:
            self._wait = Wait()
        denial = Fault(AgentFault.DENIED, denied=tuple(dict.fromkeys(result.denied)))
        step = self._record(job, result, judgement, denial if result.denied and is_idle else None)
        if step.conclusion:
            raise _EndedError
        return step.reading

    def _judge_earlier_claims(self) -> None:
        """Judge what a stopped run left, so that no finished story is lost or redone."""
        checkpoint, file = self._checkpoint, self._checkout.plan
        while file and checkpoint.unjudged:
            key, in_worktree = next(iter(checkpoint.unjudged.items()))
            plan = file.read()
            story = plan.by_key(key)
            is_there = not in_worktree or (self._worktrees and self._worktrees.of(key))
            place = self._place(story, in_worktree) if story and story.status == PENDING and is_there else None
            if not story or not place or (in_worktree and not place.is_claimed()):
                del checkpoint.unjudged[key]
                continue
            self._observer.note(f"{story.id} was claimed before the interruption, and is being verified")
            self._record_start(place, plan)
            if not in_worktree:
                set_mark(file, key, done=True)
            self._finish(self._job(place, story.label), AgentResult())

    def _next_result(self) -> tuple[Job, AgentResult] | None:
        """Wait for an agent, or where none is at work for the end of a wait."""
        calls = self._calls
        while calls.jobs or time.time() < self._wait.until:
            finished = calls.finished()
            if self._interrupt.is_set() or (not calls.jobs and not finished and self._clock.must_stop()):
                raise StoppedError
            if finished:
                return finished
        return None

    def _take_baseline(self) -> None:
        if self._run.terms.verify:
            self._observer.note("the verify commands are run once, to see what fails already")
        self._board.show("", "the baseline", StoryPhase.BASELINE)
        with doing("taking the baseline"):
            warnings = self._evidence.take_baseline()
        self._board.clear("")
        self._stop_if_cut_short()
        for warning in warnings:
            self._observer.note(warning)

    def _read(self) -> Reading:
        """Where the work stands between iterations, when no agent has just told us."""
        self._checkout.require_branch()
        self._evidence.take_owners_changes()
        if paused_on := self._checkout.end_pause():
            self._evidence.take_changes_in_pause(paused_on)
        reading = assess(self._project, self._lifecycle.ledger, self._with_evidence(), self._turn())
        self._stop_if_cut_short()
        self._evidence.log = reading.log
        self._lifecycle.save_evidence(self._run, reading.log)
        seen = self._measurement(AgentResult())._replace(work=reading.conclusion)
        if decide(seen, (), Limits.of(self._run.terms)):
            raise _EndedError(seen)
        return reading

    def _loop(self) -> NoReturn:
        log = self._evidence.log
        # With no earlier tree, a baseline would take a claim's own work for what was there before it.
        if log.needs_baseline and (log.tree or not self._checkpoint.unjudged):
            self._take_baseline()
        if not self._options.commits:
            self._evidence.log = self._evidence.log._replace(left_at=None)
        self._lifecycle.save_evidence(self._run, self._evidence.log)
        self._judge_earlier_claims()
        reading = self._read()
        while reading.verdict is not Verdict.COULD_NOT_RUN:
            if time.time() >= self._wait.until:
                self._start_ready_stories(reading)
            with contextlib.nullcontext() if self._calls.jobs else doing("waiting for the provider"):
                finished = self._next_result()
            if finished is None:
                reading = self._read()
            elif later := self._finish(*finished):
                reading = later
        # Without a plan there is no story to hand out, so no later iteration could mend it.
        raise _EndedError(Measurement(self._checkpoint.iteration, error=reason_text(reading.conclusion)))

    def _clean_up(self) -> None:
        for result in self._calls.cut_short():
            self._checkpoint.spend(result.tokens, result.cost)
        self._clock.update()
        for note in put_in_order(self._lifecycle, self._run, self._checkout, self._evidence.log, was_killed=False):
            self._observer.note(note)
        self._lifecycle.note_stop(self._run, unless_noted=True)
        self._lifecycle.keep_safe(self._run, has_new_files=True)
        remove(trials_folder(self._project.root))
        if repository := self._checkout.repository:
            # A stop must not cut the tidying short.
            repository = repository._replace(git=repository.git._replace(must_stop=None))
            for folder in Worktrees(repository, self._checkpoint.family).remove_idle(self._evidence.log.stories):
                self._observer.note(f"unmerged work is kept in {folder}")
            if self._worktrees and (note := dependency_note(repository, self._run.baseline.head or "")):
                self._observer.note(note)

    def drive(self) -> None:
        """Run until the ledger has an ending or an interruption, and leave the project in order."""
        last = None
        try:
            with self._tags.own_scratch_folder(), watched(folder=trials_folder(self._project.root)), self._calls:
                self._loop()
        except _EndedError as ended:
            last = ended.measurement
        except StoppedError:
            if self._interrupt.is_set():
                self._lifecycle.interrupt(self._run, Conclusion(Ending.CANCELLED, Cause.SIGNALLED))
            else:
                last = self._measurement(AgentResult())
        finally:
            self._clean_up()
        if last:
            self._lifecycle.conclude(self._run, last)
