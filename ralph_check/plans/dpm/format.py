"""DPM behind the plan-format seam."""

import os
from pathlib import Path

from ralph_check.plans.dpm import SIZE_LIMIT
from ralph_check.plans.format import PlanFormat, PromptWords
from ralph_check.plans.model import Plan, Scope
from ralph_check.system.errors import RalphError
from ralph_check.vocabulary import ScopeMode

_DATABASE, _DUMP = ".dpm/dpm.db", ".dpm/dpm.sql"

_GATES = (
    "At the retro gate, apply the safe categories (codebase discoveries and patterns worth reusing), defer the rest, "
    "list both, and retire no observation. At the change-type gate, take the unattended path that /dpm:do "
    "describes for autonomous mode. /dpm:pivot is forbidden."
)
_EPIC_WORDS = PromptWords(
    phrase="ALL_EPICS_COMPLETE",
    opening=(
        "Build these epics of the DPM plan, as fixed at launch: {scope}. Take ready epics first; "
        "a held epic follows once its blocker is complete."
    ),
    complete_means="the epics in scope are done; it does not say that their spec is delivered",
    how_to_work="work through /dpm:do on the story or row that it names",
    how_to_commit=(
        "After each story, publish the DPM plan and then commit, since its guard refuses a commit before a publish"
    ),
    stop_verdicts="no_epics or any verdict that begins with stop",
    closing_paragraphs=(_GATES,),
)
_SPEC_WORDS = _EPIC_WORDS._replace(
    phrase="SPEC_DELIVERED",
    opening=(
        "Deliver {scope} from the DPM plan. While the check answers plan, some requirement is untraced or some "
        "epic has no stories: plan the epics with /dpm:epics first, and build nothing until it answers work."
    ),
    complete_means="every requirement of the spec is traced and its work is done",
)


class _Dpm(PlanFormat):
    name = "dpm"
    title = "DPM plan"
    places = (_DATABASE, _DUMP)
    size_limit = SIZE_LIMIT
    can_mark = False
    generated = ("docs/epics/*.md",)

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

    def read(self, path: Path) -> Plan:
        from ralph_check.plans.dpm.reader import read_dpm

        return read_dpm(path)

    def scope(self, plan: Plan, arguments: str) -> Scope:
        from ralph_check.plans.dpm.scope import dpm_scope

        return dpm_scope(plan, arguments)

    def mark(self, path: Path, story_id: str, done: bool) -> None:
        raise RalphError(f"{path} is a DPM plan, whose marks only DPM may set", "mark the story through DPM")

    def words(self, mode: ScopeMode) -> PromptWords:
        return _SPEC_WORDS if mode is ScopeMode.SPEC else _EPIC_WORDS


DPM: PlanFormat = _Dpm()
