"""The tests inside a file of Rust: its test modules and functions, and the examples in its documentation."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pygments.lexers.rust import RustLexer
from pygments.token import Comment, String, _TokenType, is_token_subtype

from ralph_check.test_runners.seam import FilePart

DOCTEST = " (doc)"
"""How the name of a documentation example ends."""

_IS_A_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case|quickcheck)\b")
_IS_FOR_TESTS = re.compile(r"#\[cfg\((all\(([^()]|\([^()]*\))*)?\btest\b")
_NAME = re.compile(r"\b(?:fn|struct|enum|union|trait|type|static|mod|macro_rules!|const(?! (?:unsafe )?fn))\s+(\w+)")
_DOCUMENTATION = re.compile(r"(?m)(?:^[ \t]*//[/!].*\n?)+")
_EXAMPLE = re.compile(r"(?s)```.*?```")
_DOCUMENTED = re.compile(
    r"(?m)^[ \t]*(?:#\[.*\]\s*)*(?:(?:pub(?:\(.*?\))?|async|unsafe|default|extern) +)*" + _NAME.pattern
)


def _is_prose(kind: _TokenType) -> bool:
    return is_token_subtype(kind, String) or (is_token_subtype(kind, Comment) and kind != Comment.Preproc)


@functools.lru_cache(maxsize=64)
def _code(text: str) -> str:
    """The text with blanks in the place of its comments and strings, which may hold any brace."""
    pieces = (
        re.sub(r"[^\n]", " ", value) if _is_prose(kind) else value
        for _, kind, value in RustLexer().get_tokens_unprocessed(text + "\n")
    )
    return "".join(pieces)[: len(text)]


class _Item(NamedTuple):
    """One item with its attributes, by its offsets. `body` is where its first brace opens."""

    start: int
    body: int
    end: int
    heading: str

    @property
    def is_for_tests(self) -> bool:
        return bool(_IS_A_TEST.search(self.heading) or _IS_FOR_TESTS.search(self.heading))

    @property
    def module(self) -> str:
        """Its name, if it is a module with a body."""
        named = re.search(r"\bmod\s+(\w+)", self.heading)
        return named[1] if named and self.body < self.end else ""

    def inside(self, text: str) -> str:
        """What lies between its braces."""
        return text[self.body + 1 : self.end - 1]


def _items(text: str) -> Iterator[_Item]:
    """Those of a file, or of the inside of a module."""
    code, start, depth, body = _code(text), 0, 0, None
    for found in re.finditer(r"[;{}()\[\]]", code):
        sign = found[0]
        if sign == "{" and depth == 0 and body is None:
            body = found.start()
        if sign != ";":
            depth += 1 if sign in "{([" else -1
        is_inner_attribute = sign == "]" and code[start : found.start()].lstrip().startswith("#![")
        goes_on = sign == "}" and code[found.end() : found.end() + 80].lstrip().startswith(";")
        if depth == 0 and (sign in ";}" or is_inner_attribute) and not goes_on:
            start += len(code[start : found.end()]) - len(code[start : found.end()].lstrip())
            opening = found.end() if body is None else body
            yield _Item(start, opening, found.end(), code[start:opening])
            start, body = found.end(), None


def _test_code(text: str) -> Iterator[str]:
    """The text of each item that is for tests, in whichever of a file's modules it lies."""
    for item in _items(text) if "test" in text else ():
        if item.is_for_tests:
            yield text[item.start : item.end]
        elif item.module:
            yield from _test_code(item.inside(text))


def _with_test_code_of(text: str, other: str) -> str:
    """Each module, the file included, gets the tests of its namesake in the place of its own."""
    if "test" not in text and "test" not in other:
        return text
    theirs = list(_items(other))
    modules = {item.module: item.inside(other) for item in theirs}
    for item in reversed(list(_items(text))):
        if item.is_for_tests:
            # A comment before an item may be its documentation, which must not be left behind with nothing after it.
            text = re.sub(r"(?:[ \t]*///.*\n)+[ \t]*\Z", "", text[: item.start]) + text[item.end :]
        elif item.module:
            inside = _with_test_code_of(item.inside(text), modules.get(item.module, ""))
            text = text[: item.body + 1] + inside + text[item.end - 1 :]
    return "\n".join([text.rstrip(), *(other[item.start : item.end] for item in theirs if item.is_for_tests), ""])


def _documentation(text: str) -> dict[tuple[str, int], tuple[int, int]]:
    """Where each item's documentation is, or would go, by its name and by how many of that name came before."""
    ends = {found.end(): found.start() for found in _DOCUMENTATION.finditer(text)}
    module = next(
        (found.span() for found in _DOCUMENTATION.finditer(text) if found[0].lstrip().startswith("//!")), (0, 0)
    )
    places, seen = {("", 0): module}, Counter[str]()
    for found in _DOCUMENTED.finditer(_code(text)):
        name, end = found[1], found.start()
        start = ends.get(end, end)
        is_the_modules = start == module[0] < module[1]
        places[name, seen[name]] = (end if is_the_modules else start, end)
        seen[name] += 1
    return places


def _with_examples(text: str) -> dict[tuple[str, int], str]:
    places = _documentation(text) if "```" in text else {}
    return {key: text[start:end] for key, (start, end) in places.items() if "```" in text[start:end]}


def _examples(documentation: str) -> str:
    return "\n".join(_EXAMPLE.findall(re.sub(r"(?m)^[ \t]*//[/!] ?", "", documentation)))


def _parts(text: str, owner: str = "") -> Iterator[FilePart]:
    for item in _items(text):
        named, is_test = _NAME.search(item.heading), bool(_IS_A_TEST.search(item.heading))
        name = named[1] if named else ""
        if item.module:
            yield FilePart(owner, name, " ".join(item.heading.split()))
            yield from _parts(item.inside(text), f"{owner}::{name}")
        elif re.match(r"(#\[.*\]\s*)*use\s", item.heading):
            # One that clashes with another name does not compile, so a new one changes no earlier test.
            yield from (
                FilePart(owner, f"use {word}", "") for word in re.findall(r"\w+|\*", text[item.start : item.end])
            )
        else:
            yield FilePart(owner, name, " ".join(text[item.start : item.end].split()), is_test)


def parts_of(text: str, is_all_tests: bool) -> set[FilePart]:
    """The parts of a file's tests."""
    tests = text if is_all_tests else "\n".join(_test_code(text))
    examples = (
        FilePart(str(number), f"{name}{DOCTEST}" if name else "", _examples(documentation), is_test=bool(name))
        for (name, number), documentation in _with_examples(text).items()
    )
    return {*_parts(tests), *examples}


class RustInlineTests:
    """Test modules and functions, and the examples in documentation."""

    def tests_in(self, text: str) -> str:
        return "\n".join([*_test_code(text), *map(_examples, _with_examples(text).values())])

    def with_tests_of(self, text: str, other: str) -> str:
        text, wanted = _with_test_code_of(text, ""), _with_examples(other)
        places = [(span, key) for key, span in _documentation(text).items()]
        for (start, end), key in sorted(places, reverse=True):
            if key in wanted or "```" in text[start:end]:
                text = text[:start] + wanted.get(key, "") + text[end:]
        return _with_test_code_of(text, other)

    def parts(self, text: str) -> set[FilePart]:
        return parts_of(text, is_all_tests=False)

    def documented_by(self, test_id: str) -> str | None:
        example = re.search(r"(\w*) ?\(doc\)(\[\d+\])?$", test_id)
        return example[1] if example else None
