"""Starting, resuming and cancelling the outer loop."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from ralph_check.ledger.records import RUNNER, Run, Terms
from ralph_check.ledger.store import Ledger, new_run, open_ledger, runs_folder
from ralph_check.loop.adoption import Earlier, adopt, close_unfinished, keep_on_record, require_resumable
from ralph_check.loop.baseline import take_baseline
from ralph_check.loop.check import VERIFY_VARIABLE
from ralph_check.loop.status import RUNNER_LOCK, Status, current_status, runner_is_alive, status_of
from ralph_check.loop.step import end_run
from ralph_check.plans.locate import locate_plan
from ralph_check.plans.prd import read_prd
from ralph_check.plans.scope import Scope, resolve_scope
from ralph_check.prompts.story_prompt import read_template
from ralph_check.protocol.state import State, state_paths
from ralph_check.runner.agents import Agent
from ralph_check.runner.drive import Driver, Observer, Preparation, family_tag
from ralph_check.runner.marks import restore_if_broken, settle_marks
from ralph_check.runner.options import Checkpoint, RunOptions
from ralph_check.runner.repository import Repository
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.files import Lock, LockBusyError
from ralph_check.system.process import kill_tagged
from ralph_check.system.project import Project
from ralph_check.system.settings import Work

_CANCEL_WAIT_SECONDS = 30


def _terms(project: Project, base: Terms, options: RunOptions) -> Terms:
    if not base.plan_path and not base.verify:
        raise RalphError("a request has no marks, so only a verify command can end its loop", "give --verify-command")
    settings = project.settings
    # A story that idles is skipped under --keep-going, and parallel attempts all count towards a stall.
    skips_instead = options.keep_going and base.plan_path and options.stuck_threshold
    return base._replace(
        verify_timeout=settings.verify_timeout,
        max_iterations=options.max_iterations,
        stall_after=0 if skips_instead else settings.stall_after * options.parallel,
        on_end=settings.on_end,
        runner=options._asdict(),
    )


def new_terms(project: Project, work: Work, options: RunOptions) -> Terms:
    verify = work.verify or project.settings.verify
    if work.request is not None:
        if work.prd or not work.request.strip():
            raise RalphError("a request must have some text, and no --prd beside it", "give a request or a PRD")
        return _terms(project, Terms({"mode": "request"}, request=work.request, verify=verify), options)
    file = locate_plan(project, work.prd, None, ("prd",))
    scope = resolve_scope(file.read(), (), work.story_filter)
    return _terms(project, Terms(scope._asdict(), "prd", project.shown(file.path), verify=verify), options)


def prepare(project: Project, terms: Terms) -> Preparation:
    """Refuse whatever would fail later, before any agent starts. Nothing is changed."""
    root, options = project.root, RunOptions(**(terms.runner or {}))
    if VERIFY_VARIABLE in os.environ:
        raise RalphError("this was called by the agent of another run", "start a run from your own shell")
    for state in map(State, state_paths(root)):
        if state.active:
            raise RalphError(
                f"a Stop-hook loop is armed in {state.path}, and would trap the agent", "cancel that loop first"
            )
    agent = Agent.parse(options.agent)
    options.require_reportable(agent)
    template = read_template(root / options.prompt) if options.prompt else None
    repository = Repository.around(root, [root / path for path in (terms.plan_path, options.progress) if path])
    if options.parallel > 1 and not terms.plan_path:
        raise RalphError("--parallel needs stories", "give a PRD, or leave it out")
    if options.auto_commit or options.parallel > 1:
        if repository is None:
            raise RalphError(
                f"{root} is not a git repository", "run git init, or leave out --auto-commit and --parallel"
            )
        repository.require_commits(for_worktrees=options.parallel > 1)
    return Preparation(options, agent, template, repository)


@contextlib.contextmanager
def _sole_runner(project: Project) -> Iterator[Ledger]:
    runs_folder(project.root)
    path = project.root / RUNNER_LOCK
    path.touch()
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(Lock(path, wait=0.3))
        except LockBusyError:
            raise RalphError(
                f"another runner is at work in {project.root}", "wait for it, or stop it with ralph-check cancel"
            ) from None
        path.write_text(str(os.getpid()))
        stack.callback(path.write_text, "")
        yield stack.enter_context(open_ledger(project.root, create=True))


def _on_its_branch(project: Project, terms: Terms, prepared: Preparation, observer: Observer) -> None:
    branch = read_prd(project.root / terms.plan_path).branch if terms.plan_path else ""
    if branch and prepared.repository is None:
        observer.note(f"this is not a git repository, so the branch {branch} is not used")
    elif branch and prepared.repository and prepared.repository.switch_to(branch):
        observer.note(f"switched to the branch {branch}")


def _drive(
    project: Project, ledger: Ledger, run: Run, prepared: Preparation, observer: Observer, interrupt: threading.Event
) -> Status:
    try:
        Driver(project, ledger, run, prepared, observer, interrupt).drive()
    except (RalphError, OSError) as error:
        end_run(project, ledger, run, "stop_error", str(explain(error)))
    for folder in sorted(runs_folder(project.root).glob("worktrees/*/.git")):
        observer.note(f"unmerged work is kept in {project.shown(folder.parent)}")
    return status_of(project, ledger, ledger.run(run.id) or run, None)


def _baseline(project: Project, terms: Terms) -> dict[str, Any]:
    plan = read_prd(project.root / terms.plan_path) if terms.plan_path else None
    return take_baseline(project, plan, Scope(**terms.scope))


def _abandon_attempts(project: Project, run: Run) -> None:
    """Take back the marks of a dead run that nothing verified, so that no later run believes them."""
    checkpoint, root = Checkpoint(**(run.checkpoint or {})), project.root
    if checkpoint.flying and run.terms.plan_path and (root / run.terms.plan_path).exists():
        kill_tagged(family_tag(checkpoint))
        settle_marks(root, root / run.terms.plan_path, checkpoint.done)


def start(project: Project, terms: Terms, observer: Observer, interrupt: threading.Event) -> Status:
    prepared = prepare(project, terms)
    prepared.agent.require_installed(project.root)
    with _sole_runner(project) as ledger:
        checkpoint, latest = Checkpoint(family=os.urandom(3).hex()), ledger.latest()
        if latest and latest.kind == RUNNER:
            left = Checkpoint(**(latest.checkpoint or {}))
            if left.flying and not left.closed and latest.terms.plan_path == terms.plan_path:
                # The budgets start anew, but what was in flight still has to be judged.
                checkpoint = Checkpoint(
                    left.family,
                    flying=left.flying,
                    done=left.done,
                    not_ours=left.not_ours,
                    before_merge=left.before_merge,
                )
            elif not left.closed:
                _abandon_attempts(project, latest)
        _on_its_branch(project, terms, prepared, observer)
        if prepared.repository and not checkpoint.flying:
            checkpoint.not_ours = prepared.repository.changed()
        if checkpoint.not_ours and (prepared.options.auto_commit or prepared.options.parallel > 1):
            observer.note(
                f"{len(checkpoint.not_ours)} changed files were here already; "
                "no commit takes them, and no worktree sees them"
            )
        run = new_run(RUNNER, "", terms, _baseline(project, terms))._replace(checkpoint=asdict(checkpoint))
        with ledger.transaction():
            if latest and latest.kind == RUNNER:
                close_unfinished(ledger, status_of(project, ledger, latest, None), "a new run was started in its place")
            ledger.add(run)
        return _drive(project, ledger, run, prepared, observer, interrupt)


def resume(
    project: Project,
    status: Status,
    changes: dict[str, Any],
    verify: tuple[str, ...],
    observer: Observer,
    interrupt: threading.Event,
) -> Status:
    """Carry a run on with what it has spent. `changes` are the options that were given anew."""
    require_resumable(status)
    earlier = status.run
    defaults: dict[str, Any] = {"max_iterations": earlier.terms.max_iterations, "progress": project.settings.progress}
    options = RunOptions(**(defaults | (earlier.terms.runner or {}) | changes))
    terms = _terms(
        project, earlier.terms._replace(verify=verify or earlier.terms.verify or project.settings.verify), options
    )
    prepared = prepare(project, terms)
    prepared.agent.require_installed(project.root)
    with _sole_runner(project) as ledger:
        checkpoint = Checkpoint(**((ledger.run(earlier.id) or earlier).checkpoint or {}))
        checkpoint.family = checkpoint.family or os.urandom(3).hex()
        if status.ending in ("stop_stuck", "stop_blocked"):
            checkpoint.failures = {}
        for issue in (
            restore_if_broken(project.root, project.root / terms.plan_path)
            if checkpoint.flying and terms.plan_path
            else ()
        ):
            observer.note(issue)
        _on_its_branch(project, terms, prepared, observer)
        if prepared.repository and not earlier.baseline:
            checkpoint.not_ours = prepared.repository.changed()
        run = new_run(RUNNER, "", terms, earlier.baseline or _baseline(project, terms))._replace(
            checkpoint=asdict(checkpoint)
        )
        adopt(ledger, Earlier(status), run)
        return _drive(project, ledger, run._replace(predecessor=earlier.id), prepared, observer, interrupt)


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


def cancel_run(project: Project, status: Status, force: bool) -> str:
    _stop_live_runner(project)
    if not force:
        return "the run is interrupted, with its checkpoint kept; ralph-check resume carries it on"
    with _sole_runner(project) as ledger:
        keep_on_record(ledger, status)
        run = (current_status(project, ledger) or status).run
        _abandon_attempts(project, run)
        ledger.set_checkpoint(run.id, asdict(replace(Checkpoint(**(run.checkpoint or {})), closed=True, flying=[])))
        complaint = end_run(project, ledger, run, "cancelled", "a person closed it for good")
    return f"the run is closed for good, and its history is kept{complaint and '; '}{complaint}"
