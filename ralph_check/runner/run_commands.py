"""Starting, resuming and cancelling the outer loop."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace

from ralph_check.evidence.changes.lost_work import undone_stories
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Run, Terms, new_run
from ralph_check.loop.caller import is_called_by_agent
from ralph_check.loop.cap import cap_warnings, iterations_needed
from ralph_check.loop.decide import Measurement
from ralph_check.loop.handover.takeover import taken_over
from ralph_check.loop.judgement.run_baseline import with_users_work_since
from ralph_check.loop.run_terms import file_rules
from ralph_check.loop.runs.adoption import Earlier
from ralph_check.loop.runs.lifecycle import Lifecycle, open_lifecycle
from ralph_check.loop.runs.runner_lock import sole_runner
from ralph_check.loop.runs.status import Status, status_of
from ralph_check.loop.runs.survey import Standing, ended_phase
from ralph_check.loop.runs.transitions import Phase
from ralph_check.runner.attempts.verified_marks import open_keys, reopen_lost
from ralph_check.runner.cancel_request import heeding_cancel, stop_live_runner
from ralph_check.runner.drive import Driver
from ralph_check.runner.observer import Observer
from ralph_check.runner.preparation import Preparation, prepare
from ralph_check.runner.recovery import recover, runners_to_recover
from ralph_check.runner.repository.branches import go_to_branch, shown_branch
from ralph_check.runner.repository.project_repository import Repository
from ralph_check.runner.repository.worktrees import Worktrees
from ralph_check.runner.workplaces.checkout import Checkout
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.project import Project
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Ending, RunKind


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


def _go_to_its_branch(checkout: Checkout, observer: Observer) -> None:
    """Get on the plan's branch. Where it names none, a run that commits goes on where it began."""
    checkpoint, file, repository = checkout.checkpoint, checkout.plan, checkout.repository
    named = file.read().branch if file else ""
    if repository is None:
        if named:
            observer.note(f"this is not a git repository, so the branch {named} is not used")
        return
    if file and named and (note := go_to_branch(repository, named, file.path)):
        observer.note(note)
    current = repository.git.answer("branch", "--show-current") or ""
    if not named and checkout.commits and checkpoint.branch not in (None, current):
        raise RalphError(
            f"the run was on {shown_branch(checkpoint.branch or '')}, but {shown_branch(current)} is checked out",
            "go back to it, or start afresh with ralph-check run",
        )
    checkpoint.branch, checkpoint.is_plans_branch, checkpoint.tip = current, bool(named), repository.git.commit_of()


def _reopen_lost_stories(earlier: Run, checkout: Checkout, observer: Observer) -> None:
    """A mark can outlive its story's work, as when someone has reset the branch since the last launch."""
    log = earlier.evidence
    if checkout.plan and log and log.tree and log.stories:
        lost = undone_stories(
            checkout.trees, checkout.rules._replace(outputs=log.outputs), log, log.tree, checkout.saved_tree()
        )
        for note in reopen_lost(checkout.plan, lost):
            observer.note(note)


def _new_run(
    lifecycle: Lifecycle,
    terms: Terms,
    prepared: Preparation,
    earlier: Checkpoint,
    resumed: Run | None,
    observer: Observer,
) -> Run:
    """Get on the plan's branch, and note what is there that the agent did not make."""
    project, repository = lifecycle.project, prepared.repository
    checkpoint = replace(earlier, family=earlier.family or os.urandom(3).hex())
    checkout = Checkout(project, terms, repository, checkpoint, resumed)
    _go_to_its_branch(checkout, observer)
    if resumed:
        _reopen_lost_stories(resumed, checkout, observer)
    if repository and checkout.commits:
        changed = repository.work_in(repository.git.status())
        checkpoint.left_uncommitted = [path for path in checkpoint.left_uncommitted if path in changed]
        if changed:
            observer.note(f"these were changed before the run, and will not be committed: {some_of(changed)}")
    if prepared.agent.leaves_subagents_out:
        observer.note(f"{prepared.agent.name} does not report what its subagents spend, so no budget counts that")
    if prepared.reviewer:
        for flag, needed in prepared.reviewer.unreported(prepared.options._replace(context_size=0)):
            observer.note(f"the reviewer does not report its {needed}, so {flag} counts only the agent's {needed}")
    plan = checkout.plan.read() if checkout.plan else None
    checkpoint.is_in_order = False
    fewest = iterations_needed(plan, terms.scope, prepared.options.tests_first)
    for warning in cap_warnings(terms.max_iterations, checkpoint.iteration, fewest):
        observer.note(warning)
    if repository and plan and resumed:
        Worktrees(repository, checkpoint.family).adopt_linked(open_keys(plan))
    run, ledger = new_run(RunKind.RUNNER, terms)._replace(checkpoint=checkpoint), lifecycle.ledger
    run = taken_over(project, ledger, run, plan, resumed, is_called_by_agent(project, ledger))
    for item in run.baseline.narrowed:
        observer.note(f"a person will be asked to review this: {item.text}")
    if resumed and run.evidence:
        return run._replace(evidence=with_users_work_since(project, terms, resumed, run.evidence))
    return run


def _dissolve_worktrees(project: Project, run: Run, note: Callable[[str], None]) -> None:
    """A run that can no longer be resumed needs no copies of the project."""
    if run.checkpoint and run.checkpoint.family and (repository := Repository.around(file_rules(project, run.terms))):
        for branch in Worktrees(repository, run.checkpoint.family).dissolve():
            note(f"the unmerged work of the run {run.id} is kept on the branch {branch}")


def _drive(
    lifecycle: Lifecycle, run: Run, prepared: Preparation, observer: Observer, interrupt: threading.Event
) -> Status:
    project = lifecycle.project
    try:
        with heeding_cancel(project.root, interrupt):
            Driver(lifecycle, run, prepared, observer, interrupt).drive()
    except (RalphError, OSError, UnicodeEncodeError) as error:
        lifecycle.conclude(run, Measurement(iteration=0, error=str(explain(error))))
    run = lifecycle.ledger.run(run.id) or run
    phase = ended_phase(run) if run.conclusion else Phase.RUNNER_GONE
    return status_of(project, lifecycle.ledger, Standing(run, phase))


def start(project: Project, terms: Terms, observer: Observer, interrupt: threading.Event) -> Status:
    """Launch a run and drive it until it ends or `interrupt` is set. Raises RalphError if it cannot begin."""
    prepared = prepare(project, terms)
    prepared.require_installed(project.root)
    with _as_runner(project, observer.note) as lifecycle:
        for earlier in runners_to_recover(lifecycle.found):
            _recovered(lifecycle, earlier, observer.note)
        last = lifecycle.ledger.latest()
        run = lifecycle.launch(_new_run(lifecycle, terms, prepared, Checkpoint(), None, observer))
        if last:
            _dissolve_worktrees(project, last, observer.note)
        return _drive(lifecycle, run, prepared, observer, interrupt)


def resume(project: Project, status: Status, terms: Terms, observer: Observer, interrupt: threading.Event) -> Status:
    """As `start`, carrying on the run in `status` with what it has spent."""
    prepared = prepare(project, terms, is_resume=True)
    prepared.require_installed(project.root)
    with _as_runner(project, observer.note) as lifecycle:
        checkpoint = _recovered(lifecycle, status.run, observer.note)
        if status.ending in (Ending.STOP_STUCK, Ending.STOP_BLOCKED):
            checkpoint.failures = {}
        resumed = status.run if status.run.is_ours else None
        run = lifecycle.launch(
            _new_run(lifecycle, terms, prepared, checkpoint, resumed, observer), resumes=Earlier(status)
        )
        return _drive(lifecycle, run, prepared, observer, interrupt)


def cancel_run(project: Project, status: Status, for_good: bool) -> list[str]:
    """Stop the runner and put the project in order. Unless `for_good`, the run stays open. Returns notes."""
    stop_live_runner(project.root)
    notes: list[str] = []
    with _as_runner(project, notes.append) as lifecycle:
        checkpoint = _recovered(lifecycle, status.run, notes.append)
        if for_good:
            lifecycle.close(status, checkpoint)
            _dissolve_worktrees(project, status.run, notes.append)
    return notes
