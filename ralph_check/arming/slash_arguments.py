"""Splitting a slash command's arguments, which no shell ever sees."""

import re
from collections.abc import Mapping, Sequence

from ralph_check.arming.slash_typos import is_command_name, looks_like_flag, meant_flag
from ralph_check.system.errors import UsageError

_AS_TEXT = "if it is part of the prompt, put the whole prompt in quotes"
_QUOTED = r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|\u201c([^\u201d]*)\u201d)"""
_VALUE = re.compile(rf"(?:=|\s+)(?:{_QUOTED}(?=\s|$)|(\S+))", re.DOTALL)
_WORD = re.compile(rf"{_QUOTED}(?=\s|$)|\S+", re.DOTALL)


def _unquoted(found: re.Match[str]) -> str:
    double, *others = found.groups()
    if double is not None:
        return double.replace('\\"', '"')
    return next((each for each in others if each is not None), found[0])


def _is_amid_prose(text: str, word: re.Match[str], takes_value: Mapping[str, bool]) -> bool:
    """Whether a short flag such as --json is only spoken of. Many programs have one of the same name."""
    following = _WORD.search(text, word.end())
    is_common = not takes_value[word[0].partition("=")[0]] and "-" not in word[0][2:]
    return is_common and following is not None and not following[0].startswith("--")


def _refuse_typos(words: Sequence[str], takes_value: Mapping[str, bool]) -> None:
    """`words` are those of the free text. Each quoted passage is one word, and is never taken for a flag."""
    if words and is_command_name(words[0]):
        raise UsageError(f"the prompt begins with the command's name, {words[0]}", f"type the name once; {_AS_TEXT}")
    for index, word in enumerate(words):
        if word in takes_value or not looks_like_flag(word):
            continue
        if meant := meant_flag(word, words[index + 1 : index + 3], takes_value):
            raise UsageError(f"there is no flag {word.partition('=')[0]}", f"type {meant}; {_AS_TEXT}")
        if index == 1 and re.fullmatch(_QUOTED, words[0], re.DOTALL):
            raise UsageError(f"there is no flag {word.partition('=')[0]}", f"see ralph-check arm --help; {_AS_TEXT}")


def split_arguments(text: str, takes_value: Mapping[str, bool], is_prose: bool = True) -> tuple[str, list[str]]:
    """The free text, and the known flags as arguments for the command line. Raises UsageError for a mistyped one.

    A flag inside quotes is text. Quotes around the whole text are dropped, and nothing else is interpreted.
    """
    pieces: list[str] = []
    flags, position = [], 0
    while word := _WORD.search(text, position):
        name = word[0].partition("=")[0]
        if name not in takes_value or (is_prose and pieces and _is_amid_prose(text, word, takes_value)):
            pieces.append(text[position : word.end()])
            position = word.end()
        elif takes_value[name] and (value := _VALUE.match(text, word.start() + len(name))):
            flags.append(f"{name}={_unquoted(value)}")
            position = value.end()
        else:
            flags.append(word[0])
            position = word.end()
    _refuse_typos([piece.strip() for piece in pieces], takes_value)
    free = "".join(pieces).strip()
    if whole := re.fullmatch(_QUOTED, free, re.DOTALL):
        return _unquoted(whole), flags
    # Quotes around it all, with more of them inside.
    inner = free[1:-1] if len(free) > 2 and free[0] == free[-1] == '"' else ""
    return (inner if re.fullmatch(r'[^"]*(?<!\S)"[^"]*".*', inner, re.DOTALL) else free), flags
