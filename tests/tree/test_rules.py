import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.tree.globs import covers, find, first_match, literal
from ralph_check.tree.rules import FileRules, Kind
from tests.support.commands import write

NAMES = st.text("ab.*?[]{},! é", min_size=1, max_size=4).filter(lambda name: name not in (".", ".."))
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
FILES = ["a.x", "b.x", "a.y", ".a.x", "a/a.x", "a/b/a.y", "b/a/b.x", ".b/a.x"]
PARTS = st.sampled_from(["a", "b", "*", "**", "?", "[ab]", "[!a]", "{a,b}", "*.x", "a.?", "*.{x,y}", ".*"])


@given(PATHS, PATHS)
def test_a_literal_pattern_matches_its_own_path_and_no_other(path, other):
    assert first_match([literal(path)], path)
    assert bool(first_match([literal(path)], other)) == (path == other)


@given(st.lists(PARTS, min_size=1, max_size=3).map("/".join))
def test_the_files_that_are_found_are_those_that_match(project, pattern):
    for name in FILES:
        write(name, "")
    found = {str(path.relative_to(project)) for path in find(project, [pattern])}
    assert found == {name for name in FILES if first_match([pattern], name)}


def test_a_star_stays_within_one_name_and_a_folder_covers_all_beneath_it():
    assert not covers(["*.snap"], "tests/a.snap")
    assert covers(["**/*.snap"], "tests/a.snap")
    assert covers(["tests/*"], "tests/unit/test_a.py::test_one")
    assert covers(["tests/test_*.py"], "tests/test_a.py::test_one[a/b]")


@pytest.mark.parametrize(
    ("rules", "path", "kind"),
    [
        ({}, "progress.txt", Kind.BOOKKEEPING),
        ({}, "progress.md", Kind.PRODUCT),
        ({}, "docs/widgets/progress.md", Kind.PRODUCT),
        ({}, "tests/data/progress.txt", Kind.TEST),
        ({"progress": "specs/001/notes.md"}, "specs/001/notes.md", Kind.BOOKKEEPING),
        ({"progress": "test_shop.py"}, "test_shop.py", Kind.TEST),
        ({"progress": "shop.py"}, "shop.py", Kind.PRODUCT),
        ({"progress": "tests/expected.json"}, "tests/expected.json", Kind.TEST),
        ({"plan": ["tasks/a[1].md"]}, "tasks/a[1].md", Kind.BOOKKEEPING),
        ({"plan": [".chief/prd.json"]}, ".chief/progress.md", Kind.BOOKKEEPING),
        ({"junit": ["*.xml"]}, "report.xml", Kind.OUTPUT),
        ({"junit": ["*.xml"]}, "data/prices.xml", Kind.PRODUCT),
        ({"junit": ["*.xml"]}, "phpunit.xml", Kind.SETUP),
        ({"junit": ["**/*"]}, "tests/cases.xml", Kind.TEST),
        ({"outputs": {"tests/expected.json"}}, "tests/expected.json", Kind.TEST),
        ({"outputs": {"app.bin"}}, "app.bin", Kind.OUTPUT),
        ({}, ".github/workflows/tests.yml", Kind.PRODUCT),
        ({}, ".github/workflows/test-release.yaml", Kind.PRODUCT),
    ],
)
def test_what_a_file_is(rules, path, kind):
    assert FileRules(Path.cwd(), **rules).classify(path).kind is kind


def test_a_ruling_names_the_rule_that_decided_it():
    rule = FileRules(Path.cwd()).classify("pkg/conftest.py").rule
    assert re.search(r"\bconftest\b", rule)
    assert first_match([rule], "pkg/conftest.py")
