"""Making one report of what some runners have said, and asking questions of one."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph_check.model.results import Report, ReportedTest, Verification
from ralph_check.system.documents import JsonObject
from ralph_check.system.files import MEGABYTE
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line
from ralph_check.vocabulary import ReportedAs

LARGEST_REPORT = 256 * MEGABYTE
FAILURES = (ReportedAs.FAILED, ReportedAs.UNLOADED)


def joined(*parts: str) -> str:
    """A test's id, from its file and its names."""
    return "::".join(filter(None, parts))


def own_tests(entries: Iterable[JsonObject], root: Path) -> list[ReportedTest]:
    """What one of our reporters wrote about a run at `root`."""
    prefix, tests = f"{os.path.realpath(root)}/", []
    for entry in entries:
        file = entry.get("file", "").removeprefix(prefix)
        test = ReportedTest(
            id=joined(file, entry.get("name", "").replace(prefix, "")),
            outcome=ReportedAs(entry["outcome"]),
            file=file,
            markers=[(story, criterion) for story, criterion in entry.get("markers", ())],
            names=entry.get("names", ()),
            message=one_line(masked(entry["message"]), 300),
            in_setup=entry.get("in_setup", False),
            is_flaky=entry.get("flaky", False),
        )
        tests.append(test)
    return tests


def _by_id(tests: Iterable[ReportedTest]) -> dict[str, ReportedTest]:
    """Several tests may have one name, and a pass must not hide its namesake's failure."""
    report, seen = {}, Counter[str]()
    for test in tests:
        # A parameter of a test may be a secret.
        name = unique = masked(test.id) if "[" in test.id or " " in test.id else test.id
        while unique in report:
            seen[name] += 1
            unique = f"{name}[{seen[name] + 1}]"
        report[unique] = test._replace(id=unique)
    return report


def with_retries(tests: Sequence[ReportedTest]) -> list[ReportedTest]:
    """Of a command that passed: a failure that a pass of the same name follows was tried again, and is none."""
    kept: list[ReportedTest] = []
    passing: dict[str, int] = {}
    for test in reversed(tests):
        if test.outcome is ReportedAs.FAILED and test.id in passing:
            kept[passing[test.id]] = kept[passing[test.id]]._replace(is_flaky=True)
            continue
        if test.outcome is ReportedAs.PASSED:
            passing[test.id] = len(kept)
        kept.append(test)
    return kept[::-1]


def one_report(sessions: Iterable[Sequence[ReportedTest]], has_passed: bool) -> Report:
    """Several sessions may run one test. Its failure stands, unless a later one passes it and the command passes."""
    report: dict[str, ReportedTest] = {}
    for session in sessions:
        for name, test in _by_id(session).items():
            earlier = report.get(name)
            if earlier and earlier.outcome in FAILURES:
                is_retry = has_passed and test.outcome is ReportedAs.PASSED
                report[name] = test._replace(is_flaky=True) if is_retry else earlier
            elif not (earlier and test.outcome is ReportedAs.SKIPPED):
                report[name] = test
    return report


def passes(report: Report) -> list[ReportedTest]:
    """The tests that ran and passed."""
    return [test for test in report.values() if test.outcome is ReportedAs.PASSED]


def failures(report: Report) -> list[ReportedTest]:
    """The tests that failed, and the files that could not be loaded."""
    return [test for test in report.values() if test.outcome in FAILURES]


def has_passed(report: Report, test_id: str) -> bool:
    """Whether this test ran and passed."""
    return test_id in report and report[test_id].outcome is ReportedAs.PASSED


def entry_for(report: Report, test: ReportedTest) -> ReportedTest | None:
    """What a report says of a test that is known from another, or of its file if that could not be loaded."""
    return report.get(test.id) or report.get(test.file)


def merged(results: Iterable[Verification]) -> Report:
    """The reports of several commands, as one."""
    return {test.id: test for result in results for test in (result.report or {}).values()}


def is_as_good(result: Verification, wanted: Verification) -> bool:
    """Whether all that passes in one run of a command, which is `wanted`, passes in another."""
    has_every_pass = all(has_passed(result.report or {}, test.id) for test in passes(wanted.report or {}))
    return has_every_pass and (result.passed or not wanted.passed)


def has_failed(report: Report, test: ReportedTest) -> bool:
    """Whether a test, known from another report, failed in this one or lies in a file that could not be loaded."""
    entry = entry_for(report, test)
    return entry is not None and entry.outcome in (*FAILURES, ReportedAs.EXPECTED_FAILURE)
