"""A run's worktrees. They lie outside the project, where no test runner of the user's collects them."""

import itertools
import json
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ralph_check.runner.repository import landing
from ralph_check.runner.repository.project_repository import Repository, own_branch
from ralph_check.runner.repository.worktree import NOTES_FILE, Notes, Worktree
from ralph_check.system.folders import make_private, remove, short_name, state_folder
from ralph_check.system.project import RUNS_FOLDER
from ralph_check.tree.own_git import borrow_objects, common_folder, copy_repository, submodules_of


def _read_notes(folder: Path) -> Notes:
    return Notes(**json.loads((folder / NOTES_FILE).read_bytes()))


class Worktrees:
    """Those of one run and its resumes. `links` name what they share with the user's checkout."""

    def __init__(self, users: Repository, family: str, links: Sequence[str] = ()) -> None:
        self._users, self._family, self._links = users, family, links
        self._home = state_folder() / "worktrees" / short_name(users.root)
        self._all = list(self._found())

    def _found(self) -> Iterator[Worktree]:
        top = self._users.top
        for file in sorted(self._home.parent.glob(f"*/{self._family}-*/{NOTES_FILE}")):
            notes = _read_notes(file.parent)
            worktree = Worktree(self._users, self._family, file.parent, notes, self._links)
            # They follow a project that was moved. A copy of the project leaves those of its original alone.
            if notes.original != str(top) and not os.path.exists(f"{notes.original}/.git"):
                for path in ("", *submodules_of(top)):
                    if (worktree.top / path / ".git").is_dir():
                        borrow_objects(top / path, worktree.top / path)
                notes.original = str(top)
                worktree.save_notes()
            if notes.original == str(top):
                yield worktree

    def _new(self) -> Worktree:
        folders = (self._home / f"{self._family}-{number}" for number in itertools.count(1))
        folder = next(each for each in folders if not (each / NOTES_FILE).exists())
        remove(folder)
        notes = Notes(str(self._users.top), self._users.top.name or "project")
        return Worktree(self._users, self._family, make_private(folder), notes, self._links)

    def of(self, story_key: str | None) -> Worktree | None:
        """The one that holds a story, or with None one that is free."""
        return next((each for each in self._all if each.notes.story == story_key), None)

    def take(self, story_key: str | None) -> Worktree:
        """The one that holds a story, or else one that is as the user's checkout is now. With None it stays free."""
        if story_key is not None and (holding := self.of(story_key)):
            return holding
        worktree = self.of(None)
        if worktree is None:
            worktree = self._new()
            worktree.create()
            self._all.append(worktree)
        worktree.start_from(self._users.git.status(), story_key)
        return worktree

    def unlock(self) -> None:
        """Remove the locks that a killed git has left in them. No process of the run may be alive."""
        for worktree in self._all:
            for lock in (*worktree.top.glob(".git/*.lock"), *worktree.top.glob(".git/refs/**/*.lock")):
                lock.unlink()

    def remove_idle(self, done_keys: Collection[str] = ()) -> list[Path]:
        """Remove those that hold no work which has yet to land. Returns where the others are."""
        for worktree in list(self._all):
            key = worktree.notes.story
            if key is None or not landing.has_work(worktree) or (key in done_keys and landing.has_landed(worktree)):
                (worktree.folder / NOTES_FILE).unlink()
                remove(worktree.folder)
                self._all.remove(worktree)
        # A kill may have cut the making or the removing of one short.
        for folder in self._home.glob(f"{self._family}-*"):
            if (folder / "copy").exists() and not (folder / NOTES_FILE).exists():
                remove(folder)
        return [worktree.top for worktree in self._all]

    def dissolve(self) -> list[str]:
        """Remove them all, once the run cannot be resumed. Returns the branches that keep what had not landed."""
        self.remove_idle()
        kept = [landing.keep_work(worktree, "unfinished") for worktree in self._all]
        self.remove_idle()
        return kept

    def adopt_linked(self, story_keys: Collection[str]) -> None:
        """Take over the run's linked worktrees, which is how 0.1.0 stored a story's unfinished work."""
        users, registrations = self._users, common_folder(self._users.top) / "worktrees"
        for key in story_keys if any(registrations.glob(f"{self._family}-*")) else ():
            branch = own_branch(self._family, key)
            registration = registrations / f"{self._family}-{branch.rpartition('/')[2]}"
            if not (registration / "gitdir").exists():
                continue
            recorded = Path(os.fsdecode((registration / "gitdir").read_bytes()).strip()).parent
            linked = next(filter(Path.is_dir, (users.root / RUNS_FOLDER / "worktrees" / recorded.name, recorded)), None)
            if linked and not self.of(key):
                (linked / ".git").write_bytes(os.fsencode(f"gitdir: {registration}\n"))
                self._adopt(linked, key, registration / "ralph-check.json")
                shutil.rmtree(linked)
            remove(registration)
            if linked:
                users.git("update-ref", "-d", f"refs/heads/{branch}")

    def _adopt(self, linked: Path, key: str, old_notes: Path) -> None:
        stored = json.loads(old_notes.read_bytes()) if old_notes.exists() else {}
        git, worktree = self._users.git.at(linked), self.take(None)
        status = git.status()
        base = git.answer("merge-base", status.head, worktree.notes.base) or ""
        own = [] if stored.get("is_on_trial") else self._users.work_in(status, linked)
        copy_repository(self._users.top, worktree.top, with_index=False)
        worktree.git("update-ref", "HEAD", status.head)
        worktree.notes.base = base
        worktree.supply(self._users.git.status())
        for path in (path for path in own if path not in stored.get("supplied", ())):
            worktree.put(linked / path, path)
        worktree.notes.story, worktree.notes.is_claimed = key, bool(stored.get("is_claimed"))
        worktree.save_notes()
