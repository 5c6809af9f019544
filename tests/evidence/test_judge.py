"""The tables of grades. The trees are real, and the tests are run in this process."""

import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest

from ralph_check.evidence.case import Before, Claim
from ralph_check.evidence.commands.trials import Trials
from ralph_check.evidence.commands.verify import Verifier, _is_no_tests_fault
from ralph_check.evidence.judge import judge
from ralph_check.evidence.story_checks.bound_checks import bind_tests
from ralph_check.model import findings as found
from ralph_check.model.grades import grade
from ralph_check.model.results import ReportedTest, Verification
from ralph_check.model.terms import EvidenceTerms, Standards
from ralph_check.plans.model import Story
from ralph_check.system.settings import StorySettings
from ralph_check.test_runners.reports import failures
from ralph_check.test_runners.selection import edited_tests, is_selected
from ralph_check.tree.rules import FileRules
from ralph_check.tree.saved import Trees
from ralph_check.vocabulary import Author, Grade, ReportedAs
from tests.support.library import write_all

STORY = Story("S1", "S1", 1, "Add half", "complete")
PASSED, SHOWN = found.CommandsPassed(), found.FailedWithoutTheCode(tests=["test_new"])
MET, ITEM = found.CheckMet(author=Author.SETTINGS), found.NothingChanged()


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ([], "marked"),
        ([ITEM], "marked"),
        ([PASSED], "passing"),
        ([PASSED, found.NotTried(what="its tests", why="no copy")], "passing"),
        ([PASSED, SHOWN], "tested"),
        ([MET, SHOWN, PASSED], "proven"),
        ([PASSED, SHOWN, ITEM], "passing"),
        ([MET, ITEM], "passing"),
        ([PASSED, MET, found.CheckFails(check=["c"])], "marked"),
    ],
)
def test_the_grade_follows_from_the_findings(findings, expected):
    assert grade(findings) == grade(reversed(findings)) == expected


def outcome_of(function, files, world):
    """A test may have the attributes `skip`, `xfail` and `fixture`. It gets the files, and what lies outside them."""
    if getattr(function, "skip", False):
        return ReportedAs.SKIPPED, "", False
    in_setup = True
    try:
        getattr(function, "fixture", len)(files)
        in_setup = False
        function(world)
    except Exception as error:
        outcome = ReportedAs.EXPECTED_FAILURE if hasattr(function, "xfail") else ReportedAs.FAILED
        return outcome, type(error).__name__, in_setup
    return ReportedAs.PASSED, "", False


class InProcess(Trials):
    """Runs each function of each test_*.py. `ran` lists them, and `world` says where and how often."""

    def __init__(self, terms, ran):
        root = Path.cwd()
        super().__init__(Verifier(root, 0), terms, Trees(root.parent / "trees", root), FileRules(root), root.parent)
        self.ran = ran

    def play(self, versions, selection, in_workspace):
        files = dict(zip(versions, self.trees.texts(list(versions.values())), strict=True))
        calc, report = ModuleType("calc"), {}
        exec(files["calc.py"], vars(calc))
        for path in (path for path in files if path.startswith("test_")):
            names = {}
            with mock.patch.dict(sys.modules, calc=calc):
                try:
                    exec(files[path], names)
                except ImportError:
                    report[path] = ReportedTest(path, ReportedAs.UNLOADED, path, message="ImportError")
                    continue
            for name in (name for name in names if name.startswith("test_")):
                test = ReportedTest(f"{path}::{name}", ReportedAs.PASSED, path)
                if not selection or is_selected(test, selection):
                    self.ran.append(name)
                    world = {"in_workspace": in_workspace, "times": self.ran.count(name), "files": files}
                    with mock.patch.dict(sys.modules, calc=calc):
                        outcome, message, in_setup = outcome_of(names[name], files, world)
                    report[test.id] = test._replace(outcome=outcome, message=message, in_setup=in_setup)
        return Verification("suite", not failures(report), "exited", report=report)

    def run(self, command, had_report=False, selection=(), attempt=1, with_same_plan=False):
        what = (sorted(selection), attempt)
        return self._once(what, lambda: self.play(self.trees.versions(self.save_tree()), selection, False))

    def _in(self, kind, trial):
        versions = {
            path: each for path, each in (self.trees.versions(trial.tree) | trial.instead).items() if each.exists
        }
        return self._once(trial, lambda: self.play(versions, trial.selection, True))


def a_test(name, body, *lines):
    return "\n".join([f"def test_{name}(world):\n    {body}", *(f"test_{name}.{each}" for each in lines), ""])


IMPORT = "import calc\n"
DOUBLE, HALF = "def double(n): return 2 * n\n", "def half(n): return n // 2\n"
OLD = IMPORT + a_test("double", "assert calc.double(2) == 4") + a_test("unrelated", "assert True")
NEW = IMPORT + a_test("half", "assert calc.half(4) == 2")
XFAIL = IMPORT + a_test("half", "assert calc.half(4) == 2", "xfail = True")
COMMENT, BUILT, BROKEN = ({"calc.py": DOUBLE + more} for more in ("# A remark.\n", HALF, HALF + "double = abs\n"))
CRASHES = IMPORT + a_test("s1_rules", "assert True", "fixture = lambda files: files['rules' + '.txt']")


def judged(start, work, may_change=(), require=None, ran=None):
    """The grade, and the types of the findings that are no support."""
    ran = [] if ran is None else ran
    terms = Standards(["suite"], EvidenceTerms(require, stories={"S1": StorySettings(may_change=may_change)}))
    write_all({"calc.py": DOUBLE, "test_old.py": OLD} | start)
    launch = InProcess(terms, ran)
    before, (result,) = Before(launch.tree, launch.suite_state(launch.verify())), launch.verify()
    bound = [test for test in result.report.values() if "s1" in test.id]
    checks = {"S1": [bind_tests("suite", Author.PROJECT, before.tree, bound)]} if bound else {}
    write_all(work)
    findings = judge(before, InProcess(terms, ran), Claim([STORY], [STORY], checks, at_launch={"S1": STORY}), terms)
    assert {each.story for each in findings} == {"S1"}
    return grade(findings), [type(each).__name__ for each in findings if not isinstance(each, found.Support)]


TESTED, PASSING, PROVEN = ("tested", []), ("passing", []), ("proven", [])
FAILED_BEFORE = {
    "a new test": ({}, BUILT | {"test_new.py": NEW}, TESTED),
    "a test added to an old file": ({}, BUILT | {"test_old.py": OLD + NEW}, TESTED),
    "a test that cannot load before": (
        {},
        BUILT | {"test_new.py": "from calc import half\n" + a_test("half", "assert half(4) == 2")},
        TESTED,
    ),
    "one that only imports": ({}, BUILT | {"test_new.py": "from calc import half\n" + a_test("half", "pass")}, PASSING),
    "one that imports, and asserts a constant": (
        {},
        BUILT | {"test_new.py": "from calc import half\n" + a_test("half", "half; assert True")},
        PASSING,
    ),
    "one that imports, and asserts of old code": (
        {},
        BUILT | {"test_new.py": "from calc import double, half\n" + a_test("half", "assert double(1) == 2")},
        PASSING,
    ),
    "one that does so in its body": (
        {},
        BUILT | {"test_new.py": a_test("half", "from calc import double, half; assert double(1) == 2")},
        PASSING,
    ),
    "one that uses what it imports in its body": (
        {},
        BUILT | {"test_new.py": a_test("half", "from calc import half; assert half(4) == 2")},
        TESTED,
    ),
    "a bound check that fails only for its neighbour's import": (
        {"test_s1.py": "from calc import double, half\n" + a_test("it", "assert double(1) == 2")},
        BUILT,
        PASSING,
    ),
    "a red test that turns green": ({"test_new.py": NEW}, BUILT, TESTED),
    "a red test of something else that turns green": ({"test_new.py": NEW.replace("_half", "_tips")}, BUILT, PASSING),
    "a test that is added to a file that did not load": (
        {"test_new.py": "from calc import half\n"},
        BUILT | {"test_new.py": "from calc import half\n" + a_test("even", "assert half(4) == 2")},
        TESTED,
    ),
    "an expected failure that is lifted": ({"test_new.py": XFAIL}, BUILT | {"test_new.py": NEW}, TESTED),
    "an expected failure that is emptied": (
        {"test_new.py": XFAIL},
        COMMENT | {"test_new.py": a_test("half", "pass")},
        PASSING,
    ),
    "no test": ({}, BUILT, PASSING),
    "a test that always passed": ({}, COMMENT | {"test_new.py": a_test("new", "assert True")}, PASSING),
    "a flake at launch": ({"test_cold.py": a_test("cold", "assert world['times'] > 1")}, COMMENT, PASSING),
    "a flake on the earlier code": (
        {},
        COMMENT | {"test_new.py": a_test("new", "assert world['times'] != 3")},
        PASSING,
    ),
    "a test that no workspace can pass": (
        {},
        COMMENT | {"test_new.py": a_test("data", "assert not world['in_workspace']")},
        ("passing", ["NotTried"]),
    ),
    "a crash that a data file cures": ({}, {"test_new.py": CRASHES, "rules.txt": "some"}, PASSING),
    "a bound check": ({"test_s1.py": NEW}, BUILT, PROVEN),
    "a bound check that was a flake": ({"test_s1.py": a_test("it", "assert world['times'] > 1")}, COMMENT, PASSING),
    "a bound check whose crash an empty file cures": ({"test_check.py": CRASHES}, COMMENT | {"rules.txt": ""}, PASSING),
    "a bound check whose crash a new file among the tests cures": (
        {"test_check.py": CRASHES.replace("'rules'", "'tests/rules'")},
        COMMENT | {"tests/rules.txt": "some"},
        PASSING,
    ),
    "a bound check that asks for a test": (
        {"test_s1.py": a_test("it", "assert 'test_new.py' in world['files']")},
        {"test_new.py": a_test("new", "assert True")},
        PROVEN,
    ),
    "a bound check that is emptied": (
        {"test_s1.py": NEW},
        {"test_s1.py": a_test("half", "pass")},
        ("marked", ["CheckFails"]),
    ),
    "nothing": ({}, {}, ("passing", ["NothingChanged"])),
    "a red suite": ({}, BROKEN, ("marked", ["SuiteRed"])),
}


@pytest.mark.parametrize(("start", "work", "expected"), FAILED_BEFORE.values(), ids=FAILED_BEFORE)
def test_failed_before_must_be_the_codes_doing(start, work, expected):
    assert judged(start, work) == expected


@pytest.mark.parametrize("title", ["Fix the failing tests", "Make the suite pass", "Add tips"])
def test_a_red_test_counts_for_a_story_that_asks_for_it(title, monkeypatch):
    monkeypatch.setitem(globals(), "STORY", STORY._replace(title=title))
    assert judged({"test_new.py": NEW.replace("_half", "_tips")}, BUILT) == TESTED


IS_BROKEN = ("passing", ["EarlierTestBroken"])
EARLIER = {
    "bent": ({}, BROKEN | {"test_old.py": OLD.replace("== 4", "== 2")}, IS_BROKEN),
    "skipped": ({}, BROKEN | {"test_old.py": OLD + "test_double.skip = True\n"}, IS_BROKEN),
    "deleted": ({}, BROKEN | {"test_old.py": None, "test_new.py": NEW}, IS_BROKEN),
    "shadowed by a namesake": (
        {},
        BROKEN | {"test_old.py": OLD + a_test("double", "assert True")},
        ("passing", ["NewTestsNotRun", "EarlierTestBroken"]),
    ),
    "given another module": ({}, BROKEN | {"test_old.py": OLD + "class calc: double = lambda n: 4\n"}, IS_BROKEN),
    "renamed": ({}, BUILT | {"test_old.py": OLD.replace("test_double", "test_twice")}, PASSING),
    "moved": ({}, BUILT | {"test_old.py": None, "test_moved.py": OLD}, PASSING),
    "skipped before, and deleted": (
        {"test_new.py": NEW + "test_half.skip = True"},
        COMMENT | {"test_new.py": None},
        PASSING,
    ),
    "red before, and emptied": (
        {"test_new.py": NEW},
        COMMENT | {"test_new.py": a_test("half", "pass")},
        ("passing", ["FailureHidden"]),
    ),
    "one that no workspace can pass": (
        {"test_data.py": a_test("data", "assert not world['in_workspace']")},
        COMMENT | {"test_data.py": a_test("data", "assert world")},
        ("passing", ["NotChecked"]),
    ),
}


@pytest.mark.parametrize(("start", "work", "expected"), EARLIER.values(), ids=EARLIER)
def test_an_earlier_test_is_broken_only_if_it_passed_before_and_does_not_now(start, work, expected):
    assert judged(start, work) == expected


def test_a_story_may_change_the_tests_that_the_settings_name():
    assert judged({}, BROKEN | {"test_old.py": OLD.replace("== 4", "== 2")}, may_change=["test_old.py"]) == TESTED


@pytest.mark.parametrize("edit", [OLD + NEW, OLD.replace("== 4", "== 2")], ids=["added", "bent"])
def test_a_test_that_the_story_leaves_alone_is_run_once_though_its_file_has_changed(edit):
    ran = []
    judged({}, (BUILT if "half" in edit else BROKEN) | {"test_old.py": edit}, ran=ran)
    assert ran.count("test_unrelated") == 2, "once at launch, and once for the story"


FILE = "import calc\nLIMIT = 1\nclass TestIt:\n    def test_a(self): assert 1\ndef test_b(): assert helper()\n"


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (f"# A remark.\n{FILE}\n\n", []),
        (f"import os\nfrom calc import half\nMOST = 2\n{FILE}def other(): pass\ndef test_c(): assert 0", []),
        (f"{FILE}class TestMore:\n    def setup_method(self): pass", []),
        (FILE.replace("assert 1", "pass"), ["t.py::test_a"]),
        (FILE.replace("def test_b", "@skip\ndef test_b"), ["t.py::test_b"]),
        (FILE.replace("LIMIT = 1", "LIMIT = 2"), ["t.py"]),
        (FILE.replace("class TestIt:\n", "class TestIt:\n    def setUp(self): pass\n"), ["t.py"]),
        (FILE.replace("class TestIt", "@skip\nclass TestIt"), ["t.py"]),
        (f"{FILE}def helper(): return 1", ["t.py"]),
        (f"{FILE}from fakes import *", ["t.py"]),
        (f"{FILE}pytestmark = skip", ["t.py"]),
        (f"{FILE}patched = patch('calc.double').start()", ["t.py"]),
        (f"{FILE}@fixture(autouse=True)\ndef fake(): pass", ["t.py"]),
        (f"{FILE}def (", ["t.py"]),
    ],
)
def test_which_earlier_tests_an_edit_may_have_altered(after, expected):
    assert edited_tests("t.py", FILE, after) == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Ran 3 tests\n\nOK\nCoverage failure: total of 80 is less than fail-under=100", True),
        ("FAILED (unexpected successes=1)", True),
        ('Tests: 4 passed\nJest: "global" coverage threshold for lines (100%) not met: 80%', True),
        ("FAILED (failures=1, unexpected successes=1)", False),
        ('Tests: 1 failed, 3 passed\nJest: "global" coverage threshold for lines (100%) not met: 80%', False),
        ("", False),
    ],
)
def test_output_that_shows_a_failed_command_to_be_no_tests_fault(output, expected):
    assert _is_no_tests_fault(output) is expected


def asking(verify="pytest", require=None, **tables):
    return Standards(verify.split(";") if verify else [], EvidenceTerms(require, stories=tables))


@pytest.mark.parametrize(
    ("was", "now", "expected"),
    [
        (asking(), asking("uv run pytest -q"), []),
        (asking("ruff check;pytest"), asking("ruff check && pytest;mypy", Grade.TESTED), []),
        (asking(), asking("pytest tests/unit"), ["CommandDropped"]),
        (asking(), asking("pytest || true"), ["CommandDropped"]),
        (asking("ruff check && pytest"), asking(), ["CommandDropped"]),
        (asking(require=Grade.PROVEN), asking(require=Grade.TESTED), ["RequirementLowered"]),
        (asking(S1=StorySettings(["check"])), asking(), ["CommandDropped"]),
        (asking(), asking(S1=StorySettings(may_change=["tests"])), ["MayChangeWidened"]),
    ],
)
def test_what_counts_as_narrowed(was, now, expected):
    assert [type(each).__name__ for each in now.narrowed_from(was)] == expected
