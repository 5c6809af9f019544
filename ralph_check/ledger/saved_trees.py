"""Where a project's saved trees and its workspaces lie."""

from pathlib import Path

from ralph_check.ledger.store import runs_folder
from ralph_check.system.folders import short_name, state_folder
from ralph_check.system.project import RUNS_FOLDER
from ralph_check.tree.saved import Trees


def trees_of(root: Path, worktree: Path | None = None) -> Trees:
    """A project's trees, which are saved from its own folder or else from one of its worktrees."""
    return Trees(root / RUNS_FOLDER / "trees.git", root, worktree, make_room=lambda: runs_folder(root))


def trials_folder(root: Path) -> Path:
    """The folder of the workspaces in which a project's earlier trees are tried. Nothing in it needs keeping."""
    return state_folder() / "trials" / short_name(root)
