"""Plain, wrapped text that no hook can mistake for a header, a rule or a promise."""

import re
import textwrap

from ralph_check.system.text import printable

WIDTH = 100

HEADER_KEYS = ("active", "iteration", "max_iterations", "completion_promise", "session_id", "started_at")
# Words that, at the start of a line, would read as markdown or as a key of the state file.
RISKY_LINE_START = re.compile(rf"([-=_*+#>|~]+|\d+[.)])(\s|$)|---|({'|'.join(HEADER_KEYS)}):")
TAG = re.compile(r"</?[A-Za-z][^<>\n]*>")
_GLUE = "\0"


def flatten(text: str, phrase: str = "") -> str:
    """Text from a plan as one line, without its markup and unable to spell the promise."""
    text = re.sub(r"(?m)^[ \t]*(```.*|~~~.*|[-=_*|: \t]{3,}$|[-*+>#]+[ \t])", " ", printable(text))
    text = re.sub(r"!?\[([^\[\]\n]{0,300})\]\(([^()\s]{0,500})\)", r"\1 (\2)", text)
    text = re.sub(r"`|\*\*|~~", "", text)
    text = re.sub(r"(?<![\w*])([*_]{1,2})(\w[^*_\n]{0,200}?)\1(?![\w*.])", r"\2", text)
    text = " ".join(TAG.sub(lambda tag: f"({tag[0][1:-1]})", text).split())
    # What is left of a tag, or could become one once the lines are joined.
    text = re.sub(r"<(?=/?[A-Za-z])", "< ", text)
    in_other_case = phrase.upper() if phrase == phrase.lower() else phrase.lower()
    return text.replace(phrase, in_other_case)


def wrap(paragraph: str) -> str:
    """Break between words only, and never before a word that must not start a line."""
    joined = "".join((_GLUE if RISKY_LINE_START.match(word) else " ") + word for word in paragraph.split())
    lines = textwrap.wrap(joined[1:], WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join(lines).replace(_GLUE, " ")
