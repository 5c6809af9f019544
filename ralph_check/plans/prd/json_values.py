"""The values of a JSON plan, in the forms that people write them in."""

import json
import re
from typing import Any

from ralph_check.system.documents import mapping

# Keys are compared in lower case, without `_` or `-`. In each list the first that is present decides.
STORY_LISTS = ("userstories", "stories", "tasks", "features")
DONE_FIELDS = ("passes", "complete", "completed", "done", "status")
_PRIORITY_WORDS = {"critical": 0, "highest": 0, "urgent": 0, "high": 1, "must": 1, "medium": 2, "normal": 2}
_PRIORITY_WORDS |= {"should": 2, "low": 3, "could": 3, "lowest": 4}


def plain_key(key: str) -> str:
    """A key as it is compared: in lower case, without `_` or `-`."""
    return key.lower().replace("_", "").replace("-", "")


def fields_of(value: object) -> dict[str, Any]:
    """An object's values by their plain keys; nothing for any other value."""
    return {plain_key(key): each for key, each in mapping(value).items()}


def first_of(fields: dict[str, Any], *keys: str) -> Any:
    """The first of these fields that holds something."""
    return next((fields[key] for key in keys if fields.get(key) not in (None, "")), None)


def as_text(value: object) -> str:
    """Any value as text, and a list as lines."""
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_list(value: object) -> list[Any]:
    """A list, for which a single value may stand."""
    if value in (None, ""):
        return []
    return value if isinstance(value, list) else [value]


def as_priority(value: object) -> float | None:
    """A number, `P0` or a word as a rank, the lowest first; None if it is none of these."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(max(-1e15, min(value, 1e15))) if value == value else None
    if number := re.match(r"(?i)\s*p?(-?\d{1,15}(\.\d{1,15})?)", as_text(value)):
        return float(number[1])
    words = re.findall("[a-z]+", as_text(value).lower())
    return next((_PRIORITY_WORDS[word] for word in words if word in _PRIORITY_WORDS), None)


def story_list_key(document: object) -> str | None:
    """The key of the story list; a list with stories is preferred to an empty one."""
    lists = {plain_key(key): key for key, value in mapping(document).items() if isinstance(value, list)}
    keys = [lists[name] for name in STORY_LISTS if name in lists]
    with_stories = [key for key in keys if mapping(document)[key]]
    return next(iter(with_stories or keys), None)
