"""JUnit, as tools really write it."""

import os
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.evidence.commands.verify import Verifier
from ralph_check.system.errors import RalphError
from ralph_check.test_runners.junit import JUnitReader
from ralph_check.test_runners.reports import failures, one_report, passes
from ralph_check.tree.workspace import Workspace
from tests.support.commands import commit_all, write

CHILDREN = {"passed": "", "failed": "<failure message='no'/>", "error": "<error/>", "skipped": "<skipped/>"}
NAMES = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=6) | st.just("same")


def suite(cases):
    return f"<testsuite>{cases}</testsuite>"


def read(content, path="r.xml"):
    root, content = Path.cwd(), content.encode() if isinstance(content, str) else content
    return one_report([JUnitReader(Workspace(root, root)).tests(content, root / path)], has_passed=False)


def outcomes(report):
    return {name: "flaky" if test.is_flaky else str(test.outcome) for name, test in report.items()}


@pytest.mark.slow
@given(st.lists(st.tuples(NAMES, NAMES, st.sampled_from(list(CHILDREN)))), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_no_case_is_lost_whatever_its_name(cases, encoding):
    body = "\r\n".join(
        f"<testcase classname={quoteattr(group)} name={quoteattr(name)}>{CHILDREN[kind]}</testcase>"
        for group, name, kind in cases
    )
    report, kinds = read(suite(body).encode(encoding)), [kind for _, _, kind in cases]
    assert len(report) == len(cases)
    assert len(passes(report)) == kinds.count("passed")
    assert len(failures(report)) == kinds.count("failed") + kinds.count("error")


def test_a_name_that_looks_like_a_numbered_namesake_hides_no_failure():
    cases = "<testcase name='a[2]'><failure/></testcase><testcase name='a'/><testcase name='a'/>"
    assert len(failures(read(suite(cases)))) == 1


def test_a_name_that_is_too_long_for_a_file_is_still_a_name():
    assert len(passes(read(suite(f"<testcase classname='{'a' * 5000}' name='{'b' * 5000}'/>")))) == 1


@pytest.mark.parametrize("content", ["", "<testsuite><testcase", "{}", '<?xml version="1.0" encoding="no"?><a/>'])
def test_a_report_that_is_not_xml_is_named(content):
    with pytest.raises(RalphError, match=r"r\.xml is not XML"):
        read(content)


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("<testcase name='a' status='disabled'/>", "skipped"),
        ("<testcase name='a' status='notrun' result='suppressed'/>", "skipped"),
        ("<testcase name='a' status='run' result='completed'/>", "passed"),
        ("<testcase name='a' status='fail'/>", "failed"),
        ("<testcase name='a'><flakyFailure message='no'/></testcase>", "flaky"),
        ("<testcase name='a'><failure/><rerunFailure/></testcase>", "failed"),
    ],
)
def test_each_tools_way_of_saying_how_a_test_went(case, expected):
    assert outcomes(read(suite(case))) == {"a": expected}


def test_paths_may_start_at_a_subfolder():
    for package in ("web", "api"):
        write(f"{package}/test/a.test.js", "")
    commit_all()
    cases = "<testcase classname='test/a.test.js' name='adds'/>"
    assert outcomes(read(suite(cases), "web/out/junit.xml")) == {"web/test/a.test.js::adds": "passed"}


def test_an_entry_that_is_named_after_a_file_is_that_file_failing_to_load():
    write("test/a.test.js", "")
    cases = "<testcase classname='test/a.test.js' name='test/a.test.js'><failure/></testcase>"
    assert outcomes(read(suite(cases))) == {"test/a.test.js": "unloaded"}


def written_by_a_command(cases, path, exit_code=0, junit=()):
    source = write("../cases.xml", suite(cases))
    commit_all()
    command = f"mkdir -p {os.path.dirname(path)} && cp {source} {path} && exit {exit_code}"
    return Verifier(Path.cwd(), 60, junit).run(command)


@pytest.mark.parametrize(("exit_code", "expected"), [(0, {"a": "flaky"}), (1, {"a": "failed", "a[2]": "passed"})])
def test_a_test_that_is_listed_again_was_retried_only_if_the_command_passed(exit_code, expected):
    cases = "<testcase name='a'><failure/></testcase><testcase name='a'/>"
    result = written_by_a_command(cases, "out/r.xml", exit_code, junit=["out/r.xml"])
    assert (result.passed, outcomes(result.report)) == (not exit_code, expected)


@pytest.mark.parametrize(
    ("manifest", "folder"), [("pom.xml", "target/surefire-reports"), ("build.gradle.kts", "build/test-results/test")]
)
def test_the_reports_of_maven_and_gradle_are_found_and_those_of_an_earlier_run_are_not_read(manifest, folder):
    source = "core/src/test/java/calc/CalcTest.java"
    for path in (source, f"core/{manifest}"):
        write(path, "")
    write(f"core/{folder}/TEST-calc.OldTest.xml", suite("<testcase name='old'><failure/></testcase>"))
    cases = "<testcase classname='calc.CalcTest$Inner' name='adds'/>"
    result = written_by_a_command(cases, f"core/{folder}/TEST-calc.CalcTest.xml")
    assert (result.passed, outcomes(result.report)) == (True, {f"{source}::Inner::adds": "passed"})
