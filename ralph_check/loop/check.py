"""The completion check: on its own, or as a step of the run that is armed."""

import os
from pathlib import Path

from ralph_check.completion.reading import Reading, with_verification
from ralph_check.completion.traversal import traverse
from ralph_check.evidence.verify import is_verifying, run_verify
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import RUNS_FOLDER, Ledger, open_ledger
from ralph_check.loop.status import current_status
from ralph_check.loop.step import Turn, assess, read_marks, step_or_repeat
from ralph_check.plans.scope import one_story, open_plan
from ralph_check.state.file import RUN_KEY, State, state_paths
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work

# Pre-flight sets this to prove that the check command reaches us. The check then only says its value.
PING_VARIABLE = "RALPH_CHECK_PING"
# The runner tells the commands that its agent calls where the run's ledger is, and which copy of the PRD is theirs.
RUNNER_VARIABLE, PRD_VARIABLE = "RALPH_CHECK_RUNNER", "RALPH_CHECK_PRD"


def runner_root(project: Project) -> Path | None:
    """The project of the runner whose agent has called us, here or in one of its worktrees."""
    root = os.environ.get(RUNNER_VARIABLE)
    is_inside = root and (str(project.root) == root or project.root.is_relative_to(Path(root, RUNS_FOLDER)))
    return Path(root) if root and is_inside else None


def _our_state(root: Path) -> State | None:
    for path in state_paths(root):
        try:
            state = State(path)
        except RalphError:
            # Another tool's broken file is not the check's business, but a run of ours must not lose its terms.
            if RUN_KEY.encode() in Path(path).read_bytes():
                raise
            continue
        if state.run_id:
            return state
    return None


def _run_named_by(ledger: Ledger, state: State) -> Run:
    run = ledger.head(state.run_id)
    if run is None:
        raise RalphError(
            f"{state.path} names the run {state.run_id}, which the ledger lacks", "cancel the loop and arm it again"
        )
    return run


def marks_under_terms(project: Project) -> Reading | None:
    """The plan as the run that is on sees it, with its scope, skips and verify commands; None if no run is."""
    if root := runner_root(project):
        with open_ledger(root) as ledger:
            if run := ledger.latest():
                terms = run.terms._replace(plan_path=os.environ.get(PRD_VARIABLE, ""))
                return read_marks(Project.whatever_its_settings(root), ledger, run._replace(terms=terms))
    elif state := _our_state(project.root):
        with open_ledger(project.root) as ledger:
            return read_marks(project, ledger, _run_named_by(ledger, state))
    return None


def _step_armed_run(project: Project, state: State) -> Reading:
    with open_ledger(project.root) as ledger:
        run, turn = _run_named_by(ledger, state), Turn(state.iteration)
        if not state.active and not run.ending:
            return assess(project, ledger, run, turn)
        result = step_or_repeat(project, ledger, run, turn)
    if not result.ending:
        return result.reading
    then = "give the promise" if result.ending == "complete" else f"report this, and delete {state.dialect.file}"
    warnings = (*filter(None, [result.complaint]), *result.reading.warnings)
    return result.reading._replace(verdict=result.ending, action=f"{result.reason}; {then}", warnings=warnings)


def _verified(project: Project, reading: Reading) -> Reading:
    if reading.verdict != "complete" and reading.scope.mode != "request":
        return reading
    return with_verification(
        reading, run_verify(reading.verify_commands, project.root, project.settings.verify_timeout)
    )


def check(project: Project, work: Work, preview: bool = False) -> Reading:
    """Answer "is it done?". A `preview` reads the marks, and runs and records nothing."""
    preview = preview or is_verifying(project.root)
    state = None if preview or runner_root(project) else _our_state(project.root)
    reading = _step_armed_run(project, state) if state else marks_under_terms(project)
    if reading is None:
        _, plan, scope = open_plan(project, work)
        reading = traverse(plan, scope)._replace(verify_commands=work.verify or project.settings.verify)
    elif work != Work():
        ignored = "a run is on, so the scope and verify commands fixed at its launch apply, and not those given"
        reading = reading._replace(warnings=(ignored, *reading.warnings))
    return reading if preview or state else _verified(project, reading)


def skip_story(project: Project, token: str, reason: str) -> Reading:
    """Give up on a story of the run in progress. DPM has no blocked status, so the ledger holds this."""
    with open_ledger(project.root) as ledger:
        status = current_status(project, ledger)
        if not status or status.ending or not status.run.terms.plan_kind:
            raise RalphError("no run over a plan is in progress, so there is nothing to skip in", "arm one first")
        before = read_marks(project, ledger, status.run)
        if not before.plan:
            raise RalphError("the plan cannot be read", before.action)
        ledger.skip(status.run.id, one_story(before.plan, before.scope.stories(before.plan), token).id, reason)
        return read_marks(project, ledger, status.run)
