"""Whose each change in the user's checkout is: the agent's only if it came about while the agent was at work."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.fingerprint import content_digest, is_our_output, walk_files
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.runner.repository.commands import GitStatus
from ralph_check.runner.repository.project import Repository, is_within
from ralph_check.system.files import TEMPORARY_SUFFIX

DOUBT_NANOSECONDS = 1_000_000_000
"""How long after the last sign of life a killed run's agent may still have been writing."""


class Look(NamedTuple):
    """A checkout at one moment, with a digest of each changed file that is somebody's work."""

    status: GitStatus
    digests: dict[str, str]


def changed_at(path: Path) -> int:
    """When a file last changed, in nanoseconds. One that is gone went no later than its folder last changed."""
    return next(each for each in (path, *path.parents) if os.path.lexists(each)).lstat().st_ctime_ns


class Ownership:
    """Keeps the checkpoint's lists of who changed what. Outside a repository, every file counts as changed."""

    def __init__(
        self, root: Path, repository: Repository | None, checkpoint: Checkpoint, own: Collection[Path]
    ) -> None:
        self.root, self.top = root, repository.top if repository else root
        self._repository, self._checkpoint = repository, checkpoint
        self._own = {os.path.relpath(os.path.realpath(path), self.top) for path in own}
        self._prefix = f"{root.relative_to(self.top)}/".removeprefix("./")
        self._ignored_after_agent: set[str] = set()
        self._users_ignored = set(checkpoint.users_ignored)
        self._doubtful_since: dict[str, int] = {}
        if checkpoint.agents_changes is None:
            left = set(checkpoint.changed_at_stop or ()) - set(checkpoint.users_changes)
            checkpoint.agents_changes = self._digests(left)
        self.agents = checkpoint.agents_changes

    def _digests(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: content_digest(f"{self.top}/{path}") for path in paths}

    def _is_work(self, path: str) -> bool:
        return path not in self._own and not path.endswith(TEMPORARY_SUFFIX) and not is_our_output(f"{self.top}/{path}")

    def look(self) -> Look:
        """The checkout as it stands."""
        if self._repository:
            status = self._repository.git.status()
        else:
            status = GitStatus("", "", dict.fromkeys(walk_files(self.root), "??"), [])
        return Look(status, self._digests(filter(self._is_work, status.changed)))

    def in_project(self, path: str) -> str | None:
        """A path from the project's root; None if it lies in another part of the repository."""
        return path.removeprefix(self._prefix) if path.startswith(self._prefix) else None

    def from_top(self, path: str) -> str:
        """The reverse of `in_project`."""
        return self._prefix + path

    def _give_to_user(self, paths: Collection[str]) -> None:
        checkpoint = self._checkpoint
        checkpoint.users_changes = sorted({*checkpoint.users_changes, *paths})
        for path in paths:
            self.agents.pop(path, None)
            checkpoint.origins.pop(path, None)

    def at_launch(self, look: Look) -> None:
        """Whatever is not as the agent left it is the user's. A file of theirs that is now clean is nobody's."""
        checkpoint = self._checkpoint
        checkpoint.users_changes = [path for path in checkpoint.users_changes if path in look.digests]
        checkpoint.doubtful_changes = [path for path in checkpoint.doubtful_changes if path in look.digests]
        checkpoint.left_uncommitted = [path for path in checkpoint.left_uncommitted if path in look.digests]
        checkpoint.users_ignored, self._users_ignored = look.status.ignored, set(look.status.ignored)
        self.after_pause(look)

    def after_pause(self, look: Look) -> None:
        """Take note of what changed while neither the agent nor a command of ours ran."""
        doubtful = set(self._checkpoint.doubtful_changes)
        changed = [path for path, digest in look.digests.items() if self.agents.get(path) != digest]
        self._give_to_user([path for path in changed if path not in doubtful])

    def before_agent(self, look: Look) -> None:
        """Note what is ignored, and not by the agent's doing."""
        checkpoint = self._checkpoint
        self._users_ignored |= set(look.status.ignored) - self._ignored_after_agent
        checkpoint.users_ignored = sorted(self._users_ignored)
        self._doubtful_since = {path: changed_at(self.top / path) for path in checkpoint.doubtful_changes}

    def may_be_agents(self, path: str) -> bool:
        """Whether a path lies in the project, and was not among the user's ignored files."""
        return self.in_project(path) is not None and not is_within(path, self._users_ignored)

    def _give_to_agent(self, paths: Collection[str], look: Look) -> set[str]:
        """Returns those that may be its work."""
        checkpoint = self._checkpoint
        others = {path for path in paths if not self.may_be_agents(path)}
        self._give_to_user(others & look.digests.keys())
        checkpoint.left_uncommitted = sorted({*checkpoint.left_uncommitted, *(others & look.digests.keys())})
        own = set(paths) - others
        self.agents |= {path: look.digests[path] for path in own if path in look.digests}
        checkpoint.doubtful_changes = [path for path in checkpoint.doubtful_changes if path not in own]
        return own

    def after_agent(self, before: Look, after: Look, restored: Collection[str]) -> set[str]:
        """Give the agent what changed between two looks, in files or by its commits, and return that.

        A file that we have `restored` stays whose it was.
        """
        self._ignored_after_agent = set(after.status.ignored)
        now = self._digests(before.digests.keys() - after.digests.keys()) | after.digests
        touched = {path for path, digest in now.items() if before.digests.get(path) != digest}
        if self._repository and after.status.head:
            committed = self._repository.git.differing(before.status.head, after.status.head)
            touched |= {path for path in committed if self._is_work(path) and path not in before.digests}
        touched |= {path for path, since in self._doubtful_since.items() if changed_at(self.top / path) != since}
        return self._give_to_agent(touched - (set(restored) - self.agents.keys()), after)

    def after_kill(self, look: Look, began: int, last_sign: int) -> set[str]:
        """As `after_agent`, by the files' times, for an agent that was last known to be at work at `last_sign`."""
        times = {path: changed_at(self.top / path) for path in look.digests}
        known = {*self._checkpoint.users_changes, *self._checkpoint.doubtful_changes}
        doubtful = {path for path, at in times.items() if last_sign < at <= last_sign + DOUBT_NANOSECONDS} - known
        self._checkpoint.doubtful_changes += sorted(doubtful)
        return self._give_to_agent([path for path, at in times.items() if began <= at <= last_sign], look)

    def after_commands(self) -> None:
        """A formatter among the verify commands or the hooks does not make the agent's files anyone else's."""
        self.agents |= self._digests(self.agents)

    def to_commit(self, status: GitStatus) -> list[str]:
        """The changed paths that are the agent's alone. What it may share with the user goes on record as left."""
        checkpoint = self._checkpoint
        not_its_alone = {*checkpoint.users_changes, *checkpoint.doubtful_changes}
        for path in self.agents.keys() - status.changed.keys():
            del self.agents[path]
        left = {*checkpoint.left_uncommitted, *checkpoint.doubtful_changes, *(self.agents.keys() & not_its_alone)}
        checkpoint.left_uncommitted = sorted(left & status.changed.keys())
        return sorted(self.agents.keys() - not_its_alone)
