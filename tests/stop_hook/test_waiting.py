"""Slow tests do not burn a loop."""

import json
import os
from pathlib import Path

import pytest

from ralph_check.hosts.claude.background import await_ending, unheard_endings
from ralph_check.ledger.records import Iteration
from ralph_check.loop.turn import MOST_WAITS, with_waiting
from ralph_check.state.file import State
from ralph_check.vocabulary import Verdict
from tests.support.commands import STATE, arm, cli, cli_json, commit_all, stop, write, write_prd

TESTS = [{"id": "b", "type": "shell", "command": "pytest"}]
SERVER = [{"id": "s", "type": "shell", "command": "npm run dev"}]


def free_turns(*turns):
    """Each turn is the project's fingerprint, its background task, and whether a story was marked."""
    previous, free = None, []
    for tree, task, has_claim in turns:
        previous = with_waiting(Iteration("r", 1, 0, Verdict.WORK, tree=tree, background=[task]), previous, has_claim)
        free.append(previous.waiting)
    return free


def test_building_waiting_and_marking_are_one_iteration():
    assert free_turns(("a", "t", False), ("a", "t", False), ("b", "t", True)) == [True, True, False]


def test_at_least_every_other_turn_that_does_work_counts():
    assert free_turns(*((tree, tree, False) for tree in "abcd")) == [True, False, True, False]
    assert free_turns(*((tree, "t", False) for tree in "abcd")) == [True, False, False, False]


@pytest.mark.parametrize("is_restarted", [False, True])
def test_waiting_has_a_bound(is_restarted):
    turns = [("a", str(number if is_restarted else 0), False) for number in range(MOST_WAITS + 5)]
    assert free_turns(*turns) == [True] * MOST_WAITS + [False] * 5


def queued(operation, task=""):
    notice = f"<task-id>{task}</task-id><output-file>/out</output-file><summary>It failed</summary>"
    return json.dumps({"type": "queue-operation", "operation": operation, "content": notice}) + "\n"


def test_only_an_ending_that_the_model_has_not_had_is_passed_on():
    path = write("../transcript", queued("enqueue", "a") + queued("remove"))
    assert await_ending({"transcript_path": str(path)}, 0) == []
    write(path, path.read_text() + queued("enqueue", "b"))
    assert unheard_endings({"transcript_path": str(path)}) == {"b": "It failed. Its output is in /out"}


@pytest.fixture
def loop(hooked):
    write_prd()
    write("ralph-check.toml", "verify = 'echo ran >> ../runs'")
    commit_all()
    arm("--max-iterations", "2")
    os.remove("../runs")


@pytest.mark.slow
def test_the_mark_runs_no_test_and_waiting_costs_no_iteration_even_in_the_last(loop):
    for story in ("US-1", "US-2"):
        write(f"{story}.txt", "built")
        for _ in range(4):
            assert "still running" in stop(background_tasks=TESTS)["reason"]
        assert [each["phase"] for each in cli_json("status")["in_hand"]] == ["background"]
        assert "tested when you end your turn" in cli("mark-complete", story).stdout
        assert not Path("../runs").exists()
        reply = stop()
        os.remove("../runs")
    assert "complete: the loop has ended at iteration 2" in reply["systemMessage"]


@pytest.mark.slow
def test_a_turn_beside_a_server_counts(loop):
    stop(background_tasks=SERVER)
    assert State(STATE).iteration == 2


@pytest.mark.slow
def test_the_mark_is_tested_where_no_stop_will_judge_it(loop):
    cli("pause")
    assert cli_json("mark-complete", "US-1")["verified"]
