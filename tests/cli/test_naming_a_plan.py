"""`plan`, `prd` and `dpm` are three names for one thing, as flags and as settings."""

from pathlib import Path

import pytest

from tests.support.commands import cli_json, last_line, run_pytest, write, write_prd
from tests.support.dpm import Dpm


@pytest.mark.parametrize("key", ["plan", "prd"])
def test_init_writes_the_plan_that_the_settings_name(project, key):
    write("ralph-check.toml", f"{key} = 'docs/stories.json'")
    assert cli_json("init", "Exporter")["plan"] == str(project / "docs/stories.json")


def test_init_writes_no_json_into_a_checklist_that_the_settings_name(project):
    write("ralph-check.toml", "plan = 'PLAN.md'")
    assert cli_json("init", "Exporter")["plan"] == str(project / "prd.json")


def test_a_flag_replaces_a_listed_runs_plan_whichever_name_each_uses():
    write_prd(path="one.json")
    write_prd(path="two.json")
    write("ralph-check.toml", "[runs.nightly]\nprd = 'one.json'")
    assert "two.json" in cli_json("prompt", "--run", "nightly", "--plan", "two.json")["prompts"][0]["text"]


def test_two_flags_may_not_name_two_plans():
    assert "two plans are named" in cli_json("check", "--plan", "one.json", "--prd", "two.json")["action"]


def test_a_dump_of_dpm_may_have_any_name():
    Dpm().story().save("plan.sql").rename("plan.dump")
    assert cli_json("check", "--dpm", "plan.dump")["verdict"] == "work"


@pytest.mark.slow
def test_pytest_takes_a_path_as_the_command_does():
    write_prd(path=Path.home() / "stories.json")
    assert last_line(run_pytest("--ralph-complete", "--ralph-plan=~/stories.json")).startswith("ralph-check: work")


def test_a_listed_run_with_two_plans_stops_only_that_run():
    write_prd()
    write("ralph-check.toml", "[runs.nightly]\nprd = 'prd.json'\ndpm = 'plan.sql'")
    assert cli_json("check")["verdict"] == "work"
    assert "two plans are named" in cli_json("prompt", "--run", "nightly")["action"]
    assert cli_json("prompt", "--run", "nightly", "--plan", "prd.json")["verdict"] == "ok"


@pytest.mark.slow
def test_settings_with_two_plans_serve_the_runner_and_fail_the_gate():
    write_prd()
    Dpm().story().save("plan.sql")
    write("ralph-check.toml", "prd = 'prd.json'\ndpm = 'plan.sql'")
    assert cli_json("get-story")["next"] == "US-1"
    checks = cli_json("gate").get("checks", [])
    assert any("two plans are named" in each["text"] for each in checks)


def test_a_dump_whose_texts_hold_boxes_is_no_checklist():
    dump = Dpm().story().save("plan.sql").rename("plan.dump")
    write(dump, dump.read_text() + "\nCREATE TABLE note (text);\nINSERT INTO note VALUES ('Done:\n- [x] A step\n');\n")
    assert cli_json("check", "--dpm", "plan.dump")["verdict"] == "work"
