"""What commands and their tests gave."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ralph_check.vocabulary import ReportedAs


class ReportedTest(NamedTuple):
    """One entry of a test report. `file` is relative to the project root, and empty if the report does not say."""

    id: str
    outcome: ReportedAs
    file: str = ""
    markers: Sequence[tuple[str, str]] = ()
    """The story and the criterion of each `ralph_story` marker on it."""
    names: Sequence[str] = ()
    """For a file that could not be loaded, the names of the tests that are written in it."""
    message: str = ""
    in_setup: bool = False
    """It failed before its body began, as when a fixture crashes."""
    is_flaky: bool = False
    """It passed only when its runner tried it again."""


Report = Mapping[str, ReportedTest]
"""The tests of one run of a command, by their ids."""


class Verification(NamedTuple):
    """One run of a command. `result` is how it ended, and `output` the end of what it printed."""

    command: str
    passed: bool
    result: str
    output: str = ""
    seconds: float = 0
    report: Report | None = None
    """None if it gave none, or was cut off before it could give a whole one."""
    timed_out: bool = False
    started_at: float = 0
    exit_code: int | None = None
    is_no_tests_fault: bool = False
    """It failed, and its output shows that no test did: a coverage floor was missed, or an expected failure passed."""
    may_be_cached: bool = False
    """It exited 0, and there are signs that it did so without running its tests."""
    may_be_our_doing: bool = False
    """It failed, and there are signs that our asking for a report had a part in that."""
    is_unasked: bool = False
    """It was run without asking for a report, since that makes it fail."""


def all_green(results: Sequence[Verification]) -> bool:
    """Whether there are commands, and they all passed."""
    return bool(results) and all(result.passed for result in results)


class SuiteState(NamedTuple):
    """How the verify commands did when the last story was accepted, or else at launch."""

    passed: Mapping[str, bool] = {}
    reports: Mapping[str, Report] = {}
    """Of each command that gave one."""
    red_since_launch: Sequence[str] = ()
    """The tests that a story may leave failing."""
    ignored: Sequence[str] = ()
    """The ignored files that were there."""
    unasked: Sequence[str] = ()
    """The commands that fail when they are asked for a report."""

    def tests(self) -> Report:
        """The reports as one."""
        return {test.id: test for report in self.reports.values() for test in report.values()}


class Memory(NamedTuple):
    """Results that hold for as long as the project has the work of `tree`, and the ignored files of `stamp`."""

    tree: str = ""
    stamp: str = ""
    results: Mapping[str, Verification] = {}
    """By a digest of all else that each depends on."""
    plans: Mapping[str, str] = {}
    """By the same, a digest of the plan as it was when each was run."""
