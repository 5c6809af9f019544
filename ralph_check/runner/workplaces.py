"""Where an agent works on a story, and judging what it left there: in place, or in a worktree."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ralph_check.evidence.fingerprint import fingerprint
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import REQUEST, Story
from ralph_check.runner.evidence import Checked
from ralph_check.runner.judgement import Judgement
from ralph_check.runner.marks import is_marked, restore_if_broken, set_mark, take_back_marks
from ralph_check.runner.repository import Repository, Worktree
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes, read_tail
from ralph_check.system.text import one_line


class RunContext(NamedTuple):
    """What every workplace of one run shares."""

    root: Path
    plan: PlanFile | None
    progress: Path
    repository: Repository | None
    checkpoint: Checkpoint
    auto_commit: bool
    save: Callable[[], None]
    check: Callable[[Story | None], Checked]
    """Runs the verify commands, and judges the story that is claimed, if one is."""
    take_check: Callable[[Story], Checked]

    def take_back_stray_marks(self, sparing: str | None = None) -> list[str]:
        """Mend a broken plan, and unmark every open story but `sparing`. Returns an issue for each."""
        if self.plan is None:
            return []
        issues = restore_if_broken(self.root, self.plan)
        strays = take_back_marks(self.plan, set(self.checkpoint.open_stories) - {sparing})
        return issues + [f"a mark on {each}, which was not the assigned story, was taken back" for each in strays]


class InPlace:
    """With no story, the work is a request, or the repair of a plan whose stories are all marked."""

    def __init__(self, context: RunContext, story: Story | None) -> None:
        self.context = context
        self.story = story or (None if context.plan else REQUEST)
        self.story_id, self.key = (story.id, story.key) if story else ("", "")
        self.root, self.plan, self.progress = context.root, context.plan, context.progress

    def open(self) -> None:
        """Make the place ready for an agent."""

    def close(self, passed: bool) -> None:
        """Clear the place away, once its attempt is on record."""

    def fingerprint(self) -> tuple[str, str]:
        """A value that changes when the work in this place does."""
        return fingerprint(self.root, str(self.progress))

    def is_claimed(self) -> bool:
        """Whether the agent has marked its story done."""
        return self.plan is not None and is_marked(self.plan, self.key)

    def judge(self, message: str, agent_failed: bool) -> Judgement:
        """Verify what the agent left. Work that passes is committed with `message` if the run commits."""
        context = self.context
        issues = context.take_back_stray_marks(sparing=self.key)
        claimed = self.is_claimed() if self.key else not agent_failed
        judgement = Judgement(claimed, context.check(self.story if claimed else None), issues)
        if judgement.passed and context.auto_commit and context.repository:
            try:
                context.repository.commit(message, leaving=context.checkpoint.users_changes)
            except RalphError as error:
                issues.append(f"the work is done but was not committed: {error.cause}")
        elif not judgement.passed and context.plan and self.is_claimed():
            set_mark(context.plan, self.key, done=False)
            issues.append("the story's mark was taken back, because verification failed")
        return judgement


class WritingCheck(InPlace):
    """Under --tests-first: the agent writes a story's check, and neither builds nor marks the story."""

    def judge(self, message: str, agent_failed: bool) -> Judgement:
        """The check counts once we have seen it fail. It is committed along with its story."""
        context = self.context
        assert self.story
        issues = context.take_back_stray_marks(sparing=self.key)
        if context.plan and self.is_claimed():
            set_mark(context.plan, self.key, done=False)
            issues.append("the story's mark was taken back, because only its check was asked for")
        return Judgement(claimed=True, checked=context.take_check(self.story), issues=issues, writes_check=True)


class InWorktree(InPlace):
    """The agent gets copies of the plan and the progress file. Only its claim and its notes come back."""

    def __init__(self, context: RunContext, story: Story, worktree: Worktree) -> None:
        super().__init__(context, story)
        self.worktree = worktree
        self.root = worktree.root
        assert context.plan
        self._plan_copy = self._counterpart(context.plan.path)
        self.plan = context.plan._replace(path=self._plan_copy)
        self.progress = self._counterpart(context.progress)
        self._progress_given: bytes | None = None

    def _counterpart(self, path: Path) -> Path:
        real, top = path.resolve(), self.worktree.repository.top
        if real.is_relative_to(top):
            return self.worktree.folder / real.relative_to(top)
        return self.worktree.folder.with_name(f"{self.worktree.folder.name}-{path.name}")

    def open(self) -> None:
        assert self.context.plan
        self.worktree.open()
        self._progress_given = read_tail(self.context.progress, MEGABYTE)
        for path, content in (
            (self._plan_copy, read_bytes(self.context.plan.path, self.context.plan.format.size_limit)),
            (self.progress, self._progress_given),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def close(self, passed: bool) -> None:
        if passed:
            self.worktree.remove()

    def _bring_notes(self) -> None:
        if self._progress_given is not None and self.progress.is_file():
            with self.progress.open("rb") as notes, self.context.progress.open("ab") as log:
                if notes.read(len(self._progress_given)) != self._progress_given:
                    notes.seek(0)
                shutil.copyfileobj(notes, log)

    def judge(self, message: str, agent_failed: bool) -> Judgement:
        """A story counts once it is merged, and verification passes on the merged tree."""
        context, worktree = self.context, self.worktree
        assert context.plan
        self._bring_notes()
        issues = context.take_back_stray_marks()
        if not self.is_claimed():
            return Judgement(claimed=False, checked=Checked(), issues=issues)
        repository = worktree.repository
        try:
            worktree.catch_up(message)
            context.checkpoint.unverified_merge = [repository.head(), worktree.tip()]
            context.save()
            repository.land(context.checkpoint.unverified_merge[1])
        except RalphError as error:
            context.checkpoint.unverified_merge = []
            issues.append(f"its work was not merged: {one_line(str(error), 500)}")
            return Judgement(claimed=True, checked=Checked(), issues=issues, landed=False)
        judgement = Judgement(claimed=True, checked=context.check(self.story), issues=issues)
        if judgement.passed:
            set_mark(context.plan, self.key, done=True)
        elif repository.take_back(*context.checkpoint.unverified_merge):
            issues.append("the merge was taken back, because verification failed on the merged tree")
        else:
            issues.append("verification failed on the merged tree, but the merge has commits on top of it, and stays")
        context.checkpoint.unverified_merge = []
        return judgement
