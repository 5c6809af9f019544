"""The traversal: from a plan's marks to a verdict, by ordered rules."""

from collections.abc import Iterator, Mapping

from ralph_check.completion.reading import MARKS_ONLY, Open, Reading
from ralph_check.plans.cycles import find_cycle, shown_cycle
from ralph_check.plans.model import COMPLETE, PENDING, Document, Plan, Requirement, Scope, Story
from ralph_check.system.text import counted, one_line, some_of


def _open_rows(story: Story) -> Iterator[Open]:
    for criterion in story.criteria:
        for row in criterion.rows:
            if not row.marked:
                approach = ", ".join(criterion.levels) or "untagged"
                text = (
                    f"{story.ref} [{approach}{'; its mark is for another text' if row.stale else ''}] {criterion.text}"
                )
                yield Open("row" if criterion.checkable else "unverifiable", row.id, text, story.id)


def untraced_requirements(plan: Plan, scope: Scope) -> list[Requirement]:
    """The requirements of the spec in scope that no live work, and no delivered work, is bound to."""
    if scope.mode != "spec" or scope.story_filter:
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


class _Traversal:
    def __init__(self, plan: Plan, scope: Scope, skipped: Mapping[str, str]) -> None:
        self.plan, self.scope, self.skipped = plan, scope, skipped
        self.in_scope = scope.stories(plan)
        self.epics = [epic for epic in scope.epics(plan) if epic.live]
        live_epics = {"", *(epic.id for epic in self.epics)}
        self.stories = [story for story in self.in_scope if story.live and story.epic_id in live_epics]
        self.pending = [story for story in self.stories if story.status == PENDING]
        self.holds = {story.id: hold for story in self.pending if (hold := self._hold_on(story))}
        self.ready = sorted(
            (story for story in self.pending if story.id not in self.holds), key=lambda story: story.priority
        )
        self.rows = [row for story in self.stories for row in _open_rows(story)]
        planned = {story.epic_id for story in self.stories}
        self.bare_epics = [
            e for e in self.epics if e.status == PENDING and e.id not in planned and not scope.story_filter
        ]
        whole_spec = scope.spec_id if not scope.story_filter else ""
        self.requirements = [each for each in plan.requirements if each.spec_id == whole_spec]
        self.untraced = untraced_requirements(plan, scope)
        self.unbound = [(s, c) for s in self.stories for c in s.criteria if c.needs_row and not c.rows]

    def _unmet(self, story: Story) -> list[Story | Document]:
        epic = self.plan.documents.get(story.epic_id)
        return self.plan.unmet(story) + (self.plan.unmet(epic) if epic else [])

    def _hold_on(self, story: Story) -> str:
        if story.id in self.skipped:
            return f"was skipped: {self.skipped[story.id]}"
        if story.flagged:
            return f"is flagged as blocked: {story.flagged}"
        blockers = [f"{one_line(each.label, 60)} ({each.status})" for each in self._unmet(story)]
        return f"waits on {some_of(blockers, 3)}" if blockers else ""

    def _rows_elsewhere(self) -> list[Open]:
        """Open rows by which another spec's stories deliver this spec's requirements."""
        wanted = {each.id for each in self.requirements if not each.ruled_out}
        ours = {story.id for story in self.in_scope}
        return [
            Open("blocked", row.id, f"{story.ref}, outside this spec, has an open row for it: {criterion.text}")
            for story in (self.plan.stories.values() if wanted else ())
            if story.id not in ours and story.live and self.plan.documents[story.epic_id].live
            for criterion in story.criteria
            for row in criterion.rows
            if not row.marked and row.requirement_id in wanted
        ]

    def _why_blocked(self) -> str:
        nodes: list[Story | Document] = [*self.pending, *self.epics]
        if cycle := find_cycle({node.id: [each.id for each in self.plan.unmet(node)] for node in nodes}):
            return f"the work waits on itself, in the cycle {shown_cycle([self.plan.node(each).ref for each in cycle])}"
        # The first cause, and not a story that merely waits behind it.
        first = min(self.pending, key=lambda story: any(each.id in self.holds for each in self._unmet(story)))
        return f"{first.ref} {one_line(self.holds[first.id], 240)}"

    def _decide(self) -> tuple[str, str]:
        """The verdict and the one next action. The order of these rules is the specification."""
        if self.scope.mode == "epic" and not self.epics:
            specs = some_of(
                [f"spec:{spec.number} ({one_line(spec.title, 50)})" for spec in self.plan.of_kind("spec") if spec.live]
            )
            return "no_epics", f"no pending epic is in scope; name epics or a spec (specs: {specs or 'none'})"
        if self.untraced:
            return ("plan", f"plan the epics: no live story covers {some_of([each.label for each in self.untraced])}")
        if self.bare_epics and self.scope.mode == "spec":
            return "plan", f"break {one_line(self.bare_epics[0].label)} into stories"
        if self.ready:
            return "work", f"work on {one_line(self.ready[0].label)}"
        reopened = [
            row for row in self.rows if row.kind == "row" and self.plan.stories[row.story_id].status == COMPLETE
        ]
        if workable := [row for row in reopened if row.story_id not in self.skipped]:
            return (
                "work",
                f"verify and mark the open row of a story that is marked complete: {one_line(workable[0].text)}",
            )
        if self.pending:
            return "stop_blocked", f"stop; all that is left is blocked: {self._why_blocked()}"
        if held := reopened or self._rows_elsewhere():
            return ("stop_blocked", f"stop; only skipped work or work out of scope is left: {one_line(held[0].text)}")
        if self.bare_epics:
            return ("stop_empty", f"stop; {one_line(self.bare_epics[0].label)} has no stories, so have them planned")
        # A spec whose finished epics were archived has no live story, and is delivered all the same.
        if not self.stories and all(each.ruled_out for each in self.requirements):
            return "stop_empty", "stop; there is no story in scope, so nothing can be complete"
        if self.rows:
            return (
                "stop_unverifiable",
                f"stop; {counted(len(self.rows), 'open row')} cannot be checked here, so a person must",
            )
        return "complete", f"{self._claim()}; {MARKS_ONLY}"

    def _claim(self) -> str:
        if self.scope.story_filter:
            return (
                f"the stories in the filter {one_line(self.scope.story_filter, 60)} are marked done, "
                "which speaks for those stories only"
            )
        return {
            "epic": "the epics in scope are marked done",
            "spec": "every requirement of the spec is traced and marked done",
            "prd": "every story is marked done",
        }[self.scope.mode]

    def _open(self) -> Iterator[Open]:
        """Everything open, with what can be worked on first."""
        yield from (Open("requirement", each.id, f"{each.label} is untraced: {each.text}") for each in self.untraced)
        yield from (Open("epic", epic.id, f"{epic.label} has no stories") for epic in self.bare_epics)
        rows_of: dict[str, list[Open]] = {}
        for row in self.rows:
            rows_of.setdefault(row.story_id, []).append(row)
        for story in self.ready:
            yield Open(
                "story", story.id, f"{story.label} (note: {story.note})" if story.note else story.label, story.id
            )
            yield from rows_of.pop(story.id, ())
        for story in self.stories:
            if story.id in self.holds:
                yield Open("blocked", story.id, f"{one_line(story.label, 80)} {self.holds[story.id]}", story.id)
            yield from rows_of.get(story.id, ())
        yield from self._rows_elsewhere()

    def reading(self) -> Reading:
        rows = sum(len(criterion.rows) for story in self.stories for criterion in story.criteria)
        counts = {
            "stories": len(self.stories),
            "stories_done": len(self.stories) - len(self.pending),
            "stories_blocked": len(self.holds),
            "stories_retired": len(self.in_scope) - len(self.stories),
            "rows": rows,
            "rows_marked": rows - len(self.rows),
            "rows_unverifiable": sum(row.kind == "unverifiable" for row in self.rows),
            "criteria_without_row": len(self.unbound),
            "epics": len(self.epics),
            "epics_without_stories": len(self.bare_epics),
            "requirements": len(self.requirements),
            "requirements_untraced": len(self.untraced),
            "requirements_ruled_out": sum(each.ruled_out for each in self.requirements),
        }
        warnings = [*self.plan.warnings]
        warnings += [f"{story.ref} has a criterion with no coverage row: {each.text}" for story, each in self.unbound]
        if ruled_out := [each.label for each in self.requirements if each.ruled_out]:
            warnings.append(f"ruled out, and so not required: {', '.join(ruled_out)}")
        verdict, action = self._decide()
        return Reading(
            verdict, action, self.scope, counts, self.plan, tuple(self.ready), tuple(self._open()), tuple(warnings)
        )


def traverse(plan: Plan, scope: Scope, skipped: Mapping[str, str] | None = None) -> Reading:
    """Add up the marks in scope. `skipped` maps the stories that the loop gave up on to its reasons."""
    return _Traversal(plan, scope, skipped or {}).reading()
