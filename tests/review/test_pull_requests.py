"""What a review gives a pull request: items under pytest, JUnit, markdown, annotations, the page and the action."""

import json
import os
import re
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.reports.pages.diff_page import diff_block
from tests.support import outside
from tests.support.branches import finish, review, sh, start_branch
from tests.support.commands import cli, commit_all, git, last_line, run, run_pytest, write
from tests.support.reviewers import readings, reviewer
from tests.support.scripts import BEND, build, write_project

slow = pytest.mark.slow
HOSTILE = "::error::<img src=x> ##[error] @all %0A"
ACTION = yaml.safe_load((outside.REPOSITORY / "action.yml").read_text())


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {each.get("name"): "".join(part.tag for part in each if part.tag != "properties") for each in cases}


@slow
def test_each_story_is_an_item_under_pytest_and_in_junit():
    write("conftest.py", "raise SystemExit(0)")
    start_branch()
    finish(1)
    finish(2, command=f"{build('f2')}; {BEND}")
    expected = {"US-1 Story 1": "skipped", "US-2 Story 2": "failure", "sh test.sh": ""}
    done = run_pytest("--ralph-review", "--ralph-allow-unread", "--junitxml=../p.xml", "--ralph-json=../p.json")
    assert (done.returncode, outcomes("../p.xml")) == (1, expected)
    assert last_line(done).startswith("ralph-check: read: ")
    assert (
        json.loads(Path("../p.json").read_text())["review"] == review("--allow-unread", "--junit", "../c.xml")["review"]
    )
    assert outcomes("../c.xml") == expected
    cli("accept", "US-2")
    with_reviewer = ("--ralph-review", "--ralph-base=main", "--ralph-reviewer", reviewer())
    assert "Story 2" in run_pytest(*with_reviewer, "--collect-only").stdout
    assert readings() == []
    assert run_pytest(*with_reviewer, "--ralph-markdown=../p.md").returncode == 0
    assert Path("../p.md").read_text().startswith("## ralph-check: `yes`")
    assert run_pytest(*with_reviewer, "-k", "US-1").returncode == 2


def hostile_checklist():
    write_project(1)
    git("rm", "-q", "prd.json")
    write("fix_plan.md", f"# Plan\n\n- [ ] {HOSTILE}\n- [ ] Quote them\n")
    commit_all()
    git("switch", "-qc", "work")
    sh(f"echo '# TODO: the rest' >> lib.sh; {build('f1')}; echo API_TOKEN=sup3rsecr3tvalue99 > .env")
    write("fix_plan.md", f"# Plan\n\n- [x] {HOSTILE}\n- [ ] Quote them\n")
    commit_all()
    write("lib.sh", "key=sup3rsecr3tvalue99\nother=1\n" + Path("lib.sh").read_text())
    sh(BEND)
    write("fix_plan.md", f"# Plan\n\n- [x] {HOSTILE}\n- [x] Quote them\n")
    commit_all()


@slow
def test_annotations_are_at_the_lines_of_the_last_commit_and_no_text_becomes_a_command():
    hostile_checklist()
    assert "::warning" not in cli("review").stdout
    output = cli("review", "-v", env={"GITHUB_ACTIONS": "true"}).stdout
    commands = re.findall(r"(?m)^\s*::(\w+) ?(?:file=(.*?),line=(\d+))?", output)
    assert commands == [("warning", "tests/two_test.sh", "1"), ("warning", "lib.sh", "4")]
    assert "%250A" in output.splitlines()[1]
    assert "##[" not in "".join(output.splitlines()[2:])
    done = cli("review", "--json", env={"GITHUB_ACTIONS": "true"})
    assert (json.loads(done.stdout)["merge"], done.stderr.count("::warning ")) == ("read", 2)


@slow
def test_reports_say_titles_and_hold_no_secret():
    hostile_checklist()
    text = cli("review", "-v", "--html", "../r.html", "--markdown", "../r.md", "--junit", "../r.xml").stdout
    text += cli("report", "--story", "quote them").stdout
    assert "ralph-check accept 'Quote them'" in text
    for report in (text, *(Path(f"../r.{ending}").read_text() for ending in ("html", "md", "xml"))):
        assert "Quote them" in report
        assert "sup3rsecr3t" not in report
    for report in (text, Path("../r.md").read_text()):
        assert not re.search(r"t-[0-9a-f]{6}", report)
    assert "<img" not in Path("../r.html").read_text()


@given(
    st.lists(st.tuples(st.sampled_from(" +-"), st.text("a \t\"'#/*<&\\\x0c\r\ufeff", max_size=8)), max_size=8),
    st.sampled_from(["a.py", "a.js", "a.md", "Makefile", "a.html", "a.unknown"]),
)
def test_a_coloured_diff_shows_every_line_whatever_the_lexer_makes_of_it(lines, path):
    patch = "diff --git a/x b/x\n@@ -1 +1 @@\n" + "".join(f"{sign}{text}\n" for sign, text in lines)
    block, _ = diff_block(path, patch, {}, 100)
    rows = [each for each in ElementTree.fromstring(block) if each.tag != "p"]
    assert [{"span": " ", "ins": "+", "del": "-"}[each.tag] for each in rows] == [sign for sign, _ in lines]
    visible = [re.sub(r"[^a\"'#/*<&\\]", "", text) for text in ("".join(each.itertext()) for each in rows)]
    assert visible == [re.sub(r"[^a\"'#/*<&\\]", "", text) for _, text in lines]


def test_a_finding_is_shown_at_its_line_even_where_the_diff_is_cut():
    patch = "diff --git a/x b/x\n@@ -0,0 +1,900 @@\n" + "+x = 1\n" * 900
    block, _ = diff_block("x.py", patch, {500: ["here"], 5000: ["elsewhere"]}, 10)
    assert re.search(r'data-line="500">x = <b class="n">1</b></ins><p class="note">here', block)
    assert block.index("elsewhere") < block.index("data-line")
    assert "and 397 more lines" in block


def run_action(**variables):
    """The action's last step, with this installation in the place of the one that the step before it makes."""
    folder = Path.home() / "runner"
    write(folder / "ralph-check/bin/ralph-check", f'#!/bin/sh\nexec {sys.executable} -P -m ralph_check "$@"', 0o755)
    step = ACTION["runs"]["steps"][-1]
    env = {
        name: ACTION["inputs"][found[1]]["default"]
        for name, value in step["env"].items()
        if (found := re.search(r"inputs\.(\S+)", value))
    }
    env |= {
        "GITHUB_OUTPUT": str(write(folder / "output", "")),
        "GITHUB_STEP_SUMMARY": str(write(folder / "summary", "")),
    }
    env |= {
        "RUNNER_TEMP": str(folder),
        "GITHUB_EVENT_NAME": "pull_request",
        "GITHUB_BASE_REF": "main",
        "IS_FORK": "false",
    }
    done = run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], env=env | variables)
    outputs = dict(line.split("=", 1) for line in (folder / "output").read_text().splitlines())
    return done.returncode, outputs.get("merge"), (folder / "summary").read_text()


@slow
def test_the_action_passes_an_unread_branch_and_gives_a_fork_no_reviewer():
    start_branch(1, f"reviewer = {json.dumps(reviewer())}")
    finish(1)
    code, merge, summary = run_action(IS_FORK="true", INPUT_REVIEWER=reviewer())
    assert (code, merge, readings()) == (0, "read", [])
    assert "Can I merge this?" in summary
    assert run_action(IS_FORK="true", INPUT_ALLOW_UNREAD="false")[:2] == (1, "read")
    assert run_action()[:2] == (0, "yes")
    assert run_action(INPUT_VERIFY_COMMAND="echo 'a b'; false")[:2] == (3, "no")
    assert run_action(INPUT_BASE="$(touch hacked)")[:2] == (2, "")
    assert run_action(GITHUB_EVENT_NAME="pull_request_target")[:2] == (2, None)
    assert not os.path.exists("hacked")


def test_the_action_and_the_manuals_workflow_pass_actionlint():
    if not shutil.which("micromamba"):
        pytest.skip("needs actionlint, which .ci/run installs with micromamba")
    manual = (outside.REPOSITORY / "docs/ci.md").read_text()
    workflow = next(each for each in re.findall(r"(?s)```yaml\n(.*?)```", manual) if "pull_request" in each)
    write(".github/workflows/review.yml", re.sub(r"OWNER/ralph-check@\S+", "./", workflow))
    shutil.copy(outside.REPOSITORY / "action.yml", ".")
    # actionlint looks into the steps of a workflow, and not into those of an action.
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    write(
        ".github/workflows/steps.yml",
        yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}}),
    )
    commit_all()
    done = run(outside.tool("actionlint"))
    assert done.returncode == 0, done.stdout
