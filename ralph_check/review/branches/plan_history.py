"""What became of a plan on a branch: what was asked, which step ticks or names which story, and what was weakened."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ralph_check.completion.plan_drift import plan_baseline, plan_drift
from ralph_check.model.drift import Drift
from ralph_check.plans.format import PlanFile
from ralph_check.plans.known_tasks import known_again
from ralph_check.plans.locate import format_of
from ralph_check.plans.model import COMPLETE, PENDING, Plan, Scope, Selection, Story
from ralph_check.plans.story_names import Names
from ralph_check.review.branches.branch_history import BranchHistory, BranchStep
from ralph_check.system.errors import RalphError
from ralph_check.tree.saved import ABSENT, Trees, Version
from ralph_check.vocabulary import ScopeMode

_EVERY_STORY = Scope(ScopeMode.PRD)


def _moved(step: BranchStep, path: str, forwards: bool) -> str:
    """The other name of a file that this step moves, as a plan's own tool does once it is done."""
    if path not in step.edits:
        return path
    removed = [each for each, edit in step.edits.items() if not edit.after.exists]
    added = [each for each, edit in step.edits.items() if not edit.before.exists]
    sources, targets = (removed, added) if forwards else (added, removed)
    namesakes = [each for each in targets if os.path.basename(each) == os.path.basename(path)]
    return namesakes[0] if namesakes and path in sources else path


def first_place(history: BranchHistory, path: str) -> str:
    """Where a file lay before the branch moved it."""
    for step in reversed(history.steps):
        path = _moved(step, path, forwards=False)
    return path


def _is_another_plan(earlier: Plan, plan: Plan) -> bool:
    """People put the next feature's plan in the last one's place. One open story with a new title is a rewording."""
    if not {each.title for each in earlier.stories.values()}.isdisjoint(each.title for each in plan.stories.values()):
        return False
    return len(earlier.stories) > 1 or all(each.status != PENDING for each in earlier.stories.values())


class PlanHistory:
    """The plan that is first at `path`. Stories go by `Story.key`. Raises RalphError if its last version is broken."""

    def __init__(self, history: BranchHistory, trees: Trees, path: str, at_base: Version, selection: Selection) -> None:
        self._trees, self._selection = trees, selection
        self.places = [path]
        self.asked: dict[str, Story] = {}
        """Each story as the base has it, or else as it was first committed."""
        self.latest: dict[str, Story] = {}
        """The same as it was last seen. Done stories may have left the plan since."""
        self.ticked: list[list[str]] = []
        """For each step, the stories that it marks done."""
        self.named: list[list[str]] = []
        self.reopened: list[list[str]] = []
        self.drift: list[Drift] = []
        self.branch_names: set[str] = set()
        """Each branch that some version of it has named as its own."""
        self._begun: dict[str, tuple[int, bool]] = {}
        """The step in which each story was last marked as under way or given up, and whether it was as under way."""
        self.plan: Plan | None = None
        """Its last version."""
        self.brought: set[str] = set()
        """The stories of its first version, if that came with the branch."""
        self.done_at_base: set[str] = set()
        self.is_in_git = at_base.exists
        self._first: Plan | None = None
        with tempfile.TemporaryDirectory(prefix="ralph-check-") as folder:
            self._folder = Path(folder)
            self._take(self._read(at_base, is_last=not any(path in step.edits for step in history.steps)))
            self.done_at_base = self._done()
            self.brought, self._begun = set(), {}
            self._follow(history)
        self._note_drift()
        self._claim_unfinished()

    @property
    def path(self) -> str:
        """Where it is now."""
        return self.places[-1]

    def _parsed(self, file: Path) -> Plan:
        titles = {key: story.title for key, story in self.asked.items()}
        return PlanFile(format_of(file), file, self._selection, titles).read()

    def _read(self, version: Version, is_last: bool) -> Plan | None:
        if not version.exists:
            return None
        file = self._folder / self.path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(self._trees.contents([version])[0])
        try:
            return self._parsed(file)
        except RalphError as error:
            if is_last:
                raise RalphError(error.cause.replace(f"{self._folder}/", ""), error.remedy) from error
            # An agent may leave it broken for a commit or two.
            return None

    def _done(self) -> set[str]:
        return {key for key, story in self.latest.items() if story.status == COMPLETE}

    def _note_drift(self, is_gone: bool = False) -> None:
        """A done story may be cleared away. Its last wording still counts."""
        if self._first is None or self.plan is None:
            return
        is_gone = is_gone or (self.is_in_git and not (self._trees.root / self.path).exists())
        stories = {each.id: each for each in self.latest.values() if each.status == COMPLETE}
        plan = self.plan._replace(stories=stories | ({} if is_gone else self.plan.stories))
        drift = plan_drift(plan_baseline(self._first, _EVERY_STORY), plan, _EVERY_STORY)
        self.drift += [each for each in drift if each.key not in self.done_at_base]

    def _make_room_for(self, plan: Plan) -> None:
        """The stories of an earlier plan keep their work, and give up the ids that the new one uses."""
        self._note_drift(is_gone=True)
        taken = {story.key for story in plan.stories.values()} & self.asked.keys()
        new = {key: f"{key} (until step {len(self.ticked) + 1})" for key in taken}
        for stories in (self.asked, self.latest):
            for key in taken:
                story = stories.pop(key)
                stories[new[key]] = story._replace(id=f"earlier {story.id}", title_key=new[key], parts=(), part_of="")
        self.ticked = [[new.get(key, key) for key in keys] for keys in self.ticked]
        self.reopened = [[new.get(key, key) for key in keys] for keys in self.reopened]
        self.named = [[new.get(key, key) for key in keys] for keys in self.named]
        self.drift = [each.replace(key=new.get(each.key, each.key)) for each in self.drift]
        self.done_at_base = {new.get(key, key) for key in self.done_at_base}
        self._first, self._begun, self.branch_names = None, {}, set()

    def _take(self, plan: Plan | None) -> list[str]:
        """Take the next version in, and return the stories that it marks done."""
        if plan is None:
            return []
        if self.plan and _is_another_plan(self.plan, plan):
            self._make_room_for(plan)
        plan = known_again(plan, {key: story.title for key, story in self.asked.items()})
        stories, done = {story.key: story for story in plan.stories.values()}, self._done()
        if self._first is None:
            self._first, self.brought = plan, set(stories)
        self.plan = plan
        self.asked |= {key: each for key, each in stories.items() if key not in self.asked}
        for key, story in stories.items():
            was = self.latest.get(key, story._replace(is_begun=False, awaits_parts=False))
            is_begun = (story.is_begun or story.awaits_parts) and not (was.is_begun or was.awaits_parts)
            if is_begun or (story.flagged and not was.flagged):
                self._begun[key] = len(self.ticked), is_begun
        self.latest |= stories
        self.branch_names |= {plan.branch} - {""}
        return [key for key, story in stories.items() if story.status == COMPLETE and key not in done]

    def _version_after(self, step: BranchStep) -> Version:
        """ABSENT unless the step changes the plan."""
        if (place := _moved(step, self.path, forwards=True)) != self.path:
            self.places.append(place)
        return step.edits[self.path].after if self.path in step.edits else ABSENT

    def _follow(self, history: BranchHistory) -> None:
        names, root = Names(self.latest.values()), self._trees.root
        for number, step in enumerate(history.steps):
            version, was_unknown = self._version_after(step), self.plan is None
            self.is_in_git = self.is_in_git or (version.exists and bool(step.commits))
            is_last = not any(self.path in later.edits for later in history.steps[number + 1 :])
            plan = self._read(version, is_last)
            if not step.commits and not plan and not self.plan and (root / self.path).exists():
                # git ignores it, or it lies outside the project.
                plan = self._parsed(root / self.path)
            was_done, ticked = self._done(), self._take(plan)
            self.reopened.append([key for key in was_done - self._done() if key not in self.done_at_base])
            if plan and self.plan:
                names = Names(self.plan.stories.values())
            if plan and was_unknown:
                self.named = [self._named_in(names, earlier) for earlier in history.steps[:number]]
            self.ticked.append(ticked)
            self.named.append(self._named_in(names, step))

    def _claim_unfinished(self) -> None:
        """A story that the branch has begun and left open is its own. So is the work with which it gives one up."""
        for key, (step, is_begun) in self._begun.items():
            claimed = self.ticked[step] if is_begun else self.named[step]
            if self.latest[key].status == PENDING and key not in claimed:
                claimed.append(key)

    def _named_in(self, names: Names, step: BranchStep) -> list[str]:
        keys = (key for each in step.commits for key in names.in_message(each.message))
        return [key for key in dict.fromkeys(keys) if key not in self.done_at_base]

    @property
    def has_stories_on_the_branch(self) -> bool:
        """Whether any step ticks or names one."""
        return any(self.ticked) or any(self.named)

    @property
    def open_stories(self) -> Sequence[Story]:
        """Those of its last version."""
        return [story for story in self.plan.stories.values() if story.status == PENDING] if self.plan else []

    @property
    def added_stories(self) -> set[str]:
        """The keys of the stories that its first version lacks."""
        first = self._first.stories.values() if self._first else ()
        return self.latest.keys() - {story.key for story in first}
