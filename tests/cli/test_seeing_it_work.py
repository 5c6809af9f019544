"""What a person is shown before a run and while it is at work, and that it is so."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.support.agents import BUILD, live_runner, meanwhile, run
from tests.support.commands import after_launch, arm_unprobed, cli, cli_json, commit_all, mark, write, write_prd
from tests.support.library import hook_stop


def in_hand():
    return [(each["story"], each["phase"]) for each in cli_json("status")["in_hand"]]


@pytest.mark.slow
def test_status_names_each_story_that_the_runner_has_in_hand_and_log_says_that_it_is_under_way():
    write_prd()
    commit_all()
    agent = "echo Reading.; sleep 0.5; [ $RALPH_CHECK_STORY = US-2 ] && touch $HOME/../up; sleep 795"
    with live_runner(agent.replace("$HOME/..", str(Path.cwd().parent)), "--parallel", "2"):
        assert in_hand() == [("US-1", "build"), ("US-2", "build")]
        text = cli("status").stdout
        assert "running, in iteration 1 of 10" in text
        assert "in hand: US-2 Story 2: being built for " in text
        assert "an iteration that is under way:\n  Reading." in cli("log").stdout
    assert in_hand() == []
    assert "an iteration that did not finish" in cli("log").stdout


@pytest.mark.slow
@pytest.mark.parametrize("is_a_loop", [False, True])
def test_status_says_when_a_story_is_being_judged(is_a_loop):
    write_prd()
    seen = []
    with meanwhile(lambda: seen.extend(in_hand())) as looking:
        if is_a_loop:
            arm_unprobed("--verify-command", after_launch(looking))
            assert in_hand() == [("US-1", "build")]
            mark(1)
            hook_stop()
            assert in_hand() == [("US-2", "build")]
        else:
            run(BUILD, "--verify-command", after_launch(looking))
    assert seen == [("US-1", "judge")]


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as stderr:
        command = ["ralph-check", *arguments]
        subprocess.run(command, stdout=subprocess.PIPE, stderr=stderr, env=os.environ | {"TERM": "xterm"}, timeout=120)
        os.write(theirs, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += screen.read(65536)
        return shown.decode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["arm", "--yes", "--allow-unsafe-hook"], "taking the baseline; running sleep 2"),
        (["run", "-a", BUILD], "judging US-1 Story 1; running sleep 2"),
        (["mark-complete", "US-1"], "running sleep 2"),
    ],
)
def test_a_slow_step_shows_progress_on_a_terminal_which_is_cleared_afterwards(arguments, shown):
    write_prd(1)
    screen = on_a_terminal(*arguments, "--verify-command", "sleep 2")
    assert shown in screen
    assert screen.endswith("\r\x1b[Kend")


@pytest.mark.slow
def test_a_pipe_gets_no_progress():
    write_prd(1)
    assert cli("mark-complete", "US-1", "--verify-command", "sleep 2", env={"TERM": "xterm"}).stderr == ""


@pytest.mark.parametrize("command", ["gate", "story next", "status --plan prd.json"])
def test_a_verify_command_that_was_not_run_is_not_said_to_be_missing(command):
    write_prd(done=2)
    write("ralph-check.toml", "verify = 'true'")
    assert "the verify command has yet to be run" in cli(*command.split()).stdout


@pytest.mark.parametrize(("stories", "flags", "cap"), [(3, [], 10), (12, [], 24), (12, ["--tests-first"], 48)])
def test_the_runners_default_cap_fits_the_plan(stories, flags, cap):
    write_prd(stories + 5, done=5)
    assert run("echo 'Credit balance is too low'", "--verify-command", "true", *flags)["max_iterations"] == cap


def test_a_loops_does_too_and_leaves_the_snapshot_as_it_is():
    write_prd(60)
    cli("prompt", "--snapshot-update")
    assert not [each for each in arm_unprobed()["checks"] if each["topic"] == "prompt"]
    assert cli_json("status")["max_iterations"] == 120


@pytest.mark.parametrize("launch", [["run", "-a", "true"], ["arm", "--yes", "--allow-unsafe-hook"]])
def test_a_cap_that_the_user_gave_stands_with_a_warning(launch):
    write_prd(3)
    warning = "the cap leaves 2 iterations, and the open stories take at least 3"
    assert warning in cli(*launch, "--max-iterations", "2").stdout
    assert cli_json("status")["max_iterations"] == 2
