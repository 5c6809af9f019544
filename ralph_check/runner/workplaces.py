"""Where an agent works on a story, and judging what it left there: in place, or in a worktree."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ralph_check.completion.reading import Verification
from ralph_check.plans.prd import SIZE_LIMIT, read_prd
from ralph_check.plans.prd_marks import mark_story
from ralph_check.runner.marks import marked, settle_marks
from ralph_check.runner.options import Checkpoint
from ralph_check.runner.repository import Repository, Worktree
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes, read_tail
from ralph_check.system.text import one_line

# The id under which a request, or the repair of a plan whose stories are all marked, is worked on.
NO_STORY = ""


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
        return settle_marks(self.root, self.prd, [*self.checkpoint.done, sparing]) if self.prd else []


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

    def all_issues(self, agent_fault: str) -> list[str]:
        unclaimed = "" if self.claimed else "the agent did not mark the story done"
        failures = [f"{each.command} {each.result}" for each in self.failed_commands]
        return list(filter(None, [agent_fault, unclaimed, *failures, *self.issues]))


class InPlace:
    def __init__(self, site: Site, story_id: str) -> None:
        self.site = site
        self.story_id = story_id
        self.root, self.prd, self.progress = site.root, site.prd, site.progress

    def open(self) -> None:
        pass

    def close(self, passed: bool) -> None:
        pass

    def is_claimed(self) -> bool:
        try:
            return self.prd is not None and self.story_id in marked(read_prd(self.prd))
        except RalphError:
            return False

    def judge(self, message: str) -> Judgement:
        site = self.site
        issues = site.settle_marks(sparing=self.story_id)
        judgement = Judgement(self.story_id == NO_STORY or self.is_claimed(), site.verify(), issues)
        if judgement.passed and site.auto_commit and site.repository:
            try:
                site.repository.commit(message, leaving=site.checkpoint.not_ours)
            except RalphError as error:
                issues.append(f"the work is done but was not committed: {error.cause}")
        elif not judgement.passed and site.prd and self.is_claimed():
            mark_story(site.prd, self.story_id, done=False)
            issues.append("the story's mark was taken back, because verification failed")
        return judgement


class InWorktree(InPlace):
    """The agent gets copies of the PRD and the progress file. Only its claim and its notes come back."""

    def __init__(self, site: Site, story_id: str, worktree: Worktree) -> None:
        super().__init__(site, story_id)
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

    def judge(self, message: str) -> Judgement:
        """A story counts once it is merged, and verification passes on the merged tree."""
        site, worktree = self.site, self.worktree
        assert site.prd
        self._bring_notes()
        issues = site.settle_marks()
        if not self.is_claimed():
            return Judgement(False, (), issues)
        try:
            worktree.catch_up(message)
            before = site.checkpoint.before_merge.setdefault(self.story_id, worktree.repository.head())
            site.save()
            worktree.land()
        except RalphError as error:
            site.checkpoint.before_merge.pop(self.story_id, None)
            return Judgement(True, (), [*issues, f"its work was not merged: {one_line(str(error), 500)}"], landed=False)
        judgement = Judgement(True, site.verify(), issues)
        if judgement.passed:
            mark_story(site.prd, self.story_id)
        else:
            worktree.take_back(before)
            issues.append("the merge was taken back, because verification failed on the merged tree")
        del site.checkpoint.before_merge[self.story_id]
        return judgement
