"""The words and signs that give a task's state where it has no box, and where in a text they stand."""

import re
from enum import Enum, auto
from typing import NamedTuple


class TaskState(Enum):
    """What a status says."""

    OPEN = auto()
    BLOCKED = auto()
    DONE = auto()
    RETIRED = auto()


class WrittenStatus(NamedTuple):
    """A status, with its place in the plan's text. `is_box` says that it can only be meant as one."""

    state: TaskState
    words: str
    start: int
    end: int
    is_box: bool = False


_DONE = r"done|completed?|finished|implemented|fixed|resolved|shipped|merged|delivered"
_OPEN = (
    r"to[ _-]?do|pending|wip|in[ _-](?:progress|review)|started|ongoing|under ?way|planned|open|incomplete|missing"
    rf"|not[ _-](?:yet )?(?:started|begun|{_DONE})|(?:partially|mostly|almost|nearly|\d\d?%) (?:{_DONE})|partial"
    r"|unfinished|queued|backlog|reopened|(?-i:NEXT)|next(?=:)"
)
_BLOCKED = r"blocked|deferred|on hold|postponed|skipped"
_RETIRED = r"cancell?ed|dropped|won.?t (?:do|fix)|obsolete|superseded|not needed"
# Where a status is known to stand, as in a column, more words can be taken for one.
_DONE_THERE = r"100%|closed|verified|pass(?:ed|es|ing)?|all passing|yes|ok|created|updated|added|met"
_OPEN_THERE = (
    r"ready|next|new|draft|proposed|needs?|fail(?:ed|s|ing)?|no|tbd|active|doing|review|blocker|gap|stub|not \w+"
)
_DONE_SIGNS, _OPEN_SIGNS = "✅✔✓☑☒", "⬜☐🔲□◻▢⏳🚧🔄❌⏸🔜"
_BOX = r"\\?[\[(\uff3b] ?[ xX]? ?\\?[\])\uff3d]"
_SIGN = rf"(?:[{_DONE_SIGNS}{_OPEN_SIGNS}]\ufe0f?|{_BOX})"
_WORD = rf"(?:{_OPEN}|{_DONE}|{_BLOCKED}|{_RETIRED})\b"
_BUT = (
    r"(?:[ ,(\u2013\u2014-]+(?:except|but|apart from|pending|partial(?:ly)?)\b[^|)]*\)?"
    r"| *\([^|()]* (?:pending|to ?do|outstanding|remaining)\))"
)
# A date, a version or a remark may follow the status at the end of a title.
_AFTER = (
    r"(?:[ *_\]),:\u2013\u2014-]*"
    r"(?:\([^()]*\)|(?:in|on|at|by) [\w .:/#-]*|v?\d[\dT.:/-]*))?[ *_\]).!🎉]*$"
)
_NUMBER = r"(?:(?:[a-z]+[ -]?)?\d[\w.]*[:.)*]* )?"

_LEADING = re.compile(
    rf"(?i)^[*_~ ]*{_NUMBER}[*_]*(?P<status>{_BOX}|{_SIGN}(?: ?(?-i:(?=[A-Z]{{3}})){_WORD})?"
    rf"|[\[(]{_WORD}[\])](?![(\[])"
    rf"|(?:{_WORD}|(?-i:BLOCKER))(?=[*_]*(?: [\d-]{{10}})?(?::| [\u2013\u2014-] )))"
)
_TRAILING = re.compile(
    rf"(?i)(?P<status>(?<!\w){_SIGN}(?: ?[*_]*{_WORD})?{_BUT}?"
    rf"|(?:(?<=[\[(])|(?<=[\u2013\u2014:|-] )|(?<=\*\*)|(?<= )(?<! as )(?<! to )(?<! is )(?-i:(?=[A-Z]{{3}})))"
    rf"{_WORD}(?: ?{_SIGN})?{_BUT}?){_AFTER}"
)
_THERE = rf"(?:{_OPEN}|{_DONE}|{_BLOCKED}|{_RETIRED}|n/a|{_DONE_THERE}|{_OPEN_THERE})(?!\w)"
_VALUE = re.compile(
    rf"(?i)^[\W_]*?(?P<status>(?:{_SIGN}(?: ?[*_]*{_THERE})?|(?:fully |all )?{_THERE}(?: ?{_SIGN})?){_BUT}?)"
)
_STANDS_FOR_A_BOX = re.compile(rf"(?i){_BOX}|[⬜☐🔲□◻▢☑☒]|\[|todo$")
_STATES = (
    (TaskState.BLOCKED, re.compile(rf"(?i)\b({_BLOCKED})\b|⏸")),
    (TaskState.RETIRED, re.compile(rf"(?i)\b({_RETIRED}|n/a)\b")),
    (
        TaskState.OPEN,
        re.compile(
            rf"(?i)\b({_OPEN}|{_OPEN_THERE}|except|but|apart|outstanding|remaining)\b|[{_OPEN_SIGNS}]|^\W+$(?<![{_DONE_SIGNS}\ufe0f])"
        ),
    ),
)
_LONGEST = 300


def _status(found: re.Match[str] | None, offset: int, may_be_box: bool = False) -> list[WrittenStatus]:
    if found is None:
        return []
    words = found["status"]
    state = next((state for state, pattern in _STATES if pattern.search(words)), TaskState.DONE)
    is_box = may_be_box and _STANDS_FOR_A_BOX.match(words) is not None
    return [WrittenStatus(state, words, offset + found.start("status"), offset + found.end("status"), is_box)]


def _stands_alone(found: re.Match[str]) -> bool:
    """Empty brackets belong to a function's name or a type, and a sign at the end of a remark to that remark."""
    before = found.string[: found.start()]
    is_in_remark = before.count("(") > before.count(")") and not before.rstrip("*_ ").endswith("(")
    return not is_in_remark and re.search(r"\w|[^\x00-\x7f]", found["status"]) is not None


def statuses_in_title(text: str, offset: int) -> list[WrittenStatus]:
    """Those that begin or end a heading or a list item, whose text starts at `offset`."""
    leading = _status(_LEADING.match(text[:_LONGEST]), offset, may_be_box=True)
    if leading and leading[0].is_box:
        return leading
    after_leading = leading[0].end - offset if leading else 0
    start, end = max(after_leading, len(text) - _LONGEST), len(text)
    trailing: list[WrittenStatus] = []
    while (found := _TRAILING.search(text, start, end)) and _stands_alone(found):
        trailing, end = [*_status(found, offset), *trailing], found.start()
    return [*leading, *trailing]


def status_in_value(text: str, offset: int) -> list[WrittenStatus]:
    """The one that a table's cell or a `Status:` line begins with, if it has one that we know."""
    return _status(_VALUE.match(text[:_LONGEST]), offset, may_be_box=True)


def state_of(statuses: list[WrittenStatus]) -> TaskState | None:
    """A task is done only if none of its statuses says otherwise."""
    states = {status.state for status in statuses}
    return next(
        (state for state in (TaskState.BLOCKED, TaskState.OPEN, TaskState.RETIRED, TaskState.DONE) if state in states),
        None,
    )


def without_statuses(text: str, offset: int, statuses: list[WrittenStatus]) -> str:
    """A title, as it is whatever its state."""
    leading = statuses[:1] if statuses and _LEADING.match(text[:_LONGEST]) else []
    if trailing := statuses[len(leading) :]:
        text = text[: trailing[0].start - offset].rstrip(" [(:|\u2013\u2014-")
        if text.count("**") % 2 and text.endswith("**"):
            text = text.rstrip(" *").rstrip(" :\u2013\u2014-")
    if leading:
        before, after = text[: leading[0].start - offset], text[leading[0].end - offset :]
        # Emphasis around the status alone goes with it.
        emphasis = r"[*_]*" if before.endswith(("*", "_")) else ""
        text = before.rstrip("*_") + re.sub(rf"^{emphasis}(:| [\u2013\u2014-] )?{emphasis} *", "", after)
    return text.strip()
