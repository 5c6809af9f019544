"""Reading a loop's counter from a state file, in a dialect's format or in any other."""

import re
from collections import Counter
from typing import NamedTuple

from ralph_check.state.dialect import Dialect, filled
from ralph_check.system.errors import RalphError

_NAMED_NUMBER = re.compile(r"""([A-Za-z_][\w-]{0,60})["'*]{0,2}[ \t]{0,8}[:=][ \t"'*]{0,8}(\d{1,9})(?![\w:-]|\.\d)""")
_LONE_NUMBER = re.compile(r"\s*()(\d{1,9})\s*")
_UNLIKE_ANY_OTHER = 987654321


class Slot(NamedTuple):
    """Where a number stands in a file: after which key, and how many numbers with that key came before."""

    key: str
    """Empty if the number is all that the file holds."""
    earlier: int


def numbers_in(text: str) -> dict[Slot, re.Match[str]]:
    """The whole numbers of a text in any format. Each is the second group of its match."""
    if lone := _LONE_NUMBER.fullmatch(text):
        return {Slot("", 0): lone}
    numbers, seen = {}, Counter[str]()
    for found in _NAMED_NUMBER.finditer(text):
        numbers[Slot(found[1], seen[found[1]])] = found
        seen[found[1]] += 1
    return numbers


class LoopSeen(NamedTuple):
    """What a state file says about its loop."""

    armed: bool
    counter: int | None = None


def _counter_by_template(text: str, template: str) -> int | None:
    sample = filled(template, {"iteration": _UNLIKE_ANY_OTHER, "max_iterations": 1})
    slots = [slot for slot, found in numbers_in(sample).items() if int(found[2]) == _UNLIKE_ANY_OTHER]
    found = numbers_in(text).get(slots[0]) if slots else None
    return int(found[2]) if found else None


def loop_in(state: bytes | None, dialect: Dialect) -> LoopSeen:
    """What these bytes say. A file that cannot be read is armed, with no counter."""
    if state is None:
        return LoopSeen(False)
    text = state.decode("utf-8-sig", errors="replace")
    if dialect.template:
        return LoopSeen(True, _counter_by_template(text, dialect.template))
    try:
        fields = dialect.read(text, "state")
        if "active" in dialect.keys and fields.is_off(dialect.keys["active"]):
            return LoopSeen(False)
        return LoopSeen(True, fields.number(dialect.keys["iteration"]) if "iteration" in dialect.keys else None)
    except RalphError:
        return LoopSeen(True)
