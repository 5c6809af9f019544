"""The dialects that would write a hook's own state again, with another counter, cap, promise or session."""

import json
import re
from collections.abc import Iterator

from ralph_check.probe.learning.guesses import from_state
from ralph_check.probe.learning.own_counter import named_for, numbers_of
from ralph_check.probe.learning.own_loop import Files, OwnLoop
from ralph_check.probe.learning.starts import CAP, PHRASE, TASK
from ralph_check.probe.play.counters import Slot, numbers_in
from ralph_check.state.dialect import Dialect

_CAP = rf"(?<![\w.-])(?<!\d:){CAP}(?![\w:-]|\.\d)"
_UNUSED_OPTION = rf" --?[a-z][\w-]* (?:{CAP}|{PHRASE})\b"
# With no cap, such a counter is a place in a list, so it stays where the list begins.
_COUNTS_STEPS = re.compile(r"(?i)step|task|phase|stage|index|story|item")
_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{3})?Z"


def _is_json(text: str) -> bool:
    is_json_lines = "\n{" in text
    try:
        return isinstance(json.loads(text.partition("\n")[0] if is_json_lines else text), dict)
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
    counter, numbers, files = loop.counter, numbers_of(files), dict(files)
    has_cap = int(CAP) in numbers.values()
    if not has_cap and (cap := named_for("max_iterations", [each for each in numbers if each != counter])):
        has_cap = True
        files[cap.file] = _with_number(files[cap.file], cap.slot, CAP)
    if counter in numbers and (has_cap or not _COUNTS_STEPS.search(counter.slot.key)):
        files[counter.file] = _with_number(files[counter.file], counter.slot, "{iteration}")
    return {file: _with_placeholders(text, loop) for file, text in files.items()}


def _in_fields(name: str, file: str, loop: OwnLoop, files: Files) -> Dialect | None:
    """The state as front matter or flat JSON. What a key is for shows in its value, and else in its name."""
    counter, text = loop.counter, _without_unused_options(files[file])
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
    file, counter, session = loop.state_file, loop.counter, loop.spellings["session"]
    if not file:
        return
    # Some hooks begin the counter, or claim the loop for their session, only at the first stop.
    is_claimed = session in loop.after.get(file, "") and session not in loop.files.get(file, "")
    files = loop.after if is_claimed or (counter and counter not in numbers_of(loop.files)) else loop.files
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
        keys={"iteration": counter.name} if counter and has_counter else {},
        signal="",
        # An empty template would be none, and a marker's content does not matter.
        template=templates[file] or "\n",
        companions=beside,
        guessed=True,
    )
    yield whole
    if loop.output:
        yield whole.changed(announcement=_with_placeholders(loop.output, loop))
