"""The outer loop: give an agent a story, believe only the checks, and let the step function decide."""

import json
import math
import os
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import asdict
from functools import partial
from typing import NamedTuple, Protocol

from ralph_check.completion.reading import Reading, Verification
from ralph_check.completion.verify import run_verify
from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.check import PRD_VARIABLE, VERIFY_VARIABLE
from ralph_check.loop.fingerprint import fingerprint
from ralph_check.loop.step import Turn, assess, end_run, step
from ralph_check.plans.model import Story
from ralph_check.prompts.story_prompt import Assignment, story_prompt
from ralph_check.protocol.promise import gives_promise
from ralph_check.runner.agents import Agent, Outcome
from ralph_check.runner.calls import Caller
from ralph_check.runner.marks import back_up, marked
from ralph_check.runner.options import Checkpoint, RunOptions, spent_budget
from ralph_check.runner.progress import append_progress, recent_progress
from ralph_check.runner.repository import Repository
from ralph_check.runner.workplaces import NO_STORY, InPlace, InWorktree, Site
from ralph_check.system.process import kill_tagged
from ralph_check.system.project import Project
from ralph_check.system.text import last_lines, one_line

_FATAL_FAULTS = {
    "missing": "install it, or name another with --agent",
    "login": "log the agent in, and resume",
    "rate_limit": "the rate limit outlasted rate_limit_wait, so resume later",
}


class Observer(Protocol):
    """How a run shows its progress."""

    def note(self, text: str) -> None: ...

    def started(self, label: str, prompt: str) -> None: ...

    def output(self, label: str, text: str) -> None: ...

    def waiting(self, labels: list[str], seconds: float) -> None: ...

    def finished(self, entry: Iteration) -> None: ...


class Preparation(NamedTuple):
    """All that was checked before any agent starts."""

    options: RunOptions
    agent: Agent
    template: str | None
    repository: Repository | None


class _Attempt(NamedTuple):
    place: InPlace
    label: str
    started: float
    tree_before: tuple[str, str] | None = None


class _InterruptedError(Exception):
    pass


def family_tag(checkpoint: Checkpoint) -> str:
    return f"RALPH_CHECK_TAG_{checkpoint.family}"


class Driver:
    def __init__(
        self,
        project: Project,
        ledger: Ledger,
        run: Run,
        prepared: Preparation,
        observer: Observer,
        interrupt: threading.Event,
    ) -> None:
        self._project, self._ledger, self._run = project, ledger, run
        self._options, agent, self._template, repository = prepared
        self._observer, self._interrupt = observer, interrupt
        self._halt = threading.Event()
        self._checkpoint = Checkpoint(**(run.checkpoint or {}))
        self._began = time.monotonic() - self._checkpoint.seconds
        deadline = self._began + (self._options.max_time or math.inf)
        self._caller = Caller(agent, self._options.timeout, project.settings.rate_limit_wait, deadline, self._halt)
        self._flying: dict[Future[Outcome], _Attempt] = {}
        root = project.root
        prd = root / run.terms.plan_path if run.terms.plan_path else None
        self._site = Site(
            root,
            prd,
            root / self._options.progress,
            repository,
            self._checkpoint,
            self._options.auto_commit,
            self._save,
            self._verify,
        )

    def _clocked(self) -> Checkpoint:
        self._checkpoint.seconds = time.monotonic() - self._began
        return self._checkpoint

    def _save(self) -> None:
        self._ledger.set_checkpoint(self._run.id, asdict(self._clocked()))

    def _verify(self) -> tuple[Verification, ...]:
        terms = self._run.terms
        env = {family_tag(self._checkpoint): "1"}
        results = run_verify(
            terms.verify, self._project.root, terms.verify_timeout, env=env, stop_when=self._interrupt.is_set
        )
        if self._interrupt.is_set():
            raise _InterruptedError
        return results

    def _place(self, story_id: str, in_worktree: bool) -> InPlace:
        repository = self._site.repository
        if in_worktree and repository and story_id != NO_STORY:
            return InWorktree(self._site, story_id, repository.worktree(self._checkpoint.family, story_id))
        return InPlace(self._site, story_id)

    def _environment(self, place: InPlace) -> dict[str, str]:
        env = {VERIFY_VARIABLE: json.dumps(self._run.terms.verify), "RALPH_CHECK_STORY": place.story_id}
        return {
            **os.environ,
            **env,
            family_tag(self._checkpoint): "1",
            **({PRD_VARIABLE: str(place.prd)} if place.prd else {}),
        }

    def _start(self, pool: ThreadPoolExecutor, reading: Reading, story: Story | None) -> None:
        checkpoint, site, terms = self._checkpoint, self._site, self._run.terms
        place = self._place(story.id if story else NO_STORY, self._options.parallel > 1)
        if reading.plan and site.prd:
            if not self._flying:
                checkpoint.done = marked(reading.plan)
            back_up(site.root, site.prd)
        place.open()
        checkpoint.flying.append(place.story_id)
        self._save()
        failed_check = "\n".join(
            f"{each.command} {each.result}:\n{each.output}" for each in reading.verification if not each.passed
        )
        assignment = Assignment(
            plan=reading.plan,
            story=story,
            prd=os.path.relpath(place.prd, place.root) if place.prd else "",
            progress_file=os.path.relpath(place.progress, place.root),
            verify=terms.verify,
            rules=self._project.settings.rules,
            request=terms.request
            or (
                ""
                if story
                else f"No story of {terms.plan_path} is open, but the work is not complete: {reading.action}"
            ),
            progress=recent_progress(site.progress),
            last_failure=checkpoint.last_failure.get(place.story_id) or failed_check,
        )
        label = one_line(story.label if story else assignment.request, 70)
        attempt = _Attempt(place, label, time.monotonic(), fingerprint(place.root, assignment.progress_file))
        prompt = story_prompt(assignment, self._template)
        self._observer.started(label, prompt)
        on_text = partial(self._observer.output, label)
        call = pool.submit(
            self._caller.call, prompt, place.root, self._environment(place), on_text, self._observer.note
        )
        self._flying[call] = attempt

    def _fatal(self, attempt: _Attempt, outcome: Outcome) -> tuple[str, str] | None:
        """A fault that another iteration would only repeat."""
        if outcome.fault in _FATAL_FAULTS and self._caller.time_left() > 0:
            return "stop_error", f"{outcome.message}; {_FATAL_FAULTS[outcome.fault]}"
        place = attempt.place
        if (
            outcome.denied
            and fingerprint(place.root, os.path.relpath(place.progress, place.root)) == attempt.tree_before
        ):
            tools = ", ".join(dict.fromkeys(outcome.denied))
            return (
                "stop_error",
                f"the agent was denied permission for {tools} and changed nothing; "
                "allow what it needs in its settings or in --agent, and resume",
            )
        return None

    def _count_failure(self, story_id: str) -> tuple[str, str] | None:
        checkpoint, threshold = self._checkpoint, self._options.stuck_threshold
        checkpoint.failures[story_id] = failures = checkpoint.failures.get(story_id, 0) + 1
        if story_id == NO_STORY or not 0 < threshold <= failures:
            return None
        stuck = f"it failed {failures} times"
        if not self._options.keep_going:
            return ("stop_stuck", f"{story_id} is stuck: {stuck}; mend or split it, or resume with --keep-going")
        self._ledger.skip(self._run.id, story_id, stuck)
        self._observer.note(f"{story_id} is skipped: {stuck}")
        if self._site.repository and self._options.auto_commit:
            checkpoint.not_ours = self._site.repository.changed()
        return None

    def _finish(self, attempt: _Attempt, outcome: Outcome) -> tuple[Reading | None, tuple[str, str] | None]:
        """Judge an attempt and step the run. Returns the new reading, and the ending if there is one."""
        checkpoint, story_id = self._checkpoint, attempt.place.story_id
        checkpoint.spend(outcome)
        fatal = self._fatal(attempt, outcome)
        judgement = attempt.place.judge(attempt.label)
        checkpoint.flying.remove(story_id)
        if fatal and not judgement.passed and outcome.fault in _FATAL_FAULTS:
            self._save()
            return None, fatal
        checkpoint.iteration += 1
        issues, limit = judgement.all_issues(outcome.message), None
        if judgement.passed:
            checkpoint.done.append(story_id)
            checkpoint.last_failure.pop(story_id, None)
        else:
            outputs = [
                f"The end of the output of {each.command}:\n{last_lines(each.output, 40, 3000)}"
                for each in judgement.failed_commands
            ]
            checkpoint.last_failure[story_id] = "\n".join([*issues, *outputs])
            limit = fatal or self._count_failure(story_id)
        details = {
            "story": story_id or None,
            "passed": judgement.passed,
            "verified": judgement.passed and bool(judgement.verification),
            "score": judgement.score(len(self._run.terms.verify), has_claim=story_id != NO_STORY),
            "issues": issues,
            "tokens": outcome.tokens,
            "cost": outcome.cost,
            "seconds": time.monotonic() - attempt.started,
        }
        turn = Turn(
            checkpoint.iteration,
            closing=True,
            promised=self._site.prd is None or gives_promise(outcome.text, "COMPLETE"),
            # A merge that was taken back leaves another tree than the one that was verified.
            verification=judgement.verification
            if judgement.passed or not isinstance(attempt.place, InWorktree)
            else None,
            details=details | ({"refused": False} if self._site.prd is None else {}),
            checkpoint=asdict(self._clocked()),
            limit=limit or spent_budget(self._options, checkpoint, outcome),
        )
        result = step(self._project, self._ledger, self._run, turn)
        attempt.place.close(judgement.passed)
        entry = self._ledger.recent(self._run.id, 1)[0]
        append_progress(self._site.progress, entry)
        self._observer.finished(entry)
        for warning in result.reading.warnings[:1] if result.ending else ():
            self._observer.note(warning)
        return result.reading, (result.ending, result.reason) if result.ending else None

    def _recover(self) -> tuple[str, str] | None:
        """Judge what was in flight when an earlier runner died, so that no finished story is lost or redone."""
        checkpoint = self._checkpoint
        kill_tagged(family_tag(checkpoint))
        # A merge that awaits its verification comes first, since every later one builds on it.
        for story_id in sorted(checkpoint.flying, key=lambda each: each not in checkpoint.before_merge):
            place = self._place(story_id, in_worktree=True)
            if not (isinstance(place, InWorktree) and place.worktree.exists()):
                place = self._place(story_id, in_worktree=False)
            if place.is_claimed():
                self._observer.note(f"{story_id} was claimed before the interruption, and is being verified")
                if ending := self._finish(_Attempt(place, story_id, time.monotonic()), Outcome())[1]:
                    return ending
            else:
                for issue in self._site.settle_marks():
                    self._observer.note(issue)
                checkpoint.flying.remove(story_id)
        return None

    def _fill(self, pool: ThreadPoolExecutor, reading: Reading) -> None:
        options, checkpoint = self._options, self._checkpoint
        waiting: list[Story | None] = [story for story in reading.ready if story.id not in checkpoint.flying]
        for story in waiting or ([] if self._flying else [None]):
            used = checkpoint.iteration + len(self._flying)
            if len(self._flying) >= options.parallel or 0 < options.max_iterations <= used:
                return
            self._start(pool, reading, story)

    def _loop(self, pool: ThreadPoolExecutor) -> tuple[str, str]:
        if ending := self._recover():
            return ending
        reading = assess(self._project, self._ledger, self._run, Turn(0, closing=True))
        if reading.is_ending:
            return reading.verdict, reading.action
        if ending := spent_budget(self._options, self._clocked()):
            return ending
        while reading.verdict != "could_not_run":
            self._fill(pool, reading)
            while not (done := wait(self._flying, 0.2, FIRST_COMPLETED).done) and not self._interrupt.is_set():
                self._observer.waiting([attempt.label for attempt in self._flying.values()], self._clocked().seconds)
            if self._interrupt.is_set():
                raise _InterruptedError
            future = next(each for each in self._flying if each in done)
            latest, ending = self._finish(self._flying.pop(future), future.result())
            if ending:
                return ending
            reading = latest or reading
        return "stop_error", reading.action

    def drive(self) -> None:
        """Run until the ledger has an ending or an interruption."""
        ending = None
        try:
            with ThreadPoolExecutor(self._options.parallel) as pool:
                try:
                    ending = self._loop(pool)
                finally:
                    self._halt.set()
        except _InterruptedError:
            self._ledger.set_interruption(self._run.id, "it was interrupted; ralph-check resume carries it on")
        finally:
            for future in self._flying:
                if not future.exception():
                    self._checkpoint.spend(future.result())
            self._save()
        if ending and (complaint := end_run(self._project, self._ledger, self._run, *ending)):
            self._observer.note(complaint)
