"""Leaving a project in order when a run stops, or as soon as possible after one was killed."""

from pathlib import Path

from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import open_ledger, runs_folder
from ralph_check.loop.run_terms import file_rules
from ralph_check.loop.runs.lifecycle import Lifecycle, open_lifecycle
from ralph_check.loop.runs.runner_lock import sole_runner
from ralph_check.loop.runs.survey import Survey, survey
from ralph_check.model.evidence import EvidenceLog
from ralph_check.runner.attempts.verified_marks import is_marked, reopen_lost, restore_if_broken, take_back_marks
from ralph_check.runner.cleanup import RunTags
from ralph_check.runner.repository.project_repository import Repository
from ralph_check.runner.repository.worktrees import Worktrees
from ralph_check.runner.workplaces.checkout import Checkout
from ralph_check.runner.workplaces.restore import Aftermath
from ralph_check.system.errors import RalphError
from ralph_check.system.git import StoppedError
from ralph_check.system.project import Project
from ralph_check.system.text import some_of


def _folders_written_in(checkout: Checkout) -> list[Path]:
    runs = runs_folder(checkout.root)
    plan = [checkout.plan.path.resolve().parent] if checkout.plan else []
    return [*plan, runs, runs / "suites", *runs.glob("logs/*")]


def _take_back_claims(lifecycle: Lifecycle, run: Run, checkout: Checkout, is_void: bool) -> list[str]:
    """Take back the marks that nothing has verified, and remember the claims for a resume to judge."""
    checkpoint, file, repository = checkout.checkpoint, checkout.plan, checkout.repository
    if not file or not checkpoint.in_progress:
        return []
    unverified, notes = checkpoint.open_stories, []
    if repository and checkpoint.branch not in (None, repository.git.answer("branch", "--show-current")):
        # The plan there may be another branch's own. A mark that the agent made here has come along.
        unverified = [key for key, in_worktree in checkpoint.in_progress.items() if not in_worktree]
    elif file.path.exists():
        notes += restore_if_broken(checkout.root, file)
    for key, in_worktree in checkpoint.in_progress.items():
        if in_worktree or (is_marked(file, key) and not is_void):
            checkpoint.unjudged[key] = in_worktree
    lifecycle.save_checkpoint(run, checkpoint)
    if unverified and file.path.exists() and (story_ids := take_back_marks(file, unverified)):
        notes.append(f"the unverified mark on {some_of(story_ids)} was taken back")
    return notes


def _after_kill(checkout: Checkout, key: str, log: EvidenceLog) -> Aftermath:
    """A person may have been at work since, so no file is put back. A story that has lost its work is opened again."""
    lost, file = checkout.stories_lost_at_kill(key, log), checkout.plan
    if not lost or not file:
        return Aftermath([])
    return Aftermath([*restore_if_broken(checkout.root, file), *reopen_lost(file, lost)], is_void=True)


def put_in_order(lifecycle: Lifecycle, run: Run, checkout: Checkout, log: EvidenceLog, was_killed: bool) -> list[str]:
    """End what the run has started, and leave nothing marked that is not verified. Returns what a person should know.

    From here on, whatever changes in the project is that person's doing.
    """
    checkpoint = checkout.checkpoint
    tags = RunTags.of(checkout.root, checkpoint.family)
    tags.end_processes(was_killed)
    if was_killed and checkout.repository:
        Worktrees(checkout.repository, checkpoint.family).unlock()
    key = next(iter(checkpoint.in_progress), "")
    try:
        aftermath = _after_kill(checkout, key, log) if was_killed else checkout.after_agent(key, log)
    except RalphError as error:
        aftermath = Aftermath([str(error)], is_void=True)
    except StoppedError:
        issue = "the run stopped before git had listed the agent's changes, so its last claim does not count"
        aftermath = Aftermath([issue], is_void=True)
    notes = [*aftermath.issues, *_take_back_claims(lifecycle, run, checkout, aftermath.is_void)]
    tags.remove_files(_folders_written_in(checkout))
    checkpoint.in_progress, checkpoint.call = {}, None
    checkpoint.is_in_order = True
    lifecycle.save_checkpoint(run, checkpoint)
    return notes


def recover(lifecycle: Lifecycle, run: Run) -> tuple[Checkpoint, list[str]]:
    """An earlier run's last checkpoint, once the project is in order, and notes. The caller is the sole runner."""
    project, run = lifecycle.project, lifecycle.ledger.run(run.id) or run
    checkpoint = run.checkpoint or Checkpoint()
    # A run with no family is another tool's checkpoint, under which we have done nothing.
    if checkpoint.is_in_order or not checkpoint.family:
        return checkpoint, []
    checkout = Checkout(project, run.terms, Repository.around(file_rules(project, run.terms)), checkpoint, run)
    log = run.evidence or EvidenceLog()
    notes = put_in_order(lifecycle, run, checkout, log, was_killed=True)
    if checkout.repository:
        Worktrees(checkout.repository, checkpoint.family).remove_idle(log.stories)
    return checkpoint, notes


def runners_to_recover(found: Survey) -> list[Run]:
    """The runs that a kill may have left untidy. One that had just ended may be among them."""
    runs = {each.run.id: each.run for each in (*found.open, found.current) if each}
    return [run for run in runs.values() if run.checkpoint and not run.checkpoint.is_in_order]


def recover_last_runner(project: Project) -> list[str]:
    """Put the project in order before a loop is armed, if a runner was killed in it. Returns notes."""
    with open_ledger(project.root) as ledger:
        runs = runners_to_recover(survey(project, ledger))
    if not runs:
        return []
    with sole_runner(project.root), open_lifecycle(project, as_runner=True) as lifecycle:
        return [note for run in runs for note in recover(lifecycle, run)[1]]
