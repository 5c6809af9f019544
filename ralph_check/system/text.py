"""Text for people: other people's kept harmless and short, and counts and times in words."""

import re

_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]"
# Control characters, lone surrogates, and the marks that reorder text on screen.
_UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]"


def printable(text: str) -> str:
    """Text that cannot drive a terminal. Tabs and line feeds stay."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(_UNPRINTABLE, "\ufffd", re.sub(_ESCAPE_SEQUENCE, "", text.replace("\r\n", "\n")))


def without_promise_tags(text: str) -> str:
    """Text that no hook can take for the model's tagged promise."""
    return re.sub(r"(?i)<(/?)promise>", r"[\1promise]", text) if "<" in text else text


def one_line(text: str, width: int = 160) -> str:
    """Printable text on one line, cut to `width` characters. Spaces within a line stay: a criterion may mean them."""
    line = printable(" ".join(filter(None, map(str.strip, text[: width * 8].splitlines()))))
    return line if len(line) <= width else line[: width - 3].rstrip() + "..."


def end_of(line: str, width: int) -> str:
    """A line, with its beginning cut off if it is longer than `width`."""
    return line if len(line) <= width else f"...{line[3 - width :]}"


def last_lines(text: str, lines: int = 12, width: int = 700) -> str:
    """The printable end of some output: so many `lines`, and `width` characters in all."""
    return "\n".join(printable(text[-width * 4 :]).rstrip().split("\n")[-lines:])[-width:]


def counted(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, as in "1 story" and "2 stories"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def some_of(names: list[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest} more" if rest > 0 else "")


def seconds_in(text: str) -> float:
    """A time as a person types it."""
    found = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smh]?)", text.lower())
    if not found:
        raise ValueError(f"{text!r} is not a time such as 90, 30m or 8h")
    return float(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)


def duration(seconds: float) -> str:
    """A time for people, to a tenth of a second or to the minute."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes = int(seconds // 60)
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def timestamp() -> str:
    """The time now, as JavaScript writes it."""
    from datetime import UTC, datetime  # The Stop hook loads this module, and never calls this.

    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def shown_cycle(names: list[str]) -> str:
    """A cycle for people, with the middle of a long one left out."""
    return " -> ".join(names if len(names) <= 8 else [*names[:6], "...", names[-1]])
