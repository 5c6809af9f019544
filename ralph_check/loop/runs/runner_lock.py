"""The lock that a runner holds for as long as it lives, and by which others know that it does."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ralph_check.ledger.store import RUNNER_LOCK, is_locked, runs_folder
from ralph_check.loop.runs.transitions import Command, Phase, refusal
from ralph_check.system.files import Lock, LockBusyError
from ralph_check.system.project import RUNS_FOLDER, Project

# The runner tells the commands that its agent calls where the run's ledger is, and which copy of the plan is theirs.
RUNNER_VARIABLE, PLAN_VARIABLE = "RALPH_CHECK_RUNNER", "RALPH_CHECK_PRD"
WORKTREE_VARIABLE = "RALPH_CHECK_WORKTREE"


def runner_is_alive(root: Path) -> bool:
    """Whether some process holds the project's runner lock."""
    return is_locked(root / RUNNER_LOCK)


@contextlib.contextmanager
def sole_runner(root: Path) -> Iterator[None]:
    """Be the project's one runner. Raises RalphError if there is another."""
    runs_folder(root)
    path = root / RUNNER_LOCK
    path.touch()
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(Lock(path, wait=0.3))
        except LockBusyError:
            raise refusal(Phase.RUNNER_ALIVE, Command.RUN) from None
        # Through the open file, which is the same one even after its name has been cleaned away.
        file = stack.enter_context(path.open("wb", buffering=0))
        file.write(str(os.getpid()).encode())
        stack.callback(file.truncate, 0)
        yield


def runner_root(project: Project) -> Path | None:
    """The project of the runner whose agent has called us, here or in one of its worktrees."""
    root = os.environ.get(RUNNER_VARIABLE)
    if not root:
        return None
    is_in_worktree = project.root.is_relative_to(os.environ.get(WORKTREE_VARIABLE) or Path(root, RUNS_FOLDER))
    return Path(root) if is_in_worktree or str(project.root) == root else None
