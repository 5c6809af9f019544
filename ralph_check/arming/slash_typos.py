"""Telling a mistyped flag or command name from a prompt. Armed as text, either would go unnoticed all night."""

import difflib
import re
from collections.abc import Mapping, Sequence

_FLAG = re.compile(r"(--|[-\u2013\u2014\u2212]+)([A-Za-z][\w-]*)(=.*)?", re.DOTALL)
_OUR_COMMAND = re.compile(r"/(?:[\w-]+:)?(ralph-loop|ralph|cancel-ralph)|ralph-loop")
# People shorten these two, and what is left of them is seldom another program's flag.
_SHORTENED = ("--max-iterations", "--completion-promise")


def is_command_name(word: str) -> bool:
    """Whether a word names one of the slash commands, as it does when one was typed and then pasted."""
    return _OUR_COMMAND.fullmatch(word) is not None


def looks_like_flag(word: str) -> bool:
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


def meant_flag(word: str, after: Sequence[str], takes_value: Mapping[str, bool]) -> str | None:
    """The flag of ours that a word is a mistyping of. `after` are the words that follow it, but for our flags."""
    meant = [flag for flag, has_value in takes_value.items() if _is_meant(word, flag, has_value, after)]
    return max(meant, key=lambda flag: _likeness(_letters(word)[:100], _letters(flag)), default=None)
