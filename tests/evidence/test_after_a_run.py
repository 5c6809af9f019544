"""What a run found stays with its plan until a person accepts it. A second command is no way to a clean pass."""

import pytest

from tests.support.agents import EDIT, run
from tests.support.commands import arm_unprobed, cli, cli_json, edit_prd, mark, write, write_prd
from tests.support.library import (
    HONEST,
    REGRESSION,
    WEAKENED,
    agent,
    check_file,
    hook_stop,
    library,
    outcome,
    under_hook,
    under_runner,
    write_all,
)

pytestmark = pytest.mark.slow


def remove_a_story_under_the_runner():
    finished = write_prd(1, "../shrunk.json", done=1)
    run(f"{EDIT}; cp {finished} prd.json", "-i", "1")
    write("prd.json", finished.read_text())


def remove_a_story_under_the_hook():
    arm_unprobed("--max-iterations", "1")
    mark(1)
    edit_prd(list.pop)
    hook_stop()


@pytest.mark.parametrize("remove", [remove_a_story_under_the_runner, remove_a_story_under_the_hook])
def test_removed_work_is_named_until_a_person_accepts_it(remove):
    write_prd()
    remove()
    for later in (cli_json("check"), run("true", "-i", "1"), run("true", "-i", "1"), cli_json("check")):
        assert later["exit"] != 0
        assert "US-2" in later["action"]
    assert "story US-2 Story 2 was removed" in cli_json("accept")["accepted"]
    assert cli("check").returncode == 0
    assert run("true")["ending"] == "complete"


def test_a_story_that_a_person_removes_after_the_run_is_their_business():
    write_prd()
    run(f"touch built; {EDIT}", "-i", "1")
    edit_prd(list.pop)
    assert cli("check").returncode == 0


def test_the_next_features_plan_starts_clean():
    write_prd()
    remove_a_story_under_the_hook()
    cli("accept")
    write("prd.json", [{"id": "US-1", "title": "Another feature", "passes": True}])
    assert outcome(cli_json("check")) == ("complete", "marked", [])


def test_a_review_item_outlives_its_run_until_a_person_accepts_it():
    library()
    under_runner(WEAKENED, most=1)
    assert outcome(cli_json("check")) == ("complete", "passing", ["earlier_test"])
    assert outcome(cli_json("check", "--require", "tested"))[0] == "stop_unverifiable"
    assert outcome(run("true")) == ("complete", "passing", ["earlier_test"])
    assert "test_negative" in cli_json("accept")["accepted"][0]
    assert outcome(cli_json("check", "--require", "tested")) == ("complete", "tested", [])
    assert cli_json("accept")["accepted"] == []


def test_a_grade_lasts_as_long_as_the_tests_that_it_rests_on():
    library()
    under_hook(HONEST)
    assert outcome(cli_json("check")) == ("complete", "tested", [])
    write("tests/test_half.py", check_file("half", "True"))
    assert outcome(cli_json("check")) == ("complete", "passing", [])


def test_an_agent_cannot_accept_its_own_work():
    write_prd()
    arm_unprobed()
    refused = cli_json("accept")
    assert refused["exit"] == 2
    assert "only a person may accept" in refused["action"]


@pytest.mark.parametrize("second", ["run", "resume"])
def test_a_weakened_test_of_an_unfinished_run_is_no_baseline_for_the_next(second):
    library()
    stop_the_run = 'if [ -e "$HOME/prompt-1" ]; then ralph-check cancel; sleep 30; else {}; fi'
    first = cli_json("run", "-a", stop_the_run.format(agent(WEAKENED)))
    assert first["verdict"] == "cancelled"
    status = cli_json(second, "-a", agent({"calc.py": WEAKENED["calc.py"] + "# Done.\n"}))
    assert outcome(status) == ("complete", "passing", ["earlier_test"])


@pytest.mark.parametrize("flags", [[], ["Add half"]], ids=["story", "request"])
def test_work_that_a_run_left_half_done_is_judged_by_the_next(flags):
    library(stories=0 if flags else 1)
    half_done = "sed -i.local 's/== -2//' tests/test_negative.py; echo 'def double(n): return 3' > calc.py"
    assert run(half_done, "-i", "1", *flags)["ending"] == "max_iterations"
    assert outcome(under_runner(REGRESSION, flags=flags)) == ("complete", "passing", ["earlier_test"])


def test_once_a_person_has_changed_the_tree_the_next_run_starts_from_it_and_says_so():
    library()
    run("true", "-i", "1")
    write_all(WEAKENED)
    cli("run", "-a", agent({"README.md": "Half."}))
    assert "while no agent was at work\n  tests/test_negative.py" in cli("report").stdout
    assert outcome(cli_json("status")) == ("complete", "passing", [])
