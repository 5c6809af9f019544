"""Setting a story's done field, and changing no other byte of the PRD."""

import json
import re
from collections import Counter
from collections.abc import Collection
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


def _status_word(done: bool, marks: list[_Member]) -> str:
    """A status takes the word that the file's other stories use."""
    words = ("completed", "complete", "done", "passed") if done else ("pending", "todo", "open")
    return str(next((mark.value for mark in marks if str(mark.value).lower() in words), words[0]))


def with_marks(text: str, positions: Collection[int], done: bool) -> str:
    """A valid PRD's text with the stories at `positions`, counted from 0, marked done or open."""
    opening = json_start(text)
    if key := story_list_key(_DECODER.raw_decode(text, opening)[0]):
        opening = [member for member in _members(text, opening) if member.key == key][-1].value_start
    entries = _members(text, opening)
    stories = [_members(text, entry.value_start) for entry in entries]
    marks = [mark for mark in map(_done_member, stories) if mark]
    usual_key = Counter(mark.key for mark in marks).most_common(1)[0][0] if marks else "passes"
    status = _status_word(done, marks)

    def value(key: str) -> str:
        return json.dumps(status if plain_key(key) == "status" else done)

    def edit(position: int) -> tuple[int, int, str]:
        members = stories[position]
        if own := _done_member(members):
            return own.value_start, own.end, value(own.key)
        after, lead, colon = entries[position].value_start + 1, "", ": "
        if members:
            last = members[-1]
            before_last = text[entries[position].value_start : last.start]
            after, colon = last.end, text[last.key_end : last.value_start]
            lead = "," + before_last[len(before_last.rstrip()) :]
        return after, after, f"{lead}{json.dumps(usual_key)}{colon}{value(usual_key)}"

    pieces, copied = [], 0
    for start, end, new in map(edit, sorted(positions)):
        pieces += [text[copied:start], new]
        copied = end
    return "".join([*pieces, text[copied:]])


def mark_stories(path: Path, story_ids: Collection[str], done: bool = True) -> None:
    """Set these stories' marks in one write, under a lock. A file that says so already is not written."""
    with lock_beside(path):
        file, wanted = read_file(path, SIZE_LIMIT), set(story_ids)
        stories = parse_prd(file.text, path).stories
        if unknown := wanted - stories.keys():
            raise RalphError(f"{path} has no story {min(unknown)}", "name one of its ids")
        positions = [
            position
            for position, story in enumerate(stories.values())
            if story.id in wanted and (story.status == COMPLETE) != done
        ]
        if positions:
            write_atomic(path, file.encode(with_marks(file.text, positions, done)))


def mark_story(path: Path, story_id: str, done: bool = True) -> None:
    """Set one story's mark."""
    mark_stories(path, [story_id], done)
