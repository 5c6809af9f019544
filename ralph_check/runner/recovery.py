"""Leaving a project in order when a run stops, or as soon as possible after one was killed."""

from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.assess import plan_file
from ralph_check.loop.lifecycle import Lifecycle, open_lifecycle
from ralph_check.loop.runner_lock import sole_runner
from ralph_check.loop.survey import Survey, survey
from ralph_check.runner.marks import is_marked, restore_if_broken, take_back_marks
from ralph_check.runner.repository import Repository
from ralph_check.system.descendants import kill_tagged, tag_named
from ralph_check.system.project import Project


def repository_of(project: Project, terms: Terms) -> Repository | None:
    """The project's repository, in which this run's plan and progress file are never committed."""
    bookkeeping = [terms.plan_path, terms.runner.progress if terms.runner else ""]
    return Repository.around(project.root, [project.root / path for path in bookkeeping if path])


def put_in_order(lifecycle: Lifecycle, run: Run, checkpoint: Checkpoint) -> list[str]:
    """Take back the marks and merges that nothing has verified, and remember the claims for a resume to judge.

    From here on, whatever changes in the project is a person's doing, so a second call does nothing.
    Returns what that person should know.
    """
    # A run with no family is another tool's checkpoint, under which we have done nothing.
    if checkpoint.changed_at_stop is not None or not checkpoint.family:
        return []
    kill_tagged(tag_named(checkpoint.family))
    project, notes = lifecycle.project, []
    repository, file = repository_of(project, run.terms), plan_file(project, run.terms)
    if repository and checkpoint.unverified_merge:
        before, landed = checkpoint.unverified_merge
        if not repository.take_back(before, landed):
            notes.append(f"the merge {landed[:7]} was never verified, and has commits on top of it, so it stays")
    if file and checkpoint.in_progress and file.path.exists():
        notes += restore_if_broken(project.root, file)
        for key, in_worktree in checkpoint.in_progress.items():
            if in_worktree or is_marked(file, key):
                checkpoint.unjudged[key] = in_worktree
        lifecycle.save_checkpoint(run, checkpoint)
        for story_id in take_back_marks(file, checkpoint.open_stories):
            notes.append(f"the unverified mark on {story_id} was taken back")
    checkpoint.in_progress, checkpoint.unverified_merge = {}, []
    checkpoint.changed_at_stop = repository.changed() if repository else []
    lifecycle.save_checkpoint(run, checkpoint)
    return notes


def recover(lifecycle: Lifecycle, run: Run) -> tuple[Checkpoint, list[str]]:
    """An earlier run's last checkpoint, once the project is in order, and notes. The caller is the sole runner."""
    checkpoint = (lifecycle.ledger.run(run.id) or run).checkpoint or Checkpoint()
    return checkpoint, put_in_order(lifecycle, run, checkpoint)


def runners_to_recover(found: Survey) -> list[Run]:
    """The runs that a kill may have left untidy. One that had just ended may be among them."""
    runs = {each.run.id: each.run for each in (*found.open, found.current) if each}
    return [run for run in runs.values() if run.checkpoint and run.checkpoint.changed_at_stop is None]


def recover_last_runner(project: Project) -> list[str]:
    """Put the project in order before a loop is armed, if a runner was killed in it. Returns notes."""
    with open_ledger(project.root) as ledger:
        runs = runners_to_recover(survey(project, ledger))
    if not runs:
        return []
    with sole_runner(project.root), open_lifecycle(project, as_runner=True) as lifecycle:
        return [note for run in runs for note in recover(lifecycle, run)[1]]
