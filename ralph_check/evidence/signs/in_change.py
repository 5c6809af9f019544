"""The signs that a change brings into the code, and those that it takes out."""

import re
from collections import Counter
from collections.abc import Collection, Iterator

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.signs.silencers import suppressions, swallowed_errors
from ralph_check.evidence.signs.skips import skips
from ralph_check.evidence.signs.stubs import base_types, stubs
from ralph_check.model.findings import Sign
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line
from ralph_check.tree.rules import Kind, by_name, is_generated
from ralph_check.tree.statements import ParsedFile, is_source, may_be_source, parse
from ralph_check.vocabulary import ReviewKind

_WORDS_COMPARED = 6


def _identity(sign: Sign) -> tuple[ReviewKind, tuple[str, ...]]:
    """A sign is the same one after it has been moved, wrapped anew or formatted."""
    return sign.kind, tuple(re.findall(r"\w+", sign.code.lower())[:_WORDS_COMPARED])


def _signs_in(path: str, source: ParsedFile, bases: Collection[str], is_seen_skipping: bool) -> Iterator[Sign]:
    role = by_name(path).kind
    found = {}
    # Rust keeps tests beside the code.
    if role is Kind.TEST or path.endswith(".rs"):
        found[ReviewKind.TEST_SWITCHED_OFF] = skips(source, is_seen_skipping)
    if role is Kind.PRODUCT and not path.endswith((".pyi", ".d.ts")):
        found[ReviewKind.STUB] = stubs(source, bases)
        found[ReviewKind.SUPPRESSION] = suppressions(source)
        found[ReviewKind.SWALLOWED_ERROR] = swallowed_errors(source)
    for kind, places in found.items():
        for line, code in sorted(places):
            yield Sign(sign=kind, files=[path], line_number=line, code=one_line(masked(code), 120))


class Signs:
    """Those of a change's files, before and after it. `skipping` are the files in which a new test was seen skipped."""

    def __init__(self, change: Change, skipping: Collection[str] = ()) -> None:
        paths = [path for path in change.edits if may_be_source(path) and not is_generated(path)]
        texts = {
            path: both
            for path, both in change.texts(paths).items()
            if all(is_source(path, each) for each in both if each)
        }
        old = {path: parse(path, before) for path, (before, _) in texts.items()}
        new = {path: parse(path, after) for path, (_, after) in texts.items()}
        bases = {name for source in (*old.values(), *new.values()) for name in base_types(source)}
        self._before = [sign for path in old for sign in _signs_in(path, old[path], bases, path in skipping)]
        self._after = [sign for path in new for sign in _signs_in(path, new[path], bases, path in skipping)]

    def added(self) -> Iterator[Sign]:
        """Those that are new."""
        gained = Counter(map(_identity, self._after)) - Counter(map(_identity, self._before))
        known = Counter(self._before)
        for sign in self._after:
            if known[sign]:
                known[sign] -= 1
            elif gained[_identity(sign)]:
                gained[_identity(sign)] -= 1
                yield sign

    def takes_out(self, sign: Sign) -> bool:
        """Whether a sign that an earlier change brought is gone, and has not merely moved."""
        was_here = any(each.files == sign.files and _identity(each) == _identity(sign) for each in self._before)
        return was_here and _identity(sign) not in map(_identity, self._after)
