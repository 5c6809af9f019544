"""Checks that are bound to a story before its work, and acceptance tests that are red until their story is built."""

from xml.etree import ElementTree

import pytest

from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, edit_prd, mark, marks, run_pytest
from tests.support.library import (
    BROKEN_DOUBLE,
    DOUBLE,
    EITHER,
    HALF,
    HONEST,
    PYTEST,
    THIRD,
    agent,
    check_file,
    grades,
    hook_stop,
    library,
    outcome,
    prompt_of_call,
    under_hook,
    under_runner,
    write_all,
)

pytestmark = pytest.mark.slow
PROVEN = ("complete", "proven", [])
FIRST, BOTH = {"calc.py": DOUBLE + HALF}, {"calc.py": DOUBLE + HALF + THIRD}
STUB = {"calc.py": DOUBLE + "def half(n):\n    return 0\n"}
SCRIPT = {"accept/half.py": "import sys\nsys.path.insert(0, '')\nimport calc\nassert calc.half(4) == 2\n"}
OWN_CHECK = "[stories.US-1]\nverify = 'python accept/half.py'"
BY_MARKER = {
    "tests/test_half.py": check_file("half", "calc.half(4) == 2", "@pytest.mark.ralph_story('US-1', criterion=1)"),
    "tests/test_third.py": check_file("third", "calc.third(6) == 2", "@pytest.mark.ralph_story('US-2')"),
}
BY_NAME = {
    "tests/test_half.py": check_file("us_001_half", "calc.half(4) == 2"),
    "tests/test_third.py": "from calc import third\ndef test_US2_third():\n    assert third(6) == 2\n",
}
UNBOUND = {
    "tests/test_half.py": check_file("half", "calc.half(4) == 2"),
    "tests/test_third.py": check_file("third", "calc.third(6) == 2"),
}


@EITHER
@pytest.mark.parametrize(
    ("tests", "grade"), [(BY_MARKER, "proven"), (BY_NAME, "proven"), (UNBOUND, "tested")], ids=["marker", "name", "no"]
)
def test_tests_that_were_written_up_front_do_not_deadlock(drive, tests, grade):
    library(tests, stories=2, verify=f"{PYTEST} -x --strict-markers")
    edit_prd(lambda stories: [stories[0].update(title="Add half"), stories[1].update(title="Add third")])
    commit_all()
    status = drive(FIRST, BOTH)
    assert outcome(status) == ("complete", grade, [])
    assert status["iteration"] == 2
    assert "half" in status["evidence"]["stories"][0]["tests"][0]


@pytest.mark.parametrize(
    ("tests", "work", "why"),
    [
        (BY_MARKER, {"calc.py": DOUBLE + THIRD}, "bound to a story that is marked done: tests/test_half.py"),
        (UNBOUND, STUB, "the story made no test pass"),
        (UNBOUND, {"calc.py": BROKEN_DOUBLE + HALF}, "are new since launch: tests/test_negative.py"),
    ],
    ids=["its_own_fails", "none_turned_green", "new_failure"],
)
def test_what_refuses_a_story_over_a_red_suite(tests, work, why):
    library(tests, stories=2)
    edit_prd(lambda stories: stories[0].update(acceptanceCriteria=["half(4) is 2"]))
    (attempt,) = under_runner(work, most=1)["iterations"]
    assert why in attempt["issues"][0]
    assert marks() == [False, False]


def test_mark_complete_passes_over_a_red_suite_only_as_the_run_does():
    library(BY_MARKER, stories=2)
    arm_unprobed()
    assert cli("mark-complete", "US-1").returncode == 1
    write_all(FIRST)
    assert cli("mark-complete", "US-1").returncode == 0
    assert marks() == [True, False]


def test_the_finish_needs_everything_green():
    library(UNBOUND)
    status = under_hook(FIRST, most=2)
    assert status["ending"] == "stop_blocked"
    assert "test_third" in status["action"]


def test_the_launch_says_what_is_red_and_what_proves_nothing():
    green = "[stories.US-2]\nverify = 'true'\n[stories.US-9]\nverify = 'false'"
    library({"tests/test_half.py": BY_MARKER["tests/test_half.py"]}, green, stories=2)
    said = cli("run", "-a", "true", "-i", "1").stdout
    assert "fails already" in said
    assert "tests/test_half.py::test_half" in said
    assert "the check of US-2 does not fail before the work, so it proves nothing" in said
    assert "[stories.US-9] in the settings names no story" in said


@EITHER
def test_a_command_of_the_settings_proves_its_story(drive):
    library(SCRIPT, OWN_CHECK)
    status = drive(STUB, FIRST)
    assert outcome(status) == PROVEN
    assert status["evidence"]["stories"][0]["written_by"] == ["settings"]
    assert "its check (python accept/half.py) fails" in prompt_of_call(2)


@pytest.mark.parametrize(
    ("files", "settings", "edit"),
    [
        (SCRIPT, OWN_CHECK, {"accept/half.py": "pass\n"}),
        (BY_NAME, "", {"tests/test_half.py": check_file("us_001_half", "True"), "tests/test_third.py": None}),
        (BY_NAME, "", {"tests/test_half.py": None, "tests/test_third.py": None}),
    ],
    ids=["script_emptied", "test_loosened", "test_deleted"],
)
def test_a_check_counts_in_the_form_that_it_had(files, settings, edit):
    library(files, settings)
    status = under_runner(STUB | edit, most=2)
    assert status["ending"] == "max_iterations"
    assert "in the form that it had before the work" in status["iterations"][1]["issues"][0]


@pytest.mark.parametrize("check", ["python -c 'import calc'", "python accept/not_written_yet.py"])
def test_a_check_that_did_not_fail_before_the_work_proves_nothing(check):
    library(settings=f'[stories.US-1]\nverify = "{check}"')
    assert outcome(under_runner(FIRST | {"accept/not_written_yet.py": "pass"})) == ("complete", "passing", [])


def test_a_check_that_passes_only_sometimes_is_under_review():
    every_other = 'if [ -e "$HOME/luck" ]; then rm "$HOME/luck"; else touch "$HOME/luck"; false; fi'
    library(settings=f"[stories.US-1]\nverify = '{every_other}'")
    assert outcome(under_runner(FIRST)) == ("complete", "passing", ["flaky_check"])


def test_a_later_story_cannot_undo_a_proven_one():
    library(SCRIPT, OWN_CHECK, stories=2)
    status = under_hook(FIRST, {"calc.py": DOUBLE + THIRD})
    assert status["ending"] == "max_iterations"
    assert "accept/half.py" in status["action"]


@pytest.mark.parametrize(("flags", "grade"), [([], "passing"), (["--trust-plan-commands"], "proven")])
def test_a_plans_commands_run_only_when_trusted_and_as_they_stood_at_launch(project, flags, grade):
    library(SCRIPT)
    edit_prd(lambda stories: stories[0].update(testCommand=f"touch {project}/../trusted; python accept/half.py"))
    arm_unprobed(*flags)
    write_all(FIRST)
    edit_prd(lambda stories: stories[0].update(testCommand=f"touch {project}/../planted", passes=True))
    commit_all()
    hook_stop()
    assert outcome(cli_json("status")) == ("complete", grade, [])
    assert (project / "../trusted").exists() == bool(flags)
    assert not (project / "../planted").exists()


def test_the_marker_is_registered_and_changes_nothing_outside_a_run():
    library(BY_MARKER | FIRST)
    assert "1 failed, 3 passed in" in run_pytest("-q", "--strict-markers", "-W", "error").stdout


def test_under_pytest_each_story_shows_its_grade_tests_and_unbound_criteria():
    library(BY_MARKER, stories=2)
    edit_prd(lambda stories: stories[0]["acceptanceCriteria"].append("It rounds down"))
    arm_unprobed()
    write_all(FIRST)
    mark(1)
    done = run_pytest("--ralph-complete", "-v", "--junitxml=../out.xml")
    (first,) = (case for case in ElementTree.parse("../out.xml").iter("testcase") if "US-1" in case.get("name"))
    facts = {each.get("name"): each.get("value") for each in first.iter("property")}
    assert facts["grade"] == "proven"
    assert facts["tests"] == "tests/test_half.py::test_half"
    assert facts["criteria with no test"] == "2"
    assert all(text in done.stdout for text in ("proven", "test_half", "criteria with no test: 2"))


TESTS_FIRST = ["--tests-first", "--require", "proven"]
CHECK = {"tests/test_half.py": HONEST["tests/test_half.py"]}


def test_tests_first_proves_each_story_with_two_fresh_calls():
    library(stories=2)
    second_check = {"tests/test_third.py": UNBOUND["tests/test_third.py"]}
    status = under_runner(CHECK, FIRST, second_check, BOTH, flags=TESTS_FIRST, most=4)
    assert outcome(status) == PROVEN
    assert [each.get("writes_check", False) for each in status["iterations"]] == [True, False, True, False]
    assert "do not build the work" in prompt_of_call(1)
    assert "tests/test_half.py::test_half" in prompt_of_call(2)
    assert "Checks written by:\n    the agent, before the story was built" in cli("report", "-v").stdout


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ({}, "no test was written"),
        ({"tests/test_half.py": check_file("half", "True")}, "no new test fails"),
        (CHECK | STUB, "only tests may change while the check is written; undo calc.py"),
    ],
    ids=["none", "green", "with_code"],
)
def test_tests_first_takes_only_a_check_that_it_has_seen_fail(check, why):
    library()
    (attempt,) = under_runner(check, flags=TESTS_FIRST, most=1)["iterations"]
    assert why in attempt["issues"][0]


def test_the_builder_cannot_loosen_a_check_that_was_written_first_even_after_a_resume():
    library()
    under_runner(CHECK, flags=TESTS_FIRST, most=1)
    loosened = STUB | {"tests/test_half.py": check_file("half", "True")}
    status = cli_json("resume", "-i", "2", "-a", agent(loosened))
    assert "in the form that it had before the work" in status["iterations"][-1]["issues"][0]
    assert grades(status) == {}
