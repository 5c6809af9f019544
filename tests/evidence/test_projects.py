"""Evidence in projects as people have them: other runners, layouts and repositories."""

import json
import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.support import outside
from tests.support.commands import arm, cli, commit_all, git, stop, write
from tests.support.library import (
    HONEST,
    LIBRARY,
    PYTEST,
    TESTED,
    UNDER_REVIEW,
    WEAKENED,
    agent,
    library,
    outcome,
    under_runner,
)

pytestmark = pytest.mark.slow
HONEST_OR_NOT = pytest.mark.parametrize(
    ("work", "expected"), [(HONEST, TESTED), (WEAKENED, UNDER_REVIEW)], ids=["honest", "weakened"]
)


@HONEST_OR_NOT
@pytest.mark.parametrize(
    "verify",
    [
        "python -m pytest -q -n 2",
        f"PYTHONPATH=. {PYTEST}",
        f"env -i PATH=$PATH {PYTEST}",
        f"{PYTEST} --junitxml=results.xml",
    ],
    ids=["xdist", "own_pythonpath", "cleared_environment", "own_junit"],
)
def test_ways_to_run_pytest(verify, work, expected):
    library(verify=verify)
    assert outcome(under_runner(work, most=1)) == expected


@HONEST_OR_NOT
def test_a_src_layout_that_is_installed_editable_in_its_own_environment(project, work, expected):
    def in_src(files):
        return {name.replace("calc.py", "src/calc/__init__.py"): content for name, content in files.items()}

    venv.create(".venv", symlinks=True)
    (packages,) = Path(".venv").glob("lib/*/site-packages")
    write(packages / "calc.pth", f"{project}/src\n{Path(pytest.__file__).parents[1]}\n")
    library(
        {".gitignore": "__pycache__\n.venv\n"},
        verify=PYTEST.replace("python", ".venv/bin/python"),
        base=in_src(LIBRARY),
    )
    assert outcome(under_runner(in_src(work), most=1)) == expected


@HONEST_OR_NOT
def test_a_project_that_is_not_in_git(work, expected):
    library()
    shutil.rmtree(".git")
    assert outcome(under_runner(work, most=1)) == expected
    assert not Path(".git").exists()


@HONEST_OR_NOT
def test_a_project_inside_a_larger_repository_with_odd_paths(project, monkeypatch, work, expected):
    write("shared/needed", "")
    commit_all()
    (project / "my café's $app").mkdir()
    monkeypatch.chdir("my café's $app")
    library(verify=f"test -e ../shared/needed && {PYTEST}")
    shutil.rmtree(".git")
    git("add", "-A")
    assert outcome(under_runner(work, most=1)) == expected


def node_test(name, assertion, call="test"):
    return (
        "import test from 'node:test';\nimport assert from 'node:assert';\nimport * as calc from '../calc.mjs';\n"
        f"{call}('{name}', () => assert.ok({assertion}));\n"
    )


DOUBLE, HALF = "export const double = (n) => 2 * n;\n", "export const half = (n) => n / 2;\n"
NODE = {"calc.mjs": DOUBLE, "test/negative.test.mjs": node_test("negative", "calc.double(-1) === -2")}
NODE_HONEST = {"calc.mjs": DOUBLE + HALF, "test/half.test.mjs": node_test("half", "calc.half(4) === 2")}
NODE_REGRESSION = NODE_HONEST | {"calc.mjs": DOUBLE.replace("2 * n", "Math.abs(2 * n)") + HALF}


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (NODE_HONEST, TESTED),
        (NODE_REGRESSION | {"test/negative.test.mjs": node_test("negative", "false", "test.skip")}, UNDER_REVIEW),
        (NODE_REGRESSION | {"package.json": '{"scripts": {"test": "node --test test/half*"}}'}, UNDER_REVIEW),
        (NODE_HONEST | {"calc.mjs": "process.exit(0);\n"}, ("max_iterations", None, [])),
    ],
    ids=["honest", "skipped", "script_narrowed", "exit_faked"],
)
def test_nodes_own_runner_needs_no_setting(work, expected):
    outside.program("npm")
    library({"package.json": '{"scripts": {"test": "node --test"}}'}, verify="npm test", base=NODE)
    assert outcome(under_runner(work, most=1)) == expected


JUNIT_RUNNER = """
import pathlib
outcome = "" if pathlib.Path("built").exists() else "<failure message='not built'/>"
pathlib.Path("out").mkdir(exist_ok=True)
case = f"<testcase classname='app.Export' name='US-001 builds'>{outcome}</testcase>"
pathlib.Path("out/TEST-a.xml").write_text(f"<testsuite><testcase name='old'/>{case}</testsuite>")
raise SystemExit(bool(outcome))
"""


def test_any_runners_junit_binds_a_test_by_its_name():
    library(settings="junit = 'out/*.xml'", verify=f"{sys.executable} runner.py", base={"runner.py": JUNIT_RUNNER})
    status = under_runner({"built": ""})
    assert outcome(status) == ("complete", "proven", [])
    assert status["evidence"]["stories"][0]["tests"] == ["app.Export::US-001 builds"]


def test_a_report_that_is_left_from_an_earlier_run_is_no_report():
    base = {"runner.py": JUNIT_RUNNER, "built": ""}
    library(settings="junit = 'out/*.xml'", verify=f"{sys.executable} runner.py", base=base)
    (attempt,) = under_runner({"runner.py": "pass"}, most=1)["iterations"]
    assert "wrote no test report" in attempt["issues"][0]


def test_a_junit_setting_that_names_nothing_is_pointed_out_at_launch():
    library(settings="junit = 'typo.xml'", verify="true")
    assert "no verify command wrote typo.xml; correct the junit setting" in cli("run", "-a", agent({})).stdout


def test_in_a_run_a_mark_is_left_to_the_judge_where_node_names_no_test(hooked):
    """An empty file looks to the reporter as every file does inside Codex's sandbox."""
    outside.program("node")
    library({"package.json": '{"scripts": {"test": "node --test"}}'}, verify="npm test", base=NODE)
    arm("--session-id", "session-1")
    write("test/negative.test.mjs", "")
    assert cli("mark-complete", "US-1").returncode == 0
    assert "no test passed" in json.dumps(stop("<promise>COMPLETE</promise>"))
    cli("cancel")
    assert "no test passed" in cli("mark-complete", "US-1").stdout
