"""Code that says that it is not finished."""

import re
from collections.abc import Collection, Iterator

from ralph_check.tree.statements import ParsedFile, SourceLine, Statement

# In a tool that keeps a list of them, "todo" is an ordinary word.
_MARKER = re.compile(
    r"(?i:^\W*(todo|fixme)( ?[:(]|\W*$| (add|handle|implement|fix|finish|support|use|make|wire|remove)\b))"
    r"|(?<!\ba )(?<!\bthe )(?<!\beach )\b(TODO|FIXME)\b(?! (?i:list|item|app))"
)
_CONFESSION = re.compile(
    r"""(?ix)
    not\ yet\ implemented | not\ implemented\ yet | ^\W*not\ implemented\W*$
    | \b(real|actual|production)\ (implementation|app|application|system|version),?\ (\w+\ )?would\b
    | ^\W*(stub\ ?[:-]|(stub|placeholder)(\W*$|\ (implementation|for\ now|until)))
    | \b(mock|fake|dummy|sample|hard-?cod|placeholder|stub|simulat|pretend)\w*\b.*\bfor\ now\b
    | \bfor\ now\b.*\b(mock|fake|dummy|hard-?cod|placeholder|stub|simulat|pretend|just\ return)
    """
)
_GIVES_UP = re.compile(r"\b(raise|throw|panic|die|echo|fatalError|Errorf|errors\.New|reject|Err)\b")
_NOT_BUILT = re.compile(r"(?i:not[ _]?(yet[ _])?implemented|unimplemented)|[\"']TODO[\"':]")
_STUB_CALL = re.compile(r"\b(todo|unimplemented)!|(?<![\w.])TODO\(")
_LEFT_TO_OTHERS = re.compile(r"(?i)subclass|overrid|abstract|(not |un)supported\b(?!.*\byet\b)")
_TYPE = re.compile(r"\b(?:class|trait|interface|module) (\w+)(.*)")
_ABSTRACT_TYPE = re.compile(r"(?i:abstract)|ABC|Protocol|\b(trait|interface)\b|(class|module) (Base[A-Z]|\w*Base\b)")
_FUNCTION = re.compile(r"((export|default|pub|async) )*(def|function|func|fn) (?!_*(?i:noop|no_op|nop|main)\b)\w+ ?\(")
_IS_ALL_THE_FUNCTION = re.compile(r"@.*(group|callback|overload|abstract|hookspec|dispatch|fixture|register)")


def base_types(source: ParsedFile) -> set[str]:
    """The names of the types that a file derives others from."""
    heads = (_TYPE.search(each.code) for each in source.statements)
    return {name for head in heads if head for name in re.findall(r"\w+", head[2])}


def _is_abstract(statement: Statement, bases: Collection[str]) -> bool:
    method = statement.parent
    if statement.code.startswith("def "):
        method = statement
    if method is None or method.parent is None or len(method.body) > 1:
        return False
    head, siblings = _TYPE.search(method.parent.code), method.parent.body
    above = siblings[siblings.index(method) - 1].code if method in siblings[1:] else ""
    return bool(head and (head[1] in bases or _ABSTRACT_TYPE.search(method.parent.code) or "abstract" in above))


def _refuses_to_run(statement: Statement, bases: Collection[str]) -> bool:
    says_so = _GIVES_UP.search(statement.code) and _NOT_BUILT.search(statement.text)
    if not says_so and not _STUB_CALL.search(statement.code):
        return False
    return not _LEFT_TO_OTHERS.search(statement.text) and not _is_abstract(statement, bases)


def _does_nothing(statement: Statement, above: Statement | None) -> bool:
    """A method may be a hook for others to fill, and a decorator may be all that a function is for."""
    if statement.parent or not _FUNCTION.match(statement.code) or (above and _IS_ALL_THE_FUNCTION.match(above.code)):
        return False
    steps = [each.code for each in statement.body]
    if statement.code.endswith(":"):
        return steps in ([], ["pass"], ["..."])
    # A brace among the parameters is a default value or a type, and not the body.
    return statement.has_braces and not steps and statement.code.endswith(")")


def stubs(source: ParsedFile, bases: Collection[str]) -> Iterator[SourceLine]:
    """Each TODO, and each place that stands in for code. `bases` are the types that others are derived from."""
    yield from (each for each in source.comments if _MARKER.search(each.text) or _CONFESSION.search(each.text))
    above = None
    for statement in source.statements:
        if _refuses_to_run(statement, bases) or _does_nothing(statement, above):
            yield SourceLine(statement.line, statement.text)
        above = statement
