"""Splitting a slash command's arguments, which no shell ever sees, and telling a mistyped flag from a prompt.

Armed as a prompt, a mistyped flag or command name would go unnoticed all night.
"""

import difflib
import re
from collections.abc import Mapping, Sequence

from ralph_check.system.errors import UsageError

_AS_TEXT = "if it is part of the prompt, put the whole prompt in quotes"
_QUOTED = r"""(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|\u201c([^\u201d]*)\u201d)"""
_VALUE = re.compile(rf"(?:=|\s+)(?:{_QUOTED}(?=\s|$)|(\S+))", re.DOTALL)
_WORD = re.compile(rf"{_QUOTED}(?=\s|$)|\S+", re.DOTALL)
_FLAG = re.compile(r"(--|[-\u2013\u2014\u2212]+)([A-Za-z][\w-]*)(=.*)?", re.DOTALL)
_OUR_COMMAND = re.compile(r"/(?:[\w-]+:)?(ralph-loop|ralph|cancel-ralph)|ralph-loop")
# People shorten these two, and what is left of them is seldom another program's flag.
_SHORTENED = ("--max-iterations", "--completion-promise")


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
    # The name is there twice when a command was typed and then pasted.
    if words and _OUR_COMMAND.fullmatch(words[0]):
        raise UsageError(f"the prompt begins with the command's name, {words[0]}", f"type the name once; {_AS_TEXT}")
    for index, word in enumerate(words):
        if word in takes_value or not _looks_like_flag(word):
            continue
        if meant := _meant_flag(word, words[index + 1 : index + 3], takes_value):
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


def _looks_like_flag(word: str) -> bool:
    """Whether a word has the form of a long flag. Editors turn its two hyphens into a dash."""
    found = _FLAG.fullmatch(word)
    return found is not None and (found[1] != "-" or len(found[2]) > 6)


def _letters(flag: str) -> str:
    return re.sub(r"[^a-z0-9]", "", flag.partition("=")[0].lower())


def _likeness(typed: str, known: str) -> float:
    return 1 if sorted(typed) == sorted(known) else difflib.SequenceMatcher(None, typed, known).ratio()


def _is_meant(word: str, flag: str, takes_value: bool, after: Sequence[str]) -> bool:
    typed, known = _letters(word)[:100], _letters(flag)
    likeness, is_distinctive = _likeness(typed, known), "-" in flag[2:]
    if is_distinctive and likeness >= 0.9:
        return True
    # A lesser likeness counts only where flags stand: at the end, with a value if the flag takes one.
    values_expected = 1 if takes_value and "=" not in word else 0
    if len(after) != values_expected:
        return False
    if flag in _SHORTENED and len(typed) >= 6 and (known.startswith(typed) or known.endswith(typed)):
        return True
    return likeness >= (0.8 if is_distinctive else 0.9)


def _meant_flag(word: str, after: Sequence[str], takes_value: Mapping[str, bool]) -> str | None:
    """The flag of ours that a word is a mistyping of. `after` are the words that follow it, but for our flags."""
    meant = [flag for flag, has_value in takes_value.items() if _is_meant(word, flag, has_value, after)]
    return max(meant, key=lambda flag: _likeness(_letters(word)[:100], _letters(flag)), default=None)
