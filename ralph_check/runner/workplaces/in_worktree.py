"""A story's workplace in a run that commits. Its work is committed and verified there, and lands once it is good."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import PENDING, Story
from ralph_check.plans.story_names import naming
from ralph_check.runner.attempts.attempt_result import AttemptResult
from ralph_check.runner.attempts.progress_file import bring_notes
from ralph_check.runner.attempts.story_evidence import Checked
from ralph_check.runner.attempts.verified_marks import differs_in_content, done_keys, is_set_back, set_mark, with_mark
from ralph_check.runner.repository import landing
from ralph_check.runner.repository.carried_mark import Mark
from ralph_check.runner.repository.commits import MendableError
from ralph_check.runner.repository.worktrees import Worktrees
from ralph_check.runner.workplaces.restore import Aftermath
from ralph_check.runner.workplaces.workplace import InPlace, RunContext
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, lock_beside, read_bytes, read_tail, write_atomic
from ralph_check.system.git import GitStatus
from ralph_check.system.text import some_of
from ralph_check.tree.fingerprint import fingerprint
from ralph_check.tree.saved import make_way

_TRIES_AT_LANDING = 3


class InWorktree(InPlace):
    """The agent gets copies of the plan and the progress file. Its claim, its notes and new tasks come back."""

    def __init__(
        self, context: RunContext, story: Story | None, worktrees: Worktrees, writes_check: bool = False
    ) -> None:
        super().__init__(context, story, writes_check)
        self.worktree = worktrees.take(self.key)
        self.workspace, self.root = self.worktree.workspace, self.worktree.root
        self._users_plan = self.checkout.plan
        self.progress = self._counterpart(self.checkout.progress)
        self._given: tuple[bytes, bytes] | None = None
        """The plan and the progress file as the agent got them."""
        self._edit_to_plan = b"", b""
        """The plan before and after those of the agent's edits that the user's has taken."""
        self._stories_given: set[str] = set()
        self._before = self._after = ""

    @property
    def plan(self) -> PlanFile | None:
        users = self._users_plan
        return users and users._replace(path=self._counterpart(users.path)).followed(self.root)

    def _counterpart(self, path: Path) -> Path:
        real, top = path.resolve(), self.worktree.users.top
        if real.is_relative_to(top):
            return self.worktree.top / real.relative_to(top)
        return self.worktree.folder / "given-from-outside" / path.name

    def _fingerprint(self) -> str:
        return fingerprint(self.checkout.rules._replace(root=self.root))[1]

    def open(self) -> None:
        self.worktree.reopen(self._users_status())
        users, folder = self._users_plan, self.worktree.folder
        plan, notes = b"", read_tail(self.checkout.progress, MEGABYTE)
        make_way(folder, str(self.progress.relative_to(folder))).write_bytes(notes)
        if users:
            plan = read_bytes(users.path, users.format.size_limit)
            make_way(folder, str(self._counterpart(users.path).relative_to(folder))).write_bytes(plan)
            self._stories_given = {story.key for story in users.read().stories.values()}
        self._given, self._before = (plan, notes), self._fingerprint()

    def _bring_plan(self, users: PlanFile, copy: PlanFile, given: bytes) -> list[str]:
        """Take the agent's edits to its copy of the plan, as far as they only add to it. Returns issues."""
        try:
            in_copy = copy.read()
        except RalphError:
            return []
        self._take_wording(in_copy)
        if self.key in done_keys(in_copy):
            self.worktree.claim()
            set_mark(copy, self.key, done=False)
        issues = self.context.take_back_stray_marks(copy)
        with lock_beside(users.path):
            if read_tail(users.path, users.format.size_limit) == given and not is_set_back(users.read(), in_copy):
                # An agent that sets its mark through a library may lay the whole file out anew.
                if differs_in_content(edited := read_bytes(copy.path, users.format.size_limit), given):
                    write_atomic(users.path, edited)
                    self._edit_to_plan = given, edited
                return issues
        new = [
            each for each in in_copy.stories.values() if each.key not in self._stories_given and each.status == PENDING
        ]
        # Another agent may have found the same thing to do.
        titles = {story.title for story in users.read().stories.values()} if new else set()
        new = [story for story in new if story.title not in titles]
        if new and not users.format.add(users.path, users.selection, new):
            labels = some_of([each.label for each in new])
            issues.append(f"stories that it added to its copy of the plan were not kept: {labels}")
        return issues

    def after_agent(self) -> Aftermath:
        self.checkout.require_branch()
        issues, self._after = self.context.mend_plan(), self._fingerprint()
        if self._given:
            bring_notes(self.progress, self._given[1], self.checkout.progress)
            if self._users_plan and self.plan:
                issues += self._bring_plan(self._users_plan, self.plan, self._given[0])
        return Aftermath(issues, has_changed_files=self._after != self._before)

    def is_claimed(self) -> bool:
        return self.worktree.notes.is_claimed or super().is_claimed()

    def _take_back_claim(self) -> None:
        self.worktree.claim(False)
        super()._take_back_claim()

    def _users_status(self) -> GitStatus:
        status = self.checkout.require_branch()
        assert status
        return status

    def _mark(self) -> Mark | None:
        users, story, top = self._users_plan, self.story, self.worktree.users.top
        if not users or not story or not self.key or not users.path.resolve().is_relative_to(top):
            return None
        return Mark(
            str(users.path.resolve().relative_to(top)),
            set_in=partial(with_mark, users, story, self._edit_to_plan),
            name_in=partial(naming, story=story, among=[*users.read().stories.values(), story]),
        )

    def _verify_and_land(self, messages: Sequence[str]) -> Checked:
        worktree, checkpoint, users = self.worktree, self.checkout.checkpoint, self._users_status()
        outputs = {*self.context.evidence.log.outputs, *(checkpoint.rewritten or ())}
        landing.commit_work(worktree, users, outputs, messages)
        for _ in range(_TRIES_AT_LANDING):
            landing.catch_up(worktree, users.head)
            landing.require_room(worktree, users)
            if clashing := worktree.supply(users):
                raise MendableError(
                    f"the user has changed {some_of(clashing)} meanwhile, so make your change to it again"
                )
            checked = self.context.check(self.story, self.workspace)
            if not checked.accepted:
                return checked
            verified_on, users = users.head, self._users_status()
            if users.head == verified_on and worktree.are_shared_files_as_given():
                checkpoint.left_uncommitted = sorted({*checkpoint.left_uncommitted, *worktree.notes.shared})
                try:
                    checkpoint.tip = landing.land(worktree, users, self._mark(), messages)
                except MendableError:
                    self.context.evidence.take_back()
                    raise
                return checked
            self.context.evidence.take_back()
        raise RalphError(
            "a story could not land, since your checkout changed every time that the story was being verified",
            "make no commit until it has landed",
        )

    def _judge_work(self, claimed: bool, messages: Sequence[str], aftermath: Aftermath) -> AttemptResult:
        """A story counts once verification passes on top of all that has landed, and it has landed itself."""
        judgement = AttemptResult(claimed, Checked(), aftermath.issues)
        if not claimed:
            return judgement
        # The copy of the plan is about to be taken away, and the claim must outlive a kill.
        self.worktree.claim()
        try:
            judgement = judgement._replace(checked=self._verify_and_land(messages))
        except MendableError as error:
            return judgement.not_landed(f"its work was not merged: {error}", error.output)
        if not judgement.passed:
            judgement.issues.append("its work did not land, because verification failed")
        elif self._users_plan and self.key:
            set_mark(self._users_plan, self.key, done=True)
            # The index has the marked plan already. Some of git's commands refuse a file whose time it does not know.
            self.worktree.users.git.answer("add", "--refresh", "--", f":(literal){self._users_plan.path.resolve()}")
        return judgement

    def unlanded_work(self) -> str:
        return self._after if self.worktree.notes.story is not None and landing.has_work(self.worktree) else ""

    def put_aside(self, messages: Sequence[str]) -> list[str]:
        if self.worktree.notes.story is None:
            return []
        return [f"its edits are put aside on the branch {landing.keep_work(self.worktree, 'failed')}"]

    def close(self, passed: bool) -> None:
        if passed and not self.writes_check:
            self.worktree.release()
