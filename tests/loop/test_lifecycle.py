"""An ending is recorded once, announced once, and stays true."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.agents import EDIT, kill_runner_at_work, run, story_log
from tests.support.commands import (
    STATE,
    after_launch,
    announce_endings,
    announced,
    arm_unprobed,
    cli,
    cli_json,
    commit_all,
    edit_prd,
    git,
    mark,
    marks,
    open_rows,
    query_ledger,
    stop,
    write,
    write_prd,
    write_state,
)

HOOK = "ralph-check-hook"
PROMISE = "<promise>DONE</promise>"


def test_a_complete_is_withdrawn_when_a_verify_command_breaks():
    write_prd(done=2)
    announce_endings("verify = 'test ! -e broken'")
    arm_unprobed()
    assert [cli_json("check")["verified"] for _ in range(2)] == [True, True]
    assert announced() == ["complete"]
    write("broken", "")
    again = cli_json("check")
    assert again["verdict"] == "work"
    assert again["exit"] == 1
    assert not again["verified"]
    status = cli_json("status")
    assert status["status"] == "running"
    assert not status["iterations"][0]["verified"]


@pytest.mark.parametrize(
    "command",
    [
        ["status"],
        ["report"],
        ["check"],
        ["pause"],
        ["cancel"],
        ["skip", "US-1", "--reason", "vague"],
        ["resume", "--allow-unsafe-hook"],
        ["arm", "--yes", "--allow-unsafe-hook"],
        ["run", "-a", EDIT],
    ],
    ids=lambda command: command[0],
)
def test_the_first_command_that_sees_a_state_file_gone_records_and_announces_it(command):
    write_prd()
    announce_endings()
    arm_unprobed()
    os.remove(STATE)
    cli(*command)
    assert query_ledger("SELECT ending FROM runs ORDER BY rowid")[0] == ("abandoned",)
    assert announced()[0] == "abandoned"
    cli("status")
    assert announced().count("abandoned") == 1


def test_commands_that_see_it_together_announce_it_once_and_on_end_can_ask_for_the_status():
    write_prd()
    write("ralph-check.toml", "on_end = 'ralph-check status | tail -n 1 | cut -d : -f 2 >> ../announced'")
    arm_unprobed()
    os.remove(STATE)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: cli_json("status")["ending"], range(4))) == ["abandoned"] * 4
    assert announced() == ["abandoned"]


@pytest.mark.slow
def test_a_dry_run_and_the_gate_record_nothing():
    write_prd()
    announce_endings()
    arm_unprobed()
    os.remove(STATE)
    assert "abandoned" in str(cli_json("arm", "--dry-run", "--allow-unsafe-hook")["checks"])
    assert "abandoned" in str(cli_json("gate")["checks"])
    assert run("true", "--dry-run")["exit"] == 0
    assert open_rows() == 1
    assert announced() == []


def test_a_failing_on_end_is_reported_by_the_command_that_ran_it():
    write_prd()
    write("ralph-check.toml", "on_end = 'echo no mail; exit 4'")
    arm_unprobed()
    os.remove(STATE)
    assert "the on_end command exited 4: no mail" in cli("status", "--json").stderr


def test_a_state_file_that_was_only_stashed_still_runs():
    write_prd()
    commit_all()
    arm_unprobed("--keep-ignore")
    git("stash", "-u")
    assert cli_json("status")["ending"] == "abandoned"
    git("stash", "pop")
    assert stop(command=HOOK)["decision"] == "block"
    assert cli_json("status")["status"] == "running"


def test_a_state_file_that_cannot_be_read_has_not_gone():
    write_prd(done=2)
    announce_endings()
    arm_unprobed("--verify-command", "false")
    write(STATE, "")
    assert [cli(command).returncode for command in ("status", "check")] == [2, 2]
    assert announced() == []
    assert cli("cancel").returncode == 0
    assert announced() == ["cancelled"]


@pytest.mark.slow
def test_arming_over_a_killed_runner_takes_its_unverified_mark_back():
    write_prd()
    announce_endings()
    kill_runner_at_work(f"{EDIT}; touch ../up; sleep 782")
    assert "unverified mark on US-1 was taken back" in str(arm_unprobed()["checks"])
    assert marks() == [False, False]
    assert announced() == ["abandoned"]
    edit_prd(lambda stories: (stories.pop(0), stories[0].update(passes=True)))
    assert cli_json("check")["open"][0]["kind"] == "removed"


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", ["cancel", "arm --yes --replace --allow-unsafe-hook --verify-command false"])
def test_what_a_person_does_while_the_hook_verifies_stands(meanwhile):
    write_prd(done=2)
    announce_endings()
    arm_unprobed("--verify-command", after_launch(f"ralph-check {meanwhile}"))
    assert "decision" not in stop(command=HOOK)
    assert announced() == ["cancelled" if meanwhile == "cancel" else "abandoned"]
    assert os.path.exists(STATE) == (meanwhile != "cancel")


@pytest.mark.slow
def test_advice_follows_the_state_and_not_a_storys_title():
    write("prd.json", [{"id": "US-1", "title": "Upload a resume"}])
    arm_unprobed("--max-iterations", "1")
    stop(command=HOOK)
    action = cli_json("status")["action"]
    assert "work on US-1 Upload a resume; raise --max-iterations; then ralph-check resume continues it" in action
    assert cli("resume", "--allow-unsafe-hook", "--max-iterations", "2").returncode == 0
    assert "resume continues it" not in cli_json("status")["action"]


def test_a_stall_says_what_was_measured():
    write_prd()
    stalled = run(f"[ $RALPH_CHECK_STORY = US-2 ] || {{ {EDIT}; }}")
    assert story_log(stalled) == [("US-1", True), ("US-2", False), ("US-2", False)]
    assert stalled["reason"] == "no count, commit or file changed from the end of iteration 1 to the end of iteration 3"


@pytest.mark.slow
def test_another_tools_loop_beside_a_killed_runner_leaves_one_run_open():
    write_prd()
    announce_endings("verify = 'test -e built'")
    kill_runner_at_work("touch ../up; sleep 783")
    write_state()
    assert stop(PROMISE, command=HOOK)["decision"] == "block"
    assert open_rows() == 1
    assert cli_json("status")["kind"] == "loop"
    assert cli("cancel").returncode == 0
    assert announced() == ["cancelled"]
    assert cli_json("status")["status"] == "interrupted"


@pytest.mark.slow
@pytest.mark.parametrize("caller", ["hook", "check"])
def test_a_complete_that_another_check_records_meanwhile_does_not_cover_a_failing_verify(caller):
    write_prd(done=2)
    overlap = "if [ ! -e ../began ]; then touch ../began; env -u RALPH_CHECK_VERIFYING ralph-check check; false; fi"
    announce_endings()
    arm_unprobed("--verify-command", after_launch(overlap))
    if caller == "hook":
        assert stop(command=HOOK)["decision"] == "block"
    else:
        assert cli("check").returncode == 1
    assert announced() == ["complete"]
    assert cli_json("status")["status"] == "running"


def test_a_state_file_that_is_away_in_the_last_iteration_does_not_cost_the_finish():
    write_prd()
    arm_unprobed("--max-iterations", "1")
    cli("check")
    os.rename(STATE, "../away")
    assert cli_json("status")["ending"] == "max_iterations"
    os.rename("../away", STATE)
    mark(1, 2)
    assert cli_json("check")["verdict"] == "complete"


def test_a_cap_that_was_raised_in_the_state_file_is_not_blamed_when_the_file_goes():
    write_prd()
    arm_unprobed("--max-iterations", "1")
    write(STATE, Path(STATE).read_text().replace("max_iterations: 1", "max_iterations: 20"))
    assert stop(command=HOOK)["decision"] == "block"
    os.remove(STATE)
    assert cli_json("status")["ending"] == "abandoned"


@pytest.mark.slow
def test_an_ending_that_a_later_run_has_overtaken_is_recorded_and_not_announced():
    write_prd()
    announce_endings()
    arm_unprobed()
    cli("cancel")
    run(EDIT)
    query_ledger("UPDATE runs SET ending = NULL WHERE kind = 'loop'")
    assert cli_json("status")["ending"] == "complete"
    assert open_rows() == 0
    assert announced() == ["cancelled", "complete"]
