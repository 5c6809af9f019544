"""The reviewer's reply: the form that it must have, and reading it."""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import Any, TypeVar

from ralph_check.model.opinions import CriterionRead, Opinion, Remark
from ralph_check.system.documents import JsonObject
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line, some_of, without_promise_tags
from ralph_check.vocabulary import ReadBy

T = TypeVar("T")

_LONGEST_REPLY = 200_000
_MOST_FINDINGS = 20


def _object(**properties: object) -> JsonObject:
    """Codex takes only a schema that requires every key and allows no other."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_TEXT, _NUMBER, _SWITCH = ({"type": name} for name in ("string", "integer", "boolean"))
SCHEMA = json.dumps(
    _object(
        criteria={"type": "array", "items": _object(number=_NUMBER, met=_SWITCH, why=_TEXT)},
        findings={"type": "array", "items": _object(file=_TEXT, line=_NUMBER, text=_TEXT)},
        needs_test=_SWITCH,
    )
)


class NoReadingError(Exception):
    """The story was not read, through no fault of its own. The message says why."""


def _last_object(output: str) -> Any:
    """Only an object at the very end counts, since a reviewer may quote one from the diff."""
    text, decoder = output[-_LONGEST_REPLY:].rstrip().removesuffix("```").rstrip(), json.JSONDecoder()
    for opening in re.finditer(r'\{\s*"', text):
        with contextlib.suppress(ValueError, RecursionError):
            found, end = decoder.raw_decode(text, opening.start())
            if end == len(text):
                return found
    said = f': "{one_line(masked(text)[-120:], 120)}"' if text else ""
    raise NoReadingError(f"its reply does not end in a JSON object{said}")


def _field(entry: object, key: str, kind: type[T], default: T | None = None) -> T:
    value = entry.get(key) if isinstance(entry, dict) else None
    if value is None and default is not None and isinstance(entry, dict):
        return default
    if type(value) is not kind:
        raise NoReadingError(f'its reply has no "{key}" of the right type')
    return value


def _words(entry: object, key: str, default: str | None = None) -> str:
    return without_promise_tags(one_line(masked(_field(entry, key, str, default)), 500))


def parse_reply(output: str, criteria: Sequence[str]) -> Opinion:
    """The opinion at the end of a reviewer's output. Raises NoReadingError unless it speaks once of each criterion."""
    reply = _last_object(output)
    entries = _field(reply, "criteria", list)
    by_number = {_field(entry, "number", int): entry for entry in entries}
    if missing := [str(number) for number in range(1, len(criteria) + 1) if number not in by_number]:
        raise NoReadingError(f"its reply leaves out criterion {some_of(missing)}")
    if len(entries) != len(criteria):
        raise NoReadingError(f"its reply has {len(entries)} criteria, and the story has {len(criteria)}")
    read, remarks = [], []
    for number, text in enumerate(criteria, 1):
        is_met, why = _field(by_number[number], "met", bool), _words(by_number[number], "why", default="")
        read.append(CriterionRead(number, one_line(text, 200), is_met, why))
    for entry in _field(reply, "findings", list)[:_MOST_FINDINGS]:
        file, line = _words(entry, "file", default=""), _field(entry, "line", int, default=0)
        remarks.append(Remark(file.removeprefix("./"), max(0, line), _words(entry, "text")))
    return Opinion(ReadBy.REVIEWER, read, remarks, _field(reply, "needs_test", bool))
