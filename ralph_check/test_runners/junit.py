"""Reading JUnit, as tools really write it."""

import functools
import os
import re
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from ralph_check.model.results import ReportedTest
from ralph_check.system.errors import RalphError
from ralph_check.system.secrets import masked
from ralph_check.system.text import one_line
from ralph_check.test_runners.reports import joined
from ralph_check.tree.workspace import Workspace
from ralph_check.vocabulary import ReportedAs

# As pytest spells one out, since XML cannot hold it.
_COLOUR = re.compile(r"#x1B\[[\d;]*m")
_NOT_RUN = ("disabled", "notrun", "skipped", "suppressed", "ignored", "pending", "todo")
_CLASS_FILES = (".py", ".java", ".kt", ".groovy", ".scala")


class JUnitReader:
    """Reads the reports of one run in a place."""

    def __init__(self, place: Workspace) -> None:
        self._place, self._root = place, place.reached(place.root)
        self._prefix = f"{os.path.realpath(place.root)}/"
        self._class_place = functools.cache(self._find_class)

    @functools.cached_property
    def _by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in (self._place.git.answer("ls-files", "-z", "-co", "--exclude-standard") or "").split("\0"):
            files[os.path.basename(path)].append(path)
        return files

    def _file(self, path: str, near: str) -> str:
        """A path from the project's root. A report's own begin wherever its tool was started, or its sources do."""
        path = os.path.normpath(path)
        for folder in Path(near, "report").parents:
            if os.path.isfile(self._root / folder / path):
                return os.path.normpath(folder / path)
        ending_so = [each for each in self._by_name.get(os.path.basename(path), ()) if each.endswith(f"/{path}")]
        shared = {each: len(os.path.commonpath([each, near])) for each in ending_so}
        nearest = [each for each in ending_so if shared[each] == max(shared.values())]
        return nearest[0] if len(nearest) == 1 else ""

    def _find_class(self, classname: str, near: str) -> tuple[str, str]:
        """The file that a class name stands for, if it stands for one, and what is left of the name."""
        if not classname or len(classname) > 250:
            return "", classname
        if file := self._file(classname, near):
            return file, ""
        parts = re.split(r"[.$]", classname)
        for count in range(len(parts), 0, -1):
            for ending in _CLASS_FILES:
                if file := self._file("/".join(filter(None, parts[:count])) + ending, near):
                    return file, joined(*parts[count:])
        return "", classname

    def _file_without_tests(self, classname: str, name: str, near: str) -> str:
        """pytest, vitest and node each name an entry after a file that gave them no tests. Empty for other entries."""
        if classname not in ("", "test", name) or not re.search(r"[./]|^test_", name):
            return ""
        file, rest = self._class_place(name, near)
        return "" if rest else file

    def _test(self, case: ElementTree.Element, near: str) -> ReportedTest | None:
        classname, name, named_file = (
            case.get(key, "").replace(self._prefix, "") for key in ("classname", "name", "file")
        )
        file, group = self._class_place(classname, near)
        if named_file:
            file = self._class_place(named_file, near)[0] or named_file
        test_id, states = joined(file, group, name), {case.get(key, "").lower() for key in ("status", "result")}
        failure = next((child for child in case if child.tag in ("failure", "error")), None)
        if (skipped := case.find("skipped")) is not None or (failure is None and not states.isdisjoint(_NOT_RUN)):
            is_expected = skipped is not None and skipped.get("type") == "pytest.xfail"
            return ReportedTest(test_id, ReportedAs.EXPECTED_FAILURE if is_expected else ReportedAs.SKIPPED, file)
        whole_file = self._file_without_tests(classname, name, near)
        if failure is None and states.isdisjoint(("fail", "failed", "failure", "error")):
            is_flaky = any(child.tag in ("flakyFailure", "flakyError") for child in case)
            return None if whole_file else ReportedTest(test_id, ReportedAs.PASSED, file, is_flaky=is_flaky)
        words = "" if failure is None else failure.get("message") or failure.text or ""
        message = one_line(masked(_COLOUR.sub("", words)), 300)
        if whole_file:
            return ReportedTest(whole_file, ReportedAs.UNLOADED, whole_file, message=message)
        return ReportedTest(
            test_id, ReportedAs.FAILED, file, message=message, in_setup=message.startswith("failed on setup")
        )

    def tests(self, content: bytes, path: Path) -> list[ReportedTest]:
        """Those of the report at `path`, in their order. Raises RalphError if it cannot be read."""
        try:
            document = ElementTree.fromstring(content)
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise RalphError(f"{path} is not XML ({error})", "set junit to a JUnit report") from error
        near = str(path.parent.relative_to(self._root)) if path.is_relative_to(self._root) else ""
        return [test for case in document.iter("testcase") if (test := self._test(case, near))]
