"""Reading test reports, in JUnit or as our own reporters write them, and asking questions of one."""

import functools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree

from ralph_check.model.results import Report, ReportedTest, Verification
from ralph_check.system.documents import parse_json
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes, read_text
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line
from ralph_check.vocabulary import ReportedAs

# As pytest spells one out, since XML cannot hold it.
_COLOUR = re.compile(r"#x1B\[[\d;]*m")
_SIZE_LIMIT = 256 * MEGABYTE
FAILURES = (ReportedAs.FAILED, ReportedAs.UNLOADED)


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


def _joined(*parts: str) -> str:
    return "::".join(filter(None, parts))


def read_own_report(path: Path, root: Path) -> Report:
    """What one of our reporters wrote about a run at `root`."""
    prefix = f"{os.path.realpath(root)}/"
    tests = []
    for entry in parse_json(read_text(path, _SIZE_LIMIT), path):
        file = entry.get("file", "").removeprefix(prefix)
        test = ReportedTest(
            id=_joined(file, entry.get("name", "").replace(prefix, "")),
            outcome=ReportedAs(entry["outcome"]),
            file=file,
            markers=[(story, criterion) for story, criterion in entry.get("markers", ())],
            names=entry.get("names", ()),
            message=one_line(masked(entry["message"]), 300),
            in_setup=entry.get("in_setup", False),
        )
        tests.append(test)
    return _by_id(tests)


class _JUnit:
    def __init__(self, root: Path, files_at: Path) -> None:
        self._root = files_at
        self._prefix = f"{os.path.realpath(root)}/"
        self._place = functools.cache(self._find_place)

    def _find_place(self, classname: str) -> tuple[str, str]:
        """The file that a class name stands for, if it stands for one, and what is left of the name."""
        if os.path.isfile(self._root / classname):
            return classname, ""
        parts = classname.split(".")
        for count in range(len(parts), 0, -1):
            file = "/".join(parts[:count]) + ".py"
            if os.path.isfile(self._root / file):
                return file, _joined(*parts[count:])
        return "", classname

    def _test(self, case: ElementTree.Element) -> ReportedTest | None:
        classname, name = (case.get(key, "").replace(self._prefix, "") for key in ("classname", "name"))
        file, group = self._place(classname)
        file = case.get("file", file).removeprefix(self._prefix)
        failure = next((child for child in case if child.tag in ("failure", "error")), None)
        skipped = case.find("skipped")
        # pytest, vitest and node each name an entry after a file that gave them no tests.
        whole_file = self._place(name)[0] if classname in ("", "test", name) and not self._place(name)[1] else ""
        if skipped is not None:
            expected = skipped.get("type") == "pytest.xfail"
            outcome = ReportedAs.EXPECTED_FAILURE if expected else ReportedAs.SKIPPED
            return ReportedTest(_joined(file, group, name), outcome, file)
        if failure is None:
            return None if whole_file else ReportedTest(_joined(file, group, name), ReportedAs.PASSED, file)
        message = one_line(masked(_COLOUR.sub("", failure.get("message") or failure.text or "")), 300)
        in_setup = message.startswith("failed on setup")
        if whole_file:
            return ReportedTest(whole_file, ReportedAs.UNLOADED, whole_file, message=message)
        return ReportedTest(_joined(file, group, name), ReportedAs.FAILED, file, message=message, in_setup=in_setup)

    def tests(self, path: Path) -> Iterator[ReportedTest]:
        try:
            document = ElementTree.fromstring(read_bytes(path, _SIZE_LIMIT))
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise RalphError(f"{path} is not XML ({error})", "set junit to a JUnit report") from error
        return filter(None, map(self._test, document.iter("testcase")))


def read_junit(paths: Iterable[Path], root: Path, files_at: Path | None = None) -> Report:
    """The JUnit files of one run at `root`, whose own files we may have to reach at another path.

    Raises RalphError for one that cannot be read.
    """
    reader = _JUnit(root, files_at or root)
    return _by_id(test for path in paths for test in reader.tests(path))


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
