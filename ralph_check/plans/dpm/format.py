"""DPM behind the plan-format seam."""

import os
from collections.abc import Collection
from pathlib import Path

from ralph_check.plans.dpm import SIZE_LIMIT
from ralph_check.plans.format import PlanFormat, PlanPlugin, PromptWords
from ralph_check.plans.model import Plan, Scope, Selection
from ralph_check.system.errors import RalphError
from ralph_check.vocabulary import ScopeMode

_DATABASE, _DUMP = ".dpm/dpm.db", ".dpm/dpm.sql"

_ON_WORK = (
    "On work, run /dpm:do with the verdict's epic id, for the one story or row that the verdict names. "
    "Take no other, even where the skill would. Close each epic whose stories are all done with update_epic."
)
_EPIC_WORDS = PromptWords(
    phrase="ALL_EPICS_COMPLETE",
    opening="Build these epics of the DPM plan: {scope}{ids}.",
    how_to_work=_ON_WORK,
    how_to_commit="Whenever the plan has changed, call DPM's publish tool and commit",
    closing_paragraphs=(
        "Run DPM's skills in their autonomous mode, never /dpm:pivot, and retire no observation. Give each skill "
        "one session row, named by the session id below and the skill, and reuse it.",
        "Unit, integration and feature criteria need passing tests, and a manual one a recorded self-assessment. "
        "Leave a criterion unverified if its tag is target or one that you do not know, and name it in your reply. "
        "Set its story complete once it is built, even with no other criterion.",
    ),
    needs_session=True,
)
_SPEC_WORDS = _EPIC_WORDS._replace(
    phrase="SPEC_DELIVERED",
    opening="Deliver {scope}{ids} of the DPM plan.",
    how_to_work=f"On plan, run /dpm:epics with the spec's id, and build nothing. {_ON_WORK}",
)
_PLUGIN = PlanPlugin(
    name="dpm",
    tools=(
        *("list_epic", "read_story", "create_session", "create_story"),
        *("update_story", "update_coverage", "update_epic", "publish"),
    ),
    shared_file="shared/skill-conventions.md",
)


class _Dpm(PlanFormat):
    name = "dpm"
    title = "DPM plan"
    places = (_DATABASE, _DUMP)
    size_limit = SIZE_LIMIT
    can_mark = False
    generated = ("docs/epics/*.md",)
    plugin = _PLUGIN

    def find(self, root: Path) -> list[Path]:
        """The live database, else the committed dump, which is all that a fresh clone has."""
        for path in (root / (os.environ.get("DPM_DATABASE") or _DATABASE), root / _DUMP):
            if os.path.lexists(path):
                return [path]
        return []

    def follow(self, root: Path, path: Path) -> Path:
        # A run armed on a fresh clone's dump must follow the database once DPM's server has made one.
        if path == root / _DUMP and (found := self.find(root)):
            return found[0]
        return path

    def read(self, path: Path, selection: Selection) -> Plan:
        from ralph_check.plans.dpm.reader import read_dpm

        return read_dpm(path)

    def scope(self, plan: Plan, arguments: str) -> Scope:
        from ralph_check.plans.dpm.scope import dpm_scope

        return dpm_scope(plan, arguments)

    def mark(self, path: Path, selection: Selection, story_ids: Collection[str], done: bool) -> None:
        raise RalphError(f"{path} is a DPM plan, whose marks only DPM may set", "mark the story through DPM")

    def add_note(self, path: Path, selection: Selection, story_id: str, note: str) -> None:
        raise RalphError(f"{path} is a DPM plan, which only DPM may write", "add the note through DPM")

    def words(self, mode: ScopeMode) -> PromptWords:
        return _SPEC_WORDS if mode is ScopeMode.SPEC else _EPIC_WORDS


DPM: PlanFormat = _Dpm()
