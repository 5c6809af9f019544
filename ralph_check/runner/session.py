"""Starting, resuming and cancelling the outer loop."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Baseline, Run, Terms, new_run
from ralph_check.ledger.store import runs_folder
from ralph_check.loop.adoption import Earlier
from ralph_check.loop.assess import plan_file
from ralph_check.loop.baseline import earlier_removals, resumed_evidence, take_baseline
from ralph_check.loop.decide import Measurement
from ralph_check.loop.lifecycle import Lifecycle, open_lifecycle
from ralph_check.loop.runner_lock import RUNNER_LOCK, runner_is_alive, sole_runner
from ralph_check.loop.status import Status, status_of
from ralph_check.loop.survey import Standing, ended_phase
from ralph_check.loop.transitions import Phase
from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import Plan, Scope
from ralph_check.runner.drive import Driver
from ralph_check.runner.observer import Observer
from ralph_check.runner.preparation import Preparation, prepare
from ralph_check.runner.recovery import recover, runners_to_recover
from ralph_check.runner.repository import Repository
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Ending, RunKind

_CANCEL_WAIT_SECONDS = 30


@contextlib.contextmanager
def _as_runner(project: Project, note: Callable[[str], None]) -> Iterator[Lifecycle]:
    with sole_runner(project.root), open_lifecycle(project, create=True, as_runner=True) as lifecycle:
        try:
            yield lifecycle
        finally:
            for warning in lifecycle.warnings:
                note(warning)


def _recovered(lifecycle: Lifecycle, run: Run, note: Callable[[str], None]) -> Checkpoint:
    checkpoint, notes = recover(lifecycle, run)
    for text in notes:
        note(text)
    return checkpoint


def _switch_to_its_branch(file: PlanFile | None, repository: Repository | None, observer: Observer) -> None:
    branch = file.read().branch if file else ""
    if not branch:
        return
    if repository is None:
        observer.note(f"this is not a git repository, so the branch {branch} is not used")
    elif repository.switch_to(branch):
        observer.note(f"switched to the branch {branch}")


def _new_baseline(lifecycle: Lifecycle, plan: Plan | None, scope: Scope) -> Baseline:
    """Starting afresh does not accept the removal of open work by the run before."""
    baseline = take_baseline(lifecycle.project, plan, scope)
    removed = earlier_removals(lifecycle.project, lifecycle.ledger, plan, scope)
    return baseline._replace(
        stories={**baseline.stories, **removed.stories}, untraced={**baseline.untraced, **removed.untraced}
    )


def _new_run(
    lifecycle: Lifecycle,
    terms: Terms,
    prepared: Preparation,
    earlier: Checkpoint,
    resumed: Run | None,
    observer: Observer,
) -> Run:
    """Get on the plan's branch, and note what is there that the agent did not make."""
    project = lifecycle.project
    file, repository, options = plan_file(project, terms), prepared.repository, prepared.options
    _switch_to_its_branch(file, repository, observer)
    agents_changes = set(earlier.changed_at_stop or ()) - set(earlier.users_changes)
    users_changes = sorted(set(repository.changed() if repository else ()) - agents_changes)
    if users_changes and (options.auto_commit or options.parallel > 1):
        observer.note(f"no commit takes, and no worktree sees, what was changed here already: {some_of(users_changes)}")
    family = earlier.family or os.urandom(3).hex()
    plan = file.read() if file else None
    return new_run(RunKind.RUNNER, terms)._replace(
        baseline=resumed.baseline if resumed else _new_baseline(lifecycle, plan, terms.scope),
        evidence=resumed_evidence(resumed.evidence, plan) if resumed and resumed.evidence else None,
        checkpoint=replace(earlier, family=family, users_changes=users_changes, changed_at_stop=None),
    )


def _drive(
    lifecycle: Lifecycle, run: Run, prepared: Preparation, observer: Observer, interrupt: threading.Event
) -> Status:
    project = lifecycle.project
    try:
        Driver(lifecycle, run, prepared, observer, interrupt).drive()
    except (RalphError, OSError) as error:
        lifecycle.conclude(run, Measurement(iteration=0, error=str(explain(error))))
    for folder in sorted(runs_folder(project.root).glob("worktrees/*/.git")):
        observer.note(f"unmerged work is kept in {project.shown(folder.parent)}")
    run = lifecycle.ledger.run(run.id) or run
    phase = ended_phase(run) if run.conclusion else Phase.RUNNER_GONE
    return status_of(project, lifecycle.ledger, Standing(run, phase))


def start(project: Project, terms: Terms, observer: Observer, interrupt: threading.Event) -> Status:
    """Launch a run and drive it until it ends or `interrupt` is set. Raises RalphError if it cannot begin."""
    prepared = prepare(project, terms)
    prepared.agent.require_installed(project.root)
    with _as_runner(project, observer.note) as lifecycle:
        for earlier in runners_to_recover(lifecycle.survey()):
            _recovered(lifecycle, earlier, observer.note)
        run = lifecycle.launch(_new_run(lifecycle, terms, prepared, Checkpoint(), None, observer))
        return _drive(lifecycle, run, prepared, observer, interrupt)


def resume(project: Project, status: Status, terms: Terms, observer: Observer, interrupt: threading.Event) -> Status:
    """As `start`, carrying on the run in `status` with what it has spent."""
    prepared = prepare(project, terms, is_resume=True)
    prepared.agent.require_installed(project.root)
    with _as_runner(project, observer.note) as lifecycle:
        checkpoint = _recovered(lifecycle, status.run, observer.note)
        if status.ending in (Ending.STOP_STUCK, Ending.STOP_BLOCKED):
            checkpoint.failures = {}
        resumed = status.run if status.run.is_ours else None
        run = lifecycle.launch(
            _new_run(lifecycle, terms, prepared, checkpoint, resumed, observer), resumes=Earlier(status)
        )
        return _drive(lifecycle, run, prepared, observer, interrupt)


def _stop_live_runner(project: Project) -> None:
    deadline, signalled = time.monotonic() + _CANCEL_WAIT_SECONDS, False
    # The lock is held, so the process that wrote its id there is still the runner.
    while runner_is_alive(project.root):
        written = (project.root / RUNNER_LOCK).read_text()
        if not signalled and written.isdigit() and int(written) > 1:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(written), signal.SIGTERM)
            signalled = True
        if time.monotonic() > deadline:
            raise RalphError(f"the runner, process {written}, has not stopped", "wait for it, or kill it")
        time.sleep(0.05)


def cancel_run(project: Project, status: Status, for_good: bool) -> list[str]:
    """Stop the runner and put the project in order. Unless `for_good`, the run stays open. Returns notes."""
    _stop_live_runner(project)
    notes: list[str] = []
    with _as_runner(project, notes.append) as lifecycle:
        checkpoint = _recovered(lifecycle, status.run, notes.append)
        if for_good:
            lifecycle.close(status, checkpoint)
    return notes
