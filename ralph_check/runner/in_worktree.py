"""A parallel story's workplace. Its work is committed and verified there, and lands only once it is good."""

import os
from collections.abc import Sequence
from pathlib import Path

from ralph_check.evidence.asking import python_path
from ralph_check.evidence.copies import copy_environment
from ralph_check.loop.runner_lock import WORKTREE_VARIABLE
from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import PENDING, Story
from ralph_check.runner.evidence import Checked
from ralph_check.runner.judgement import Judgement
from ralph_check.runner.marks import set_mark
from ralph_check.runner.progress import bring_notes
from ralph_check.runner.putting_right import Aftermath
from ralph_check.runner.repository import landing
from ralph_check.runner.repository.branches import void_mark
from ralph_check.runner.repository.commands import GitStatus
from ralph_check.runner.repository.commits import MendableError, keep_on_branch
from ralph_check.runner.repository.worktrees import Worktree
from ralph_check.runner.workplaces import InPlace, RunContext
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes, read_tail
from ralph_check.system.text import some_of

_TRIES_AT_LANDING = 3


class InWorktree(InPlace):
    """The agent gets copies of the plan and the progress file. Its claim, its notes and new tasks come back."""

    def __init__(self, context: RunContext, story: Story) -> None:
        super().__init__(context, story)
        checkout = context.checkout
        assert checkout.plan and checkout.repository
        self.worktree = Worktree(checkout.repository, checkout.checkpoint.family, story.key)
        self.root, self._users_plan = self.worktree.root, checkout.plan
        self._plan_copy = self._counterpart(checkout.plan.path)
        self.progress = self._counterpart(checkout.progress)
        self._progress_given: bytes | None = None
        self._stories_given: set[str] = set()

    @property
    def plan(self) -> PlanFile:
        return self._users_plan._replace(path=self._plan_copy).followed(self.root)

    def _counterpart(self, path: Path) -> Path:
        real, top, folder = path.resolve(), self.worktree.users.top, self.worktree.folder
        if real.is_relative_to(top):
            return folder / real.relative_to(top)
        return folder.with_name(f"{folder.name}.files") / path.name

    def open(self) -> None:
        self.checkout.require_branch()
        self.worktree.open(self.context.worktree_links)
        self._progress_given = read_tail(self.checkout.progress, MEGABYTE)
        plan = read_bytes(self._users_plan.path, self._users_plan.format.size_limit)
        for path, content in ((self._plan_copy, plan), (self.progress, self._progress_given)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        self._stories_given = {story.key for story in self.plan.read().stories.values()}
        void_mark(self.worktree.git).unlink(missing_ok=True)

    def variables(self) -> dict[str, str]:
        folder = self.worktree.folder
        own = {WORKTREE_VARIABLE: str(folder), "PYTHONPATH": python_path(os.environ)}
        return own | copy_environment(self.worktree.users.top, folder)

    def _bring_new_stories(self) -> list[str]:
        """Add to the user's plan the open stories that the agent has added to its copy. Returns issues."""
        try:
            in_copy = self.plan.read().stories.values()
        except RalphError:
            return []
        new = [story for story in in_copy if story.key not in self._stories_given and story.status == PENDING]
        # Another agent may have found the same thing to do.
        titles = {story.title for story in self._users_plan.read().stories.values()} if new else set()
        new = [story for story in new if story.title not in titles]
        if not new or self._users_plan.format.add(self._users_plan.path, new):
            return []
        return [f"stories that it added to its copy of the plan were not kept: {some_of([each.label for each in new])}"]

    def after_agent(self, has_failed: bool) -> Aftermath:
        self.checkout.require_branch()
        issues = self.context.take_back_stray_marks()
        if self._progress_given is not None:
            bring_notes(self.progress, self._progress_given, self.checkout.progress)
            issues += self._bring_new_stories()
        has_changed_files = has_failed and bool(landing.work_in(self.worktree, self.worktree.git.status()))
        return Aftermath(issues, has_changed_files)

    def is_claimed(self) -> bool:
        if not self.worktree.exists() or void_mark(self.worktree.git).exists():
            return False
        return self.worktree.notes.is_claimed or super().is_claimed()

    def _users_status(self) -> GitStatus:
        status = self.checkout.require_branch()
        assert status
        return status

    def _verify_and_land(self, messages: Sequence[str]) -> Checked:
        worktree, users = self.worktree, self._users_status()
        landing.commit_work(worktree, users.head, messages)
        for _ in range(_TRIES_AT_LANDING):
            landing.catch_up(worktree, users.head)
            landing.require_room(worktree, users)
            with landing.trial(worktree, users):
                checked = self.context.check(self.story, self.root)
            if not checked.accepted:
                return checked
            verified_on, users = users.head, self._users_status()
            if users.head == verified_on:
                self.checkout.checkpoint.tip = landing.land(worktree, users)
                return checked
            self.context.evidence.take_back()
        raise RalphError("the branch gained a commit each time that a story was being verified", "let it rest")

    def judge(self, messages: Sequence[str], aftermath: Aftermath, agent_failed: bool) -> Judgement:
        """A story counts once verification passes on top of all that has landed, and it has landed itself."""
        judgement = Judgement(self.is_claimed(), Checked(), aftermath.issues, is_of_checkout=False)
        if not judgement.claimed:
            return judgement
        # The copy of the plan is about to be taken away, and the claim must outlive a kill.
        self.worktree.notes.is_claimed = True
        self.worktree.save_notes()
        try:
            judgement = judgement._replace(checked=self._verify_and_land(messages))
        except MendableError as error:
            return judgement.not_landed(f"its work was not merged: {error}", error.output)
        if judgement.passed:
            set_mark(self._users_plan, self.key, done=True)
        else:
            judgement.issues.append("its work did not land, because verification failed on the merged tree")
        return judgement

    def put_aside(self, messages: Sequence[str]) -> list[str]:
        worktree = self.worktree
        if not worktree.exists():
            return []
        status = worktree.git.status()
        kept = keep_on_branch(worktree.git, status, landing.work_in(worktree, status), f"{worktree.branch}-failed")
        return [f"its edits are put aside on the branch {kept}"]

    def close(self, passed: bool) -> None:
        if passed:
            self.worktree.remove()
