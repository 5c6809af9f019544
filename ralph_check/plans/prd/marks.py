"""Setting a story's done field, and changing no other byte of the PRD."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ralph_check.plans.model import COMPLETE
from ralph_check.plans.prd import SIZE_LIMIT
from ralph_check.plans.prd.reader import DONE_FIELDS, json_start, parse_prd, plain_key, story_list_key
from ralph_check.system.errors import RalphError
from ralph_check.system.files import lock_beside, read_file, write_atomic

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[ \t\r\n,:]*")


class _Member(NamedTuple):
    """An object's member or an array's element, with its place in the text."""

    key: str
    value: object
    start: int
    key_end: int
    value_start: int
    end: int


def _skip(text: str, position: int) -> int:
    found = _SEPARATORS.match(text, position)
    return found.end() if found else position


def _members(text: str, opening: int) -> list[_Member]:
    """The members of the valid JSON object or array that opens at `opening`."""
    members = []
    start = _skip(text, opening + 1)
    while text[start] not in "]}":
        key, key_end = _DECODER.raw_decode(text, start) if text[opening] == "{" else ("", start)
        value_start = _skip(text, key_end)
        value, end = _DECODER.raw_decode(text, value_start)
        members.append(_Member(key, value, start, key_end, value_start, end))
        start = _skip(text, end)
    return members


def _done_member(members: list[_Member]) -> _Member | None:
    by_key = {plain_key(member.key): member for member in members}
    return next((by_key[key] for key in DONE_FIELDS if key in by_key), None)


def _new_value(key: str, done: bool, marks: list[_Member]) -> str:
    """The JSON for a done field. A status takes the word that the file's other stories use."""
    if plain_key(key) != "status":
        return json.dumps(done)
    words = ("completed", "complete", "done", "passed") if done else ("pending", "todo", "open")
    used = (mark.value for mark in marks if str(mark.value).lower() in words)
    return json.dumps(next(used, words[0]))


def with_mark(text: str, position: int, done: bool) -> str:
    """A valid PRD's text with the story at `position`, counted from 0, marked done or open."""
    opening = json_start(text)
    if key := story_list_key(_DECODER.raw_decode(text, opening)[0]):
        opening = [member for member in _members(text, opening) if member.key == key][-1].value_start
    entries = _members(text, opening)
    stories = [_members(text, entry.value_start) for entry in entries]
    marks = [mark for mark in map(_done_member, stories) if mark]
    members = stories[position]
    if own := _done_member(members):
        return text[: own.value_start] + _new_value(own.key, done, marks) + text[own.end :]
    key = Counter(mark.key for mark in marks).most_common(1)[0][0] if marks else "passes"
    after, lead, colon = entries[position].value_start + 1, "", ": "
    if members:
        last = members[-1]
        after, colon = last.end, text[last.key_end : last.value_start]
        lead = "," + text[len(text[: last.start].rstrip()) : last.start]
    return f"{text[:after]}{lead}{json.dumps(key)}{colon}{_new_value(key, done, marks)}{text[after:]}"


def mark_story(path: Path, story_id: str, done: bool = True) -> None:
    """Set a story's mark under a lock. A file that says so already is not written."""
    with lock_beside(path):
        file = read_file(path, SIZE_LIMIT)
        stories = parse_prd(file.text, path).stories
        if story_id not in stories:
            raise RalphError(f"{path} has no story {story_id}", "name one of its ids")
        if (stories[story_id].status == COMPLETE) != done:
            write_atomic(path, file.encode(with_mark(file.text, list(stories).index(story_id), done)))
