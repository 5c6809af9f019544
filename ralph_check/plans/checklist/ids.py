"""What a checklist's tasks are called: by the file's own ids, or else by their text."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.plans.known_tasks import words_of

# As in `T012`, `**US-3:**`, `[FR-001]`, `1.` and `2.4`. A bare number is most often a count.
_OWN_ID = re.compile(
    r"(?:\*\*|__|`|\[|~~)*+((?:[A-Z]{1,8}[-_]?[0-9]{1,9}|[0-9]{1,9}(?=[.):]))(?:[.-][0-9]{1,9}){0,9}[a-z]?)"
    r"(?:[.:)\]`]|\*\*|__)*+ "
)


class Name(NamedTuple):
    """A task's id, and the number by which a filter may name it."""

    id: str
    number: int
    is_own: bool


def _digest(*texts: str) -> str:
    plain = "\n".join(" ".join(words_of(text)) or text for text in texts)
    return f"t-{zlib.crc32(plain.encode(errors='replace')) >> 8:06x}"


def _form(own_id: str) -> str:
    return own_id.rstrip("0123456789abcdefghijklmnopqrstuvwxyz.-_")


def _own_ids(texts: Sequence[str]) -> list[re.Match[str] | None]:
    """An id counts if it is the only such, and others are of its form. `S3 upload` alone has none."""
    found = [_OWN_ID.match(text) for text in texts]
    ids = Counter(each[1] for each in found if each)
    forms = Counter(map(_form, ids))

    def counts(own: str) -> bool:
        return ids[own] == 1 and (forms[_form(own)] > 1 or len(texts) == 1)

    return [each if each and counts(each[1]) else None for each in found]


def first_number(own_id: str) -> int:
    """The first number in an id; 0 if it has none."""
    found = re.search("[0-9]{1,9}", own_id)
    return int(found[0]) if found else 0


def names(texts: Sequence[str], places: Sequence[str]) -> list[Name]:
    """A name for each task. Tasks with the same text are told apart by their `places`, and then by their order."""
    own = _own_ids(texts)
    by_text = ["" if found else _digest(text) for text, found in zip(texts, own, strict=True)]
    alike, taken, named = Counter(by_text), Counter[str](), []
    has_own_ids = any(own)
    for position, (text, found, digest) in enumerate(zip(texts, own, by_text, strict=True)):
        if found:
            named.append(Name(found[1], first_number(found[1]), is_own=True))
            continue
        if alike[digest] > 1:
            digest = _digest(text, places[position][-300:])
        taken[digest] += 1
        story_id = digest if taken[digest] == 1 else f"{digest}-{taken[digest]}"
        named.append(Name(story_id, 0 if has_own_ids else position + 1, is_own=False))
    return named
