"""Where an agent works on a story, and judging what it left there. This is the user's own checkout."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ralph_check.plans.format import PlanFile
from ralph_check.plans.model import REQUEST, Plan, Story
from ralph_check.runner.attempts.attempt_result import AttemptResult
from ralph_check.runner.attempts.story_evidence import Checked, RunnerEvidence
from ralph_check.runner.attempts.verified_marks import is_marked, restore_if_broken, set_mark, take_back_marks
from ralph_check.runner.workplaces.checkout import Checkout
from ralph_check.runner.workplaces.failed_edits import put_aside
from ralph_check.runner.workplaces.restore import Aftermath
from ralph_check.system.text import some_of
from ralph_check.tree.workspace import Workspace


class RunContext(NamedTuple):
    """What every workplace of one run shares. A workspace of None is the user's checkout."""

    checkout: Checkout
    evidence: RunnerEvidence
    check: Callable[[Story | None, Workspace | None], Checked]
    """Runs the verify commands, and judges the story that is claimed, if one is."""
    take_check: Callable[[Story, Workspace | None], Checked]

    def take_back_stray_marks(self, file: PlanFile | None, sparing: str | None = None) -> list[str]:
        """Unmark every open story but `sparing`, in the plan or a copy of it. Returns issues."""
        if file and (strays := take_back_marks(file, set(self.checkout.checkpoint.open_stories) - {sparing})):
            return [f"a mark on {some_of(strays)}, which was not the assigned story, was taken back"]
        return []

    def mend_plan(self, sparing: str | None = None) -> list[str]:
        """Put back a broken plan, and take its stray marks back. Returns issues."""
        file = self.checkout.plan
        issues = restore_if_broken(self.checkout.root, file) if file else []
        return [*issues, *self.take_back_stray_marks(file, sparing)]


class InPlace:
    """With no story, the work is a request, or the repair of a plan whose stories are all marked."""

    def __init__(self, context: RunContext, story: Story | None, writes_check: bool = False) -> None:
        """With `writes_check`, the agent is asked for the story's check, and neither builds nor marks the story."""
        self.context, self.checkout, self.writes_check = context, context.checkout, writes_check
        self.story = story or (None if self.checkout.plan else REQUEST)
        self.story_id, self.key = (story.id, story.key) if story else ("", "")
        self.root, self.progress = self.checkout.root, self.checkout.progress
        self.workspace: Workspace | None = None

    @property
    def plan(self) -> PlanFile | None:
        """The plan that the agent marks, where it is now."""
        return self.checkout.plan

    def open(self) -> None:
        """Make the place ready for an agent."""
        self.checkout.require_branch()
        self.checkout.before_agent()

    def after_agent(self) -> Aftermath:
        """Put right what the agent had no business doing."""
        aftermath = self.checkout.after_agent(self.key, self.context.evidence.log)
        issues = [*aftermath.issues, *self.context.mend_plan(sparing=self.key)]
        if self.plan:
            self._take_wording(self.plan.read())
        return aftermath._replace(issues=issues)

    def _take_wording(self, plan: Plan) -> None:
        """The story is judged as the agent left it, with whatever it wrote beside its tick."""
        if self.key:
            self.story = plan.by_key(self.key) or self.story

    def is_claimed(self) -> bool:
        """Whether the agent has marked its story done."""
        return self.plan is not None and is_marked(self.plan, self.key)

    def _take_back_claim(self) -> None:
        if self.plan and is_marked(self.plan, self.key):
            set_mark(self.plan, self.key, done=False)

    def _judge_check(self, issues: list[str]) -> AttemptResult:
        """The check counts once we have seen it fail. It is committed along with its story."""
        assert self.story
        if self.is_claimed():
            self._take_back_claim()
            issues.append("the story's mark was taken back, because only its check was asked for")
        checked = self.context.take_check(self.story, self.workspace)
        return AttemptResult(claimed=True, checked=checked, issues=issues, writes_check=True)

    def _judge_work(self, claimed: bool, messages: Sequence[str], aftermath: Aftermath) -> AttemptResult:
        if aftermath.is_void:
            return AttemptResult(True, Checked(), aftermath.issues, landed=False)
        judgement = AttemptResult(claimed, self.context.check(self.story if claimed else None, None), aftermath.issues)
        if judgement.passed:
            self.checkout.checkpoint.origins = {}
        elif self.is_claimed():
            self._take_back_claim()
            judgement.issues.append("the story's mark was taken back, because verification failed")
        return judgement

    def judge(self, messages: Sequence[str], aftermath: Aftermath, agent_failed: bool) -> AttemptResult:
        """Verify what the agent left. Work that passes is committed with one of `messages` if the run commits."""
        if self.writes_check:
            return self._judge_check(aftermath.issues)
        return self._judge_work(self.is_claimed() if self.key else not agent_failed, messages, aftermath)

    def unlanded_work(self) -> str:
        """A fingerprint of what the agent has done that is not in the user's checkout."""
        return ""

    def put_aside(self, messages: Sequence[str]) -> list[str]:
        """Move the story's edits out of the way of the stories after it. Returns notes."""
        return put_aside(self.checkout, self.key, self.context.evidence.log, messages)

    def close(self, passed: bool) -> None:
        """Clear the place away, once its attempt is on record."""
