import json

import pytest

from ralph_check.model.conclusion import reason_text
from ralph_check.system.errors import RalphError
from tests.support.commands import cli, cli_json, write
from tests.support.plans import reading_of, saved


def task(number, status="pending", *subtasks, **more):
    return {"id": number, "title": f"Task {number}", "status": status, "subtasks": list(subtasks), **more}


def read(*tasks):
    return reading_of({"master": {"tasks": tasks}}, "tasks.json")


def ready(reading):
    return [story.id for story in reading.ready]


@pytest.mark.parametrize("wrap", [lambda plan: plan, lambda plan: {"master": plan, "empty": {"tasks": []}}])
def test_a_done_task_with_an_open_subtask_is_not_complete(wrap):
    reading = reading_of(wrap({"tasks": [task(1, "done", task(1, "done"), task(2))]}), "tasks.json")
    assert ready(reading) == ["1.2"]
    assert reading.counts.items() >= {"stories": 1, "stories_done": 0, "subtasks": 2, "subtasks_done": 1}.items()


def test_the_subtasks_of_a_task_in_progress_go_first_and_those_of_a_done_one_last():
    reading = read(
        task(1, "done", task(1), priority="high"),
        task(2, dependencies=[1], priority="high"),
        task(3, "in-progress", task(1), task(2, dependencies=[1]), task("3.3", dependencies=[3, 9]), priority="low"),
        task(4, "pending", task(1), dependencies=[2]),
    )
    assert ready(reading) == ["3.1", "3.3", "2", "1.1"]


def test_a_cancelled_task_is_counted_in_sight_and_holds_nothing_up():
    assert ready(read(task(1, "cancelled", task(1)), task(2, dependencies=[1]))) == ["2"]
    reading = read(task(1, "cancelled"), task(2, "done", task(1, "cancelled")))
    assert reading.verdict == "complete"
    assert "2 cancelled stories" in reason_text(reading.conclusion)


def test_a_deferred_task_is_blocked_with_its_subtasks():
    reading = read(task(1, "deferred", task(1)), task(2, "done"))
    assert reading.verdict == "stop_blocked"
    assert "deferred" in reason_text(reading.conclusion)


def test_marking_a_subtask_changes_its_status_alone():
    plan = {"a": {"tasks": [task(1, "pending", task(1))]}, "b": {"tasks": [task(1, "pending", task(1), task(2))]}}
    file = saved(plan, "tasks.json", tag="b")
    file.mark([file.read().stories["1.2"]])
    plan["b"]["tasks"][0]["subtasks"][1]["status"] = "done"
    assert file.path.read_text() == json.dumps(plan, indent=2)


def test_several_tags_are_listed_and_one_can_be_named():
    write(".taskmaster/tasks/tasks.json", {"master": {"tasks": [task(1, "done")]}, "export": {"tasks": [task(7)]}})
    assert "under the tags master, export" in cli_json("check")["action"]
    assert cli_json("check", "--tag", "export")["next"] == "7"
    write("ralph-check.toml", 'tag = "master"')
    assert cli_json("check")["verdict"] == "complete"
    with pytest.raises(RalphError, match="has no tag 'other'"):
        reading_of({"tasks": [task(1)]}, "tasks.json", tag="other")


def test_details_and_criteria_reach_the_prompt():
    subtask = task(1, details="Use the csv module")
    write("tasks/tasks.json", {"tasks": [task(1, "pending", subtask, details="RFC 4180", testStrategy="Round trip")]})
    assert all(text in cli("story", "prompt").stdout for text in ("the csv module", "RFC 4180", "Round trip"))
    write(
        "feature_list.json", {"features": [{"id": 1, "name": "a", "acceptance": ["Quotes commas"], "status": "todo"}]}
    )
    assert "- Quotes commas" in cli("story", "prompt", "--plan", "feature_list.json").stdout


@pytest.mark.parametrize(("status", "verdict"), [("done", "complete"), ("pending", "stop_blocked")])
def test_a_cycle_among_subtasks_matters_only_while_they_are_open(status, verdict):
    assert (
        read(task(1, "done", task(1, status, dependencies=[2]), task(2, status, dependencies=[1]))).verdict == verdict
    )
