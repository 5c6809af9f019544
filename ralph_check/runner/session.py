"""Starting, resuming and cancelling the outer loop."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

from ralph_check.ledger.records import RUNNER, Run, Terms
from ralph_check.ledger.store import Ledger, new_run, open_ledger, runs_folder
from ralph_check.loop.adoption import Earlier, adopt, keep_on_record, require_resumable
from ralph_check.loop.baseline import take_baseline
from ralph_check.loop.check import runner_root
from ralph_check.loop.status import RUNNER_LOCK, Status, runner_is_alive, status_of
from ralph_check.loop.step import end_run, scope_of
from ralph_check.plans.locate import locate_plan
from ralph_check.plans.prd.reader import read_prd
from ralph_check.plans.scope import resolve_scope
from ralph_check.prompts.story_prompt import read_template
from ralph_check.runner.agents import Agent
from ralph_check.runner.drive import Driver, Observer, Preparation
from ralph_check.runner.options import Checkpoint, RunOptions
from ralph_check.runner.recovery import settle
from ralph_check.runner.repository import Repository
from ralph_check.state.file import State, state_paths
from ralph_check.system.errors import RalphError, explain
from ralph_check.system.files import Lock, LockBusyError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import some_of

_CANCEL_WAIT_SECONDS = 30


def _stall_after(project: Project, base: Terms, options: RunOptions) -> int:
    if options.stall_after is not None:
        return options.stall_after
    # Under --keep-going a story that idles is skipped, and work in a worktree does not show in our own tree.
    # In both cases the stuck threshold takes the place of the stall.
    skips_instead = (options.keep_going or options.parallel > 1) and base.plan_path and options.stuck_threshold
    return 0 if skips_instead else project.settings.stall_after


def _terms(project: Project, base: Terms, options: RunOptions) -> Terms:
    if not base.plan_path and not base.verify:
        raise RalphError("a request has no marks, so only a verify command can end its loop", "give --verify-command")
    settings = project.settings
    return base._replace(
        verify_timeout=settings.verify_timeout,
        max_iterations=options.max_iterations,
        stall_after=_stall_after(project, base, options) * options.parallel,
        on_end=settings.on_end,
        runner=options._asdict(),
    )


def new_terms(project: Project, work: Work, options: RunOptions) -> Terms:
    verify = work.verify or project.settings.verify
    if work.request is not None:
        if work.prd or not work.request.strip():
            raise RalphError("a request must have some text, and no --prd beside it", "give a request or a PRD")
        return _terms(project, Terms({"mode": "request"}, request=work.request, verify=verify), options)
    file = locate_plan(project, work, to_mark=True)
    scope = resolve_scope(file.read(), (), work.story_filter)
    return _terms(project, Terms(scope._asdict(), "prd", project.shown(file.path), verify=verify), options)


def prepare(project: Project, terms: Terms) -> Preparation:
    """Refuse whatever would fail later, before any agent starts. Nothing is changed."""
    root, options = project.root, RunOptions(**(terms.runner or {}))
    if runner_root(project):
        raise RalphError("this was called by the agent of another run", "start a run from your own shell")
    for state in map(State, state_paths(root)):
        if state.active:
            raise RalphError(
                f"a Stop-hook loop is armed in {state.path}, and would trap the agent", "cancel that loop first"
            )
    agent = Agent.parse(options.agent)
    options.require_reportable(agent)
    template = read_template(root / options.prompt) if options.prompt else None
    repository = _repository(project, terms)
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
    return take_baseline(project, plan, scope_of(terms))


def _repository(project: Project, terms: Terms) -> Repository | None:
    bookkeeping = (terms.plan_path, (terms.runner or {}).get("progress", ""))
    return Repository.around(project.root, [project.root / path for path in bookkeeping if path])


def _settled(project: Project, ledger: Ledger, run: Run, note: Callable[[str], None]) -> Checkpoint:
    """An earlier run's checkpoint, once the project has been put in order if that run was killed."""
    checkpoint = Checkpoint(**((ledger.run(run.id) or run).checkpoint or {}))
    if checkpoint.family:
        prd = project.root / run.terms.plan_path if run.terms.plan_path else None
        repository = _repository(project, run.terms)
        for text in settle(
            project.root, prd, repository, checkpoint, lambda: ledger.set_checkpoint(run.id, asdict(checkpoint))
        ):
            note(text)
    return checkpoint


def _launched(
    project: Project, terms: Terms, prepared: Preparation, checkpoint: Checkpoint, observer: Observer
) -> dict[str, Any]:
    """Get on the PRD's branch, and return the checkpoint that the new launch begins with."""
    _on_its_branch(project, terms, prepared, observer)
    changed = set(prepared.repository.changed() if prepared.repository else ())
    not_ours = sorted(changed - (set(checkpoint.left_changed or ()) - set(checkpoint.not_ours)))
    if not_ours and (prepared.options.auto_commit or prepared.options.parallel > 1):
        observer.note(f"no commit takes, and no worktree sees, what was changed here already: {some_of(not_ours)}")
    return asdict(
        replace(checkpoint, family=checkpoint.family or os.urandom(3).hex(), not_ours=not_ours, left_changed=None)
    )


def start(project: Project, terms: Terms, observer: Observer, interrupt: threading.Event) -> Status:
    prepared = prepare(project, terms)
    prepared.agent.require_installed(project.root)
    with _sole_runner(project) as ledger:
        if (latest := ledger.latest()) and latest.kind == RUNNER:
            _settled(project, ledger, latest, observer.note)
            ledger.end(latest.id, "abandoned", "a new run was started in its place")
        checkpoint = _launched(project, terms, prepared, Checkpoint(), observer)
        run = new_run(RUNNER, "", terms, _baseline(project, terms))._replace(checkpoint=checkpoint)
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
        checkpoint = _settled(project, ledger, earlier, observer.note)
        if status.ending in ("stop_stuck", "stop_blocked"):
            checkpoint.failures = {}
        launched = _launched(project, terms, prepared, checkpoint, observer)
        run = new_run(RUNNER, "", terms, earlier.baseline or _baseline(project, terms))._replace(checkpoint=launched)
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
    notes = ["the run is interrupted, with its checkpoint kept; ralph-check resume carries it on"]
    with _sole_runner(project) as ledger:
        checkpoint = _settled(project, ledger, status.run, notes.append)
        if force:
            keep_on_record(ledger, status)
            ledger.set_checkpoint(status.run.id, asdict(replace(checkpoint, closed=True)))
            notes[0] = "the run is closed for good, and its history is kept"
            notes.append(end_run(project, ledger, status.run, "cancelled", "a person closed it for good"))
    return "; ".join(filter(None, notes))
