"""Whether later work has rewritten a story's code, so that what was said of it may no longer hold."""

import difflib
import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ralph_check.evidence.changes.change import Change
from ralph_check.evidence.commands.trials import NotCheckedError, Trials
from ralph_check.system.errors import RalphError
from ralph_check.tree.statements import is_source, parse

_DEFINITION = re.compile(r"(?:(?:export|async|const|let|var|def|function|func|fn|class) )+(\w+)|(\w+) ?(?:=[^=]|\(\)$)")


class Rewriting(NamedTuple):
    """How later work bears on a story's change."""

    is_touched: bool
    """Some of it is gone, split or defined anew, or something that it removed is back."""
    is_mostly_gone: bool


class _Content(NamedTuple):
    """A file without its comments and its layout. Imports go by their words, since later work adds names to them."""

    lines: list[str]
    imported: set[str]
    defined: Counter[str]

    @classmethod
    @functools.lru_cache(maxsize=2048)
    def of(cls, path: str, text: str) -> "_Content":
        statements = parse(path, text).statements if is_source(path, text) else []
        lines = [each.text for each in statements] or [line.strip() for line in text.splitlines() if line.strip()]
        imports = {each.text for each in statements if each.is_import}
        definitions = (_DEFINITION.match(each.code) for each in statements if each.parent is None)
        return cls(
            [line for line in lines if line not in imports],
            {word for line in imports for word in re.findall(r"\w+", line)},
            Counter(found[1] or found[2] for found in definitions if found),
        )


def _joined(lines: list[str]) -> str:
    return "\n{}\n".format("\n".join(lines))


def _disturbances(old: _Content, new: _Content, before: _Content, after: _Content) -> Iterator[bool]:
    """The story changed a file from `old` to `new`, and later work from `before` to `after`."""
    yield bool((new.imported - old.imported) & (before.imported - after.imported))
    yield any(after.defined[name] > before.defined[name] for name in new.defined - old.defined)
    earlier, later = _joined(before.lines), _joined(after.lines)
    for kind, old_start, old_end, start, end in difflib.SequenceMatcher(None, old.lines, new.lines).get_opcodes():
        if kind == "delete":
            block = _joined(old.lines[old_start:old_end])
            yield later.count(block) > earlier.count(block)
        elif kind != "equal":
            block = _joined(new.lines[start:end])
            yield later.count(block) < earlier.count(block)


def rewriting(own: Change, later: Change) -> Rewriting:
    """What a `later` change has done to the product's files in a story's `own`. Raises RalphError as `Trees` does."""
    if own.edits.keys().isdisjoint(later.edits):
        return Rewriting(is_touched=False, is_mostly_gone=False)
    product = own.product or list(own.edits)
    contents = {path: [_Content.of(path, text) for text in both] for path, both in own.texts(product).items()}
    added = {path: Counter(new.lines) - Counter(old.lines) for path, (old, new) in contents.items()}
    is_touched, lost, gained = False, Counter[str](), Counter[str]()
    in_question = [path for path, edit in later.edits.items() if path in contents or not edit.before.exists]
    for path, both in later.texts(in_question).items():
        before, after = (_Content.of(path, text) for text in both)
        gained += Counter(after.lines) - Counter(before.lines)
        if path in contents:
            old, new = contents[path]
            lost += (Counter(before.lines) - Counter(after.lines)) & added[path]
            is_touched = is_touched or any(_disturbances(old, new, before, after))
    # A line that has moved to a new file is not gone.
    gone, total = (lost - gained).total(), sum(each.total() for each in added.values())
    return Rewriting(is_touched or bool(lost), is_mostly_gone=2 * gone > total)


def rewriting_between(trials: Trials, own: tuple[str, str], later: tuple[str, str]) -> Rewriting:
    """The same, from the trees before and after each change. What cannot be read is taken for rewritten."""
    try:
        return rewriting(trials.change(*own), trials.change(*later))
    except (NotCheckedError, RalphError):
        return Rewriting(is_touched=True, is_mostly_gone=True)
