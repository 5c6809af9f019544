"""The workspace in which a story is built: a copy of the user's checkout, with a repository of its own."""

import json
import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from ralph_check.runner.repository.index import check_out, reset_index
from ralph_check.runner.repository.project_repository import Repository, unfinished_operation
from ralph_check.system.files import MEGABYTE, read_tail, write_atomic
from ralph_check.system.folders import remove
from ralph_check.system.git import Git, GitStatus
from ralph_check.tree.file_merge import merged_file
from ralph_check.tree.fingerprint import content_digest
from ralph_check.tree.globs import is_within
from ralph_check.tree.own_git import copy_repository, submodules_of
from ralph_check.tree.saved import make_way, mark_as_new
from ralph_check.tree.workspace import Workspace

_STARTS_A_PROGRAM = re.compile(
    r"core\.(hookspath|fsmonitor)|(filter|hook|gpg|trailer)\.|commit\.gpgsign|merge\..*driver"
)
NOTES_FILE = "notes.json"
LARGEST_SHARED_FILE = 16 * MEGABYTE


@dataclass
class Notes:
    """What we must still know of a worktree after a kill. Paths begin at its top."""

    original: str
    """The top of the user's checkout."""
    name: str
    variables: dict[str, str] = field(default_factory=dict)
    story: str | None = None
    """The key of the story that it holds; None while it is free."""
    base: str = ""
    """The user's commit on which the story's own are built."""
    ignored: dict[str, str] = field(default_factory=dict)
    """The user's ignored files and folders that it was given, each with a digest of its copy then."""
    given: dict[str, list[str]] = field(default_factory=dict)
    """The same for their uncommitted files, each with a digest of the original and one of the copy."""
    shared: list[str] = field(default_factory=list)
    """Those that the agent has added to. They go back to the user as they are, and into no commit."""
    is_claimed: bool = False
    is_committed: bool = False
    """All of the agent's work is in commits or among the `shared` files, and whatever else is there can go."""
    has_our_commit: bool = False


def _may_start_programs(git: Git) -> bool:
    """Whether a worktree's repository has a hook, or a setting that names a program."""
    hooks = (git.folder / ".git/hooks").glob("*")
    if not (git.folder / ".git").is_dir() or any(each.suffix != ".sample" for each in hooks):
        return True
    return any(map(_STARTS_A_PROGRAM.match, git.entries("config", "--list", "--name-only")))


class Worktree:
    """One story after another is built here, so that dependencies are copied once and builds stay warm."""

    def __init__(self, users: Repository, family: str, folder: Path, notes: Notes, links: Sequence[str]) -> None:
        self.users, self.family, self.folder, self.notes, self._links = users, family, folder, notes, links
        self.top = folder / "copy" / notes.name
        self.root = self.top / users.root.relative_to(users.top)
        self._source = Workspace(users.root, users.top)
        self.git = users.git.at(self.top)

    @cached_property
    def workspace(self) -> Workspace:
        """It, as a place to run the agent and the commands."""
        return self._source.copy_at(self.top, self.notes.variables, self._links)

    @property
    def git_with_hooks(self) -> Git:
        """git for a command that may call the user's hooks, which belong in the workspace too."""
        git = self.git.with_env(**self.workspace.variables)
        # The wrapper takes several times as long as git does, and stories land one at a time.
        return git._replace(wrapper=self.workspace.wrapper) if _may_start_programs(git) else git

    def save_notes(self) -> None:
        """Keep `notes` as they stand."""
        write_atomic(self.folder / NOTES_FILE, json.dumps(asdict(self.notes)))

    def claim(self, is_claimed: bool = True) -> None:
        """Note that the agent has said that its story is done."""
        if self.notes.is_claimed != is_claimed:
            self.notes.is_claimed = is_claimed
            self.save_notes()

    def release(self) -> None:
        """Make it free for another story. All of this one's work must be somewhere else."""
        self.notes.story, self.notes.is_claimed = None, False
        self.save_notes()

    def create(self) -> None:
        """Copy the user's checkout. It counts as made only once its notes are saved."""
        self._source.copy_files(self.top, self._links)
        self.renew_tools()

    def renew_tools(self) -> None:
        """Give it an environment of its own to install into."""
        self.notes.variables = self._source.tools_for(self.top)

    def digest(self, path: str) -> str:
        """That of one of its files."""
        return content_digest(f"{self.top}/{path}")

    def users_digest(self, path: str) -> str:
        """That of one of the user's files."""
        return content_digest(f"{self.users.top}/{path}")

    def as_given(self, path: str) -> Path:
        """Where we keep one of the user's uncommitted files as the agent got it."""
        return self.folder / "given" / path

    def as_edited(self, path: str) -> Path:
        """Where we keep the agent's version of a `shared` file."""
        return self.folder / "edited" / path

    def _bring_ignored(self, users: GitStatus) -> None:
        """Ignored files are its own once it has them. One that it lacks comes from the user."""
        links = {os.path.relpath(self.users.root / each, self.users.top) for each in self._links}
        mirror = self._source.mirror(self.top, self._links)
        for path in filter(self.users.is_work, {*users.ignored, *links}):
            file = self.top / path
            if not os.path.lexists(file) and path not in links:
                make_way(self.top, path)
                mirror.add([path])
                self.notes.ignored.pop(path, None)
            if path not in self.notes.ignored:
                self.notes.ignored[path] = "" if file.is_dir() and not file.is_symlink() else self.digest(path)

    def start_from(self, users: GitStatus, story: str | None) -> None:
        """Make it what the user's checkout is now, but for what earlier stories have installed or built."""
        notes = self.notes
        copy_repository(self.users.top, self.top, with_index=False)
        for path in submodules_of(self.users.top):
            self._copy_repository(path)
        notes.base, notes.shared, notes.is_committed, notes.has_our_commit = users.head, [], False, False
        self._bring_ignored(users)
        self.supply(users)
        self.root.mkdir(parents=True, exist_ok=True)
        notes.story, notes.is_claimed = story, False
        self.save_notes()

    def _copy_repository(self, path: str) -> None:
        self._source.mirror(self.top, self._links).update(path)
        if (self.users.top / path / ".git").is_file() or not (self.top / path / ".git").exists():
            copy_repository(self.users.top / path, self.top / path)

    def clear(self, sparing: Collection[str] = ()) -> None:
        """Make its files those of its last commit. What came from the user's ignored files stays."""
        head = self.git.commit_of()
        reset_index(self.git, head)
        self.git.answer("update-index", "-q", "--refresh")
        changed = self.users.changes_in(self.git.status(), self.top)
        stale = [
            path
            for path, code in changed.items()
            if path not in sparing and not (code == "??" and is_within(path, self.notes.ignored))
        ]
        for path in (path for path in stale if changed[path] == "??"):
            remove(self.top / path)
        check_out(self.git_with_hooks, head, [path for path in stale if changed[path] != "??"])

    def put(self, source: Path, path: str) -> None:
        """Make one of its files the same as another, which may be absent."""
        file = self.top / path
        if content_digest(str(source)) == self.digest(path) and os.access(source, os.X_OK) == os.access(file, os.X_OK):
            return
        earlier = file.lstat().st_mtime if os.path.lexists(file) else 0
        make_way(self.top, path)
        if source.is_symlink() or (source.is_file() and os.access(source, os.R_OK)):
            shutil.copy(source, file, follow_symlinks=False)
            mark_as_new(file, earlier)

    def _merge_shared(self, path: str) -> bool:
        """Bring what the user has since written to a shared file into the agent's version. False if the two clash."""
        if not (self.users.top / path).is_file():
            return False
        versions = (self.as_edited(path), self.as_given(path), self.users.top / path)
        both = merged_file(*(read_tail(each, LARGEST_SHARED_FILE) for each in versions))
        if both is not None:
            write_atomic(self.as_edited(path), both)
        return both is not None

    def _give(self, path: str) -> list[str]:
        source = self.users.top / path
        if source.is_dir() and not source.is_symlink():
            if (source / ".git").exists():
                self._copy_repository(path)
            else:
                # A folder has taken a tracked file's place, and its files come one by one.
                remove(self.top / path)
        else:
            self.put(source, path)
        kept = make_way(self.folder, f"given/{path}")
        if source.is_file() and os.access(source, os.R_OK) and source.stat().st_size <= LARGEST_SHARED_FILE:
            shutil.copy(source, kept)
        return [self.users_digest(path), self.digest(path)]

    def _is_as_given(self, path: str, given: Mapping[str, list[str]]) -> bool:
        return given.get(path) == [self.users_digest(path), self.digest(path)]

    def are_shared_files_as_given(self) -> bool:
        """Whether the user has left the files alone that the agent has added to."""
        return all(self.notes.given[path][0] == self.users_digest(path) for path in self.notes.shared)

    def supply(self, users: GitStatus) -> list[str]:
        """Make it its last commit with the user's uncommitted work on top, as their checkout would be after a landing.

        Returns the shared files in which the agent's change has been dropped, since it clashes with the user's.
        """
        notes = self.notes
        moved_on = [path for path in notes.shared if notes.given[path][0] != self.users_digest(path)]
        clashing = [path for path in moved_on if not self._merge_shared(path)]
        notes.shared = [path for path in notes.shared if path not in clashing]
        paths = {*self.users.work_in(users), *notes.shared}
        self.clear(sparing=paths)
        notes.given = {
            path: notes.given[path] if self._is_as_given(path, notes.given) else self._give(path)
            for path in sorted(paths)
        }
        for path in notes.shared:
            self.put(self.as_edited(path), path)
        for path in self.users.bookkeeping:
            self.put(self.users.top / path, path)
        self.save_notes()
        return clashing

    def give_back_work(self, users: GitStatus) -> None:
        """After a claim that did not land, clear away what its trial wrote, and take our own commit back."""
        notes, git = self.notes, self.git
        if not notes.is_committed:
            return
        if unfinished_operation(git) == "rebase":
            git("rebase", "--abort")
        self.supply(users)
        has_our_commit = notes.has_our_commit and git.commit_of() != notes.base
        notes.is_committed = notes.has_our_commit = False
        self.save_notes()
        if has_our_commit and git.commit_of("HEAD~1"):
            git("reset", "--quiet", "--soft", "HEAD~1")
        elif has_our_commit:
            git("update-ref", "-d", "HEAD")

    def reopen(self, users: GitStatus) -> None:
        """Make it ready for another call of the agent. An earlier attempt's work is kept."""
        self.claim(False)
        self.give_back_work(users)
