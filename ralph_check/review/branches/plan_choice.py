"""Choosing the plan that a branch works on."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import FORMATS, NEVER_ADOPTED, format_of, plans_in
from ralph_check.plans.model import PENDING, Selection
from ralph_check.review.branches.branch_history import BranchHistory
from ralph_check.review.branches.plan_history import PlanHistory, first_place
from ralph_check.system.errors import RalphError
from ralph_check.system.settings import Settings, Work
from ralph_check.system.text import some_of
from ralph_check.tree.globs import first_match
from ralph_check.tree.saved import ABSENT, Trees, Version

_PLACES = [place.lower() for each in FORMATS.values() for place in (*each.places, *each.other_places)]
_PUT_AWAY = r"/(completed|archive)/"


def named_plan(settings: Settings) -> str | None:
    """The plan that some settings name, by whichever key."""
    return next(iter(settings.plans), None)


class PlanFinder:
    """`settings` are those of the base."""

    def __init__(self, history: BranchHistory, trees: Trees, settings: Settings, work: Work) -> None:
        self._history, self._trees, self._settings, self._work = history, trees, settings, work
        self._root, self._at_base = trees.root, trees.versions(history.base_tree)
        self._first_versions: dict[str, Version] = {}
        for step in reversed(history.steps):
            self._first_versions |= {path: edit.after for path, edit in step.edits.items() if edit.after.exists}
        self._touched = {path for step in history.steps for path in step.edits}
        self._first_versions |= self._at_base

    def _place(self, path: str | Path) -> str:
        return first_place(self._history, os.path.relpath(os.path.realpath(self._root / path), self._root))

    def _history_of(self, place: str) -> PlanHistory:
        is_the_named_one = not self._work.plan or os.path.basename(place) == "tasks.json"
        tag = self._work.tag or (self._settings.tag if is_the_named_one else None) or ""
        selection, file = Selection(tag, self._settings.optional_headings), self._root / place
        if file.stem == "tasks" and file.is_file():
            # Files beside it hold Taskmaster's current tag, or more of an OpenSpec change's tasks.
            selection = selection._replace(tag=PlanFile(format_of(file), file, selection).read().selection.tag)
        return PlanHistory(self._history, self._trees, place, self._at_base.get(place, ABSENT), selection)

    def _in_usual_places(self) -> list[str]:
        """Those that any step has, and those that git ignores. A plan may have been committed only once it was done."""
        usual = {re.sub(_PUT_AWAY, "/", path) if path in self._touched else path: path for path in self._first_versions}
        likely = {
            place: self._first_versions[path] for place, path in usual.items() if first_match(_PLACES, place.lower())
        }
        with tempfile.TemporaryDirectory(prefix="ralph-check-") as name:
            folder = Path(name).resolve()
            self._trees.write({place: each for place, each in likely.items() if each.is_kept}, folder)
            found = [os.path.relpath(each.path, folder) for each in plans_in(folder, every_place=True)]
        on_disk = [] if found else [each.path for each in plans_in(self._root)]
        return [*(self._place(usual.get(place, place)) for place in found), *map(self._place, on_disk)]

    def _ticked_elsewhere(self) -> Iterator[PlanHistory]:
        """TODO.md, or a list in `docs/plans` without task headings, is the plan if the branch ticks its boxes."""
        patterns = [*map(str.lower, NEVER_ADOPTED), *_PLACES]
        for place in sorted({self._place(path) for path in self._touched if first_match(patterns, path.lower())}):
            with contextlib.suppress(RalphError):
                if any((found := self._history_of(place)).ticked):
                    yield found

    def _named(self, path: str) -> PlanHistory:
        found = self._history_of(self._place(path))
        if found.plan is None:
            raise RalphError(f"the plan {path} is neither on this branch nor on its base", "name another with --plan")
        return found

    def find(self, on_branch: Settings) -> PlanHistory | None:
        """The plan that the flags name, else the base's own while it has open work, else the one that is worked on."""
        if self._work.plan:
            return self._named(self._work.plan)
        named = [self._place(path) for path in map(named_plan, (self._settings, on_branch)) if path]
        if named_plan(self._settings):
            own = self._history_of(named[0])
            if named[0] in self._touched or any(story.status == PENDING for story in own.asked.values()):
                return own if own.plan else None
        found = []
        for place in dict.fromkeys([*named, *self._in_usual_places()]):
            try:
                found.append(self._history_of(place))
            except RalphError:
                # A file that the branch has left alone may be no plan at all.
                if place in self._touched:
                    raise
        changed = [each for each in found if each.plan and each.places[0] in self._touched]
        worked_on = [each for each in changed if each.has_stories_on_the_branch]
        worked_on = worked_on or [each for each in found if each.has_stories_on_the_branch]
        worked_on = worked_on or list(self._ticked_elsewhere())
        if len(worked_on) > 1:
            listed = some_of([each.path for each in worked_on], 20)
            raise RalphError(f"the branch works on several plans: {listed}", "name one with --plan")
        if candidates := worked_on or changed:
            return candidates[0]
        with_open_work = [each for each in found if each.open_stories]
        return with_open_work[0] if len(with_open_work) == 1 else None
