"""What the user must be told of a run that works in worktrees: before its first call, and after its last."""

import os
from collections.abc import Callable

from ralph_check.runner.attempts.story_evidence import RunnerEvidence
from ralph_check.runner.repository.project_repository import Repository
from ralph_check.runner.repository.worktrees import Worktrees
from ralph_check.system.errors import RalphError
from ralph_check.system.text import last_lines, one_line, some_of
from ralph_check.tree.globs import first_match
from ralph_check.tree.rules import LOCK_FILES

_REMEDY = "list the files that it needs in the setting worktree_links, or leave out --auto-commit and --parallel"
_LISTS_OF_DEPENDENCIES = (*LOCK_FILES, "**/requirements*.txt")


def require_working_worktree(
    worktrees: Worktrees, evidence: RunnerEvidence, stop_if_cut: Callable[[], None]
) -> list[str]:
    """Run the verify commands in a worktree on unchanged code. Raises RalphError if they do worse there.

    Returns the user's uncommitted files that the commands write to, by their paths from the project's root.
    """
    worktree = worktrees.take(None)
    # Led there, a script might test the checkout beside it and not the story's work. So the user must decide.
    for command in evidence.commands:
        if lacking := worktree.workspace.lacks(command):
            raise RalphError(
                f"a run that commits works in a copy of the project, and {command} needs {lacking[0]} beside it",
                _REMEDY,
            )

    def times() -> dict[str, int]:
        files = {path: worktree.top / path for path in worktree.notes.given}
        return {path: file.lstat().st_mtime_ns for path, file in files.items() if os.path.lexists(file)}

    before = times()
    failure = evidence.failure_only_in(worktree.workspace)
    stop_if_cut()
    if failure:
        raise RalphError(
            f"a run that commits works in a copy of the project, and {failure.command} has failures there that it "
            "does not have in your checkout "
            f"(it {failure.result}: {one_line(last_lines(failure.output, 3, 300), 300)})",
            _REMEDY,
        )
    return [worktree.users.from_root(path) for path, moment in times().items() if before.get(path) != moment]


def dependency_note(repository: Repository, start: str) -> str:
    """That the run's commits, since `start`, need packages which only its worktrees had; empty if they need none."""
    head = repository.git.commit_of()
    changed = repository.git.differing(start, head) if head and repository.git.holds(head, start) else []
    if lists := [path for path in changed if first_match(_LISTS_OF_DEPENDENCIES, path)]:
        cause = f"the run changed {some_of(lists, 3)}, and installed nothing in your checkout"
        return f"{cause}; install your dependencies again, as you would after a pull"
    return ""
