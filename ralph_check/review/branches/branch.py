"""A branch before any command is run: its steps, its stories, and whose work each step is."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ralph_check.plans.locate import FORMATS
from ralph_check.plans.model import COMPLETE, REQUEST, SENT_BACK, Story
from ralph_check.review.branches.base import Base
from ralph_check.review.branches.branch_history import BranchHistory, BranchStep, LoggedCommit
from ralph_check.review.branches.plan_history import PlanHistory
from ralph_check.review.branches.spans import Said, StorySpan, spans_of
from ralph_check.system.errors import RalphError
from ralph_check.system.settings import SETTINGS_FILE, Settings
from ralph_check.system.text import counted, one_line
from ralph_check.tree.rules import FileRules, Kind, by_name, is_build_output
from ralph_check.tree.saved import Edit, Trees

_LONGEST_REQUEST = 20_000
_OUR_REPORT = rb'(?s)\A(## ralph-check: |.{0,400}(<title>ralph-check: |<testsuites name="ralph-check"|"verdict": ))'


def our_reports(root: Path, uncommitted: Mapping[str, Edit]) -> Iterator[str]:
    """People write a report into the project, and leave it there."""
    for path, edit in uncommitted.items():
        is_likely = path.endswith((".html", ".md", ".xml", ".json")) and by_name(path).kind is Kind.PRODUCT
        if is_likely and not edit.before.exists:
            with contextlib.suppress(OSError), (root / path).open("rb") as file:
                if re.match(_OUR_REPORT, file.read(1000)):
                    yield path


def _request_in(commits: Sequence[LoggedCommit]) -> str:
    return "\n\n".join(each.message.strip() for each in commits)[:_LONGEST_REQUEST]


def _with_notes(asked: Story, latest: Story) -> Story:
    """A person who sends a story back adds to what is asked."""
    notes = [f"{SENT_BACK} {each}" for each in latest.sent_back_for if each not in asked.sent_back_for]
    return asked._replace(note="\n".join([*notes, asked.note])) if notes else asked


class Branch:
    """`settings` are the base's. With a `request`, or no story of the `plan` on it, the branch is one story."""

    def __init__(
        self,
        base: Base,
        history: BranchHistory,
        trees: Trees,
        settings: Settings,
        plan: PlanHistory | None,
        request: str,
    ) -> None:
        self.base, self.history, self.trees, self.plan = base, history, trees, plan
        root, steps, self.is_requested = trees.root, history.steps, bool(request)
        self.rules = FileRules(
            root,
            progress=os.path.relpath(root / settings.progress, root),
            plan=plan.places if plan else (),
            generated=FORMATS[plan.plan.format_name].generated if plan and plan.plan else (),
            junit=settings.junit,
            outputs=frozenset(our_reports(root, steps[-1].edits)),
        )
        self.asked = {key: _with_notes(story, plan.latest[key]) for key, story in plan.asked.items()} if plan else {}
        self.latest: dict[str, Story] = dict(plan.latest) if plan else {}
        self.spans: list[StorySpan] = []
        self.has_work = any(self._is_work(step) for step in steps)
        if plan and not request:
            said = zip(steps, plan.ticked, plan.named, plan.reopened, strict=True)
            self.spans = spans_of([Said(self._is_work(step), *keys) for step, *keys in said])
        if not self.spans:
            self._be_one_story(request)
        self.claimed = list(dict.fromkeys(key for span in self.spans for key in span.stories))
        """The keys of the stories that have a span."""

    def _is_work(self, step: BranchStep) -> bool:
        return any(self.rules.is_work(path) and not is_build_output(path) for path in step.edits)

    def _be_one_story(self, request: str) -> None:
        commits = self.history.commits
        if not self.has_work:
            # All that there is to read is the change to the plan.
            self.rules = self.rules._replace(plan=())
        title = one_line(request or (commits[0].commit.subject if commits else "The uncommitted work"), 80)
        if not request and len(commits) > 1:
            title += f", and {counted(len(commits) - 1, 'more commit')}"
        story = REQUEST._replace(title=title, description=request or _request_in(commits), is_ref_in_title=True)
        self.asked[REQUEST.key] = self.latest[REQUEST.key] = story
        self.spans = [StorySpan(0, len(self.history.steps) - 1, [REQUEST.key], has_work=True)]

    def tree_before(self, span: StorySpan) -> str:
        """The tree that a span begins with."""
        return self.history.steps[span.first - 1].tree if span.first else self.history.base_tree

    def tree_after(self, span: StorySpan) -> str:
        """The tree that it leaves."""
        return self.history.steps[span.last].tree

    def commits_in(self, first: int, last: int) -> list[LoggedCommit]:
        """Those of some steps, without the merges."""
        steps = self.history.steps[first : last + 1]
        return [each for step in steps for each in step.commits if len(each.parents) < 2]

    def has_same_work(self, one: str, other: str) -> bool:
        """Whether two trees differ in nothing that a command could depend on. Not if either is lost."""
        try:
            return bool(one and other) and self.trees.work(one, other, self.rules).keys() <= {SETTINGS_FILE}
        except RalphError:
            return False

    def stories(self, keys: Iterable[str]) -> list[Story]:
        """Some stories as they were last seen."""
        return [self.latest[key] for key in keys]

    def is_done(self, key: str) -> bool:
        """Whether a story was marked done when it was last seen."""
        return self.latest[key].status == COMPLETE

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to merge, and says nothing of any story."""
        history = self.history
        has_stories = self.plan is not None and self.plan.is_in_git and self.plan.has_stories_on_the_branch
        return not has_stories and not self.trees.work(history.base_tree, history.tree, self.rules)

    @property
    def uncommitted(self) -> list[str]:
        """The work that is in no commit."""
        return [path for path in self.history.steps[-1].edits if self.rules.is_work(path)]
