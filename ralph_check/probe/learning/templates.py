"""The dialects that would write a hook's own state again, with another counter, cap, promise or session."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.probe.learning.guesses import from_state, state_likeness
from ralph_check.probe.learning.own_loop import Files, OwnLoop
from ralph_check.probe.learning.roles import roles_among
from ralph_check.probe.learning.starts import CAP, PHRASE, TASK
from ralph_check.probe.play.counters import Slot, numbers_in
from ralph_check.state.dialect import Dialect

_LOGS = (".log", ".jsonl")
_CAP = rf"(?<![\w.-])(?<!\d:){CAP}(?![\w:-]|\.\d)"
_UNUSED_OPTION = rf" --?[a-z][\w-]* (?:{CAP}|{PHRASE})\b"
# With no cap, such a counter is a place in a list, so it stays where the list begins.
_COUNTS_STEPS = re.compile(r"(?i)step|task|phase|stage|index|story|item")
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{3})?Z"


class Counter(NamedTuple):
    """Where a loop's counter is kept."""

    file: str
    slot: Slot


def _slots(files: Files) -> dict[Counter, int]:
    return {
        Counter(file, slot): int(found[2])
        for file, text in files.items()
        if not file.endswith(_LOGS)
        for slot, found in numbers_in(text).items()
    }


def _name_of(counter: Counter) -> str:
    return counter.slot.key or counter.file.rpartition("/")[2].strip(".").partition(".")[0]


def _named_for(role: str, counters: list[Counter]) -> Counter | None:
    likeliest_first = sorted(counters, key=lambda each: -state_likeness(each.file))
    name = roles_among(map(_name_of, likeliest_first), is_json=True).get(role)
    return next((each for each in likeliest_first if _name_of(each) == name), None)


def counter_of(loop: OwnLoop) -> Counter | None:
    """The number that the first turn raised, or else the one that is named like a counter."""
    before, after = _slots(loop.files), _slots(loop.after)
    risen = [each for each, value in after.items() if before.get(each) == value - 1]
    begun = [each for each, value in after.items() if each not in before and value in (1, 2)]
    return (
        _named_for("iteration", risen)
        or _named_for("iteration", begun)
        or next(iter(risen), None)
        or _named_for("iteration", list(before))
    )


def has_counted(loop: OwnLoop) -> bool:
    """Whether the first turn raised the counter."""
    counter = counter_of(loop)
    return counter is not None and _slots(loop.after).get(counter) == first_count(loop) + 1


def first_count(loop: OwnLoop) -> int:
    """The counter as the hook's own tools begin it."""
    counter = counter_of(loop)
    return _slots(loop.files).get(counter, 0) if counter else 1


def state_file_of(loop: OwnLoop) -> str:
    """The file that holds the counter, or else the likeliest of those that the hook read. Empty if there is neither."""
    if counter := counter_of(loop):
        return counter.file
    read = [file for file in loop.trace.looked_for if file in loop.files]
    return max(read, key=state_likeness, default="")


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text if text.count("\n{") < 1 else text.partition("\n")[0]), dict)
    except (ValueError, RecursionError):
        return False


def _without_unused_options(text: str) -> str:
    """A script that does not know an option takes it for part of the task."""
    return re.sub(rf"{TASK}(?:{_UNUSED_OPTION})+", TASK, text)


def _with_placeholders(text: str, loop: OwnLoop) -> str:
    text = _without_unused_options(text)
    if not any(TASK in file for file in loop.files):
        is_json = _is_json(text)
        text = re.sub(rf"(?m)^{TASK}$", "{prompt}", text)
        text = text.replace(TASK, "{prompt_json}" if is_json else "{prompt_line}")
    for name, spelling in loop.spellings.items():
        text = text.replace(spelling, f"{{{name}}}")
    text = re.sub(_TIME, "{started_at}", text)
    return re.sub(_CAP, "{max_iterations}", text).replace(PHRASE, "{promise}")


def _with_number(text: str, slot: Slot, placeholder: str) -> str:
    found = numbers_in(text)[slot]
    return f"{text[: found.start(2)]}{placeholder}{text[found.end(2) :]}"


def _templates(loop: OwnLoop, files: Files) -> Files:
    """The files with a placeholder for each value that a shape sets."""
    counter, slots, files = counter_of(loop), _slots(files), dict(files)
    cap = (
        None
        if int(CAP) in slots.values()
        else _named_for("max_iterations", [each for each in slots if each != counter])
    )
    if cap:
        files[cap.file] = _with_number(files[cap.file], cap.slot, CAP)
    if counter in slots and (cap or int(CAP) in slots.values() or not _COUNTS_STEPS.search(counter.slot.key)):
        files[counter.file] = _with_number(files[counter.file], counter.slot, "{iteration}")
    return {file: _with_placeholders(text, loop) for file, text in files.items()}


def _in_fields(name: str, file: str, loop: OwnLoop, files: Files) -> Dialect | None:
    """The state as front matter or flat JSON. What a key is for shows in its value, and else in its name."""
    counter, text = counter_of(loop), _without_unused_options(files[file])
    marked = {
        "max_iterations": CAP,
        "promise": PHRASE,
        "prompt": TASK,
        "session": loop.spellings["session"],
        "transcript": loop.spellings["transcript"],
        "project": loop.spellings["project"],
    }
    dialect = from_state(name, file, text.encode(), counter.slot.key if counter else "", marked)
    if dialect is None or (not dialect.has("max_iterations") and _COUNTS_STEPS.search(dialect.keys["iteration"])):
        return None
    extra = {
        key: _with_placeholders(each, loop) if isinstance(each, str) else each for key, each in dialect.extra.items()
    }
    return dialect.changed(extra=extra)


def dialects_of(name: str, loop: OwnLoop) -> Iterator[Dialect]:
    """Dialects that are ever more like the state as it was left. The simplest can play the most shapes."""
    file, counter, session = state_file_of(loop), counter_of(loop), loop.spellings["session"]
    if not file:
        return
    # Some hooks begin the counter, or claim the loop for their session, only at the first stop.
    is_claimed = session in loop.after.get(file, "") and session not in loop.files.get(file, "")
    files = loop.after if is_claimed or (counter and counter not in _slots(loop.files)) else loop.files
    templates = _templates(loop, files)
    beside = {each: text for each, text in templates.items() if each != file}
    read = {each: text for each, text in beside.items() if each in loop.trace.looked_for or each.endswith("@")}
    if in_fields := _in_fields(name, file, loop, files):
        yield in_fields.changed(companions=read)
    has_counter = counter and "{iteration}" in templates[file]
    whole = Dialect(
        name,
        file=file,
        is_json=file.endswith(".json"),
        keys={"iteration": _name_of(counter)} if counter and has_counter else {},
        signal="",
        # An empty template would be none, and a marker's content does not matter.
        template=templates[file] or "\n",
        companions=beside,
        guessed=True,
    )
    yield whole
    if loop.output:
        yield whole.changed(announcement=_with_placeholders(loop.output, loop))
