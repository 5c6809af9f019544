"""Tests that lie inside the files of the code that they test."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.test_runners.registry import runner_for
from tests.support.library import PYTEST, TESTED, UNDER_REVIEW, library, outcome, under_runner

PROSE = st.sampled_from(["", "}", "{", "#[test]", "mod tests {", "é", "fn one() {"])
# For each function: what it returns, what its example expects, what its test expects, and a text that is no code.
FUNCTIONS = st.dictionaries(
    st.sampled_from(["one", "two", "three"]),
    st.tuples(st.integers(0, 3), st.none() | st.integers(0, 3), st.none() | st.integers(0, 3), PROSE),
    min_size=1,
)


def rust(functions):
    text = tests = ""
    for name, (value, example, test, prose) in sorted(functions.items()):
        if example is not None:
            text += f"/// ```\n/// assert_eq!(calc::{name}(), {example});\n/// ```\n"
        text += f'pub fn {name}() -> i32 {{\n    let _ = "{prose}"; // {prose}\n    {value}\n}}\n'
        if test is not None:
            tests += f"    #[test]\n    fn gives_{name}() {{\n        assert_eq!(super::{name}(), {test});\n    }}\n"
    return text + f"#[cfg(test)]\nmod tests {{\n{tests}}}\n" * bool(tests)


def nested_rust(functions):
    return f"pub mod inner {{\n{rust(functions)}}}\n"


def python(functions):
    text = ""
    for name, (value, example, _, prose) in sorted(functions.items()):
        docstring = "" if example is None else f'    """\n    >>> {name}()\n    {example}\n    """\n'
        text += f"def {name}():\n{docstring}    return {value}  # {prose}\n"
    return text


@pytest.mark.parametrize(("path", "source"), [("src/lib.rs", rust), ("src/lib.rs", nested_rust), ("calc.py", python)])
@given(code=FUNCTIONS, other=FUNCTIONS)
def test_one_versions_code_takes_anothers_tests_and_keeps_none_of_its_own(path, source, code, other):
    inline, other = runner_for(path).inline, {name: other.get(name, (0, None, None, "")) for name in code}
    expected = source({name: (value, *other[name][1:3], prose) for name, (value, _, _, prose) in code.items()})
    mixed = inline.with_tests_of(source(code), source(other))
    assert inline.tests_in(mixed).split() == inline.tests_in(expected).split()
    if path.endswith(".rs"):
        assert mixed.split() == expected.split()
    else:
        assert [each.body[-1].value.value for each in ast.parse(mixed).body] == [code[n][0] for n in sorted(code)]


def example(value):
    return (value, value, None, "")


PROJECTS = {
    "cargo": ("src/lib.rs", rust, "cargo test --offline"),
    "pytest": ("calc.py", python, f"{PYTEST} --doctest-modules calc.py"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROJECTS)
@pytest.mark.parametrize(("one", "expected"), [(1, TESTED), (111, UNDER_REVIEW)])
def test_an_example_in_the_documentation_is_a_test(provide, name, one, expected):
    path, source, command = PROJECTS[name]
    library(base=provide(name).setup({}) | {path: source({"one": example(1)})}, verify=command)
    status = under_runner({path: source({"one": example(one), "two": example(2)})}, most=1)
    assert outcome(status) == expected, status
    assert "two" in str(status["evidence"]["stories"][0]["tests"])
    assert all("one" in item["text"].partition("the new code")[2] for item in status["review"])
