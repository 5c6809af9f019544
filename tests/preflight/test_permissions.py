import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.hosts.claude.permissions import review_permissions
from ralph_check.hosts.steps import AgentStep, StepKind
from tests.support.commands import arm_unprobed, cli_json, commit_all, git, write, write_prd
from tests.support.permissions import CASES, LOCAL, STEPS, set_up


@pytest.mark.parametrize("name", CASES)
def test_settings_are_judged_as_the_client_judges_them(project, name):
    refused = set_up(name)
    reviews = {key: review_permissions(project, [step]) for key, step in STEPS.items()}
    assert {key for key, review in reviews.items() if review.missing or review.obstacles} == refused


def granted(*arguments):
    arm_unprobed("--grant-permissions", *arguments)
    return json.loads(Path(LOCAL).read_text())["permissions"]["allow"]


@pytest.mark.slow
def test_the_grant_adds_the_narrowest_rules_and_keeps_the_file_out_of_git():
    write_prd()
    write("ralph-check.toml", "test_command = 'npm test'\nverify = ['npm test', 'cd web && make lint']")
    commit_all()
    write(LOCAL, {"permissions": {"allow": ["Bash(git *)"]}})
    assert granted() == [
        "Bash(git *)",
        "Edit(/**)",
        "Bash(npm test:*)",
        "Bash(cd web && make lint)",
        *(f"Bash(ralph-check {name}:*)" for name in ("check", "skip", "mark-complete", "stop")),
    ]
    commit_all()
    assert LOCAL not in git("ls-files")


def test_a_request_is_granted_no_more_than_it_asks_for():
    assert granted("--request", "Tidy it", "--verify-command", "make check") == ["Edit(/**)", "Bash(make check)"]


@pytest.mark.parametrize("flags", [(), ("--grant-permissions", "--dry-run")])
def test_neither_yes_nor_a_dry_run_grants(flags):
    write_prd()
    (note,) = [each for each in arm_unprobed(*flags)["checks"] if each["topic"] == "permissions"]
    assert note["level"] == "warn"
    assert not Path(LOCAL).exists()


@pytest.mark.parametrize("broken", ['{"permissions": []}', '{"permissions": {"allow": "Bash"}}', "{"])
def test_settings_that_cannot_take_a_rule_are_named_and_left_alone(broken):
    write_prd()
    write(LOCAL, broken)
    refused = cli_json("arm", "--yes", "--allow-unsafe-hook", "--grant-permissions")
    assert refused["exit"] != 0
    assert "settings.local.json" in refused["action"]
    assert Path(LOCAL).read_text() == broken


@given(command=st.lists(st.sampled_from([*"ab '\"*|;>()$\\", "&&", "cd x", ":*"]), min_size=1).map("".join))
def test_the_rules_that_are_named_for_a_command_are_then_enough(project, command):
    step = AgentStep(StepKind.RUN, f"make {command}".strip())
    write(LOCAL, {})
    write(LOCAL, {"permissions": {"allow": review_permissions(project, [step]).missing}})
    lacking = review_permissions(project, [step])
    assert not lacking.missing
    assert "*" in command or not lacking.obstacles
