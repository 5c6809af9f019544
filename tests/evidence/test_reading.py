"""What is read out of reports, names and commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.evidence.changes.test_files import adds_an_assertion, changes_testing
from ralph_check.evidence.story_checks.bindings import Binder
from ralph_check.evidence.story_checks.named_files import named_files
from ralph_check.model.results import ReportedTest
from ralph_check.plans.prd.reader import read_prd
from ralph_check.tree.globs import covers
from ralph_check.tree.rules import Kind, by_name
from ralph_check.vocabulary import ReportedAs
from tests.support.commands import write

WORDS = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=6)


def stories_bound_to(name, *ids):
    plan = read_prd(write("prd.json", [{"id": each, "title": "T"} for each in ids]))
    return Binder(plan.stories.values()).stories_of(ReportedTest(name, ReportedAs.PASSED))


@pytest.mark.parametrize(
    ("name", "bound"),
    [
        ("t.py::test_us_002_accents", {"US-002"}),
        ("US-002 keeps accents", {"US-002"}),
        ("TestUs2::test_it", {"US-002"}),
        ("test_us_0021", set()),
        ("test_status_002", set()),
        ("test_us_002_1_more", {"US-002.1"}),
        ("test_has_7_rows", set()),
        ("test_story_7", {"7"}),
    ],
)
def test_a_storys_id_in_a_tests_name(name, bound):
    assert stories_bound_to(name, "US-002", "US-002.1", "7") == bound


@given(st.integers(1, 999), st.integers(1, 999), st.sampled_from(["us_{}", "US-{:03}", "Us{}"]))
def test_a_name_binds_its_own_story_and_no_other(number, other, form):
    ids = {f"US-{number:03}", f"US-{other:03}"}
    assert stories_bound_to(f"test_{form.format(number)}_works", *ids) == {f"US-{number:03}"}


FILES = {"accept/a.py", "accept/want.txt", "app.py", "web/b.test.js", "my checks/c.sh", "README.md"}


@pytest.mark.parametrize(
    ("command", "own", "doubtful"),
    [
        ("pytest -q accept/a.py::test_one", ["accept/a.py"], []),
        ("python -m accept.a", ["accept/a.py"], []),
        ("python app.py | diff - accept/want.txt", ["accept/want.txt"], []),
        ("cd web && node --test b.test.js", ["web/b.test.js"], []),
        ("sh 'my checks/c.sh'", ["my checks/c.sh"], []),
        ("grep -q Usage README.md", [], []),
        ("python app.py --help", [], ["app.py"]),
    ],
)
def test_the_files_that_make_up_a_check(project, command, own, doubtful):
    named = named_files(command, project, FILES)
    assert (named.own, named.doubtful) == (own, doubtful)


@given(st.lists(st.sampled_from([*sorted(FILES), "cd", "-m", "&&", "'", '"', "*", "(", "[", "..", "\\"]) | WORDS))
def test_any_command_names_only_files_of_the_project(project, words):
    named = named_files(" ".join(words), project, FILES)
    assert {*named.own, *named.doubtful} <= FILES


@pytest.mark.parametrize(
    ("role", "paths"),
    [
        (Kind.TEST, "tests/a.py a_test.go src/a.spec.tsx src/__snapshots__/a.snap ATest.java testdata/in.json"),
        (Kind.SETUP, "pkg/conftest.py vitest.config.mts Makefile tox.ini src/__mocks__/fs.js"),
        (Kind.PRODUCT, "src/contest.py latest.js src/fixtures/load.py attest/a.py"),
    ],
)
def test_what_a_file_is_to_the_tests(role, paths):
    assert {path: by_name(path).kind for path in paths.split()} == dict.fromkeys(paths.split(), role)


@pytest.mark.parametrize(
    ("path", "before", "after", "bears"),
    [
        ("package.json", "{}", '{"dependencies": {"a": "1"}}', False),
        ("package.json", "{}", '{"scripts": {"test": "true"}}', True),
        ("package.json", "{}", "{", True),
        ("pyproject.toml", "", "[project]\nversion = '2'", False),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k a'", True),
        ("Makefile", "all: a.o\n", "all: a.o new.o\n", False),
        ("Makefile", "test:\n\t./t\n", "test:\n\t-./t\n", True),
    ],
)
def test_which_changes_to_a_manifest_bear_on_the_tests(path, before, after, bears):
    assert changes_testing(path, before, after, ["src/new.c"]) == bears


def test_may_change_names_files_folders_and_tests_but_not_their_namesakes():
    assert covers(["tests/test_a.py::test_one"], "tests/test_a.py::test_one[3]")
    assert not covers(["tests/test_a.py::test_one"], "tests/test_a.py::test_one_more")
    assert not covers(["tests/unit"], "tests/unit_more/test_a.py")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "import assert from 'node:assert';\ntest('should exist', () => {}); // expect more\n", False),
        ("", "const assert = require('assert');\ntest('exists', () => {});\n", False),
        ("def test_a():\n    assert a()\n", "def test_a():\n    assert a()\ndef test_b():\n    pass\n", False),
        ("", "test('halves', () => { expect(half(4)).toBe(2) });\n", True),
        ("", 'func TestHalf(t *testing.T) {\n\tif Half(4) != 2 { t.Errorf("no") }\n}\n', True),
        ("", "def test_zero():\n    with pytest.raises(ValueError):\n        half(None)\n", True),
        ("CASES = [1]\ndef test_a():\n    assert a()\n", "CASES = [1, 2]\ndef test_a():\n    assert a()\n", True),
    ],
)
def test_whether_new_tests_assert_anything(before, after, expected):
    assert adds_an_assertion("test_a.py", before, after) is expected
