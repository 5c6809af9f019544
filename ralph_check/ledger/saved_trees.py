"""Where a project's saved trees and its workspaces lie."""

import os
import zlib
from pathlib import Path

from ralph_check.ledger.store import runs_folder
from ralph_check.system.folders import state_folder
from ralph_check.tree.saved import Trees


def trees_of(root: Path, worktree: Path | None = None) -> Trees:
    """A project's trees, which are saved from its own folder or else from one of its worktrees."""
    return Trees(runs_folder(root) / "trees.git", root, worktree)


def short_name(folder: Path) -> str:
    """A name that a folder keeps, and that its copies do not have."""
    return f"{zlib.crc32(os.fsencode(folder)):08x}"


def trials_folder(root: Path) -> Path:
    """The folder of the workspaces in which a project's earlier trees are tried. Nothing in it needs keeping."""
    return state_folder() / "trials" / short_name(root)
