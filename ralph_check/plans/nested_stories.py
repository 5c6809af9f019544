"""Stories that are nested in others: a checklist's indented boxes, and Taskmaster's subtasks."""

from collections import defaultdict
from collections.abc import Iterable

from ralph_check.plans.model import COMPLETE, PENDING, Story
from ralph_check.system.text import some_of


def _inheriting(story: Story, whole: Story) -> Story:
    if story.status != PENDING:
        return story
    return story._replace(status=PENDING if whole.live else whole.status, flagged=story.flagged or whole.flagged)


def with_parts(listed: Iterable[Story]) -> dict[str, Story]:
    """The stories by id, each waiting for its parts. They come with their own marks, and a whole before its parts."""
    stories: dict[str, Story] = {}
    for story in listed:
        stories[story.id] = _inheriting(story, stories[story.part_of]) if story.part_of else story
    parts_of: dict[str, list[Story]] = defaultdict(list)
    for story in reversed(list(stories.values())):
        if parts := parts_of.pop(story.id, None):
            ids = tuple(part.id for part in reversed(parts))
            story = story._replace(parts=ids, blockers=(*story.blockers, *ids))
            if story.status == COMPLETE and any(part.status == PENDING for part in parts):
                story = story._replace(status=PENDING, awaits_parts=True)
            stories[story.id] = story
        if story.part_of and story.live:
            parts_of[story.part_of].append(story)
    return stories


def early_mark_warnings(stories: Iterable[Story]) -> list[str]:
    """A warning if any story is marked done before its parts are."""
    early = [story.ref for story in stories if story.awaits_parts]
    return [f"marked done, but open until their subtasks are done too: {some_of(early)}"] if early else []
