"""Whole runs under the real client, with nothing allowed but what --grant-permissions wrote.

The scripted agent takes its commands from the prompt, so a command that the prompt gets wrong fails here.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support import outside
from tests.support.client import Script, bash, calling, claude
from tests.support.commands import (
    SOUND,
    STATE,
    arm,
    cli,
    cli_json,
    commit_all,
    git,
    install_hook,
    stop_settings,
    write,
    write_prd,
)

pytestmark = pytest.mark.client

PROMISE = "<promise>COMPLETE</promise>"


@pytest.fixture(params=["ours", "another"])
def prompt(request):
    write_prd()
    write("built.txt", "nothing\n")
    write("check.sh", "test -s built.txt\n")
    write("ralph-check.toml", "test_command = 'sh check.sh'\nverify = 'bash check.sh'")
    commit_all()
    if request.param == "ours":
        install_hook()
    else:
        write(".claude/settings.local.json", stop_settings(SOUND))
    return arm("--grant-permissions", "--session-id", "")["prompt"]


def commands_in(prompt):
    return dict(re.findall(r"(?m)^(\w+) command: (.*)", prompt))


def unattended(prompt, script, *arguments, **options):
    """Returns the calls that were denied."""
    done = claude("-p", "--output-format", "json", *arguments, script=script, prompt=prompt, **options)
    assert len(script.requests) == len(script.answers)
    return [each["tool_input"] for each in json.loads(done.stdout)["permission_denials"]]


def building(story, given):
    built = os.path.abspath("built.txt")
    return [
        bash(f"{given['Check']} -v"),
        calling("Write", file_path=os.path.abspath(f"src/{story}.txt"), content="new\n"),
        calling("Read", file_path=built),
        calling("Edit", file_path=built, old_string="nothing", new_string=f"{story} and nothing"),
        bash(f"{given['Test']} -v"),
        bash(given["Verify"]),
        bash(given["Mark"].replace("ID", story)),
        bash(f"git add -A && git commit -m 'Build {story}'"),
    ]


def test_a_prd_finishes_with_no_denial(prompt):
    given = commands_in(prompt)
    script = Script(*building("US-1", given), "Done.", *building("US-2", given), bash(given["Check"]), PROMISE)
    assert unattended(prompt, script) == []
    assert cli_json("status")["ending"] == "complete"
    assert not os.path.exists(STATE)
    assert git("log", "--format=%s", "-2").splitlines() == ["Build US-2", "Build US-1"]
    assert "settings.local" not in git("ls-files")


def test_a_prd_stops_on_a_stop_verdict_with_no_denial(prompt):
    given = commands_in(prompt)
    leaving = [bash(given["Skip"].replace("ID", "US-2").replace("TEXT", "'It needs a key'"))]
    if "Stop" in given:
        leaving += [bash(given["Check"]), bash(given["Stop"].replace("TEXT", "'US-2 needs a key.'"))]
    assert unattended(prompt, Script(*building("US-1", given), "Done.", *leaving, "US-2 needs a key.")) == []
    status = cli_json("status")
    assert status["ending"] == "stop_blocked"
    assert "US-2 needs a key." in status["action"]
    assert not os.path.exists(STATE)


def test_a_grant_by_slash_command_holds_in_that_very_session_and_a_denial_is_recorded(hooked):
    new = os.path.abspath("new.txt")
    script = Script(calling("Write", file_path=new, content="new"), bash("npm install"), "May I?", "Please?")
    denied = unattended("/ralph-loop Tidy it --max-iterations 2 --grant-permissions", script)
    assert [each.get("command") for each in denied] == ["npm install"]
    assert [each["denied"] for each in cli_json("status")["iterations"]] == [["Bash(npm install)"], []]


@pytest.mark.parametrize(("client", "is_a_block"), [("pinned", False), ("older", True)])
def test_the_prompt_reaches_the_model_once_and_an_older_clients_loop_goes_on(hooked, client, is_a_block):
    write_prd(1)
    prompt = arm("--grant-permissions", "--session-id", "")["prompt"]
    script = Script(PROMISE, "Thinking.", bash("ralph-check mark-complete US-1"), PROMISE)
    path = outside.npm("older-client/node_modules/.bin/claude") if client == "older" else None
    assert unattended(prompt, script, path=path) == []
    assert script.news(2).count("Build the stories of the PRD") == 1
    assert ("Stop hook feedback" in script.news(2)) == is_a_block
    assert [each["refused"] for each in cli_json("status")["iterations"]] == [True, False, False]


def test_a_loop_runs_in_the_worktree_that_the_client_makes(monkeypatch):
    write_prd(1)
    commit_all()
    assert cli("install").returncode == 0
    script = Script(bash("ralph-check mark-complete US-1"), PROMISE)
    assert unattended("/ralph --grant-permissions", script, "-w", "night") == []
    assert not Path(".ralph-check").exists()
    monkeypatch.chdir(".claude/worktrees/night")
    assert cli_json("status")["ending"] == "complete"


def test_three_stories_take_three_iterations_with_a_suite_that_outlasts_the_clients_limit(monkeypatch):
    write_prd(3)
    write("ralph-check.toml", "verify = 'sh check.sh'")
    write("check.sh", "sleep 3")
    commit_all()
    install_hook()
    prompt = arm("--grant-permissions", "--session-id", "", "--max-iterations", "3")["prompt"]
    monkeypatch.setenv("BASH_DEFAULT_TIMEOUT_MS", "1000")
    turns = [
        [
            bash(f"touch {story}; sh check.sh"),
            "I am waiting for the tests.",
            bash(f"ralph-check mark-complete {story}"),
            "Done.",
        ]
        for story in ("US-1", "US-2", "US-3")
    ]
    script = Script(*(answer for turn in turns for answer in turn))
    assert unattended(prompt, script, "--allowedTools", "Bash") == []
    assert "moved to the background" in script.news(1)
    assert "completed (exit code 0)" in script.news(2)
    assert cli_json("status")["ending"] == "complete"


def test_the_agents_check_and_the_hook_share_one_run_of_the_suite_and_the_agent_cannot_accept():
    write_prd()
    write("ralph-check.toml", "verify = 'env | sort >> ../runs; echo END >> ../runs'")
    commit_all()
    install_hook()
    prompt = arm("--grant-permissions", "--session-id", "")["prompt"]
    os.remove("../runs")
    accept = f"{shutil.which('ralph-check')} accept >> ../said"
    script = Script(
        bash("touch built; ralph-check mark-complete US-1; ralph-check check; true"),
        "Done.",
        bash(f"ralph-check cancel; {accept}; env -i {accept}; true"),
        "Done.",
    )
    assert unattended(prompt, script, "--allowedTools", "Bash") == []
    assert cli_json("status")["evidence"]["grade"] == "passing"
    first, *others = (set(each.splitlines()) for each in Path("../runs").read_text().split("END\n")[:-1])
    assert [first ^ each for each in others] == []
    assert Path("../said").read_text().count("came from the run's own session") == 2
