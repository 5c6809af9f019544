"""Setting a story's done field or its notes, and changing no other byte of the PRD."""

import json
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from ralph_check.plans.model import COMPLETE
from ralph_check.plans.prd import SIZE_LIMIT
from ralph_check.plans.prd.json_values import DONE_FIELDS, as_list, plain_key
from ralph_check.plans.prd.reader import json_start, parse_with_places
from ralph_check.system.errors import RalphError
from ralph_check.system.files import edit_plan_file
from ralph_check.system.json_text import JsonText, Member, Place


def _done_member(members: list[Member]) -> Member | None:
    by_key = {plain_key(member.key): member for member in members}
    return next((by_key[key] for key in DONE_FIELDS if key in by_key), None)


def _status_word(done: bool, marks: list[Member], is_taskmaster: bool) -> str:
    """A status takes the word that the file's other stories use."""
    words = ("completed", "complete", "done", "passed") if done else ("pending", "todo", "open")
    usual = "done" if done and is_taskmaster else words[0]
    return str(next((mark.value for mark in marks if str(mark.value).lower() in words), usual))


def with_marks(text: str, path: Path, story_ids: Collection[str], done: bool, tag: str = "") -> str:
    """A PRD's text with these stories marked done or open. One that is so already is left as it is."""
    plan, places = parse_with_places(text, path, tag)
    if unknown := set(story_ids) - places.keys():
        raise RalphError(f"{path} has no story {min(unknown)}", "name one of its ids")
    editor = JsonText(text, json_start(text))
    marks = [mark for place in places.values() if (mark := _done_member(editor.members(place)))]
    usual_key = Counter(mark.key for mark in marks).most_common(1)[0][0] if marks else "passes"
    status = _status_word(done, marks, plan.has_subtasks)

    def value(key: str) -> str:
        return json.dumps(status if plain_key(key) == "status" else done)

    def edit(place: Place) -> tuple[int, int, str]:
        if own := _done_member(editor.members(place)):
            return own.value_start, own.end, value(own.key)
        return editor.addition(place, usual_key, value(usual_key))

    wanted = (plan.stories[each] for each in set(story_ids))
    changing = [places[story.id] for story in wanted if (story.status == COMPLETE or story.awaits_parts) != done]
    return editor.applied(map(edit, changing))


def with_note(text: str, path: Path, story_id: str, note: str, tag: str = "") -> str:
    """A PRD's text with a note before a story's others, where no limit on their length cuts it off."""
    editor, place = JsonText(text, json_start(text)), parse_with_places(text, path, tag)[1][story_id]
    own = next((each for each in reversed(editor.members(place)) if plain_key(each.key) == "notes"), None)
    if own is None:
        return editor.applied([editor.addition(place, "notes", json.dumps(note, ensure_ascii=False))])
    notes: object = [note, *as_list(own.value)]
    if own.value is None or isinstance(own.value, str):
        notes = f"{note}\n{own.value}" if own.value else note
    return editor.applied([(own.value_start, own.end, json.dumps(notes, ensure_ascii=False))])


def add_note(path: Path, story_id: str, note: str, tag: str = "") -> None:
    """Write a note to a story, under a lock."""
    edit_plan_file(path, SIZE_LIMIT, lambda text: with_note(text, path, story_id, note, tag))


def mark_stories(path: Path, story_ids: Collection[str], done: bool = True, tag: str = "") -> None:
    """Set these stories' marks in one write, under a lock. A file that says so already is not written."""
    edit_plan_file(path, SIZE_LIMIT, lambda text: with_marks(text, path, story_ids, done, tag))


def mark_story(path: Path, story_id: str, done: bool = True) -> None:
    """Set one story's mark."""
    mark_stories(path, [story_id], done)
