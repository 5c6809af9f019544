"""What Taskmaster adds to a list of stories: tags, subtasks, and an order of its own."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ralph_check.plans.model import CANCELLED, COMPLETE, Story
from ralph_check.plans.prd.json_values import DONE_FIELDS, as_text, fields_of, plain_key
from ralph_check.system.documents import mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_text
from ralph_check.system.text import one_line, some_of

# Taskmaster goes on with the subtasks of a task in progress, and never offers those of a task that is done.
_FIRST, _LAST = -1e6, 1e6


def _current_tag(path: Path) -> str:
    """The tag that Taskmaster was last switched to; empty if that cannot be read."""
    state = path.parent.parent / "state.json"
    try:
        return as_text(mapping(parse_json(read_text(state), state)).get("currentTag"))
    except RalphError:
        return ""


def chosen_tag(document: object, path: Path, wanted: str) -> str:
    """The key under which a tagged file holds the plan; empty for any other file. Raises RalphError if in doubt."""
    lists = {tag: mapping(each).get("tasks") for tag, each in mapping(document).items()}
    tags = [tag for tag, tasks in lists.items() if isinstance(tasks, list)]
    in_use = [tag for tag in tags if lists[tag]] or tags
    listed = some_of([one_line(tag, 40) for tag in in_use], 12)
    if wanted == "master" and not tags:
        # That is the tag which Taskmaster gives the tasks of a flat file.
        return ""
    if wanted and wanted not in tags:
        raise RalphError(f"{path} has no tag {wanted!r}", f"name one of: {listed}" if tags else "leave the tag out")
    if not wanted and len(in_use) > 1 and (current := _current_tag(path)) in in_use:
        return current
    if not wanted and len(in_use) > 1:
        raise RalphError(
            f"{path} has several plans, under the tags {listed}", "name one with --tag, or in the settings"
        )
    return wanted or next(iter(in_use), "")


def is_taskmaster(entries: Sequence[object]) -> bool:
    """Whether a list named `tasks` has what only Taskmaster's has."""
    return any(not {"subtasks", "teststrategy"}.isdisjoint(fields_of(entry)) for entry in entries)


def subtasks_of(entry: object, parent_id: str) -> Iterator[tuple[str, tuple[str, int], dict[str, Any]]]:
    """Each subtask that has a mark of its own: its whole id, its key and index in `entry`, and the subtask."""
    key = next((key for key in mapping(entry) if plain_key(key) == "subtasks"), "")
    taken = set()
    for index, subtask in enumerate(sequence(mapping(entry).get(key))):
        fields = fields_of(subtask)
        if not fields.keys().isdisjoint(DONE_FIELDS):
            own = as_text(fields.get("id")).strip().removeprefix(f"{parent_id}.")
            # Written as a number, 3.10 is read as 3.1.
            own = own if own and own not in taken else str(index + 1)
            taken.add(own)
            yield f"{parent_id}.{own}", (key, index), subtask


def _as_subtask(story: Story, whole: Story, stories: dict[str, Story], is_begun: bool) -> Story:
    """A subtask names its siblings by their own ids, and waits for all that its task waits for."""
    siblings = (f"{whole.id}.{each}" if f"{whole.id}.{each}" in stories else each for each in story.blockers)
    # Those that lead nowhere are common, and Taskmaster itself drops them when it mends a file.
    own = [each for each in siblings if each in stories and each not in (story.id, whole.id)]
    priority = whole.priority
    if is_begun or whole.status == COMPLETE:
        priority = min(priority, _LAST / 2) + (_FIRST if is_begun else _LAST)
    return story._replace(
        blockers=tuple(dict.fromkeys([*own, *whole.blockers])),
        number=whole.number,
        priority=priority,
    )


def linked(stories: dict[str, Story], in_progress: set[str]) -> dict[str, Story]:
    """The stories, with each subtask's dependencies, number and priority settled."""
    settled: dict[str, Story] = {}
    for story in stories.values():
        if story.part_of:
            story = _as_subtask(story, settled[story.part_of], stories, story.part_of in in_progress)
        settled[story.id] = story
    return settled


def released(story: Story, stories: dict[str, Story]) -> Story:
    """A story that no longer waits for what is cancelled, or marked done but for its subtasks."""

    def holds(blocker: Story) -> bool:
        return blocker.part_of == story.id or not (blocker.awaits_parts or blocker.status == CANCELLED)

    return story._replace(blockers=tuple(each for each in story.blockers if holds(stories[each])))
