"""Leaving a project in order when a run stops, or as soon as possible after one was killed."""

from collections.abc import Callable
from pathlib import Path

from ralph_check.runner.marks import is_marked, restore_if_broken, take_back_marks
from ralph_check.runner.options import Checkpoint
from ralph_check.runner.repository import Repository
from ralph_check.system.process import kill_tagged


def settle(
    root: Path, prd: Path | None, repository: Repository | None, checkpoint: Checkpoint, save: Callable[[], None]
) -> list[str]:
    """Take back the marks and merges that nothing has verified, and remember the claims for a resume to judge.

    From here on, whatever changes in the project is a person's doing. Returns what they should know.
    """
    if checkpoint.left_changed is not None:
        return []
    kill_tagged(checkpoint.tag)
    notes = []
    if repository and checkpoint.merge:
        before, landed = checkpoint.merge
        if not repository.take_back(before, landed):
            notes.append(f"the merge {landed[:7]} was never verified, and has commits on top of it, so it stays")
    if prd and checkpoint.flying and prd.exists():
        notes += restore_if_broken(root, prd)
        flying = checkpoint.flying.items()
        checkpoint.claims |= {key: in_worktree for key, in_worktree in flying if in_worktree or is_marked(prd, key)}
        save()
        notes += [f"the unverified mark on {each} was taken back" for each in take_back_marks(prd, checkpoint.open)]
    checkpoint.flying, checkpoint.merge = {}, []
    checkpoint.left_changed = repository.changed() if repository else []
    save()
    return notes
