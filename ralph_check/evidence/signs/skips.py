"""Tests that are switched off."""

import re
from collections.abc import Iterator

from ralph_check.tree.statements import ParsedFile, SourceLine, Statement

_SKIP = re.compile(
    r"""(?x)
    \b(it|test|describe|suite)(\.\w+)?\.(skip|skipIf|todo|fixme|failing|fails)\b | ^x(it|test|describe|context)\b
    | \b([tb]|this|ctx|context)\.(skip|Skipf?|SkipNow)\( | \bt\.todo\(("")?\) | \bimportorskip\(
    | \bskipTest\( | \bmarkTest(Skipped|Incomplete)\(
    | (^@|\b(pytest|mark|unittest)\.)(skip(if|If|Unless)?|xfail|expectedFailure|SkipTest)\b
    | ^@(Disabled\w*|Ignore)\b | ^\#?\[(?i:ignore)\b | ^\[\w+\(Skip\ ?= | ^(skip|pending)(\ ?\(?\"\"|$)
    """
)
_TEST_WITH_OPTIONS = re.compile(r'\b(it|test|describe|suite)\("" ?,$')
_OPTION = re.compile(r"\b(?:skip|todo) ?: ?([^,]*)")
_TAKES_A_CONDITION = re.compile(
    r"(?i:skip(if|unless)|importorskip)\(|xfail\( ?(?!\w+ ?=[^=]|\)|\"\")|@Disabled\w|test\.skip\((?!\"\")"
)
_ALWAYS = re.compile(r"(?i)(if|xfail|skip)\( ?(true|1) ?[,)]|unless\( ?false ?[,)]")
_BRANCH = re.compile(r"\b(if|elif|else|unless|except|catch|case|when)\b|&&|\|\||\?")
_PLATFORM = re.compile(
    r"""(?i)\b(platform|os\.name|uname|arch|(sys|process|runtime)\.(version|implementation)\w*)\b|["']nt["']"""
    r"""|(?<![a-z])(win|win32|windows|darwin|macos|linux|posix|unix|pypy)(?![a-z])|(?-i:\bOS\b|Os\b|GOOS|GOARCH|\bPY_?\d)"""
)


def _condition(statement: Statement) -> str | None:
    """The text that decides whether a statement switches a test off: empty if it always does, and None if never."""
    is_an_option = statement.parent and _TEST_WITH_OPTIONS.search(statement.parent.code)
    if is_an_option and (option := _OPTION.search(statement.code)):
        return "" if option[1] in ("true", '""') else statement.text
    if not _SKIP.search(statement.code):
        return None
    deciding = [each.text for each in (statement, *statement.enclosing()) if _BRANCH.search(each.code)]
    if _TAKES_A_CONDITION.search(statement.code) and not _ALWAYS.search(statement.code):
        deciding.append(statement.text)
    return " ".join([*deciding, statement.text]) if deciding else ""


def skips(source: ParsedFile, is_seen_skipping: bool) -> Iterator[SourceLine]:
    """Each test that never runs. If one `is_seen_skipping`, also those that wait for anything but another platform."""
    for statement in source.statements:
        condition = _condition(statement)
        if condition == "" or (condition and is_seen_skipping and not _PLATFORM.search(condition)):
            yield SourceLine(statement.line, statement.text)
