"""What fails before any work: commands that cannot work, and tests that are red for reasons of their own."""

from pathlib import Path

import pytest

from ralph_check.evidence.commands.failures import failures_of
from ralph_check.evidence.commands.unworkable import unworkable
from ralph_check.evidence.commands.verify import Verifier
from ralph_check.model.results import Verification
from ralph_check.plans.model import PENDING, Story
from tests.support import outside
from tests.support.agents import BUILD, run, story_log
from tests.support.commands import STATE, cli, cli_json, commit_all, edit_prd, write, write_prd
from tests.support.languages import add_to_path
from tests.support.library import (
    EITHER,
    HONEST,
    PYTEST,
    REGRESSION,
    check_file,
    library,
    prompt_of_call,
    under_runner,
    write_all,
)

OLD_RED = {"tests/test_browser.py": check_file("browser", "open('chrome')")}
README = {"README.md": "A calculator.\n"}


def refusal(command, title="Add tips, so that pytest and npm test pass", timeout=60):
    verifier = Verifier(Path.cwd(), timeout)
    return unworkable(verifier.run(command), verifier, [Story("1", "1", 1, title, PENDING)])


@pytest.mark.parametrize(
    ("command", "files", "said"),
    [
        ("no-such-tool -q", {}, "no-such-tool"),
        ("sh all.sh", {"all.sh": "no-such-tool"}, "no-such-tool"),
        ("sh check.sh", {}, "check.sh"),
        ("./check.sh", {"check.sh": "true"}, "Permission denied"),
        ("python -m no_such_runner", {}, "No module named no_such_runner"),
        (f"{PYTEST} --no-such-option", {}, "--no-such-option"),
        (PYTEST, {"conftest.py": "import not_installed"}, "not_installed"),
        (f"{PYTEST} test", {"calc.py": ""}, "not found: test"),
        ("make check", {"Makefile": "all:\n", "calc.py": ""}, "No rule to make target"),
    ],
)
def test_a_command_that_cannot_work_is_known_and_its_output_is_given(command, files, said):
    write_all(files)
    assert said in str(refusal(command))


@pytest.mark.slow
@pytest.mark.parametrize(("scripts", "said"), [({}, "Missing script"), ({"test": "vitest run"}, "vitest")])
def test_so_is_a_package_script(monkeypatch, scripts, said):
    for name in ("node", "npm"):
        add_to_path(outside.tool(name), monkeypatch)
    write("package.json", {"scripts": scripts})
    assert said in str(refusal("npm test"))


def test_so_is_a_command_that_outlasts_its_limit():
    assert "raise verify_timeout" in str(refusal("sleep 20", timeout=0.2))


@pytest.mark.parametrize(
    ("command", "files", "title"),
    [
        ("test -f built", {}, "Build it"),
        ("test $(wc -l < count) = 3", {}, "Count to three"),
        (PYTEST, {}, "Add tips"),
        (f"{PYTEST} tests", {}, "Add tips"),
        (PYTEST, {"test_tips.py": "import tips"}, "Add tips"),
        ("sh accept.sh", {"accept.sh": "./greet"}, "Greet people"),
        ("sh check.sh", {}, "Write check.sh"),
        ("no-such-tool", {}, "Set up the project"),
        ("no-such-tool", {}, "Install no-such-tool"),
    ],
)
def test_a_command_that_the_work_will_make_pass_is_let_be(command, files, title):
    write_all(files)
    assert refusal(command, title) is None


@pytest.mark.slow
def test_no_agent_is_called_and_no_loop_is_armed_until_it_is_mended():
    write_prd(1)
    write("ralph-check.toml", "verify = 'sh check.sh'")
    commit_all()
    refused = cli_json("arm", "--yes", "--allow-unsafe-hook")
    assert refused["verdict"] == "not_ready"
    assert not Path(STATE).exists()
    stopped = run(BUILD)
    assert stopped["ending"] == "stop_error"
    assert "cannot work" in stopped["action"]
    assert not Path("US-1.txt").exists()
    write("check.sh", "true")
    assert cli_json("resume")["ending"] == "complete"


@pytest.mark.slow
@EITHER
def test_an_old_red_test_holds_no_story_up_and_the_run_ends_by_naming_it(drive):
    library(OLD_RED, stories=2)
    document = drive(README, HONEST, {"notes.md": "No browser here."}, most=10)
    assert document["ending"] == "stop_blocked"
    assert document["iteration"] == 3
    assert "have failed since launch: tests/test_browser.py::test_browser" in document["action"]
    assert document["merge"] == "no"
    assert "hold up only the finish unless it is about them: tests/test_browser.py" in prompt_of_call(2)
    assert "leave them as they are" in prompt_of_call(3)
    assert [each["grade"] for each in document["evidence"]["stories"]] == ["passing", "tested"]


@pytest.mark.slow
def test_the_agent_gets_a_try_at_it_which_is_called_a_repair():
    library(OLD_RED)
    assert under_runner(README, {"chrome": "here"})["ending"] == "complete"
    assert "iteration 2: repair passed" in cli("status").stdout
    assert "iteration 2, repair: passed" in Path("progress.txt").read_text()


@pytest.mark.slow
def test_it_is_no_cover_for_a_new_failure():
    library(OLD_RED)
    assert story_log(under_runner(REGRESSION, most=1)) == [("US-1", False)]


@pytest.mark.slow
def test_it_holds_up_the_story_that_it_is_named_after():
    library(OLD_RED)
    edit_prd(lambda stories: stories[0].update(title="Open the browser"))
    assert "named after it" in under_runner(README, most=1)["iterations"][0]["issues"][0]


@pytest.mark.parametrize(("more", "accepted"), [("echo ok tips", True), ("echo FAIL tips", False)])
def test_a_command_with_no_report_is_known_by_its_words(more, accepted):
    write_prd(1)
    write("all.sh", 'echo "FAIL browser, after $$ ms"; . ./more.sh; exit 1')
    write("more.sh", "")
    commit_all()
    document = run(f"echo '{more}' > more.sh; {BUILD}", "--verify-command", "sh all.sh", "-i", "1")
    assert story_log(document) == [("US-1", accepted)]
    assert ("since launch: FAIL browser" in document["action"]) == accepted


def test_where_it_names_nothing_the_report_says_that_it_failed_at_launch():
    write_prd(1)
    run(BUILD, "--verify-command", "echo FAILED; false", "-i", "1")
    assert "it failed at launch too" in cli("report").stdout


def named(output):
    return [test.id for test in failures_of(Verification("c", False, "exited 1", output, exit_code=1))]


def test_words_are_the_same_failure_whatever_the_line_and_time_but_not_whatever_the_count():
    assert named("a.ts:3:1 error TS2304: x\n12 examples, 1 failure in 0.3 s") == named(
        "a.ts:9:5 error TS2304: x\n14 examples, 1 failure in 1.25 s"
    )
    assert named("Found 2 errors.") != named("Found 3 errors.")
    assert named("FAIL tips") != named("FAIL tips\nFAIL tips")
    assert named("make: *** [Makefile:2: test] Error 1\nSome tests failed\nAssertionError") == []
