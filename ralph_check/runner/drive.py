"""The outer loop: give an agent a story, believe only the checks, and let the step function decide."""

import math
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import asdict
from functools import partial
from typing import NamedTuple, Protocol

from ralph_check.completion.reading import Reading
from ralph_check.evidence.verify import Verification, run_verify
from ralph_check.ledger.records import Iteration, Run
from ralph_check.ledger.store import Ledger
from ralph_check.loop.check import PRD_VARIABLE, RUNNER_VARIABLE
from ralph_check.loop.step import Turn, assess, end_run, step
from ralph_check.plans.model import PENDING, Plan, Story
from ralph_check.plans.prd.reader import read_prd
from ralph_check.prompts.story_prompt import Assignment, story_prompt
from ralph_check.runner.agent_output import AgentResult
from ralph_check.runner.agents import Agent
from ralph_check.runner.calls import Caller
from ralph_check.runner.marks import back_up, open_keys, set_mark
from ralph_check.runner.options import Checkpoint, RunOptions, spent_budget
from ralph_check.runner.progress import append_progress, recent_progress
from ralph_check.runner.recovery import settle
from ralph_check.runner.repository import Repository
from ralph_check.runner.workplaces import InPlace, InWorktree, Site
from ralph_check.state.promise import gives_promise
from ralph_check.system.project import Project
from ralph_check.system.text import counted, last_lines, one_line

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


def _outputs(results: Sequence[Verification]) -> str:
    failed = [each for each in results if not each.passed]
    return "\n".join(
        f"The end of the output of {each.command}:\n{last_lines(each.output, 40, 3000)}" for each in failed
    )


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
        self._flying: dict[Future[AgentResult], _Attempt] = {}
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
        env = {self._checkpoint.tag: "1"}
        results = run_verify(
            terms.verify, self._project.root, terms.verify_timeout, env=env, stop_when=self._interrupt.is_set
        )
        if self._interrupt.is_set():
            raise _InterruptedError
        return results

    def _place(self, story: Story | None, in_worktree: bool) -> InPlace:
        repository = self._site.repository
        if in_worktree and repository and story:
            return InWorktree(self._site, story, repository.worktree(self._checkpoint.family, story.key))
        return InPlace(self._site, story)

    def _environment(self, place: InPlace) -> dict[str, str]:
        ours = {
            RUNNER_VARIABLE: str(self._project.root),
            "RALPH_CHECK_STORY": place.story_id,
            self._checkpoint.tag: "1",
        }
        return {**os.environ, **ours, **({PRD_VARIABLE: str(place.prd)} if place.prd else {})}

    def _prompt(self, place: InPlace, reading: Reading, story: Story | None) -> str:
        terms = self._run.terms
        repair = f"No story of {terms.plan_path} is open, but the work is not complete: {reading.action}"
        assignment = Assignment(
            plan=reading.plan,
            story=story,
            prd=os.path.relpath(place.prd, place.root) if place.prd else "",
            progress_file=os.path.relpath(place.progress, place.root),
            verify=terms.verify,
            rules=self._project.settings.rules,
            request="" if story else terms.request or repair,
            progress=recent_progress(self._site.progress),
            last_failure=self._checkpoint.last_failure.get(place.key) or _outputs(reading.verification),
        )
        return story_prompt(assignment, self._template)

    def _take_off(self, place: InPlace, plan: Plan | None) -> None:
        """Save all that it takes to put things in order if we are killed from here on."""
        checkpoint = self._checkpoint
        if plan:
            if not checkpoint.flying:
                checkpoint.open = open_keys(plan)
            back_up(self._site.root, plan.path)
        checkpoint.flying[place.key] = isinstance(place, InWorktree)
        self._save()

    def _start(self, pool: ThreadPoolExecutor, reading: Reading, story: Story | None) -> None:
        place = self._place(story, self._options.parallel > 1)
        place.open()
        self._take_off(place, reading.plan)
        label = one_line(story.label if story else self._run.terms.request or reading.action, 70)
        attempt, prompt = (
            _Attempt(place, label, time.monotonic(), place.fingerprint()),
            self._prompt(place, reading, story),
        )
        self._observer.started(label, prompt)
        on_text = partial(self._observer.output, label)
        call = pool.submit(
            self._caller.call, prompt, place.root, self._environment(place), on_text, self._observer.note
        )
        self._flying[call] = attempt

    def _fatal(self, outcome: AgentResult, in_vain: bool) -> tuple[str, str] | None:
        """A fault that another iteration would only repeat."""
        if outcome.fault in _FATAL_FAULTS and self._caller.time_left() > 0:
            return "stop_error", f"{outcome.message}; {_FATAL_FAULTS[outcome.fault]}"
        if outcome.denied and in_vain:
            denial = (
                f"the agent was denied permission for {', '.join(dict.fromkeys(outcome.denied))} and changed nothing"
            )
            return "stop_error", f"{denial}; allow what it needs in its settings or in --agent, and resume"
        return None

    def _count_failure(self, place: InPlace) -> tuple[str, str] | None:
        checkpoint, threshold = self._checkpoint, self._options.stuck_threshold
        checkpoint.failures[place.key] = failures = checkpoint.failures.get(place.key, 0) + 1
        if not place.key or not 0 < threshold <= failures:
            return None
        stuck = f"it failed {counted(failures, 'time')}"
        if not self._options.keep_going:
            return "stop_stuck", f"{place.story_id} is stuck: {stuck}; mend or split it, or resume with --keep-going"
        self._ledger.skip(self._run.id, place.story_id, stuck)
        self._observer.note(f"{place.story_id} is skipped: {stuck}")
        if self._site.repository and self._options.auto_commit:
            checkpoint.not_ours = self._site.repository.changed()
        return None

    def _finish(self, attempt: _Attempt, outcome: AgentResult) -> tuple[Reading | None, tuple[str, str] | None]:
        """Judge an attempt and step the run. Returns the new reading, and the ending if there is one."""
        checkpoint, place = self._checkpoint, attempt.place
        checkpoint.spend(outcome)
        in_vain = bool(outcome.fault or outcome.denied) and place.fingerprint() == attempt.tree_before
        fatal = self._fatal(outcome, in_vain)
        judgement = place.judge(attempt.label, agent_failed=in_vain or fatal is not None)
        del checkpoint.flying[place.key]
        checkpoint.claims.pop(place.key, None)
        if fatal and not judgement.passed and outcome.fault in _FATAL_FAULTS:
            return None, fatal
        checkpoint.iteration += 1
        issues, limit = judgement.all_issues(outcome.message, has_claim=bool(place.key)), None
        if judgement.passed:
            checkpoint.open = [key for key in checkpoint.open if key != place.key]
            checkpoint.last_failure.pop(place.key, None)
        else:
            checkpoint.last_failure[place.key] = "\n".join([*issues, _outputs(judgement.verification)])
            limit = fatal or self._count_failure(place)
        details = {
            "story": place.story_id or None,
            "passed": judgement.passed,
            "verified": judgement.passed and bool(judgement.verification),
            "score": judgement.score(len(self._run.terms.verify), has_claim=bool(place.key)),
            "issues": issues,
            "tokens": outcome.tokens,
            "cost": outcome.cost,
            "seconds": time.monotonic() - attempt.started,
        }
        # A merge that was taken back leaves another tree than the one that was verified.
        same_tree = judgement.passed or not isinstance(place, InWorktree)
        turn = Turn(
            checkpoint.iteration,
            closing=True,
            promised=gives_promise(outcome.text, "COMPLETE") if self._site.prd else judgement.passed,
            verification=judgement.verification if same_tree else None,
            details=details,
            checkpoint=asdict(self._clocked()),
            limit=limit or spent_budget(self._options, checkpoint, outcome),
        )
        result = step(self._project, self._ledger, self._run, turn)
        place.close(judgement.passed)
        entry = self._ledger.recent(self._run.id, 1)[0]
        append_progress(self._site.progress, entry)
        self._observer.finished(entry)
        if result.complaint:
            self._observer.note(result.complaint)
        return result.reading, (result.ending, result.reason) if result.ending else None

    def _judge_claims(self) -> tuple[str, str] | None:
        """Judge what a stopped run left, so that no finished story is lost or redone."""
        checkpoint, prd = self._checkpoint, self._site.prd
        while prd and checkpoint.claims:
            (key, in_worktree), plan = next(iter(checkpoint.claims.items())), read_prd(prd)
            story = plan.by_key(key)
            place = self._place(story, in_worktree)
            if not story or story.status != PENDING or (in_worktree and not place.is_claimed()):
                del checkpoint.claims[key]
                continue
            self._observer.note(f"{story.id} was claimed before the interruption, and is being verified")
            self._take_off(place, plan)
            if not in_worktree:
                set_mark(prd, key, True)
            if ending := self._finish(_Attempt(place, one_line(story.label, 70), time.monotonic()), AgentResult())[1]:
                return ending
        return None

    def _fill(self, pool: ThreadPoolExecutor, reading: Reading) -> None:
        options, checkpoint = self._options, self._checkpoint
        waiting: list[Story | None] = [story for story in reading.ready if story.key not in checkpoint.flying]
        for story in waiting or ([] if self._flying else [None]):
            used = checkpoint.iteration + len(self._flying)
            if len(self._flying) >= options.parallel or 0 < options.max_iterations <= used:
                return
            self._start(pool, reading, story)

    def _loop(self, pool: ThreadPoolExecutor) -> tuple[str, str]:
        if ending := self._judge_claims():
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
            site = self._site
            for note in settle(site.root, site.prd, site.repository, self._checkpoint, self._save):
                self._observer.note(note)
        if ending and (complaint := end_run(self._project, self._ledger, self._run, *ending)):
            self._observer.note(complaint)
