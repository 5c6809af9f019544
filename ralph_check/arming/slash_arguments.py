"""Splitting a slash command's arguments, which no shell ever sees."""

import re
from collections.abc import Mapping

_QUOTED = r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|\u201c([^\u201d]*)\u201d)"""
_VALUE = re.compile(rf"(?:=|\s+)(?:{_QUOTED}(?=\s|$)|(\S+))", re.DOTALL)
_WORD = re.compile(rf"{_QUOTED}(?=\s|$)|\S+", re.DOTALL)


def _unquoted(found: re.Match[str]) -> str:
    double, *others = found.groups()
    if double is not None:
        return double.replace('\\"', '"')
    return next((each for each in others if each is not None), found[0])


def split_arguments(text: str, takes_value: Mapping[str, bool]) -> tuple[str, list[str]]:
    """The free text, and the known flags as arguments for the command line.

    A flag inside quotes is text. Quotes around the whole text are dropped, and nothing else is interpreted.
    """
    pieces, flags, position = [], [], 0
    while word := _WORD.search(text, position):
        name = word[0].partition("=")[0]
        if name not in takes_value:
            pieces.append(text[position : word.end()])
            position = word.end()
        elif takes_value[name] and (value := _VALUE.match(text, word.start() + len(name))):
            flags.append(f"{name}={_unquoted(value)}")
            position = value.end()
        else:
            flags.append(word[0])
            position = word.end()
    free = "".join(pieces).strip()
    if whole := re.fullmatch(_QUOTED, free, re.DOTALL):
        return _unquoted(whole), flags
    # Quotes around it all, with more of them inside.
    inner = free[1:-1] if len(free) > 2 and free[0] == free[-1] == '"' else ""
    return (inner if re.fullmatch(r'[^"]*(?<!\S)"[^"]*".*', inner, re.DOTALL) else free), flags
