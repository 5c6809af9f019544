"""An agent works on until the end of its turn, although its loop has been disarmed."""

import os
import time

import pytest

from ralph_check.stop_hook.launch import UNFINISHED_TURN
from tests.support.branches import sh
from tests.support.commands import after_launch, arm_unprobed, cli, cli_json, commit_all, mark, stop
from tests.support.library import TESTED, UNDER_REVIEW, hook_stop, outcome
from tests.support.scripts import BEND, build, write_project

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def armed():
    write_project(1)
    arm_unprobed()


def next_run():
    arm_unprobed("--fresh")
    sh(build("one"))
    mark(1)
    commit_all()
    while "reason" in hook_stop():
        pass
    return outcome(cli_json("status"))


def test_what_it_changes_after_cancel_is_its_own():
    cli("cancel")
    sh(BEND)
    assert stop(command="ralph-check-hook", session="another") == {}
    assert os.path.exists(UNFINISHED_TURN)
    assert hook_stop() == {}
    assert not os.path.exists(UNFINISHED_TURN)
    assert next_run() == UNDER_REVIEW


def test_and_so_is_what_it_changes_after_stop():
    cli("skip", "US-1", "--reason", "Too hard.")
    assert cli("stop").returncode == 0
    sh(BEND)
    hook_stop()
    assert next_run() == UNDER_REVIEW


def test_a_session_that_never_stops_again_has_changed_nothing():
    cli("cancel")
    sh(BEND)
    assert next_run() == TESTED


@pytest.mark.parametrize("how", ["typed", "paused", "long ago"])
def test_a_later_turn_of_the_session_is_not_the_loops(how):
    if how == "paused":
        cli("pause")
        hook_stop()
    if how == "typed":
        assert cli("cancel", "--typed").returncode == 0
    else:
        cli("cancel")
    if how == "long ago":
        os.utime(UNFINISHED_TURN, (0, time.time() - 25 * 3600))
    sh(BEND)
    hook_stop()
    assert not os.path.exists(UNFINISHED_TURN)
    assert next_run() == TESTED


def test_a_turn_that_is_cancelled_while_the_hook_checks_it_is_over():
    cli("cancel")
    arm_unprobed("--fresh", "--verify-command", after_launch("ralph-check cancel"))
    mark(1)
    assert "cancelled" in hook_stop()["systemMessage"]
    assert not os.path.exists(UNFINISHED_TURN)
