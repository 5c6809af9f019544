"""The completion check: on its own, or as a step of the run that is armed."""

import json
import os
from pathlib import Path

from ralph_check.completion.reading import Reading
from ralph_check.completion.traversal import traverse
from ralph_check.completion.verify import is_verifying, run_verify, with_verification
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import Ledger, open_ledger
from ralph_check.loop.status import current_status
from ralph_check.loop.step import Turn, assess, read_marks, step
from ralph_check.plans.scope import one_story, open_plan
from ralph_check.protocol.state import State, state_paths
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work

# Pre-flight sets this to prove that the check command reaches us. The check then only says its value.
PING_VARIABLE = "RALPH_CHECK_PING"
# The runner tells the commands that its agent calls which plan and verify commands the run has.
PRD_VARIABLE, VERIFY_VARIABLE = "RALPH_CHECK_PRD", "RALPH_CHECK_VERIFY"


def within_runner(project: Project, work: Work) -> Work:
    """`work` with its verify commands settled: the runner's if it called us, else the flags', else the settings'."""
    if VERIFY_VARIABLE in os.environ:
        fixed = tuple(dict.fromkeys([*json.loads(os.environ[VERIFY_VARIABLE]), *work.verify]))
        return work._replace(prd=work.prd or os.environ.get(PRD_VARIABLE), verify=fixed)
    return work._replace(verify=work.verify or project.settings.verify)


def _our_state(root: Path) -> State | None:
    for path in state_paths(root):
        try:
            state = State(path)
        except RalphError:
            # Another tool's broken file is not the check's business, but a run of ours must not lose its terms.
            if b"ralph_check_run" in Path(path).read_bytes():
                raise
            continue
        if state.run_id:
            return state
    return None


def _armed_check(project: Project, ledger: Ledger, run: Run, state: State, preview: bool) -> Reading:
    ending, reason = run.ending, run.reason
    if ending or preview:
        reading = read_marks(project, ledger, run)
    elif state.active:
        reading, ending, reason, _ = step(project, ledger, run, Turn(state.iteration))
    else:
        reading = assess(project, ledger, run, Turn(state.iteration))
    if ending == "complete":
        return reading._replace(verdict=ending, action=f"{reason}; give the promise")
    if ending:
        return reading._replace(verdict=ending, action=f"{reason}; report this, and delete {state.layout.file}")
    return reading


def check(project: Project, work: Work, preview: bool = False) -> Reading:
    """Answer "is it done?". A `preview` reads the marks, and runs and records nothing."""
    preview = preview or is_verifying(project.root)
    if state := _our_state(project.root):
        with open_ledger(project.root) as ledger:
            run = ledger.head(state.run_id)
            if run is None:
                raise RalphError(
                    f"{state.path} names the run {state.run_id}, which the ledger lacks",
                    "cancel the loop and arm it again",
                )
            reading = _armed_check(project, ledger, run, state, preview)
        ignored = "a run is armed, so the scope and verify commands fixed at its launch apply, and not those given"
        return reading if work == Work() else reading._replace(warnings=(ignored, *reading.warnings))
    work = within_runner(project, work)
    _, plan, scope = open_plan(project, work)
    reading = traverse(plan, scope)._replace(verify_commands=work.verify)
    if reading.verdict != "complete" or preview:
        return reading
    return with_verification(reading, run_verify(work.verify, project.root, project.settings.verify_timeout))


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
