"""Turning the arguments into a mode and a fixed set of epics or stories."""

from collections.abc import Sequence

from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import FORMATS, locate_plan
from ralph_check.plans.model import Plan, Scope, Story, number_range
from ralph_check.system.errors import UsageError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from ralph_check.system.text import some_of


def matching_stories(stories: Sequence[Story], token: str) -> list[Story]:
    """The stories that an id, a title, a number or a range of numbers names."""
    named = [story for story in stories if token in (story.id, story.ref)]
    named = named or [story for story in stories if token.lower() == story.id.lower()]
    named = named or [story for story in stories if token and token.lower() == story.title.lower()]
    numbers = number_range(token) or ()
    return named or [story for story in stories if story.number in numbers]


def one_story(plan: Plan, stories: Sequence[Story], token: str) -> Story:
    """The one of `stories` that `token` names. Raises UsageError if it names none or several."""
    found = matching_stories(stories, token)
    # A task's number is also that of its parts.
    found = [story for story in found if not story.part_of] or found
    if len(found) != 1:
        cause = f"{token!r} names {len(found) or 'no'} stories of {plan.path}"
        raise UsageError(cause, f"name one of: {some_of([story.ref for story in found or stories], 8)}")
    return found[0]


def resolve_filter(plan: Plan, stories: Sequence[Story], story_filter: str) -> list[str]:
    """The ids of those of `stories` that a filter names, and of their parts. Raises UsageError if a name fits none."""
    chosen = []
    tokens = [each.strip() for each in story_filter.split(",") if each.strip()]
    # An empty filter is refused as one that matches nothing, since it would otherwise be complete at once.
    for token in tokens or [""]:
        if not (found := matching_stories(stories, token)):
            raise UsageError(
                f"{token!r} in the story filter {story_filter!r} matches no story in scope",
                f"use ids, numbers or ranges of: {some_of([story.ref for story in stories], 8) or 'nothing'}",
            )
        chosen += [story.id for story in found]
    for story_id in chosen:
        # This goes on through the parts that it adds.
        chosen += plan.stories[story_id].parts
    return list(dict.fromkeys(chosen))


def resolve_scope(plan: Plan, arguments: Sequence[str] = (), story_filter: str | None = None) -> Scope:
    """What the arguments and the filter select. Raises UsageError if any part of them matches nothing."""
    scope = FORMATS[plan.format_name].scope(plan, " ".join(arguments).strip())
    if story_filter is None:
        return scope
    return scope._replace(story_filter=story_filter, story_ids=resolve_filter(plan, scope.stories(plan), story_filter))


def open_plan(project: Project, work: Work) -> tuple[PlanFile, Plan, Scope]:
    """Find and read the plan, and fix the scope."""
    file = locate_plan(project, work)
    plan = file.read()
    return file, plan, resolve_scope(plan, work.scope, work.story_filter)
