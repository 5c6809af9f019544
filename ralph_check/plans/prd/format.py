"""`prd.json` and its kin behind the plan-format seam."""

from collections.abc import Collection
from pathlib import Path

from ralph_check.plans.format import PlanFormat, PromptWords
from ralph_check.plans.model import Plan, Selection
from ralph_check.plans.prd import SIZE_LIMIT
from ralph_check.system.project import PRD_PLACES
from ralph_check.vocabulary import ScopeMode

_WORDS = PromptWords(
    phrase="COMPLETE",
    opening="Build the stories of the PRD in {path}.",
    how_to_work="On work, build the one story that the verdict names, with tests for its criteria.",
    how_to_commit="Once they are met, run the mark command and commit",
)


class _Prd(PlanFormat):
    name = "prd"
    title = "PRD"
    places = PRD_PLACES
    other_places = (".taskmaster/tasks/tasks.json", "tasks/tasks.json", "feature_list.json")
    size_limit = SIZE_LIMIT
    can_mark = True

    def read(self, path: Path, selection: Selection) -> Plan:
        from ralph_check.plans.prd.reader import read_prd

        return read_prd(path, selection.tag)

    def mark(self, path: Path, selection: Selection, story_ids: Collection[str], done: bool) -> None:
        from ralph_check.plans.prd.marks import mark_stories

        mark_stories(path, story_ids, done, selection.tag)

    def add_note(self, path: Path, selection: Selection, story_id: str, note: str) -> None:
        from ralph_check.plans.prd.marks import add_note

        add_note(path, story_id, note, selection.tag)

    def words(self, mode: ScopeMode) -> PromptWords:
        return _WORDS


PRD: PlanFormat = _Prd()
