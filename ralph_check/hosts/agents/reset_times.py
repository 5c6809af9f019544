"""Reading when a limit lifts from the words in which an agent reports it."""

import re
from datetime import datetime, timedelta

from dateutil import parser, tz

_EPOCH = re.compile(r"(?i)limit reached\|(\d{10})\b")
_SPAN = re.compile(r"(?i)\b(?:try again|resets?|retry) (?:in|after):? ((?:\d[\d.]* ?[dhms][a-z]*(?:,? (?:and )?)?)+)")
_SPAN_PART = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|mil|mo|[dhms])")
_UNIT_SECONDS = {"ms": 0.001, "mil": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "mo": 30 * 86400}
_MOMENT = re.compile(
    r"""(?ix) \b(?:try\ again|resets?) (?:\ at|\ on)? \s
    (?P<day> \d{4}-\d\d-\d\d[T\ ] | [a-z]{3,9}\ (?:\d\d?(?:st|nd|rd|th)?,?\ (?:\d{4},?\ )?)?(?:at\ )? )?
    (?P<time> \d\d?(?::\d\d){0,2}\s?[ap]m | \d\d?(?::\d\d){1,2}(?:Z|\ UTC|[+-]\d\d:\d\d)? )
    (?: \ \((?P<zone>\w[\w/+-]*)\) )?"""
)
# A client rounds the time that it prints, so one that has only just passed is not tomorrow's.
_JUST_PASSED = timedelta(hours=1)


def _moment(found: re.Match[str], now: float) -> float:
    current = datetime.fromtimestamp(now, tz.gettz(found["zone"]) or tz.tzlocal())
    day = found["day"] or ""
    moment = parser.parse(f"{day}{found['time']}", default=current.replace(minute=0, second=0, microsecond=0))
    if moment < current - _JUST_PASSED and not day:
        moment += timedelta(days=1)
    elif moment < current - timedelta(days=180) and not re.search(r"\d{4}", day):
        moment = moment.replace(year=moment.year + 1)
    return moment.timestamp()


def reset_time(said: str, now: float) -> float | None:
    """The time on the wall clock that a message names; None if it names none."""
    if found := _EPOCH.search(said):
        return float(found[1])
    if found := _SPAN.search(said):
        return now + sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _SPAN_PART.findall(found[1].lower()))
    try:
        return _moment(found, now) if (found := _MOMENT.search(said)) else None
    except (ValueError, OverflowError):
        return None
