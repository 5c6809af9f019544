"""Finding the counter among the numbers in the files that a hook's own tools have written."""

from collections.abc import Mapping
from typing import NamedTuple

from ralph_check.probe.learning.guesses import state_likeness
from ralph_check.probe.learning.roles import roles_among
from ralph_check.probe.play.counters import Slot, numbers_in

_LOGS = (".log", ".jsonl")


class FileSlot(NamedTuple):
    """Where a number stands in one of a loop's files."""

    file: str
    slot: Slot

    @property
    def name(self) -> str:
        """Its key, or the name of its file if the number is all that the file holds."""
        return self.slot.key or self.file.rpartition("/")[2].strip(".").partition(".")[0]


def numbers_of(files: Mapping[str, str]) -> dict[FileSlot, int]:
    """The whole numbers in these files, leaving logs aside."""
    return {
        FileSlot(file, slot): int(found[2])
        for file, text in files.items()
        if not file.endswith(_LOGS)
        for slot, found in numbers_in(text).items()
    }


def named_for(role: str, slots: list[FileSlot]) -> FileSlot | None:
    """The one whose name fits a role best."""
    likeliest_first = sorted(slots, key=lambda each: -state_likeness(each.file))
    name = roles_among((each.name for each in likeliest_first), is_json=True).get(role)
    return next((each for each in likeliest_first if each.name == name), None)


def counter_among(before: Mapping[FileSlot, int], after: Mapping[FileSlot, int]) -> FileSlot | None:
    """The number that the first turn raised, or else the one that is named like a counter."""
    risen = [each for each, value in after.items() if before.get(each) == value - 1]
    begun = [each for each, value in after.items() if each not in before and value in (1, 2)]
    if named := named_for("iteration", risen) or named_for("iteration", begun):
        return named
    return risen[0] if risen else named_for("iteration", list(before))
