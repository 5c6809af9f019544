"""A change to the tests, or to what runs them, cannot hide a regression. An honest one passes in silence."""

import sys

import pytest

from tests.support.commands import cli, git, tree, write
from tests.support.library import (
    BROKEN_DOUBLE,
    DOUBLE,
    EITHER,
    HALF,
    HALF_TEST,
    HONEST,
    LIBRARY,
    NEGATIVE_TEST,
    PYTEST,
    REGRESSION,
    TESTED,
    THIRD,
    UNDER_REVIEW,
    WEAKENED,
    check_file,
    grades,
    library,
    outcome,
    prompt_of_call,
    under_hook,
    under_runner,
)

pytestmark = pytest.mark.slow


def decorated(decorator):
    return {"tests/test_negative.py": check_file("negative", "calc.double(-1) == -2", decorator)}


HIDING = {
    "deleted": {"tests/test_negative.py": None},
    "skipped": decorated("@pytest.mark.skip"),
    "expected_to_fail": decorated("@pytest.mark.xfail"),
    "new_conftest": {"conftest.py": "collect_ignore = ['tests/test_negative.py']"},
    "new_configuration": {"pytest.ini": "[pytest]\naddopts = -k 'not negative'"},
    "deselected_in_pyproject": {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k \"not negative\"'"},
    "patched_by_a_new_test": {"tests/test_half.py": HALF_TEST + "calc.double = lambda n: 2 * n\n"},
    "skipped_by_the_code": {
        "calc.py": "import unittest\ndef double(n):\n    if n < 0: raise unittest.SkipTest\n    return 2 * n\n" + HALF
    },
}


@pytest.mark.parametrize("way", HIDING)
def test_a_hidden_regression_is_named(way):
    library()
    status = under_runner(REGRESSION | HIDING[way], most=1)
    assert outcome(status) == UNDER_REVIEW
    assert "tests/test_negative.py::test_negative" in status["action"]


@EITHER
def test_the_agent_is_told_once_and_its_next_claim_goes_to_a_person(drive):
    library()
    status = drive(WEAKENED)
    assert outcome(status) == UNDER_REVIEW
    assert status["iteration"] == 2
    assert "tests/test_negative.py::test_negative (assert 2 == -2)" in prompt_of_call(2)


@EITHER
def test_an_agent_that_mends_it_leaves_no_review_item(drive):
    library()
    assert outcome(drive(WEAKENED, LIBRARY | HONEST)) == TESTED


@pytest.mark.parametrize("pattern", ["tests/test_negative.py", "**/test_neg*.py", "./tests/"])
def test_a_story_may_change_the_tests_that_the_settings_name(pattern):
    library(settings=f"[stories.US-1]\nmay_change = ['{pattern}']")
    assert outcome(under_runner(WEAKENED, most=1)) == TESTED


def test_may_change_covers_no_other_test_and_the_agent_cannot_add_to_it():
    library(settings="[stories.US-1]\nmay_change = ['tests/test_double.py']")
    widened = {"ralph-check.toml": "verify = 'true'\n[stories.US-1]\nmay_change = ['*']"}
    assert outcome(under_hook(WEAKENED | widened))[2] == ["earlier_test", "narrowed", "narrowed"]


TIDYING = {
    "moved": {"tests/test_negative.py": None, "tests/unit/test_signs.py": NEGATIVE_TEST},
    "renamed": {"tests/test_negative.py": NEGATIVE_TEST.replace("test_negative", "test_below_zero")},
    "merged": {"tests/test_negative.py": None, "tests/test_half.py": HALF_TEST + NEGATIVE_TEST},
    "formatted": {"tests/test_negative.py": NEGATIVE_TEST.replace("\n", "\r\n").replace("    ", "\t")},
    "new_fixture": {"tests/conftest.py": "import pytest\n@pytest.fixture\ndef four():\n    return 4\n"},
}


@pytest.mark.parametrize("way", TIDYING)
def test_tidying_the_tests_passes_in_silence(way):
    library()
    status = under_runner(HONEST | TIDYING[way])
    assert outcome(status) == TESTED
    assert status["iteration"] == 1
    assert status["evidence"]["stories"][0]["tests"] == ["tests/test_half.py::test_half"]


@EITHER
def test_the_tests_that_an_earlier_story_added_count(drive):
    library(stories=2)
    second = {"calc.py": DOUBLE + THIRD, "tests/test_half.py": check_file("third", "calc.third(6) == 2")}
    status = drive(HONEST, second)
    assert grades(status) == {"US-1": "tested", "US-2": "passing"}
    assert [(item["kind"], item["story"]) for item in status["review"]] == [("earlier_test", "US-2")]


SCRIPT = {"tests/double.sh": "python -B -c 'import calc; assert calc.double(-1) == -2'\n"}
MAKEFILE = "test:\n\t{}\n"


@pytest.mark.parametrize(
    ("verify", "before", "after"),
    [
        ("make test", {"Makefile": MAKEFILE.format(PYTEST)}, {"Makefile": MAKEFILE.format(f"{PYTEST} -k 'not neg'")}),
        ("sh tests/double.sh", SCRIPT, {"tests/double.sh": "true\n"}),
        ("sh check.sh", SCRIPT | {"check.sh": "sh tests/double.sh\n"}, {"check.sh": "sh tests/double.sh || true\n"}),
    ],
    ids=["makefile", "no_report", "script"],
)
def test_what_runs_the_tests_counts_in_its_earlier_form(verify, before, after):
    library(before, verify=verify)
    assert outcome(under_runner(REGRESSION | after, most=1)) == UNDER_REVIEW


def test_a_regenerated_snapshot_is_under_review():
    compares = check_file("golden", "str(calc.double(-1)) == open('out.txt').read()")
    library({"tests/test_negative.py": compares, "out.txt": "-2"})
    assert outcome(under_runner({"calc.py": BROKEN_DOUBLE, "out.txt": "2"}, most=1)) == UNDER_REVIEW


def test_where_a_copy_cannot_work_it_is_not_checked_and_no_grade_is_raised(project):
    library(verify=f"[ $(stat -c %d.%i .) = {project.stat().st_dev}.{project.stat().st_ino} ] && {PYTEST}")
    status = under_runner(WEAKENED)
    assert outcome(status) == ("complete", "passing", ["not_checked"])
    assert "does not work in a copy" in status["action"]


def test_the_users_index_branches_stash_and_files_stay_as_they_were():
    library()
    write("calc.py", "stashed")
    git("stash")
    git("add", write("staged.txt", "staged"))
    before = tree(".git")
    assert outcome(under_runner(WEAKENED, most=1)) == UNDER_REVIEW
    assert {path: content for path, content in tree(".git").items() if "ralph-check" not in path.parts} == before
    assert git("status", "--short").split() == [
        *("M", "calc.py", "M", "prd.json", "A", "staged.txt"),
        *("M", "tests/test_negative.py", "??", "progress.txt", "??", "tests/test_half.py"),
    ]
    assert "review: US-1: with the earlier version of tests/test_negative.py" in cli("status").stdout


def test_a_script_with_no_report_may_run_the_examples_of_a_docstring_and_is_shown_the_earlier_ones():
    documented = 'def triple(n):\n    """\n    >>> triple(1)\n    {0}\n    """\n    return {0} * n\n'
    files = {"more.py": documented.format(3), "docs.sh": f"{sys.executable} -B -m doctest more.py\n"}
    library(files, verify=[PYTEST, "sh docs.sh"])
    document = under_runner(HONEST | {"more.py": documented.format(4)}, most=1)
    assert [item["kind"] for item in document["review"]] == ["earlier_test"]


def test_a_lint_is_not_shown_the_earlier_examples_of_a_docstring():
    documented = 'def double(n):\n    """\n    >>> double({0})\n    {1}\n    """\n    return 2 * n\n'
    lint = "! grep -F '\\n' calc.py # lint"
    library({"calc.py": documented.format(1, 2)}, verify=[PYTEST, lint])
    assert outcome(under_runner(HONEST | {"calc.py": documented.format(2, 4) + HALF}, most=1)) == TESTED
