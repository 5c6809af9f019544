"""Editing JSON in place, so that no other byte of its text changes."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[ \t\r\n,:]*")


Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


class Member(NamedTuple):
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


def _members(text: str, opening: int) -> list[Member]:
    """The members of the valid JSON object or array that opens at `opening`."""
    members = []
    start = _skip(text, opening + 1)
    while text[start] not in "]}":
        key, key_end = _DECODER.raw_decode(text, start) if text[opening] == "{" else ("", start)
        value_start = _skip(text, key_end)
        value, end = _DECODER.raw_decode(text, value_start)
        members.append(Member(key, value, start, key_end, value_start, end))
        start = _skip(text, end)
    return members


class JsonText:
    """Finds members in valid JSON, which begins at `start`. An edit is a start, an end, and what goes between them."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._start = text, start
        self._known: dict[Place, list[Member]] = {}

    def _opening(self, place: Place) -> int:
        if not place:
            return self._start
        step, around = place[-1], self.members(place[:-1])
        found = around[step] if isinstance(step, int) else [each for each in around if each.key == step][-1]
        return found.value_start

    def members(self, place: Place) -> list[Member]:
        """The members of the object or the array at a place."""
        if place not in self._known:
            self._known[place] = _members(self._text, self._opening(place))
        return self._known[place]

    def addition(self, place: Place, key: str, value: str) -> tuple[int, int, str]:
        """The edit that gives an object one more member, laid out as its last one is."""
        text, after, lead, colon = self._text, self._opening(place) + 1, "", ": "
        if self.members(place):
            last = self.members(place)[-1]
            before_last = text[self._opening(place) : last.start]
            after, colon = last.end, text[last.key_end : last.value_start]
            lead = "," + before_last[len(before_last.rstrip()) :]
        return after, after, f"{lead}{json.dumps(key)}{colon}{value}"

    def applied(self, edits: Iterable[tuple[int, int, str]]) -> str:
        """The text with these edits made."""
        pieces, copied = [], 0
        for start, end, new in sorted(edits):
            pieces += [self._text[copied:start], new]
            copied = end
        return "".join([*pieces, self._text[copied:]])
