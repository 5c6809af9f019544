"""Where an agent works on a story, and judging what it left there. This is the user's own checkout."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import REQUEST, Story
from ralph_check.runner.aside import put_aside
from ralph_check.runner.checkout import Checkout
from ralph_check.runner.evidence import Checked, RunnerEvidence
from ralph_check.runner.judgement import Judgement
from ralph_check.runner.marks import is_marked, restore_if_broken, set_mark, take_back_marks
from ralph_check.runner.putting_right import Aftermath
from ralph_check.runner.repository.commits import MendableError, commit
from ralph_check.system.text import some_of


class RunContext(NamedTuple):
    """What every workplace of one run shares."""

    checkout: Checkout
    evidence: RunnerEvidence
    check: Callable[[Story | None, Path], Checked]
    """Runs the verify commands in the project or a worktree, and judges the story that is claimed, if one is."""
    take_check: Callable[[Story], Checked]
    worktree_links: Sequence[str]

    def take_back_stray_marks(self, sparing: str | None = None) -> list[str]:
        """Mend a broken plan, and unmark every open story but `sparing`. Returns issues."""
        checkout = self.checkout
        if checkout.plan is None:
            return []
        issues = restore_if_broken(checkout.root, checkout.plan)
        if strays := take_back_marks(checkout.plan, set(checkout.checkpoint.open_stories) - {sparing}):
            issues.append(f"a mark on {some_of(strays)}, which was not the assigned story, was taken back")
        return issues


class InPlace:
    """With no story, the work is a request, or the repair of a plan whose stories are all marked."""

    def __init__(self, context: RunContext, story: Story | None) -> None:
        self.context, self.checkout = context, context.checkout
        self.story = story or (None if self.checkout.plan else REQUEST)
        self.story_id, self.key = (story.id, story.key) if story else ("", "")
        self.root, self.progress = self.checkout.root, self.checkout.progress

    @property
    def plan(self) -> PlanFile | None:
        """The plan that the agent marks, where it is now."""
        return self.checkout.plan

    def open(self) -> None:
        """Make the place ready for an agent."""
        self.checkout.require_branch()
        self.checkout.before_agent()

    def variables(self) -> dict[str, str]:
        """What an agent's environment needs for this place."""
        return {}

    def after_agent(self, has_failed: bool) -> Aftermath:
        """Put right what the agent had no business doing. Whether it changed files is sure only if it `has_failed`."""
        aftermath = self.checkout.after_agent(self.key, self.context.evidence.log)
        return aftermath._replace(issues=[*aftermath.issues, *self.context.take_back_stray_marks(sparing=self.key)])

    def is_claimed(self) -> bool:
        """Whether the agent has marked its story done."""
        return self.plan is not None and is_marked(self.plan, self.key)

    def _commit(self, judgement: Judgement, messages: Sequence[str]) -> Judgement:
        checkout = self.checkout
        status = checkout.require_branch()
        assert status and checkout.repository
        git = checkout.repository.git
        try:
            is_reformatted = commit(git, status, checkout.ownership.to_commit(status), messages)
        except MendableError as error:
            self.context.evidence.take_back()
            return judgement.not_landed(str(error), error.output)
        checkout.checkpoint.tip = git.commit_of()
        return judgement._replace(is_of_checkout=not is_reformatted)

    def judge(self, messages: Sequence[str], aftermath: Aftermath, agent_failed: bool) -> Judgement:
        """Verify what the agent left. Work that passes is committed with one of `messages` if the run commits."""
        claimed = self.is_claimed() if self.key else not agent_failed
        if aftermath.is_void:
            judgement = Judgement(claimed, Checked(), aftermath.issues, landed=False)
        else:
            judgement = Judgement(
                claimed, self.context.check(self.story if claimed else None, self.root), aftermath.issues
            )
        if judgement.passed and self.checkout.commits:
            judgement = self._commit(judgement, messages)
        if judgement.passed:
            self.checkout.checkpoint.origins = {}
        elif self.plan and self.is_claimed():
            set_mark(self.plan, self.key, done=False)
            why = "verification failed" if judgement.landed else "its work could not be accepted"
            judgement.issues.append(f"the story's mark was taken back, because {why}")
        self.checkout.ownership.after_commands()
        return judgement

    def put_aside(self, messages: Sequence[str]) -> list[str]:
        """Move the story's edits out of the way of the stories after it. Returns notes."""
        return put_aside(self.checkout, self.key, messages)

    def close(self, passed: bool) -> None:
        """Clear the place away, once its attempt is on record."""


class WritingCheck(InPlace):
    """Under --tests-first: the agent writes a story's check, and neither builds nor marks the story."""

    def judge(self, messages: Sequence[str], aftermath: Aftermath, agent_failed: bool) -> Judgement:
        """The check counts once we have seen it fail. It is committed along with its story."""
        assert self.story
        issues = aftermath.issues
        if self.plan and self.is_claimed():
            set_mark(self.plan, self.key, done=False)
            issues.append("the story's mark was taken back, because only its check was asked for")
        checked = self.context.take_check(self.story)
        self.checkout.ownership.after_commands()
        return Judgement(claimed=True, checked=checked, issues=issues, writes_check=True)
