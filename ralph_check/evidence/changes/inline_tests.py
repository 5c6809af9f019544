"""A changed file of code that has tests inside it."""

from typing import NamedTuple

from ralph_check.test_runners.registry import runner_for
from ralph_check.test_runners.seam import InlineTests


class InlineChange(NamedTuple):
    """Its text and its tests, each before and after the change."""

    inline: InlineTests
    texts: tuple[str, str]
    tests: tuple[str, str]

    @classmethod
    def of(cls, path: str, before: str, after: str) -> "InlineChange | None":
        """None unless one of the two versions has tests."""
        inline = runner_for(path).inline
        tests = (inline.tests_in(before), inline.tests_in(after)) if inline else ("", "")
        return cls(inline, (before, after), tests) if inline and any(tests) else None

    @property
    def changes_tests(self) -> bool:
        """Whether its tests differ in more than their layout."""
        return self.tests[0].split() != self.tests[1].split()

    @property
    def code(self) -> tuple[str, str]:
        """The rest of it, before and after."""
        before, after = self.texts
        return self.inline.with_tests_of(before, ""), self.inline.with_tests_of(after, "")

    @property
    def changes_code(self) -> bool:
        """Whether the rest of it differs in more than its layout."""
        before, after = self.code
        return before.split() != after.split() or not all(self.texts)

    def with_earlier_tests(self) -> str:
        """Today's code, with the tests that it had."""
        return self.inline.with_tests_of(self.texts[1], self.texts[0])

    def with_earlier_code(self) -> str:
        """Today's tests, in the code that it had."""
        return self.inline.with_tests_of(*self.texts)
