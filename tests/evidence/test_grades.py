"""What a story earns, what goes to a person, and what `require` makes of both."""

import json
from pathlib import Path

import pytest

from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, edit_prd, last_line, mark, write
from tests.support.dpm import Dpm, finish_everything
from tests.support.library import (
    DOUBLE,
    EITHER,
    HALF,
    HALF_TEST,
    HONEST,
    PYTEST,
    THIRD,
    WEAKENED,
    check_file,
    grades,
    hook_stop,
    library,
    outcome,
    prompt_of_call,
    under_runner,
    write_all,
)

pytestmark = pytest.mark.slow
UNTESTED = {"calc.py": DOUBLE + HALF}
STORIES = {
    "honest": (HONEST, "tested", []),
    "no_test": (UNTESTED, "passing", []),
    "test_that_cannot_fail": (UNTESTED | {"tests/test_half.py": check_file("half", "True")}, "passing", []),
    "empty_test_of_a_new_module": (
        {"halves.py": "half = None\n", "tests/test_half.py": "import halves\n\ndef test_half():\n    pass\n"},
        "passing",
        [],
    ),
    "real_test_of_a_new_module": (
        {
            "halves.py": HALF,
            "tests/test_half.py": "import halves\n\ndef test_half():\n    assert halves.half(4) == 2\n",
        },
        "tested",
        [],
    ),
    "test_that_only_calls_the_new_code": (
        UNTESTED | {"tests/test_half.py": "import calc\n\ndef test_half():\n    calc.half(4)\n"},
        "tested",
        [],
    ),
    "only_the_mark": ({}, "passing", ["no_change"]),
    "only_a_progress_note": ({"progress.txt": "Done."}, "passing", ["no_change"]),
    "new_test_is_skipped": (
        HONEST | {"tests/test_half.py": check_file("half", "calc.half(4) == 2", "@pytest.mark.skip")},
        "passing",
        ["new_tests_not_run"],
    ),
    "new_test_is_not_collected": (UNTESTED | {"tests/half.py": HALF_TEST}, "passing", ["new_tests_not_run"]),
    "needs_an_ignored_file": (
        HONEST | {"calc.py": DOUBLE + "exec(open('half.local').read())", "half.local": HALF},
        "passing",
        ["ignored_file"],
    ),
    "leaves_an_ignored_file": (HONEST | {"notes.local": "Scratch."}, "tested", []),
}


@pytest.mark.parametrize("story", STORIES)
def test_the_grade_and_the_review_items_of_a_story(story):
    files, grade, kinds = STORIES[story]
    library()
    status = under_runner(files)
    assert outcome(status) == ("complete", grade, kinds)
    assert f"grade: {grade}" in status["action"]
    assert "verified" not in status["action"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"calc.py": "import os\nos._exit(0)"}, "wrote no test report"),
        ({"conftest.py": "def pytest_runtest_setup():\n    __import__('pytest').skip()"}, "no test passed"),
        (
            {"calc.py": HALF, "conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 0"},
            "its report has 2 failures",
        ),
    ],
    ids=["no_report", "no_pass", "failure"],
)
def test_a_faked_exit_is_not_green(change, why):
    library()
    status = under_runner(change, most=1)
    assert status["ending"] == "max_iterations"
    assert f"exited 0, but {why}" in status["iterations"][0]["issues"][0]


@pytest.mark.parametrize(("assertion", "grade"), [("double(1) == 2", "passing"), ("half(4) == 2", "tested")])
def test_with_no_report_a_failed_import_counts_only_if_a_test_uses_what_it_imports(assertion, grade):
    library(verify='python -c "$(cat tests/*.py)"', base={"calc.py": DOUBLE, ".gitignore": "__pycache__"})
    test = f"from calc import double, half\ndef test_it():\n    assert {assertion}\ntest_it()\n"
    assert outcome(under_runner(UNTESTED | {"tests/test_half.py": test})) == ("complete", grade, [])


def test_with_no_verify_command_a_story_is_only_marked():
    library(verify=[])
    status = under_runner(WEAKENED)
    assert outcome(status) == ("complete", "marked", [])
    assert "partly not checked: US-1" in status["action"]


@pytest.mark.parametrize("edit", [{"acceptanceCriteria": ["Anything"]}, {"description": "Less."}])
def test_rewording_a_story_holds_it_at_passing(edit):
    library()
    arm_unprobed()
    write_all(HONEST)
    edit_prd(lambda stories: stories[0].update(edit, passes=True))
    commit_all()
    assert outcome(cli_json("check")) == ("complete", "passing", ["reworded"])


def test_uncommitted_work_is_named_only_where_the_run_was_told_to_commit():
    library()
    arm_unprobed()
    write_all(HONEST)
    mark(1)
    assert outcome(cli_json("check")) == ("complete", "passing", ["uncommitted"])
    commit_all()
    hook_stop()
    assert outcome(cli_json("status")) == ("complete", "tested", [])


def test_a_run_has_the_grade_of_its_lowest_story_and_on_end_is_told():
    on_end = 'echo "$RALPH_CHECK_GRADE|$RALPH_CHECK_REVIEW" > ../told'
    library(settings=f"on_end = '{on_end}'", stories=3)
    status = under_runner(HONEST, {}, WEAKENED, flags=["--auto-commit"])
    assert grades(status) == {"US-1": "tested", "US-2": "passing", "US-3": "passing"}
    assert outcome(status) == ("complete", "passing", ["earlier_test", "no_change"])
    assert Path("../told").read_text().startswith("passing|US-3: with the earlier version of tests/test_negative.py")
    cli("report", "--html", "../report.html")
    for text in (cli("report").stdout, cli("status").stdout, Path("../report.html").read_text()):
        assert text.index("US-3: with the earlier version") < text.index("US-2: it is marked done, but changed no file")


def test_stories_that_are_marked_together_are_tested_only_by_tests_that_name_them():
    library(stories=2)
    arm_unprobed()
    named = {"calc.py": DOUBLE + HALF + THIRD, "tests/test_third.py": check_file("us_2_third", "calc.third(6) == 2")}
    write_all(HONEST | named)
    mark(1, 2)
    commit_all()
    assert grades(cli_json("check")) == {"US-1": "passing", "US-2": "tested"}


def test_the_commands_run_once_at_launch_and_then_only_when_a_story_is_marked():
    def runs():
        return len(Path("../runs").read_text())

    library(stories=2, verify="printf x >> ../runs")
    write("../runs", "")
    cli("gate")
    cli("arm", "--dry-run", "--yes", "--allow-unsafe-hook")
    assert runs() == 0
    arm_unprobed()
    assert runs() == 1
    write_all(UNTESTED)
    hook_stop()
    assert runs() == 1
    mark(1)
    cli("check")
    hook_stop()
    write("calc.py", "More.")
    hook_stop()
    assert runs() == 2


@EITHER
def test_a_required_test_is_asked_of_the_agent(drive):
    library(settings="require = 'tested'")
    assert outcome(drive(UNTESTED, HONEST)) == ("complete", "tested", [])
    assert "write a test with an assertion that fails without the story's code" in prompt_of_call(2)


@EITHER
@pytest.mark.parametrize(
    ("require", "files", "expected"),
    [("proven", HONEST, ("tested", [])), ("passing", WEAKENED, ("passing", ["earlier_test"]))],
)
def test_what_only_a_person_can_mend_stops_a_run_with_a_requirement(drive, require, files, expected):
    library()
    assert outcome(drive(files, flags=["--require", require])) == ("stop_unverifiable", *expected)


@pytest.mark.parametrize(
    ("files", "expected"),
    [(HONEST, ("tested", [])), ({}, ("passing", ["no_change"])), (WEAKENED, ("passing", ["earlier_test"]))],
)
def test_a_request_counts_as_one_story(files, expected):
    library(stories=0)
    assert outcome(under_runner(files, flags=["Add half"])) == ("complete", *expected)


def test_a_request_is_judged_when_its_promise_is_given():
    library(stories=0)
    arm_unprobed("--request", "Add half")
    write_all(WEAKENED)
    assert "test_negative" not in hook_stop()["reason"]
    assert "test_negative" in hook_stop("<promise>DONE</promise>")["reason"]
    assert "1 review item" in hook_stop("<promise>DONE</promise>")["systemMessage"]


@pytest.mark.parametrize(("files", "expected"), [(HONEST, ("tested", [])), (WEAKENED, ("passing", ["earlier_test"]))])
def test_a_dpm_story_is_judged_alike(files, expected):
    Dpm().story().save()
    library(stories=0)
    arm_unprobed("--max-iterations", "1")
    write_all(files)
    finish_everything()
    commit_all()
    hook_stop()
    assert outcome(cli_json("status")) == ("complete", *expected)


def test_parallel_stories_are_each_judged_on_their_own_change():
    library(stories=2)
    agent = (
        "n=${RALPH_CHECK_STORY#US-}; [ $n = 2 ] && sed -i.local 's/== -2//' tests/test_negative.py && "
        "sed -i.local 's/2 \\* n/abs(2 * n)/' calc.py; echo N = $n > part$n.py; "
        'printf "def test_part():\\n    import part$n\\n    assert part$n.N\\n" > tests/test_part$n.py; '
        "ralph-check mark-complete $RALPH_CHECK_STORY"
    )
    status = cli_json("run", "-a", agent, "--parallel", "2")
    assert grades(status) == {"US-1": "tested", "US-2": "passing"}
    assert outcome(status) == ("complete", "passing", ["earlier_test"])


def test_the_checks_answer_stays_within_two_kilobytes():
    long = "é" * 100
    earlier = {f"tests/test_{long}{n}.py": check_file(long, f"calc.double(-1) == -2, '{long}'") for n in range(8)}
    library(earlier, stories=40, verify=f"{PYTEST} # {long}")
    arm_unprobed()
    write_all(WEAKENED | dict.fromkeys(earlier))
    mark(*range(1, 41))
    refused, accepted = cli("check"), cli("check")
    assert "is not accepted" in last_line(refused) or "are not accepted" in last_line(refused)
    assert "review items" in last_line(accepted)
    assert max(len(refused.stdout.encode()), len(accepted.stdout.encode())) <= 2048
    assert len(json.loads(cli("check", "--json").stdout)["review"]) >= 40
