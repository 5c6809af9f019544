"""A repository for a copy of a checkout, with the original's history, tags, settings and hooks.

It is no linked worktree, since that would share the stash, the branches, the settings and the hooks with the user.
"""

import os
import re
import shutil
from pathlib import Path

from ralph_check.system.files import write_atomic
from ralph_check.system.folders import remove
from ralph_check.system.git import Git, own_git_folder
from ralph_check.tree.mirror import relocated

# These describe the original's own folder, and not the user's wishes.
_NOT_TAKEN_OVER = re.compile(
    r"core\.(bare|worktree|repositoryformatversion|fsmonitor|splitindex)|include(if)?\..*"
    r"|extensions\.(?!partialclone).*|gc\.auto|lfs\.storage"
)


def common_folder(top: Path) -> Path:
    """The git folder that a checkout shares with its linked worktrees."""
    own = own_git_folder(top) or top / ".git"
    link = own / "commondir"
    return (own / os.fsdecode(link.read_bytes()).strip()).resolve() if link.exists() else own


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _settings(git: Git) -> list[str]:
    return git.entries("config", "--list")


def _take_settings(original: Git, copy: Git, object_format: str) -> None:
    """The user's identity may come from an include that applies only at the original's path."""
    file, lfs = copy.folder / ".git/config", common_folder(original.folder) / "lfs"
    text = "[core]\nrepositoryformatversion = 0\n"
    if object_format != "sha1":
        text = f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {object_format}\n"
    storage = original.answer("config", "lfs.storage") or ""
    text += f"[gc]\nauto = 0\n[lfs]\nstorage = {_quoted(str(lfs.parent / storage if storage else lfs))}\n"
    file.write_bytes(os.fsencode(text))
    wanted, inherited = _settings(original), set(_settings(copy))
    differing = {entry.partition("\n")[0] for entry in wanted if entry not in inherited}
    for key, has_value, value in (entry.partition("\n") for entry in wanted):
        if key in differing and not _NOT_TAKEN_OVER.fullmatch(key):
            section, *subsection, name = key.split(".")
            heading = f"{section} {_quoted('.'.join(subsection))}" if subsection else section
            value = relocated(value, {original.folder: copy.folder}) if key == "core.hookspath" else value
            text += f"[{heading}]\n{name} = {_quoted(value) if has_value else 'true'}\n"
    file.write_bytes(os.fsencode(text))


def borrow_objects(original: Path, copy: Path) -> None:
    """Let a copy's repository read the original's objects. What it makes itself stays with it."""
    write_atomic(copy / ".git/objects/info/alternates", os.fsencode(f"{common_folder(original)}/objects\n"))


def copy_repository(original: Path, copy: Path, with_index: bool = True) -> None:
    """Make the copy's repository as the original's stands, whatever was done to it. No other file changes."""
    git, common, own = Git(original), common_folder(original), copy / ".git"
    if own.is_symlink() or not own.is_dir():
        remove(own)
    # Its objects may be needed by its index, which spares git reading every file again.
    for entry in own.glob("*"):
        if entry.name not in ("objects", "index", "ralph-check-index"):
            remove(entry)
    for folder in ("refs/heads", "refs/tags", "objects/pack"):
        (own / folder).mkdir(parents=True, exist_ok=True)
    borrow_objects(original, copy)
    for name in ("hooks", "info"):
        if (common / name).is_dir():
            shutil.copytree(common / name, own / name, ignore_dangling_symlinks=True)
    if (common / "shallow").exists():
        shutil.copy(common / "shallow", own)
    branch, head = git.answer("symbolic-ref", "--quiet", "HEAD"), git.commit_of()
    (own / "HEAD").write_bytes(os.fsencode(f"ref: {branch}\n" if branch else f"{head}\n"))
    refs = git("for-each-ref", "--format=%(objectname) %(refname)").splitlines(keepends=True)
    (own / "packed-refs").write_bytes(os.fsencode("".join(ref for ref in refs if not ref.endswith(" refs/stash\n"))))
    _take_settings(git, Git(copy), git("rev-parse", "--show-object-format").strip())
    theirs = own_git_folder(original) or common
    for file in (theirs / "info/sparse-checkout", *theirs.glob("sharedindex.*"), theirs / "index"):
        if file.exists() and (with_index or file.name != "index"):
            shutil.copy2(file, own / file.relative_to(theirs))


def submodules_of(top: Path) -> list[str]:
    """The paths of the submodules that are checked out, at any depth."""
    if not (top / ".gitmodules").exists():
        return []
    entries = (entry.partition("\t") for entry in Git(top).entries("ls-files", "--stage"))
    paths = [path for heading, _, path in entries if heading.startswith("160000") and (top / path / ".git").exists()]
    return [each for path in paths for each in (path, *(f"{path}/{inner}" for inner in submodules_of(top / path)))]
