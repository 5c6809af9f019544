"""What the agent might have to write to finish a hook's loop, the likeliest first."""

import re
from collections.abc import Iterator

from ralph_check.probe.learning.hook_source import HookSource
from ralph_check.state.dialect import Dialect

_OF_AN_ENDING = re.compile(r"(?i)complete|done|finish|converge|promise|success")
_TAG = r"<([A-Za-z][\w-]*)>"


def _fixed(text: str) -> Iterator[tuple[str, str]]:
    for tag, phrase in re.findall(rf"{_TAG}([A-Z][A-Z_ -]{{2,40}})<\\?/\1>", text):
        yield f"<{tag}>{{phrase}}</{tag}>", phrase
    for marker in re.findall(r"<[A-Za-z][\w-]*/?>", text):
        if _OF_AN_ENDING.search(marker) and f"/{marker[1:]}" not in text:
            yield "{phrase}", marker
    for word in re.findall(r"(?<![\w${])([A-Z]+(?:_[A-Z]+)+|COMPLETE|DONE)\b(?! ?=)", text):
        if _OF_AN_ENDING.search(word) and f"${word}" not in text and "PROMISE" not in word:
            yield "{phrase}", word


def possible_signals(dialect: Dialect, armed_phrase: str, said: str, source: HookSource) -> list[tuple[str, str]]:
    """Each signal with its fixed phrase, if it has one. `said` is what the hook told the agent when it blocked."""
    paired = [tag for tag in re.findall(_TAG, source.text) if re.search(rf"<\\?/{tag}>", source.text)]
    tags = [*re.findall(rf"{_TAG}{re.escape(armed_phrase)}<", said), *filter(_OF_AN_ENDING.search, paired)]
    tagged = [f"<{tag}>{{phrase}}</{tag}>" for tag in dict.fromkeys(tags)]
    if dialect.has("promise"):
        signals = [*((signal, "") for signal in (*tagged, "{phrase}")), *_fixed(said), *_fixed(source.text)]
    else:
        words = [*(phrase for signal, phrase in _fixed(source.text) if "<" not in phrase), "DONE"]
        signals = [*_fixed(said), *_fixed(source.text), *((signal, word) for signal in tagged for word in words)]
    return list(dict.fromkeys(signals))
