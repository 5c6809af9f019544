"""The traversal: from a plan's marks to a verdict, by ordered rules."""

from collections.abc import Iterator, Mapping

from ralph_check.completion.reading import OpenItem, OpenKind, Reading
from ralph_check.model.conclusion import Cause, Conclusion, Remedy
from ralph_check.plans.cycles import find_cycle
from ralph_check.plans.model import COMPLETE, OPTIONAL, PENDING, Document, Plan, Requirement, Scope, Story
from ralph_check.system.text import one_line, some_of
from ralph_check.vocabulary import Ending, ScopeMode, Verdict

_DONE = {ScopeMode.EPIC: Cause.EPICS_DONE, ScopeMode.SPEC: Cause.SPEC_DONE, ScopeMode.PRD: Cause.STORIES_DONE}


def _open_rows(story: Story) -> Iterator[OpenItem]:
    for criterion in story.criteria:
        for row in criterion.rows:
            if row.marked:
                continue
            approach = ", ".join(criterion.levels) or "untagged"
            if row.stale:
                approach += "; it was marked for another text, and has been edited since"
            kind = OpenKind.ROW if criterion.checkable else OpenKind.UNVERIFIABLE
            yield OpenItem(kind, row.id, f"{story.ref} [{approach}] {criterion.text}", story.id)


def untraced_requirements(plan: Plan, scope: Scope) -> list[Requirement]:
    """The requirements of the spec in scope that no live work, and no delivered work, is bound to."""
    if scope.mode is not ScopeMode.SPEC or scope.story_filter:
        return []
    traced = {
        row.requirement_id
        for story in plan.stories.values()
        if story.live and (epic := plan.documents[story.epic_id]).status in (PENDING, COMPLETE)
        for criterion in story.criteria
        for row in criterion.rows
        if row.marked or not epic.archived
    }
    return [
        each
        for each in plan.requirements
        if each.spec_id == scope.spec_id and not each.ruled_out and each.id not in traced
    ]


def _ids_of(story: Story) -> tuple[tuple[str, str], ...]:
    """A story that lies in no epic is called by its id already."""
    return (("epic", story.epic_id), ("story", story.id)) if story.epic_id else ()


class _Traversal:
    def __init__(self, plan: Plan, scope: Scope, skipped: Mapping[str, str]) -> None:
        self.plan, self.scope, self.skipped = plan, scope, skipped
        self.in_scope = scope.stories(plan)
        self.epics = [epic for epic in scope.epics(plan) if epic.live]
        live_epics = {epic.id for epic in self.epics}
        self.stories = [
            story for story in self.in_scope if story.live and (not story.epic_id or story.epic_id in live_epics)
        ]
        self.pending = [story for story in self.stories if story.status == PENDING]
        self.holds = {story.id: hold for story in self.pending if (hold := self._hold_on(story))}
        self.ready = sorted(
            (story for story in self.pending if story.id not in self.holds), key=lambda story: story.priority
        )
        self.open_rows = [row for story in self.stories for row in _open_rows(story)]
        self.criteria_without_row = [
            (story, each) for story in self.stories for each in story.criteria if each.needs_row and not each.rows
        ]
        self.untraced = untraced_requirements(plan, scope)
        self.epics_to_close = self._epics_to_close()
        self.bare_epics: list[Document] = []
        self.requirements: list[Requirement] = []
        # A filter speaks for its stories only, so it answers for no epic and no requirement.
        if not scope.story_filter:
            planned = {story.epic_id for story in self.stories}
            self.bare_epics = [epic for epic in self.epics if epic.status == PENDING and epic.id not in planned]
            self.requirements = [each for each in plan.requirements if each.spec_id == scope.spec_id]

    def _unmet(self, story: Story) -> list[Story | Document]:
        epic = self.plan.documents.get(story.epic_id)
        return self.plan.unmet(story) + (self.plan.unmet(epic) if epic else [])

    def _hold_on(self, story: Story) -> str:
        if story.id in self.skipped:
            return f"was skipped: {self.skipped[story.id]}"
        if whole := next((each for each in self.plan.wholes(story) if each.id in self.skipped), None):
            return f"is part of {whole.ref}, which was skipped: {self.skipped[whole.id]}"
        if story.flagged:
            return f"is flagged as blocked: {story.flagged}"
        blockers = [f"{one_line(each.label, 60)} ({each.status})" for each in self._unmet(story)]
        return f"waits on {some_of(blockers, 3)}" if blockers else ""

    def _epics_to_close(self) -> list[Document]:
        """The epics that hold up a story in scope, although all their own stories are done. DPM closes none itself."""
        holding = {
            blocker.id: blocker
            for story in self.pending
            if story.id in self.holds and story.id not in self.skipped
            for blocker in self._unmet(story)
            if isinstance(blocker, Document) and blocker.live
        }
        if not holding:
            return []
        statuses: dict[str, set[str]] = {}
        for story in self.plan.stories.values():
            if story.live:
                statuses.setdefault(story.epic_id, set()).add(story.status)
        return [epic for epic in holding.values() if statuses.get(epic.id) == {COMPLETE}]

    def _rows_elsewhere(self) -> list[OpenItem]:
        """Open rows by which another spec's stories deliver this spec's requirements."""
        wanted = {each.id for each in self.requirements if not each.ruled_out}
        if not wanted:
            return []
        ours = {story.id for story in self.in_scope}
        return [
            OpenItem(
                OpenKind.BLOCKED,
                row.id,
                f"{story.ref}, outside this spec, has an open row for a requirement of it: {criterion.text}",
            )
            for story in self.plan.stories.values()
            if story.id not in ours and story.live and self.plan.documents[story.epic_id].live
            for criterion in story.criteria
            for row in criterion.rows
            if not row.marked and row.requirement_id in wanted
        ]

    def _blocked(self) -> Conclusion:
        nodes: list[Story | Document] = [*self.pending, *self.epics]
        if cycle := find_cycle({node.id: [each.id for each in self.plan.unmet(node)] for node in nodes}):
            return Conclusion(Ending.STOP_BLOCKED, Cause.CYCLE, names=tuple(self.plan.node(each).ref for each in cycle))
        # The first cause, and not a story that merely waits behind it.
        first = min(self.pending, key=lambda story: any(each.id in self.holds for each in self._unmet(story)))
        return Conclusion(Ending.STOP_BLOCKED, Cause.STORY_BLOCKED, subject=first.ref, detail=self.holds[first.id])

    def _rows_of_complete_stories(self) -> list[OpenItem]:
        """Rows that a loop could check, which were left open when their story was marked complete."""
        return [
            row
            for row in self.open_rows
            if row.kind is OpenKind.ROW and self.plan.stories[row.story_id].status == COMPLETE
        ]

    def _no_epics(self) -> Conclusion | None:
        if self.scope.mode is not ScopeMode.EPIC or self.epics:
            return None
        specs = [spec for spec in self.plan.of_kind("spec") if spec.live]
        names = tuple(f"spec:{spec.number} ({one_line(spec.title, 50)})" for spec in specs)
        return Conclusion(Ending.NO_EPICS, Cause.NO_PENDING_EPIC, Remedy.NAME_A_SCOPE, names=names)

    def _next_step(self) -> Conclusion | None:
        """What a loop can do now, if anything."""
        spec = ("spec", self.scope.spec_id)
        if self.untraced:
            names = tuple(each.label for each in self.untraced)
            return Conclusion(Verdict.PLAN, Cause.REQUIREMENTS_UNTRACED, names=names, ids=(spec,))
        if self.bare_epics and self.scope.mode is ScopeMode.SPEC:
            epic = self.bare_epics[0]
            return Conclusion(Verdict.PLAN, Cause.EPIC_TO_PLAN, subject=epic.label, ids=(spec, ("epic", epic.id)))
        if self.ready:
            return Conclusion(Verdict.WORK, Cause.STORY_READY, subject=self.ready[0].label, ids=_ids_of(self.ready[0]))
        for row in self._rows_of_complete_stories():
            if row.story_id not in self.skipped:
                ids = (*_ids_of(self.plan.stories[row.story_id]), ("coverage", row.id))
                return Conclusion(Verdict.WORK, Cause.ROW_OPEN, detail=row.text, ids=ids)
        if self.epics_to_close:
            epic = self.epics_to_close[0]
            return Conclusion(Verdict.WORK, Cause.EPIC_TO_CLOSE, subject=epic.label, ids=(("epic", epic.id),))
        return None

    def _stop(self) -> Conclusion | None:
        """What is still open, given that a loop can do none of it."""
        if self.pending:
            return self._blocked()
        if out_of_reach := self._rows_of_complete_stories() or self._rows_elsewhere():
            return Conclusion(Ending.STOP_BLOCKED, Cause.ROW_OUT_OF_REACH, detail=out_of_reach[0].text)
        if self.bare_epics:
            return Conclusion(
                Ending.STOP_EMPTY, Cause.EPIC_EMPTY, Remedy.PLAN_STORIES, subject=self.bare_epics[0].label
            )
        # A spec whose finished epics were archived has no live story, and is delivered all the same.
        if not self.stories and all(each.ruled_out for each in self.requirements):
            return Conclusion(Ending.STOP_EMPTY, Cause.NO_STORIES)
        if self.open_rows:
            return Conclusion(
                Ending.STOP_UNVERIFIABLE, Cause.ROWS_UNVERIFIABLE, Remedy.CHECK_BY_HAND, amount=len(self.open_rows)
            )
        return None

    def _conclusion(self) -> Conclusion:
        """The order of these rules is the specification, which docs/completion.md lists."""
        if conclusion := self._no_epics() or self._next_step() or self._stop():
            return conclusion
        if self.scope.story_filter:
            return Conclusion(Ending.COMPLETE, Cause.FILTER_DONE, subject=self.scope.story_filter)
        return Conclusion(Ending.COMPLETE, _DONE[self.scope.mode], subject=self.plan.left_open)

    def _described(self, story: Story) -> str:
        text = f"{story.label} (note: {story.note})" if story.note else story.label
        return f"{text} (part of {one_line(self.plan.stories[story.part_of].label, 80)})" if story.part_of else text

    def _only_awaits_parts(self, story: Story) -> bool:
        """Such a story is not ready, but nor is anything wrong with it."""
        is_set_apart = bool(story.flagged) or story.id in self.skipped
        return bool(story.parts) and not is_set_apart and {each.id for each in self._unmet(story)} <= set(story.parts)

    def _open(self) -> Iterator[OpenItem]:
        """Everything open, with what can be worked on first."""
        yield from (
            OpenItem(OpenKind.REQUIREMENT, each.id, f"{each.label} is untraced: {each.text}") for each in self.untraced
        )
        yield from (OpenItem(OpenKind.EPIC, epic.id, f"{epic.label} has no stories") for epic in self.bare_epics)
        for epic in self.epics_to_close:
            yield OpenItem(OpenKind.EPIC, epic.id, f"{epic.label} has all its stories done, and is not closed")
        rows_of: dict[str, list[OpenItem]] = {}
        for row in self.open_rows:
            rows_of.setdefault(row.story_id, []).append(row)
        for story in self.ready:
            yield OpenItem(OpenKind.STORY, story.id, self._described(story), story.id)
            yield from rows_of.pop(story.id, ())
        for story in self.stories:
            if story.id in self.holds:
                kind = OpenKind.STORY if self._only_awaits_parts(story) else OpenKind.BLOCKED
                yield OpenItem(kind, story.id, f"{one_line(story.label, 80)} {self.holds[story.id]}", story.id)
            yield from rows_of.get(story.id, ())
        yield from self._rows_elsewhere()

    def _story_counts(self) -> dict[str, int]:
        has_subtasks = self.plan.has_subtasks and not self.scope.story_filter
        subtasks = [story for story in self.stories if story.part_of and has_subtasks]
        stories = [story for story in self.stories if not (story.part_of and has_subtasks)]
        optional = sum(story.status == OPTIONAL for story in self.in_scope)
        counts = {
            "stories": len(stories),
            "stories_done": sum(story.status == COMPLETE for story in stories),
            "stories_blocked": sum(story.id in self.holds and not self._only_awaits_parts(story) for story in stories),
            "stories_retired": len(self.in_scope) - len(self.stories) - optional,
        }
        if optional:
            counts["stories_optional"] = optional
        if subtasks:
            counts |= {"subtasks": len(subtasks), "subtasks_done": sum(each.status == COMPLETE for each in subtasks)}
        return counts

    def reading(self) -> Reading:
        rows = sum(len(criterion.rows) for story in self.stories for criterion in story.criteria)
        counts = {
            **self._story_counts(),
            "rows": rows,
            "rows_marked": rows - len(self.open_rows),
            "rows_unverifiable": sum(row.kind is OpenKind.UNVERIFIABLE for row in self.open_rows),
            "criteria_without_row": len(self.criteria_without_row),
            "epics": len(self.epics),
            "epics_without_stories": len(self.bare_epics),
            "requirements": len(self.requirements),
            "requirements_untraced": len(self.untraced),
            "requirements_ruled_out": sum(each.ruled_out for each in self.requirements),
        }
        warnings = [*self.plan.warnings]
        warnings += [
            f"{story.ref} has a criterion with no coverage row: {each.text}"
            for story, each in self.criteria_without_row
        ]
        if ruled_out := [each.label for each in self.requirements if each.ruled_out]:
            warnings.append(f"ruled out, and so not required: {', '.join(ruled_out)}")
        return Reading(
            conclusion=self._conclusion(),
            scope=self.scope,
            counts=counts,
            plan=self.plan,
            stories=tuple(self.stories),
            ready=tuple(self.ready),
            skipped=tuple(story for story in self.pending if story.id in self.skipped),
            open=tuple(self._open()),
            warnings=tuple(warnings),
        )


def traverse(plan: Plan, scope: Scope, skipped: Mapping[str, str] | None = None) -> Reading:
    """Add up the marks in scope. `skipped` maps the stories that the loop gave up on to its reasons."""
    return _Traversal(plan, scope, skipped or {}).reading()
