"""A source file in any language, as nested statements and comments.

Pygments tells code from strings and comments. Braces and indentation then say what lies inside what.
"""

import bisect
import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Comment, String, is_token_subtype
from pygments.util import ClassNotFound

from ralph_check.tree.rules import is_code, is_generated

# Pygments does not know these endings, or takes them for another language's.
_LANGUAGES = {
    **dict.fromkeys((".mts", ".cts"), "typescript"),
    **dict.fromkeys((".svelte", ".vue"), "html"),
    **dict.fromkeys((".pl", ".t"), "perl"),
    ".bats": "bash",
    ".r": "splus",
    ".fs": "fsharp",
    ".m": "objective-c",
    # These stand in the first line of a script.
    **{name: name for name in ("python", "ruby", "perl", "sh")},
    "node": "javascript",
}
_OTHER_SOURCE = ("", ".sql", ".tf", ".html", ".css", ".scss", ".graphql", ".proto", ".ps1")
_LARGEST_FILE = 500_000
_LONGEST_MEAN_LINE = 200
_GENERATED_HEADER = re.compile(r"(?i)@generated|generated\b.*\bdo not (edit|modify)")
# The names between the braces of `const { a } = require("b")` are the body of a statement `const`.
_IMPORT = re.compile(
    r"""(import|from|use|using|package|#include)\b(?![.,\[]|: | ?[:+-]?=)"""
    r"""|(const|let|var)($| [^=]*= (require|await import)\(""\)$)"""
    r"""|= (require|await import)\(""\)$"""
)
_PIECE = re.compile(r"[{}()\[\];\n]|[^{}()\[\];\n]+")


@dataclass(eq=False)
class Statement:
    """`text` is as it was written, and in `code` every string is empty. Neither holds a comment or the `body`."""

    line: int
    indent: int
    parent: "Statement | None"
    text: str = ""
    code: str = ""
    has_braces: bool = False
    body: "list[Statement]" = field(default_factory=list)

    @property
    def is_import(self) -> bool:
        """Whether it only makes another file's names known."""
        return bool(_IMPORT.match(self.code))

    def enclosing(self) -> Iterator["Statement"]:
        """The statements that it lies in, the nearest first."""
        outer = self.parent
        while outer:
            yield outer
            outer = outer.parent


class SourceLine(NamedTuple):
    """One line of a comment, a docstring or code, with its number."""

    line: int
    text: str


class ParsedFile(NamedTuple):
    """A file's statements, nested ones included, in their order."""

    statements: list[Statement]
    comments: list[SourceLine]


@dataclass
class _Block:
    """What lies between two braces. `outer` are the statements that the next one may be indented under."""

    owner: Statement | None
    open_brackets: int = 0
    outer: list[Statement] = field(default_factory=list)


class _Nester:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._blocks = [_Block(None)]
        self._current: Statement | None = None

    def add(self, text: str, code: str, line: int, indent: int) -> None:
        if self._current is None:
            if not text.strip():
                return
            block = self._blocks[-1]
            while block.outer and block.outer[-1].indent >= indent:
                block.outer.pop()
            self._current = Statement(line, indent, block.outer[-1] if block.outer else block.owner)
            block.outer.append(self._current)
            self.statements.append(self._current)
        self._current.text += text
        if code != '""' or not self._current.code.endswith(code):
            self._current.code += code

    def add_code(self, piece: str, line: int, indent: int) -> None:
        block = self._blocks[-1]
        if piece == "{":
            if block.outer:
                block.outer[-1].has_braces = True
            self._blocks.append(_Block(block.outer[-1] if block.outer else block.owner))
            self._current = None
        elif piece == "}":
            self._blocks = self._blocks[:-1] or self._blocks
            self._current = None
        elif piece in ";\n" and not block.open_brackets:
            self._current = None
        else:
            if piece in "([":
                block.open_brackets += 1
            elif piece in ")]" and block.open_brackets:
                block.open_brackets -= 1
            self.add(piece, piece, line, indent)

    def finished(self) -> list[Statement]:
        """The statements, without the brackets that are left over after a block."""
        kept = [each for each in self.statements if re.search(r"[\w\"]|\.\.\.", each.code)]
        for each in kept:
            each.text, each.code = " ".join(each.text.split()), " ".join(each.code.split())
            if each.parent:
                each.parent.body.append(each)
        return kept


def is_source(path: str, text: str) -> bool:
    """Whether a file is code that somebody wrote. That includes a script, markup and a schema."""
    is_minified = len(text) > _LONGEST_MEAN_LINE * (text.count("\n") + 5)
    if len(text) > _LARGEST_FILE or is_minified or is_generated(path) or _GENERATED_HEADER.search(text, 0, 500):
        return False
    return may_be_source(path) and _lexer(path, text) is not None


def may_be_source(path: str) -> bool:
    """The same, as far as its name can tell."""
    return is_code(path) or os.path.splitext(path)[1].lower() in _OTHER_SOURCE


@functools.cache
def _lexer_for(name: str) -> Lexer | None:
    try:
        return get_lexer_by_name(_LANGUAGES[name]) if name in _LANGUAGES else get_lexer_for_filename(name)
    except ClassNotFound:
        return None


def _lexer(path: str, text: str) -> Lexer | None:
    if ending := os.path.splitext(path)[1].lower():
        return _lexer_for(ending)
    interpreter = re.match(r"#!.*?(python|node|ruby|perl|sh)\w*\b", text)
    return _lexer_for(interpreter[1] if interpreter else os.path.basename(path))


# Several sources of evidence read a file, and what one story leaves is what the next begins with.
@functools.lru_cache(maxsize=32)
def parse(path: str, text: str) -> ParsedFile:
    """A file's statements and comments; none if its language is not known. Callers share it, so none may change it."""
    lexer, lines = _lexer(path, text), text.replace("\r\n", "\n").split("\n")
    text = "\n".join([*lines, ""])
    line_ends = [found.start() for found in re.finditer("\n", text)]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    nester, comments, position = _Nester(), dict[int, str](), 0
    for _, kind, value in lexer.get_tokens_unprocessed(text) if lexer else ():
        is_comment = is_token_subtype(kind, String.Doc) or (
            is_token_subtype(kind, Comment) and kind is not Comment.Preproc
        )
        for piece in _PIECE.findall(value):
            row = min(bisect.bisect_left(line_ends, position), len(lines) - 1)
            position += len(piece)
            if is_comment and piece != "\n":
                comments[row + 1] = comments.get(row + 1, "") + piece
            elif is_token_subtype(kind, String) and not is_comment:
                nester.add(piece, '""', row + 1, indents[row])
            else:
                nester.add_code(piece, row + 1, indents[row])
    return ParsedFile(nester.finished(), [SourceLine(line, words.strip()) for line, words in comments.items()])
