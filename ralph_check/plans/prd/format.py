"""`prd.json` behind the plan-format seam."""

from collections.abc import Collection
from pathlib import Path

from ralph_check.plans.format import PlanFormat, PromptWords
from ralph_check.plans.model import Plan, Scope
from ralph_check.plans.prd import SIZE_LIMIT
from ralph_check.system.errors import UsageError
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
    size_limit = SIZE_LIMIT
    can_mark = True

    def find(self, root: Path) -> list[Path]:
        by_target: dict[Path, Path] = {}
        for place in self.places:
            for path in sorted((root / place).parent.glob("[Pp][Rr][Dd].[Jj][Ss][Oo][Nn]")):
                # A link from one usual place to another is one plan.
                by_target.setdefault(path.resolve(), path)
        return list(by_target.values())

    def follow(self, root: Path, path: Path) -> Path:
        return path

    def read(self, path: Path) -> Plan:
        from ralph_check.plans.prd.reader import read_prd

        return read_prd(path)

    def scope(self, plan: Plan, arguments: str) -> Scope:
        if arguments:
            raise UsageError(
                f"the scope {arguments!r} names epics or a spec, but {plan.path} is a PRD", "use --story-filter"
            )
        return Scope(ScopeMode.PRD, "every story")

    def mark(self, path: Path, story_ids: Collection[str], done: bool) -> None:
        from ralph_check.plans.prd.marks import mark_stories

        mark_stories(path, story_ids, done)

    def words(self, mode: ScopeMode) -> PromptWords:
        return _WORDS


PRD: PlanFormat = _Prd()
