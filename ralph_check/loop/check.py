"""The completion check: on its own, or as a step of the loop that is armed."""

import os
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ralph_check.completion.reading import Reading
from ralph_check.completion.required_grade import graded, held_to_requirement
from ralph_check.completion.traversal import traverse
from ralph_check.evidence.commands.verify import is_verifying
from ralph_check.hosts.detection import caller
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.assessment import assess, is_due_for_verification, read_marks
from ralph_check.loop.run_terms import evidence_terms, verify_commands
from ralph_check.loop.runs.lifecycle import Lifecycle, open_lifecycle
from ralph_check.loop.runs.runner_lock import PLAN_VARIABLE, runner_root
from ralph_check.loop.runs.survey import Survey, require_on_record, survey
from ralph_check.loop.runs.transitions import Command, refusal, require
from ralph_check.loop.step import kept_words, step_loop
from ralph_check.loop.turn import Turn
from ralph_check.plans.model import Plan, Scope
from ralph_check.plans.scope import one_story, open_plan
from ralph_check.state.file import State, names_our_run, state_paths
from ralph_check.system.client_process import client_process
from ralph_check.system.errors import LedgerError, RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.vocabulary import Ending, LoopHook, RunKind

# Pre-flight sets this to prove that the check command reaches us. The check then only says its value.
PING_VARIABLE = "RALPH_CHECK_PING"


class Depth(Enum):
    """How far a check goes."""

    MARKS = auto()
    """Read the plan, and run nothing."""
    VERIFY = auto()
    """Run the verify commands too, if they are due."""
    RECORD = auto()
    """Step the armed loop too, which may end it."""


def _our_loop(project: Project, found: Survey) -> tuple[Run, State] | None:
    """The current run and its state file, if it is a loop that we armed. Another tool's is not the check's business."""
    if found.unreadable and (names_our_run(project.root) or any(each.run.kind is RunKind.LOOP for each in found.open)):
        raise found.unreadable
    if found.current is None:
        return None
    run, _, state = found.current
    if state is None or not state.run_id:
        return None
    require_on_record(run, state)
    return run, state


class InRun(NamedTuple):
    """The run that the caller is in, and its plan as that run sees it."""

    run: Run
    reading: Reading
    is_judged_at_stop: bool = False
    """Our hook will judge whatever is marked, as soon as the agent ends its turn."""


def _for_runners_agent(root: Path) -> InRun | None:
    project = Project.ignoring_bad_settings(root)
    with open_ledger(root) as ledger:
        # The runner that started this agent is alive, so there is no need to wait on its lock.
        runs = [each.run for each in survey(project, ledger, as_runner=True).open if each.run.kind is RunKind.RUNNER]
        if not runs:
            return None
        terms = runs[0].terms._replace(plan_path=os.environ.get(PLAN_VARIABLE, ""))
        return InRun(runs[0], read_marks(project, ledger, runs[0]._replace(terms=terms)))


def callers_run(project: Project) -> InRun | None:
    """The run that the caller is in, with its scope, skips and verify commands; None if it is in none."""
    if root := runner_root(project):
        return _for_runners_agent(root)
    if not state_paths(project.root):
        return None
    with open_ledger(project.root) as ledger:
        loop = _our_loop(project, survey(project, ledger))
        if loop is None:
            return None
        run, state = loop
        is_judged_at_stop = run.terms.hook is LoopHook.OURS and state.active and not run.conclusion
        return InRun(run, read_marks(project, ledger, run), is_judged_at_stop)


def marks_under_terms(project: Project) -> Reading | None:
    """The reading of `callers_run`."""
    found = callers_run(project)
    return found and found.reading


def _step(lifecycle: Lifecycle, run: Run, state: State) -> Reading:
    session, pid = caller()
    client = client_process(pid) if session and session == state.owner else None
    turn = Turn(state.iteration, closing=False, client=client)
    if not state.active and not run.conclusion:
        return assess(lifecycle.project, lifecycle.ledger, run, turn)
    step = step_loop(lifecycle, run, state, turn)
    conclusion = step.conclusion or step.reading.conclusion
    return step.reading._replace(conclusion=conclusion, hook=run.terms.hook, session=state.owner or session)


def _step_if_armed(project: Project) -> tuple[Reading | None, list[str]]:
    """The reading from a step of our armed loop, if there is one, and the lifecycle's warnings."""
    try:
        with open_lifecycle(project) as lifecycle:
            loop = _our_loop(project, lifecycle.found)
            reading = _step(lifecycle, *loop) if loop else None
            return reading, lifecycle.warnings
    except LedgerError as error:
        if names_our_run(project.root):
            raise
        # With no loop of ours, the plan can be checked without the ledger.
        return None, [error.cause]


def marks_under_settings(project: Project, work: Work, plan: Plan, scope: Scope) -> Reading:
    """The marks where no run is on, under the terms that the flags and the settings give."""
    reading = traverse(plan, scope).with_commands(verify_commands(project.settings, work, plan))
    return reading._replace(terms=evidence_terms(project.settings, work, plan))


def _on_its_own(project: Project, work: Work, warnings: list[str], judges: bool) -> Reading:
    """The marks where no run is on, with all that earlier runs on this plan have found."""
    _, plan, scope = open_plan(project, work)
    reading = marks_under_settings(project, work, plan, scope)
    try:
        with open_ledger(project.root) as ledger:
            if ledger.latest() is None:
                return reading
            from ralph_check.loop.handover.later_check import with_earlier_runs  # Slow to import, and CI has no runs.

            return with_earlier_runs(project, ledger, reading, judges)
    except LedgerError as error:
        if error.cause not in warnings:
            warnings.append(error.cause)
        return reading


def _verified(project: Project, reading: Reading) -> Reading:
    """Run what is due, and record nothing: either no run is on, or the run judges for itself."""
    has_commands = reading.verify_commands or reading.terms.stories or reading.terms.plan_commands
    if has_commands and is_due_for_verification(reading, closing=False):
        from ralph_check.loop.judgement.mark_check import as_it_stands  # Slow to import.

        reading = as_it_stands(project, reading)
    return graded(reading, reading.log.refusal.stories if reading.log.refusal else ())


def check(project: Project, work: Work, depth: Depth = Depth.RECORD) -> Reading:
    """Answer "is it done?". While a run is on, its terms apply and not those of `work`."""
    if is_verifying(project.root):
        # A verify command has called us, and must not start them all over again.
        depth = Depth.MARKS
    stepped = None
    warnings: list[str] = []
    if depth is Depth.RECORD and not runner_root(project):
        stepped, warnings = _step_if_armed(project)
        reading = stepped
    else:
        reading = marks_under_terms(project)
    is_on_its_own = reading is None
    if reading is None:
        reading = _on_its_own(project, work, warnings, judges=depth is not Depth.MARKS)
    elif work != Work():
        warnings.append(
            "your options were ignored: a run is in progress, and keeps the scope and verify commands of its launch"
        )
    if stepped is None and depth is not Depth.MARKS:
        reading = _verified(project, reading)
        if is_on_its_own:
            reading = held_to_requirement(reading)
    return reading._replace(warnings=(*warnings, *reading.warnings))


def stop_loop(lifecycle: Lifecycle, reason: str) -> tuple[Reading, bool]:
    """Check our armed loop, and disarm it if it has ended short of complete. Returns whether it was disarmed."""
    loop = _our_loop(lifecycle.project, lifecycle.found)
    if loop is None:
        raise RalphError(
            "stop ends only a loop that ralph-check started, and none is running here",
            "a person can end any other loop with ralph-check cancel",
        )
    run, state = loop
    reading = _step(lifecycle, run, state)
    if reading.hook is None or reading.conclusion.ending in (None, Ending.COMPLETE):
        return reading, False
    lifecycle.add_last_words(run, kept_words(reason))
    lifecycle.disarm(state)
    return reading, True


def skip_story(lifecycle: Lifecycle, token: str, reason: str) -> Reading:
    """Give up on a story of the open run, and read the plan again. DPM has no such status, so the ledger holds it."""
    project, found = lifecycle.project, lifecycle.found
    require(found.phase, Command.SKIP)
    assert found.current
    run = found.current.run
    if not run.terms.plan_format:
        raise refusal(found.phase, Command.SKIP)
    before = read_marks(project, lifecycle.ledger, run)
    if not before.plan:
        raise RalphError(f"the plan cannot be read: {before.conclusion.detail}", "then run skip again")
    lifecycle.skip(run, one_story(before.plan, before.scope.stories(before.plan), token).id, reason)
    return read_marks(project, lifecycle.ledger, run)
