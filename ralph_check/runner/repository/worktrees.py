"""A parallel story's own checkout. It lies outside the project, where no test runner of the user's collects it."""

import json
import os
import shutil
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from ralph_check.evidence.copies import supply_ignored
from ralph_check.evidence.fingerprint import content_digest
from ralph_check.evidence.listing import list_ignored
from ralph_check.ledger.store import RUNS_FOLDER
from ralph_check.runner.repository import submodules
from ralph_check.runner.repository.project import Repository, git_folder, is_within, own_branch
from ralph_check.system.files import write_atomic
from ralph_check.system.git import git, own_git_folder


def _home(repository: Repository) -> Path:
    """The folder of a project's worktrees. A copy of the project has another."""
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").resolve()
    return state / "ralph-check/worktrees" / f"{zlib.crc32(os.fsencode(repository.root)):08x}"


def _registrations(repository: Repository) -> Path:
    own = git_folder(repository.git)
    return own.parent if (own / "commondir").exists() else own / "worktrees"


def _folder_of(registration: Path) -> Path:
    return Path(os.path.normpath(registration / os.fsdecode((registration / "gitdir").read_bytes()).strip())).parent


def _connect(registration: Path, folder: Path) -> None:
    # `git worktree repair` would follow the old link, and in a copied project change the original.
    write_atomic(folder / ".git", os.fsencode(f"gitdir: {registration}\n"))
    write_atomic(registration / "gitdir", os.fsencode(f"{folder}/.git\n"))


def registered(repository: Repository, family: str) -> dict[Path, Path]:
    """The folder of each worktree of a run, by where git has registered it."""
    found = _registrations(repository).glob(f"{family}-*/gitdir")
    return {each.parent: _folder_of(each.parent) for each in sorted(found)}


def unlock(repository: Repository, family: str) -> None:
    """Remove the locks that a killed git has left in a run's worktrees. No process of the run may be alive."""
    for registration in registered(repository, family):
        for lock in registration.glob("*.lock"):
            lock.unlink()


def repair(repository: Repository, family: str) -> None:
    """Connect a run's worktrees again after the project was moved, and let go of those of its original."""
    for registration, folder in registered(repository, family).items():
        # The first release kept them inside the project.
        if (inside := repository.root / RUNS_FOLDER / "worktrees" / folder.name).is_dir():
            _home(repository).mkdir(parents=True, exist_ok=True)
            _connect(registration, Path(shutil.move(inside, _home(repository) / folder.name)))
            continue
        link = own_git_folder(folder) if (folder / ".git").is_file() else None
        if link is None or (link != registration and link.exists()):
            shutil.rmtree(registration)
        elif link != registration:
            _connect(registration, folder)


@dataclass
class Notes:
    """What we must still know of a worktree after a kill."""

    supplied: dict[str, str] = field(default_factory=dict)
    """The user's ignored files and dependencies that it was given, each with a digest of it then."""
    is_claimed: bool = False
    is_catching_up: bool = False
    """A rebase may have left its submodules behind."""
    is_on_trial: bool = False
    """All of the agent's work is committed, and whatever else is there is to be cleared away."""


class Worktree:
    """A story's worktree, on a branch of its own. It may not have been made yet."""

    def __init__(self, users: Repository, family: str, story_key: str) -> None:
        self.users, self.branch = users, own_branch(family, story_key)
        name = f"{family}-{self.branch.rpartition('/')[2]}"
        known = (folder for folder in registered(users, family).values() if folder.name == name)
        self.folder = next(known, _home(users) / name)
        self.git = users.git._replace(top=self.folder)
        self.root = self.folder / users.root.relative_to(users.top)
        self.notes = Notes()
        if self.exists() and self._notes_file().exists():
            self.notes = Notes(**json.loads(self._notes_file().read_bytes()))

    def _notes_file(self) -> Path:
        return git_folder(self.git) / "ralph-check.json"

    def save_notes(self) -> None:
        """Keep `notes` as they stand."""
        write_atomic(self._notes_file(), json.dumps(asdict(self.notes)))

    def exists(self) -> bool:
        """Whether it has been made, and not removed."""
        return (self.folder / ".git").exists()

    def _supply(self, links: Sequence[str]) -> None:
        users = self.users
        for path in (users.root / each for each in links):
            link = self.folder / os.path.relpath(path, users.top)
            if path.exists() and link.resolve().is_relative_to(self.folder) and not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)
                self.notes.supplied[str(link.relative_to(self.folder))] = str(path)
        ignored = list_ignored(users.top, partial(git, users.top), [])
        ignored = ignored._replace(files=list(filter(users.is_work, ignored.files)))
        # On record before they are there, so that no kill leaves one to be taken for the agent's.
        new = [path for path in (*ignored.files, *ignored.installed) if not os.path.lexists(self.folder / path)]
        self.notes.supplied |= {path: content_digest(f"{users.top}/{path}") for path in new}
        self.save_notes()
        supply_ignored(users.top, ignored, self.folder)

    def open(self, links: Sequence[str]) -> None:
        """Make it ready for an agent, with `links` to the user's checkout. An earlier attempt's work is kept."""
        users = self.users.git
        if not self.exists():
            shutil.rmtree(self.folder, ignore_errors=True)
            if users.commit_of(f"refs/heads/{self.branch}"):
                users("worktree", "add", "--quiet", "--force", str(self.folder), self.branch)
            else:
                users("worktree", "add", "--quiet", "--no-track", "-b", self.branch, str(self.folder), "HEAD")
        self.end_trial()
        self.root.mkdir(parents=True, exist_ok=True)
        self.supply_submodules()
        self.notes.is_claimed = False
        self._supply(links)

    def supply_submodules(self) -> None:
        """Give it the submodules that it lacks, and after a rebase bring those that it has up to date."""
        submodules.supply(self.users.git, self.git, moving=self.notes.is_catching_up)
        if self.notes.is_catching_up:
            self.notes.is_catching_up = False
            self.save_notes()

    def end_trial(self) -> None:
        """Clear away what a trial has brought in or written, if one was under way."""
        if not self.notes.is_on_trial:
            return
        changed = self.git.status().changed
        for path in (self.folder / path for path in changed if changed[path] == "??" and not self.is_supplied(path)):
            if path.is_symlink() or path.is_file():
                path.unlink()
        if set(changed.values()) - {"??"}:
            self.git("reset", "--quiet", "--hard", "--no-recurse-submodules")
        self.notes.is_on_trial = False
        self.save_notes()

    def is_supplied(self, path: str) -> bool:
        """Whether a path is one that came from the user's checkout, or lies in such a folder."""
        return is_within(path, self.notes.supplied)

    def remove(self) -> None:
        """Remove one whose commits are all on another branch. It stays if it alone holds a submodule's."""
        if not self.exists() or not submodules.hand_over(self.users.git, self.git):
            return
        registration = git_folder(self.git)
        # Without its link it counts as gone, however far the rest gets. `git worktree prune` would take the user's too.
        (self.folder / ".git").unlink()
        for path in (self.folder, registration, self.folder.with_name(f"{self.folder.name}.files")):
            shutil.rmtree(path, ignore_errors=True)
        self.users.git("update-ref", "-d", f"refs/heads/{self.branch}")


def remove_landed(users: Repository, family: str, done_keys: Iterable[str]) -> None:
    """Remove the worktrees of finished stories, which a kill has left behind."""
    for key in done_keys if registered(users, family) else ():
        worktree = Worktree(users, family, key)
        has_landed = worktree.notes.is_claimed and users.git.holds("HEAD", worktree.git.commit_of())
        if has_landed and all(map(worktree.is_supplied, worktree.git.status().changed)):
            worktree.remove()
