"""Code that silences every warning, or every error."""

import re
from collections.abc import Iterator

from ralph_check.tree.statements import ParsedFile, SourceLine, Statement

# Each of these names no rule, so it hides whatever is wrong there.
_BLANKET_COMMENT = re.compile(
    r"""(?x)
    \#\ ?((ruff|flake8):\ ?)?(?i:noqa)\b(?!\ ?:) | \#\ ?nosec\b(?!\W*B\d) | \b(type|pyright):\ ?ignore\b(?![\[-])
    | mypy:\ ?ignore-errors | pylint:\ ?skip-file | \b(pylint|rubocop|shellcheck)\W+disable\W+all\b
    | ^\W*eslint-disable(-next-line|-line)?\ *($|\*/|--) | @ts-(nocheck|ignore)\b
    | //\ ?nolint(:all\b|\b(?!:)) | \bNOLINT(NEXTLINE|BEGIN)?\b(?!\() | \bNOSONAR\b
    """
)
_BLANKET_ATTRIBUTE = re.compile(r'allow\([^)]*\b(warnings|clippy::all)\b|@Suppress(Warnings)?\("all"\)')

_ANY_ERROR = r"(Base)?Exception|Throwable|StandardError"
_TYPED_HANDLER = re.compile(
    rf"""(?x)
    except(\ \(?([\w.]+,\ )*({_ANY_ERROR})(,\ [\w.]+)*\)?(\ as\ \w+)?)?\ ?:\ ?(?P<inline>.*)
    | rescue(\ ({_ANY_ERROR}))?(\ =>\ \w+)?$
    | catch\ ?\((\w+:\ )?\\?({_ANY_ERROR}|\.\.\.)(\ \$?\w+)?\)$
    """
)
_UNTYPED_HANDLER = re.compile(r"catch( ?\([a-z_]\w*(: ?(any|unknown))?\))?$")
_OTHER_HANDLER = re.compile(r"\.catch\(((\(\w*\)|\w+) ?=>|function ?\(\w*\))$|^Err\(_\w*\) ?=>$|^if (.*; )?err != nil$")
_DISCARDS = re.compile(rf"\bsuppress\(({_ANY_ERROR})\)|^_ = err$")
_DOES_NOTHING = re.compile(r"pass|\.\.\.|continue|nil")
_MAKES_DO_WITH_A_VALUE = re.compile(r"(return\b|\w+ = )[^(]*")
_RETURNS_AN_ANSWER = re.compile(r"(?i)return (false|null|undefined)")


def suppressions(source: ParsedFile) -> Iterator[SourceLine]:
    """Each place where a linter or a type checker is told to say nothing at all."""
    yield from (each for each in source.comments if _BLANKET_COMMENT.search(each.text))
    for statement in source.statements:
        if statement.code.startswith(("#", "@")) and _BLANKET_ATTRIBUTE.search(statement.text):
            yield SourceLine(statement.line, statement.text)


def _drops_the_error(handler: Statement, steps: list[str]) -> bool:
    """Whether a handler's steps neither use the error nor call anything that could report it."""
    name = re.search(r"(\w+)(: ?\w+)?[):]*$", handler.code.partition(": ")[0])
    if name and any(re.search(rf"\b{name[1]}\b", step) for step in steps):
        return False
    is_plain = not any(each.body for each in handler.body)
    return is_plain and all(_DOES_NOTHING.fullmatch(step) or _MAKES_DO_WITH_A_VALUE.fullmatch(step) for step in steps)


def _swallows(statement: Statement) -> bool:
    steps = [each.code for each in statement.body]
    if typed := _TYPED_HANDLER.match(statement.code):
        if typed["inline"]:
            steps.append(typed["inline"])
        return _drops_the_error(statement, steps) and [step.lower() for step in steps] != ["return false"]
    if _UNTYPED_HANDLER.match(statement.code):
        # Such a language cannot catch less, and a failure is how it learns that a file or a value is not there.
        return _drops_the_error(statement, steps) and not any(map(_RETURNS_AN_ANSWER.fullmatch, steps))
    if _OTHER_HANDLER.search(statement.code):
        return steps in ([], ["return nil"])
    return bool(_DISCARDS.search(statement.code))


def swallowed_errors(source: ParsedFile) -> Iterator[SourceLine]:
    """Each handler that takes any error, and goes on as if there had been none."""
    for statement in filter(_swallows, source.statements):
        text = f"{statement.text} {statement.body[0].text}" if statement.body else statement.text
        yield SourceLine(statement.line, text)
