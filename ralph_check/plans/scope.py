"""Turning the arguments into a mode and a fixed set of epics or stories."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.plans.locate import PlanFile, locate_plan
from ralph_check.plans.model import PENDING, Document, Plan, Story
from ralph_check.system.errors import UsageError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import some_of

_RANGE = re.compile(r"([0-9]{1,9})(?:(?:-|\.\.)([0-9]{1,9}))?")


class Scope(NamedTuple):
    mode: str
    """`epic`, `spec`, `prd` or `request`."""
    description: str = ""
    spec_id: str = ""
    epic_ids: Sequence[str] = ()
    story_filter: str = ""
    story_ids: Sequence[str] = ()

    def epics(self, plan: Plan) -> list[Document]:
        """A spec's epics are looked up each time, since its loop writes them."""
        wanted = set(self.epic_ids)
        return [
            epic
            for epic in plan.of_kind("epic")
            if epic.id in wanted or (self.spec_id and epic.parent_id == self.spec_id)
        ]

    def stories(self, plan: Plan) -> list[Story]:
        epics, wanted = {epic.id for epic in self.epics(plan)}, set(self.story_ids)
        return [
            story
            for story in plan.stories.values()
            if (self.mode == "prd" or story.epic_id in epics) and (not self.story_filter or story.id in wanted)
        ]


def _numbers(token: str) -> range | None:
    found = _RANGE.fullmatch(token)
    return range(int(found[1]), int(found[2] or found[1]) + 1) if found else None


def _readings(plan: Plan, token: str, kind: str) -> list[list[Document]]:
    """Everything that one word could mean. `kind` is `spec`, `epic`, or empty if the user did not say."""
    candidates = [each for each in plan.documents.values() if each.kind in ((kind,) if kind else ("spec", "epic"))]
    if named := [each for each in candidates if each.id.lower() == token.lower()]:
        return [named]
    numbers = _numbers(token)
    readings = [
        [each]
        for each in candidates
        if each.ref == token or (each.kind == "spec" and token.isdigit() and numbers and each.number == numbers[0])
    ]
    # A leading zero is DPM's own way to write a reference, so `02-03` is never a range.
    if numbers and kind != "spec" and (not token.startswith("0") or (kind == "epic" and token.isdigit())):
        for spec in plan.of_kind("spec"):
            epics = [each for each in plan.of_kind("epic") if each.parent_id == spec.id and each.number in numbers]
            readings += [epics] if len(epics) == len(numbers) else []
    return readings


def _named_documents(plan: Plan, given: str) -> list[Document]:
    documents, kind = [], ""
    for token in re.findall(r"[^\s,:]+", given):
        if token.lower() in ("spec", "specs", "epic", "epics"):
            kind = token.lower().rstrip("s")
            continue
        readings = _readings(plan, token, kind)
        if not readings:
            known = some_of([each.label for each in (*plan.of_kind("spec"), *plan.of_kind("epic"))], 8) or "nothing"
            raise UsageError(
                f"{token!r} in the scope {given!r} is no spec or epic of {plan.path}", f"it holds: {known}"
            )
        if len(readings) > 1:
            choices = [
                " ".join(f"spec:{each.number}" if each.kind == "spec" else each.ref for each in reading)
                for reading in readings
            ]
            raise UsageError(f"{token!r} in the scope {given!r} is ambiguous", f"write one of: {some_of(choices)}")
        documents += readings[0]
    if not documents:
        raise UsageError(f"the scope {given!r} names nothing", "name epics, as 02-03, or one spec, as spec:2")
    return list(dict.fromkeys(documents))


def _dpm_scope(plan: Plan, given: str) -> Scope:
    if not given:
        pending = [epic.id for epic in plan.of_kind("epic") if epic.live and epic.status == PENDING]
        return Scope("epic", "every pending epic", epic_ids=pending)
    documents = _named_documents(plan, given)
    specs = [each for each in documents if each.kind == "spec"]
    if specs and len(documents) > 1:
        what = "two specs" if len(specs) > 1 else "a spec together with epics"
        raise UsageError(f"the scope {given!r} names {what}", "name one spec, or only epics")
    if specs:
        return Scope("spec", specs[0].label, spec_id=specs[0].id)
    return Scope("epic", "; ".join(each.label for each in documents), epic_ids=[each.id for each in documents])


def matching_stories(stories: Sequence[Story], token: str) -> list[Story]:
    """The stories that an id, a number or a range of numbers names."""
    named = [story for story in stories if token in (story.id, story.ref)]
    named = named or [story for story in stories if token.lower() == story.id.lower()]
    numbers = _numbers(token) or ()
    return named or [story for story in stories if story.number in numbers]


def one_story(plan: Plan, stories: Sequence[Story], token: str) -> Story:
    found = matching_stories(stories, token)
    if len(found) != 1:
        cause = f"{token!r} names {len(found) or 'no'} stories of {plan.path}"
        raise UsageError(cause, f"name one of: {some_of([story.ref for story in found or stories], 8)}")
    return found[0]


def resolve_scope(plan: Plan, arguments: Sequence[str] = (), story_filter: str | None = None) -> Scope:
    given = " ".join(arguments).strip()
    if plan.source == "prd" and given:
        raise UsageError(f"the scope {given!r} names epics or a spec, but {plan.path} is a PRD", "use --story-filter")
    scope = Scope("prd", "every story") if plan.source == "prd" else _dpm_scope(plan, given)
    if story_filter is None:
        return scope
    stories, chosen = scope.stories(plan), []
    for token in [each.strip() for each in story_filter.split(",") if each.strip()] or [""]:
        if not (found := matching_stories(stories, token)):
            raise UsageError(
                f"{token!r} in the story filter {story_filter!r} matches no story in scope",
                f"use ids, numbers or ranges of: {some_of([story.ref for story in stories], 8) or 'nothing'}",
            )
        chosen += [story.id for story in found]
    return scope._replace(story_filter=story_filter, story_ids=list(dict.fromkeys(chosen)))


def open_plan(project: Project, work: Work) -> tuple[PlanFile, Plan, Scope]:
    file = locate_plan(project, work.prd, work.dpm)
    plan = file.read()
    return file, plan, resolve_scope(plan, work.scope, work.story_filter)
