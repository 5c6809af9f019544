"""Whether a test uses any of the names that a change brings.

A file that imports a missing name does not load, and a package that uses one does not compile. Every test in it then
fails on the earlier code, whatever its body says. So only the source can tell which of them need the new code.
"""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ralph_check.evidence.changes.change import Change
from ralph_check.test_runners.selection import function_of, without_parameters
from ralph_check.tree.statements import Statement, is_source, parse

_BEFORE_THE_NAME = re.compile(r"(?<=^func )\([^)]*\) ?|(?<=^pub)\([^)]*\)|(?<=^impl)<[^>]*>")
_DECLARES_NOTHING = re.compile(r"[@#]|(await )?(if|elif|else|try|except|finally|for|while|with|it|test|describe)\b")
_GO_GROUP = re.compile(r"(?:const|var|type) \((.*)")
_DECLARATIONS = (
    re.compile(r"(?:\w+ )*?(?:class|interface|struct|enum|trait|type|var|let|const(?! fn)) (\w+)"),
    # `app.use(tax)` adds to `app`.
    re.compile(r"(\w+)[\w.]*\.\w+\("),
    # A function, an assignment or a field, whatever words come before its name.
    re.compile(r"[^(=:]*[ *](\w+)(?:<[^(]*>|\[[^(]*\])?\(|[^(=:]*?(\w+)\?? ?[=:]"),
    re.compile(r"(?:impl .*for|impl|(?:pub )?mod) (\w+)"),
    # A field in Go, or a member of an enum.
    re.compile(r"([A-Z]\w*)"),
)
_ACTS_ON_EACH_TEST = re.compile(
    r"(?i)autouse|\b(before(each|all)?|(async)?set_?up\w*|TestMain|pytestmark|(jest|vi)\.(do)?mock)\b"
)
_IMPORT_FOR_EFFECT = ('import ""', 'require("")')
_TITLE = re.compile(r"""^(?:it|test|describe|context|\w+\.Run)\b.*?(["'`]).*?\1""")
# A route, a subcommand, a module or a fixture. A string with a space in it is most often a message.
_NAME_IN_A_STRING = re.compile(r"""(["'`])([^\s"'`]+)\1""")
_LIST_OF_EXPORTS = re.compile(r"(export( type)?|module\.exports ?=)$|pub use ")
_RENAMING = re.compile(r"(\w+) as (\w+)")
_IMPORTS_FROM = (
    re.compile(r"from [\w.]*?(?P<module>\w+) import (?P<names>\([^)]*|[^;#\n]*)"),
    re.compile(
        r"""\b(?:import|const|let|var)(?P<names>[\w\s{},:*]*?)(?:from |= require\(|= await import\()"""
        r"""["'](?:[^"']*/)?(?P<module>[^"'/.]+)[^"'/]*["']"""
    ),
)
_GO_RECEIVER = re.compile(r"func \(\w* ?\*?(\w+)")
_NAMED_AFTER_THEIR_FOLDER = ("__init__", "index", "mod")


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(r"\w+", text)}


def _declared_by(statement: Statement) -> set[str]:
    code = _BEFORE_THE_NAME.sub("", statement.code)
    if statement.is_import or _DECLARES_NOTHING.match(code):
        return set()
    if group := _GO_GROUP.match(code):
        return set(re.findall(r"\b[A-Z]\w*|\w+(?= =)", group[1]))
    for pattern in _DECLARATIONS:
        if found := pattern.match(code):
            return {"".join(found.groups(""))} - {"_"}
    return set()


def _is_local(statement: Statement) -> bool:
    """Whether it lies in a function, where no test can name what it declares."""
    headings = (_BEFORE_THE_NAME.sub("", each.code) for each in statement.enclosing())
    return any("(" in heading and not re.search(r"\bclass\b", heading) for heading in headings)


def _passed_on(path: str, statements: Sequence[Statement]) -> set[str]:
    """The names that a file takes from others, to make them a part of its package."""
    lists = [each for each in statements if _LIST_OF_EXPORTS.match(each.code)]
    names = _words(each.code for listing in lists for each in listing.body)
    names |= _words(each.code.rpartition("::")[2] for each in lists if each.code.startswith("pub use "))
    if os.path.basename(path) == "__init__.py":
        own = ("from .", f"from {os.path.basename(os.path.dirname(path))}.")
        names |= _words(each.code.partition(" import ")[2] for each in statements if each.code.startswith(own))
    return names - {"as", "type", "default"}


def _newly_declared(change: Change) -> Iterator[str]:
    """The names whose declaration is new or differs. A new parameter breaks a compiled test as a new function does."""
    for path, both in change.texts(change.product_code).items():
        if path in change.inline:
            both = change.inline[path].code
        before, after = (parse(path, text).statements if is_source(path, text) else [] for text in both)
        yield from _passed_on(path, after) - _passed_on(path, before)
        added = Counter(each.text for each in after) - Counter(each.text for each in before)
        for statement in after:
            if added[statement.text] and not _is_local(statement):
                yield from _declared_by(statement)


def _new_modules(change: Change) -> Iterator[str]:
    for path in change.product:
        if not change.edits[path].before.exists:
            folder, name = os.path.split(os.path.splitext(path)[0])
            yield os.path.basename(folder) if name in _NAMED_AFTER_THEIR_FOLDER else name


def _code_in(statement: Statement) -> Iterator[str]:
    """Its own code and that of its body. An import makes no use of what it names."""
    if not statement.is_import:
        yield statement.code
        yield from (found[2] for found in _NAME_IN_A_STRING.finditer(_TITLE.sub("", statement.text)))
        for inner in statement.body:
            yield from _code_in(inner)


class _TestFile:
    def __init__(self, path: str, text: str) -> None:
        self.statements = parse(path, text).statements
        self.top_level = [each for each in self.statements if each.parent is None]
        self.declared = {each: _declared_by(each) for each in self.statements}
        for statement in self.top_level:
            # A suite in Go is a type, whose methods are its tests.
            self.declared[statement].update(_GO_RECEIVER.findall(statement.code))
        for earlier, statement in itertools.pairwise(self.statements):
            # `const { a, b } = make()` is the names, under a statement `const`, and then `= make()`.
            if statement.code.startswith("= ") and earlier.parent and not statement.is_import:
                self.declared[statement] = _words(each.code for each in earlier.parent.body)
        self._decorators: dict[Statement, list[str]] = {}
        pending: list[str] = []
        for statement in self.statements:
            # A brace among a decorator's arguments ends the statement, and the rest begins another.
            if statement.code.startswith(("@", "#[")) or (pending and statement.code[0] in ",)]"):
                pending += _code_in(statement)
            elif not any(each.code[0] in "@,)]" for each in statement.enclosing() if pending):
                self._decorators[statement], pending = pending, []

    def heading_of(self, statement: Statement) -> list[str]:
        return [*self._decorators.get(statement, ()), statement.code]

    def words_of(self, statement: Statement) -> set[str]:
        return _words([*self._decorators.get(statement, ()), *_code_in(statement)])

    def words_of_set_up(self, statements: Sequence[Statement]) -> set[str]:
        """The words of those statements that bear on a test which does not name them."""
        words = _words(each.text for each in statements if each.code in _IMPORT_FOR_EFFECT)
        for statement in statements:
            if any(map(_ACTS_ON_EACH_TEST.search, self.heading_of(statement))):
                words |= self.words_of(statement)
        return words

    def tests_named(self, name: str) -> list[Statement]:
        """The statements that define a test, by its function's name or else by its title."""
        functions = [each for each in self.statements if name in self.declared[each]]
        title = re.compile(rf"""["'`]{re.escape(name.rpartition(" > ")[2])}["'`]""")
        return functions or [each for each in self.statements if title.search(each.text) and not each.is_import]


class NewNames:
    """The names that the `texts` of some tests and their helpers take from a change, by the files' paths."""

    def __init__(self, change: Change, texts: Mapping[str, str]) -> None:
        self._change, self._texts = change, texts
        self._files = {}
        for path, text in texts.items():
            inline = change.inline.get(path)
            self._files[path] = _TestFile(path, inline.inline.tests_in(text) if inline else text)
        statements = [each for file in self._files.values() for each in file.statements]
        self._names = set(_newly_declared(change)) & _words(each.code for each in statements)
        imported = _words(each.text for each in statements if each.is_import)
        modules = set(_new_modules(change))
        self._names |= modules & imported
        for text in texts.values():
            self._names |= {alias for name, alias in _RENAMING.findall(text) if name in self._names}
            imports = (found for pattern in _IMPORTS_FROM for found in pattern.finditer(text))
            self._names |= _words(each["names"] for each in imports if each["module"] in modules) - {"as", "type"}

    def _reached_by(self, test: Statement, own: _TestFile, classes: Sequence[str]) -> set[str]:
        """The words in a test, in its set-up, and in the helpers, fixtures and constants that those name.

        `classes` are those in its id, which may inherit it.
        """
        groups = list(test.enclosing())
        beside = [each for each in own.statements if each.parent in (None, *groups) and each not in groups]
        helpers = defaultdict(list)
        for file in self._files.values():
            for statement in beside if file is own else file.top_level:
                for name in file.declared[statement]:
                    helpers[name].append((file, statement))
        reached = own.words_of(test) | _words(line for group in groups for line in own.heading_of(group))
        reached |= own.words_of_set_up(beside)
        for path, file in self._files.items():
            if os.path.basename(path) == "conftest.py":
                reached |= file.words_of_set_up(file.top_level)
        while names := helpers.keys() & {*reached, *classes}:
            for name in names:
                reached.update(*(file.words_of(statement) for file, statement in helpers.pop(name)))
        return reached

    def _in_examples_of(self, path: str, subject: str) -> set[str]:
        parts = self._change.inline[path].inline.parts(self._texts[path])
        return {subject} | _words(each.code for each in parts if subject in _words([each.owner, each.name]))

    def are_unused_by(self, path: str, test_id: str = "") -> bool:
        """Whether there are such names, and a test uses none. One that cannot be found stands for all of its file."""
        if not self._names or path not in self._files:
            return False
        inline = self._change.inline.get(path)
        if inline and (subject := inline.inline.documented_by(test_id)) is not None:
            return self._names.isdisjoint(self._in_examples_of(path, subject))
        file = self._files[path]
        tests = file.tests_named(function_of(test_id)) if test_id else []
        classes = without_parameters(test_id).split("::")[1:-1]
        return all(self._names.isdisjoint(self._reached_by(each, file, classes)) for each in tests or file.top_level)
