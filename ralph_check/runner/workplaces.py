"""Where an agent works on a story, and judging what it left there: in place, or in a worktree."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.fingerprint import fingerprint
from ralph_check.evidence.verify import Verification
from ralph_check.plans.model import Story
from ralph_check.plans.prd import SIZE_LIMIT
from ralph_check.runner.marks import is_marked, restore_if_broken, set_mark, take_back_marks
from ralph_check.runner.options import Checkpoint
from ralph_check.runner.repository import Repository, Worktree
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes, read_tail
from ralph_check.system.text import one_line


class Site(NamedTuple):
    """What every workplace of one run shares."""

    root: Path
    prd: Path | None
    progress: Path
    repository: Repository | None
    checkpoint: Checkpoint
    auto_commit: bool
    save: Callable[[], None]
    verify: Callable[[], tuple[Verification, ...]]

    def settle_marks(self, sparing: str | None = None) -> list[str]:
        if self.prd is None:
            return []
        issues = restore_if_broken(self.root, self.prd)
        strays = take_back_marks(self.prd, set(self.checkpoint.open) - {sparing})
        return issues + [f"a mark on {each}, which was not the assigned story, was taken back" for each in strays]


class Judgement(NamedTuple):
    claimed: bool
    verification: tuple[Verification, ...]
    issues: list[str]
    landed: bool = True

    @property
    def passed(self) -> bool:
        return self.claimed and self.landed and not self.failed_commands

    @property
    def failed_commands(self) -> list[Verification]:
        return [each for each in self.verification if not each.passed]

    def score(self, commands: int, has_claim: bool) -> float:
        """The share of the checks that passed. A verify command that never ran did not."""
        passed = len(self.verification) - len(self.failed_commands) + (has_claim and self.claimed and self.landed)
        return passed / max(commands + has_claim, 1)

    def all_issues(self, agent_fault: str, has_claim: bool) -> list[str]:
        unclaimed = "" if self.claimed or not has_claim else "the agent did not mark the story done"
        failures = [f"{each.command} {each.result}" for each in self.failed_commands]
        return list(filter(None, [agent_fault, unclaimed, *failures, *self.issues]))


class InPlace:
    """With no story, the work is a request, or the repair of a plan whose stories are all marked."""

    def __init__(self, site: Site, story: Story | None) -> None:
        self.site = site
        self.story_id, self.key = (story.id, story.key) if story else ("", "")
        self.root, self.prd, self.progress = site.root, site.prd, site.progress

    def open(self) -> None:
        pass

    def close(self, passed: bool) -> None:
        pass

    def fingerprint(self) -> tuple[str, str]:
        return fingerprint(self.root, str(self.progress))

    def is_claimed(self) -> bool:
        return self.prd is not None and is_marked(self.prd, self.key)

    def judge(self, message: str, agent_failed: bool) -> Judgement:
        site = self.site
        issues = site.settle_marks(sparing=self.key)
        judgement = Judgement(self.is_claimed() if self.key else not agent_failed, site.verify(), issues)
        if judgement.passed and site.auto_commit and site.repository:
            try:
                site.repository.commit(message, leaving=site.checkpoint.not_ours)
            except RalphError as error:
                issues.append(f"the work is done but was not committed: {error.cause}")
        elif not judgement.passed and site.prd and self.is_claimed():
            set_mark(site.prd, self.key, False)
            issues.append("the story's mark was taken back, because verification failed")
        return judgement


class InWorktree(InPlace):
    """The agent gets copies of the PRD and the progress file. Only its claim and its notes come back."""

    def __init__(self, site: Site, story: Story, worktree: Worktree) -> None:
        super().__init__(site, story)
        self.worktree = worktree
        self.root = worktree.root
        assert site.prd
        self._copy = self.prd = self._counterpart(site.prd)
        self.progress = self._counterpart(site.progress)
        self._progress_given: bytes | None = None

    def _counterpart(self, path: Path) -> Path:
        real, top = path.resolve(), self.worktree.repository.top
        if real.is_relative_to(top):
            return self.worktree.folder / real.relative_to(top)
        return self.worktree.folder.with_name(f"{self.worktree.folder.name}-{path.name}")

    def open(self) -> None:
        assert self.site.prd
        self.worktree.open()
        self._progress_given = read_tail(self.site.progress, MEGABYTE)
        for path, content in (
            (self._copy, read_bytes(self.site.prd, SIZE_LIMIT)),
            (self.progress, self._progress_given),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def close(self, passed: bool) -> None:
        if passed:
            self.worktree.remove()

    def _bring_notes(self) -> None:
        if self._progress_given is not None and self.progress.is_file():
            with self.progress.open("rb") as notes, self.site.progress.open("ab") as log:
                if notes.read(len(self._progress_given)) != self._progress_given:
                    notes.seek(0)
                shutil.copyfileobj(notes, log)

    def judge(self, message: str, agent_failed: bool) -> Judgement:
        """A story counts once it is merged, and verification passes on the merged tree."""
        site, worktree = self.site, self.worktree
        assert site.prd
        self._bring_notes()
        issues = site.settle_marks()
        if not self.is_claimed():
            return Judgement(False, (), issues)
        repository = worktree.repository
        try:
            worktree.catch_up(message)
            site.checkpoint.merge = [repository.head(), worktree.tip()]
            site.save()
            repository.land(site.checkpoint.merge[1])
        except RalphError as error:
            site.checkpoint.merge = []
            return Judgement(True, (), [*issues, f"its work was not merged: {one_line(str(error), 500)}"], landed=False)
        judgement = Judgement(True, site.verify(), issues)
        if judgement.passed:
            set_mark(site.prd, self.key, True)
        elif repository.take_back(*site.checkpoint.merge):
            issues.append("the merge was taken back, because verification failed on the merged tree")
        else:
            issues.append("verification failed on the merged tree, but the merge has commits on top of it, and stays")
        site.checkpoint.merge = []
        return judgement
