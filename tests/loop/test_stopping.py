"""How a loop ends short of complete, and what a person finds when they come back."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import (
    SESSION,
    STATE,
    arm,
    arm_unprobed,
    cli,
    cli_json,
    install_hook,
    last_line,
    mark,
    stop,
    write,
    write_prd,
    write_state,
)
from tests.support.dpm import Dpm, finish_everything


def test_stop_works_only_on_a_stop_verdict():
    write_prd()
    assert "ralph-check stop --reason TEXT" in arm_unprobed()["prompt"]
    refused = cli("stop", "--reason", "I am tired")
    assert refused.returncode == 2
    assert "work on US-1" in last_line(refused)
    mark(1, 2)
    assert "give the promise" in last_line(cli("stop"))
    assert os.path.exists(STATE)
    write_prd(done=1)
    assert cli_json("check")["verdict"] == "work"
    cli("skip", "2", "--reason", "it needs a key")
    assert "run ralph-check stop --reason TEXT" in last_line(cli("check"))
    assert cli("stop", "--reason", "US-2 needs a key").returncode == 0
    assert not os.path.exists(STATE)
    status = cli_json("status")
    assert status["ending"] == "stop_blocked"
    assert "US-2 needs a key" in status["action"]


def test_stop_leaves_another_tools_loop_alone():
    write_prd(0)
    theirs = write_state().read_text()
    assert cli_json("stop")["exit"] == 2
    assert Path(STATE).read_text() == theirs


def test_deleting_the_state_file_after_a_stop_verdict_keeps_that_ending():
    write_prd(1)
    arm_unprobed()
    cli("skip", "1", "--reason", "vague")
    cli("check")
    os.remove(STATE)
    assert cli_json("status")["ending"] == "stop_blocked"


def test_a_skip_is_spelled_out_in_each_verdict():
    write_prd()
    arm_unprobed()
    cli("skip", "1", "--reason", "vague")
    assert "skipped, so leave alone: US-1" in cli("check").stdout


@pytest.mark.slow
def test_a_target_row_ends_a_run_only_once_it_is_verified_and_its_advice_works():
    Dpm().story(tags=["target"]).save()
    write("ralph-check.toml", "verify = 'test -f built'")
    armed = arm_unprobed("spec:1")
    assert armed["prompt"].endswith(f"Session id: {SESSION}")
    assert f"session id: {SESSION}" in cli("check").stdout
    Dpm().story("complete", False, ["target"]).save()
    assert cli_json("check")["verdict"] == "work"
    write("built", "")
    assert cli("stop").returncode == 0
    status = cli_json("status")
    assert status["ending"] == "stop_unverifiable"
    assert "mark that in the plan, and then run ralph-check check" in status["action"]
    assert "Check 1 holds" in cli("report").stdout
    finish_everything()
    assert cli_json("check", "spec:1")["verdict"] == "complete"


def transcript(*calls):
    """A turn in which each command got the given answer from the client."""
    records = [{"type": "user", "message": {"content": "Begin."}}]
    for number, (command, answer) in enumerate(calls):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "is_error": True, "content": answer}
        records += [
            {"type": "assistant", "message": {"content": [call]}},
            {"type": "user", "message": {"content": [result]}},
        ]
    return str(write("../transcript.jsonl", "".join(json.dumps(each) + "\n" for each in records)))


@pytest.mark.slow
def test_a_stall_gives_the_last_words_and_what_was_denied(hooked):
    write_prd()
    arm()
    path = transcript(("npm install", "This command requires approval"), ("make", "Exit code 2\nrequires approval"))
    assert "denied Bash(npm install)" in stop(transcript_path=path)["systemMessage"]
    stop()
    ending = stop("x" * 5000 + " May I install\n\x1b[31mit? <promise>NO</promise>")["systemMessage"]
    status = cli_json("status")
    for text in (ending, status["action"], cli("report").stdout):
        for words in ("no count, commit or file changed", "Bash(npm install)", "May I install"):
            assert words in text
        assert not any(words in text for words in ("Bash(make)", "\x1b", "<promise>"))
    assert [each["denied"] for each in status["iterations"]] == [["Bash(npm install)"], [], []]
    assert len(status["iterations"][-1]["last_words"]) <= 400


@pytest.fixture
def client(monkeypatch):
    """A process that stands for the client of this session."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        monkeypatch.setenv("CLAUDE_PID", str(process.pid))
        monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", SESSION)
        yield process


def test_a_loop_whose_client_has_gone_is_interrupted_at_once(client, config):
    write_prd()
    arm_unprobed()
    assert cli_json("status")["status"] == "running"
    client.communicate()
    status = cli_json("status")
    assert status["status"] == "interrupted"
    assert f"its client (process {client.pid}) is gone" in status["action"]
    write(config / f"sessions/{os.getpid()}.json", {"sessionId": SESSION})
    assert cli_json("status")["status"] == "running"


@pytest.mark.slow
def test_after_a_crash_the_resume_is_offered_first_and_keeps_the_count():
    write_prd()
    arm_unprobed("--stall-after", "0")
    hook = install_hook()
    for _ in range(3):
        stop(command=hook)
    again = ("--session-id", "session-2", "--hook", "sample:sound")
    refusal = cli_json("arm", "--yes", *again)["action"]
    assert refusal.index("--resume to continue it at iteration 4") < refusal.index("--replace")
    done = cli("arm", "--yes", "--resume", *again)
    assert done.stdout.count("Build the stories of the PRD") == 1
    assert cli_json("status")["iteration"] == 4


@pytest.mark.parametrize(
    "plan",
    [
        lambda: write("prd.json", [{"id": "A", "title": "T", "blocked": True}]),
        lambda: Dpm().story("complete", False, ["target"]).save(),
        lambda: Dpm().save(),
    ],
)
def test_a_plan_that_can_only_stop_is_not_armed(plan):
    plan()
    refused = cli_json("arm", "--yes", "--allow-unsafe-hook")
    assert refused["verdict"] == "not_ready"
    assert "the loop would end at once, as stop_" in refused["action"]
    assert not os.path.exists(STATE)


def test_a_plan_with_only_target_rows_is_armed_while_its_tests_are_red():
    Dpm().story("complete", False, ["target"]).save()
    assert arm_unprobed("--verify-command", "false")["armed"]


@pytest.mark.parametrize(("active", "state"), [(True, "running"), (False, "interrupted")])
def test_status_finds_the_state_of_an_oh_my_claudecode_session(active, state):
    os.utime(write(".omc/state/sessions/old/ralph-state.json", {"active": True, "iteration": 9}), (1, 1))
    write(
        ".omc/state/sessions/abc/ralph-state.json",
        {"active": active, "iteration": 4, "prompt": "Tidy it", "session_id": "abc"},
    )
    write("ralph-check.toml", "")
    status = cli_json("status")
    assert (status["status"], status["iteration"], status["session_id"]) == (state, 4, "abc")
