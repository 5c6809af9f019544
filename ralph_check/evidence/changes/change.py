"""What changed from one tree to another, sorted into the product, its tests, and what runs them."""

import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence

from ralph_check.evidence.changes.inline_tests import InlineChange
from ralph_check.evidence.changes.test_files import (
    adds_an_assertion,
    changes_testing,
    count_tests,
    is_manifest,
    is_named_like_a_check,
    reaches_other_tests,
)
from ralph_check.model.results import ReportedTest
from ralph_check.test_runners.registry import role_of, runner_for
from ralph_check.test_runners.selection import altered, edited_tests
from ralph_check.tree.rules import FileRules, Kind, by_name, is_code, is_generated
from ralph_check.tree.saved import Trees, Version

_PROSE = (".md", ".rst")


class Change:
    """The `rules` say which files count, and `commands` run the tests. Raises RalphError as `Trees` does."""

    def __init__(self, trees: Trees, before: str, after: str, rules: FileRules, commands: Sequence[str]) -> None:
        self.before, self.after = before, after
        self._trees = trees
        self.edits = trees.work(before, after, rules)
        self._roles = {path: role_of(path) for path in self.edits}
        readable = [
            path for path in self.edits if is_manifest(path) or (self._roles[path] is Kind.TEST and is_code(path))
        ]
        self._texts = self.texts(readable)
        self.inline = self._with_inline_tests()
        """The changed files of code that have tests inside them, or had."""
        self._texts |= {path: each.tests for path, each in self.inline.items() if each.changes_tests}
        self._sort_manifests()
        self._sort_by_who_names_them(commands)

    def texts(self, paths: Sequence[str]) -> dict[str, tuple[str, str]]:
        """The text of each of these changed files, before and after."""
        texts = self._trees.texts([version for path in paths for version in self.edits[path]]) if paths else []
        return dict(zip(paths, zip(texts[::2], texts[1::2], strict=True), strict=True))

    def _with_inline_tests(self) -> dict[str, InlineChange]:
        paths = [path for path in self._with_role(Kind.PRODUCT) if runner_for(path).inline and not is_manifest(path)]
        texts = self.texts([path for path in paths if not is_generated(path)])
        return {path: found for path, both in texts.items() if (found := InlineChange.of(path, *both))}

    @property
    def _inline_tests(self) -> list[str]:
        return [path for path in self.inline if path in self._texts]

    def _with_role(self, *roles: Kind) -> list[str]:
        return [path for path, role in self._roles.items() if role in roles]

    def _sort_manifests(self) -> None:
        sources = [path for path in self.product_code if not all(version.exists for version in self.edits[path])]
        for path in filter(is_manifest, self.edits):
            # A new one in a subfolder belongs to a new package, which the earlier tests know nothing of.
            is_new_package = "/" in path and not self.edits[path].before.exists
            if self._roles[path] is not Kind.TEST:
                bears = not is_new_package and changes_testing(path, *self._texts[path], sources)
                self._roles[path] = Kind.SETUP if bears else Kind.PRODUCT

    def _sort_by_who_names_them(self, commands: Sequence[str]) -> None:
        """A script that only the commands call runs the tests, and data that only tests name is compared with."""
        product = [path for path in self._with_role(Kind.PRODUCT) if not is_manifest(path)]
        earlier = [path for path in product if self.edits[path].before.exists]
        scripts = [path for path in earlier if is_named_like_a_check(path) and not path.endswith(_PROSE)]
        # Where no code has changed, the data is itself the product.
        data = [path for path in product if not is_code(path)] if self.product_code else []
        if not scripts and not data:
            return
        paths = list(dict.fromkeys([*scripts, *data]))
        trees = {path: self.before if self.edits[path].before.exists else self.after for path in paths}
        mentions = {
            tree: self._trees.mentions(tree, list(map(os.path.basename, paths))) for tree in set(trees.values())
        }
        for path in paths:
            name = os.path.basename(path)
            others = mentions[trees[path]][name] - {path}
            if any(is_code(each) and not is_named_like_a_check(each) for each in others):
                continue
            is_called = any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", command) for command in commands)
            is_called = is_called or any(is_manifest(each) or each.endswith(".sh") for each in others)
            if path in scripts and is_called:
                self._roles[path] = Kind.SETUP
            elif path in data and any(by_name(each).kind is Kind.TEST and is_code(each) for each in others):
                self._roles[path] = Kind.TEST

    @functools.cached_property
    def _only_inline_tests(self) -> set[str]:
        return {path for path in self._inline_tests if not self.inline[path].changes_code}

    @property
    def product(self) -> list[str]:
        """The files in which something has changed that is no test, and runs none."""
        return [path for path in self._with_role(Kind.PRODUCT) if path not in self._only_inline_tests]

    @property
    def product_code(self) -> list[str]:
        """Those of them that are code under test."""
        return [path for path in self.product if is_code(path) and not is_manifest(path)]

    @property
    def test_side(self) -> list[str]:
        """The files whose tests have changed, and the changed files that run them."""
        return [*self._with_role(Kind.TEST, Kind.SETUP), *self._inline_tests]

    @property
    def written_tests(self) -> list[str]:
        """The files whose tests, or test data, were added or edited."""
        files = [path for path in self._with_role(Kind.TEST) if self.edits[path].after.exists]
        return [*files, *(path for path in self._inline_tests if self._texts[path][1])]

    @property
    def tests_gained(self) -> int:
        """How many more tests the changed files seem to define than they did."""
        return sum(count_tests(path, new) - count_tests(path, old) for path, (old, new) in self._texts.items())

    def defines_tests(self, path: str) -> bool:
        """Whether a changed file holds tests, as opposed to helpers or data."""
        return path in self._texts and (path in self.inline or count_tests(path, self._texts[path][1]) > 0)

    def asserts_nothing(self, path: str) -> bool:
        """Whether a changed file holds tests, and the new ones among them show no sign of an assertion."""
        return self.defines_tests(path) and not adds_an_assertion(path, *self._texts[path])

    @property
    def bearing_on_earlier_tests(self) -> list[str]:
        """The changed files that could make an earlier test pass where it would have failed."""
        return list(filter(self._bears_on_earlier_tests, self.test_side))

    def _bears_on_earlier_tests(self, path: str) -> bool:
        before, after = self._texts.get(path, ("", ""))
        had_tests = bool(before) if path in self.inline else self.edits[path].before.exists
        return had_tests or self._roles[path] is Kind.SETUP or reaches_other_tests(after)

    def edited_tests(self, path: str) -> list[str]:
        """The selection of a changed file's earlier tests that may now do something else."""
        if not self.edits[path].before.exists:
            return []
        if path in self.inline:
            inline, (before, after), _ = self.inline[path]
            others = (each for other, each in self.inline.items() if other != path)
            elsewhere = {part.code for each in others for part in each.inline.parts(each.texts[1]) if part.is_test}
            old, new = inline.parts(before), inline.parts(after)
            # A test that has moved to another file is as it was.
            return altered(path, before, old, new | {part for part in old if part.code in elsewhere})
        return edited_tests(path, *self._texts[path]) if path in self._texts else [path]

    @functools.cached_property
    def edited_selection(self) -> set[str]:
        """The same, for all of `written_tests`."""
        return {each for path in self.written_tests for each in self.edited_tests(path)}

    def reaches_beyond(self, paths: Sequence[str]) -> bool:
        """Whether a change to these files of tests could bear on the tests in others."""
        if any(path not in self._texts or reaches_other_tests(self._texts[path][1]) for path in paths):
            return True
        if any(runner_for(path).shares_helpers and self.edited_tests(path) == [path] for path in paths):
            return True
        modules = [os.path.splitext(os.path.basename(path))[0] for path in paths if path not in self.inline]
        mentions = self._trees.mentions(self.after, modules) if modules else {}
        importers = {each for files in mentions.values() for each in files}
        return any(each.endswith(".py") and by_name(each).kind is not Kind.PRODUCT for each in importers - set(paths))

    @property
    def _new_files(self) -> list[str]:
        return [path for path, edit in self.edits.items() if not edit.before.exists]

    @property
    def new_data(self) -> list[str]:
        """The new files that hold no code."""
        return [path for path in self._new_files if not is_code(path) and not is_manifest(path)]

    @functools.cached_property
    def new_empty_files(self) -> list[str]:
        """The new files that hold nothing but white space."""
        paths = [path for path in self._new_files if self.edits[path].after.is_kept]
        contents = self._trees.contents([self.edits[path].after for path in paths])
        return [path for path, content in zip(paths, contents, strict=True) if not content.strip()]

    def _mixed(self, version: Version, text: Callable[[], str]) -> Version:
        """Tests cannot be put into a file of code that is not there."""
        return self._trees.keep(text().encode(), version.mode) if version.exists else version

    @functools.cached_property
    def _earlier_tests(self) -> dict[str, Version]:
        paths = self._inline_tests
        return {path: self._mixed(self.edits[path].after, self.inline[path].with_earlier_tests) for path in paths}

    @functools.cached_property
    def _later_tests(self) -> dict[str, Version]:
        paths = self._inline_tests
        return {path: self._mixed(self.edits[path].before, self.inline[path].with_earlier_code) for path in paths}

    def earlier_form(self, paths: Iterable[str]) -> dict[str, Version]:
        """The versions that put these files back, as far as they have changed. Of code with tests, only the tests."""
        changed = [path for path in paths if path in self.edits and (path not in self.inline or path in self._texts)]
        return {path: self._earlier_tests[path] if path in self.inline else self.edits[path].before for path in changed}

    def later_form(self, paths: Collection[str]) -> dict[str, Version]:
        """The versions that bring these changed files forward, or again only their tests."""
        inline = self._inline_tests
        return {path: self._later_tests[path] if path in inline else self.edits[path].after for path in paths}

    def comes_with_its_code(self, test: ReportedTest) -> bool:
        """Whether a test lies inside code that is new, and so cannot be there without it."""
        if test.file not in self._inline_tests:
            return False
        if not self.edits[test.file].before.exists:
            return True
        inline, (before, _), _ = self.inline[test.file]
        subject = inline.documented_by(test.id)
        return bool(subject) and subject not in re.findall(r"\w+", before)
