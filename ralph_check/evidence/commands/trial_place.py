"""Setting a workspace up for one trial."""

import contextlib
import json
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ralph_check.sandbox import landlock
from ralph_check.sandbox.overlay import succeeds
from ralph_check.system.descendants import new_tag, sweep
from ralph_check.system.files import MEGABYTE, Lock, read_tail, write_atomic
from ralph_check.system.folders import make_private, short_name
from ralph_check.system.git import OUR_AUTHOR, GitError, checkout_top, terminated
from ralph_check.system.watcher import watched
from ralph_check.tree.globs import is_within
from ralph_check.tree.saved import Trees, Version, mark_as_new
from ralph_check.tree.workspace import UNCONFINED_VARIABLE, Workspace
from ralph_check.vocabulary import WorkspaceKind

_WAIT_SECONDS = 3600
# What build tools make in HOME when they are first used, as they are in a review on a fresh machine.
_TOOL_FOLDERS = (
    *(".cache", ".config", ".npm", ".yarn", ".bun", "go", ".cargo", ".m2", ".gradle", ".sbt", ".ivy2"),
    *(".nuget", ".dotnet", ".gem", ".bundle", ".mix", ".hex", ".pub-cache"),
)


@contextlib.contextmanager
def _writable(folder: Path) -> Iterator[Path]:
    """The folder, or a temporary one inside an agent's sandbox, which lets us write nowhere else."""
    with contextlib.suppress(OSError):
        make_private(folder)
    if os.access(folder, os.W_OK):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="ralph-check-", ignore_cleanup_errors=True) as name:
        temporary = Path(name).resolve()
        with watched(folder=temporary):
            yield temporary


def _outdate_builds(workspace: Workspace, paths: Collection[str]) -> None:
    """A build that is kept outside the copy may hold an earlier trial's version of a file that is now put back."""
    record = workspace.top.with_name(f"{workspace.top.name}.rewritten")
    earlier = json.loads(read_tail(record, 256 * MEGABYTE) or "[]")
    write_atomic(record, json.dumps(sorted({*earlier, *paths})))
    for file in (workspace.root / path for path in earlier if path not in paths):
        if file.parent.resolve().is_relative_to(workspace.top) and os.path.lexists(file):
            mark_as_new(file, file.lstat().st_mtime)


def _commit(workspace: Workspace, paths: Collection[str]) -> None:
    """Or a command that checks for a clean tree would fail because of the trial, and not because of the code.

    A control gets a commit too, so that it differs from the other trials in nothing but the files.
    """
    git = workspace.git
    with contextlib.suppress(GitError):
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=terminated(paths))
        parents = ("-p", head) if (head := git.commit_of()) else ()
        commit = git(*OUR_AUTHOR, "commit-tree", "--no-gpg-sign", *parents, "-m", "A trial", git("write-tree").strip())
        git("update-ref", "HEAD", commit.strip())


@contextlib.contextmanager
def _with_tool_folders(home: Path) -> Iterator[None]:
    """Make those that are missing, and remove again those that stay empty."""
    missing = [home / name for name in _TOOL_FOLDERS if not os.path.lexists(home / name)]
    for folder in missing:
        with contextlib.suppress(OSError):
            folder.mkdir()
    try:
        yield
    finally:
        for folder in missing:
            with contextlib.suppress(OSError):
                folder.rmdir()


@contextlib.contextmanager
def _under_landlock(copy: Workspace) -> Iterator[Workspace]:
    """Landlock also closes the folders above the user's to new entries, so tools are given room elsewhere.

    A trial can bear that, since it has a control. An agent in a worktree could not.
    """
    wrapper = landlock.restricted(copy.protected, [copy.top.parent])
    if not wrapper or not succeeds(wrapper):
        yield copy
        return
    closed, variables = {folder for each in copy.protected for folder in each.parents}, dict(copy.variables)
    with contextlib.ExitStack() as stack:
        if Path(copy.env.get("TMPDIR") or "/tmp").resolve() in closed:
            temporary = tempfile.TemporaryDirectory(prefix="ralph-check-", ignore_cleanup_errors=True)
            variables["TMPDIR"] = stack.enter_context(temporary)
        if Path.home().resolve() in closed:
            stack.enter_context(_with_tool_folders(Path.home()))
        yield copy._replace(wrapper=wrapper, variables=variables)


@contextlib.contextmanager
def trial_place(
    source: Workspace,
    kind: WorkspaceKind,
    home: Path,
    trees: Trees,
    versions: Mapping[str, Version],
    shared: Collection[str],
) -> Iterator[Workspace]:
    """The source as it stands, with some files in other `versions`. Nothing of an earlier trial is left in it.

    A copy is kept in `home` and brought up to date. Raises OSError or RalphError if there can be no such place.
    """
    with contextlib.ExitStack() as stack:
        folder = make_private(stack.enter_context(_writable(home)) / short_name(source.root))
        # A check and a stop may judge at the same time.
        stack.enter_context(Lock(folder, _WAIT_SECONDS))
        layers, tag = folder / f"overlay-{os.urandom(4).hex()}", new_tag()
        stack.enter_context(watched(tag=tag, folder=layers))
        # A server that a test has left running would go on serving the earlier code.
        stack.callback(sweep, "0", tag, str(layers))
        if kind is WorkspaceKind.OVERLAY:
            workspace = stack.enter_context(source.overlay(layers))
        else:
            top = folder / "copy" / (source.top.name or "project")
            source.copy_files(top, shared)
            workspace = source.copy_at(top, source.tools_for(top))
            _outdate_builds(workspace, versions)
            if not workspace.wrapper and not os.environ.get(UNCONFINED_VARIABLE):
                workspace = stack.enter_context(_under_landlock(workspace))
        trees.write(versions, workspace.reached(workspace.root))
        nested = trees.listing().repositories
        if checkout_top(source.root):
            _commit(workspace, [path for path in versions if not is_within(path, nested)])
        yield workspace._replace(variables={**workspace.variables, tag: "1"})
