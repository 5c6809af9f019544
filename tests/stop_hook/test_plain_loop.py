"""Our hook on state files that other tools write. The shapes cover the rest, in test_install."""

import json
import os
from pathlib import Path

import pytest

from ralph_check.state.file import State
from tests.support.commands import (
    LEDGER,
    STATE,
    announce_endings,
    announced,
    cli,
    cli_json,
    commit_all,
    git,
    payload,
    query_ledger,
    run,
    stop,
    write,
    write_state,
)

pytestmark = pytest.mark.usefixtures("hooked")


def test_the_prompt_comes_back_unchanged_with_no_tool_on_the_path():
    write_state(prompt='Say "hi"\t$x\n---\nend', owner="")
    assert stop(env={"PATH": "/nowhere"})["reason"] == 'Say "hi"\t$x\n---\nend'
    assert State(STATE).owner == "session-1"
    assert State(STATE).iteration == 2
    assert "belongs to another session" in stop(session="other")["systemMessage"]
    assert sorted(os.listdir()) == [".claude"]


@pytest.mark.slow
@pytest.mark.parametrize(("text", "ending"), [("<promise>DONE</promise>", "complete"), ("Not yet.", "max_iterations")])
def test_every_ending_is_announced_recorded_and_passed_to_on_end(text, ending):
    write("ralph-check.toml", """on_end = 'echo "$RALPH_CHECK_ENDING" > ended; echo noise'""")
    write_state(iteration=10)
    reply = stop(text)
    assert reply.keys() == {"systemMessage"}
    assert ending in reply["systemMessage"]
    assert "<promise>" not in reply["systemMessage"]
    assert Path("ended").read_text() == f"{ending}\n"
    assert not os.path.exists(STATE)
    assert cli_json("status")["ending"] == ending
    assert cli_json("report")["iteration"] == 10


def test_json_current_takes_the_bare_phrase_and_json_active_is_left_to_its_own_hook():
    path = write(".ralph-loop/state.json", {"prompt": "Go", "completion_promise": "DONE", "current_iteration": 0})
    assert stop("Not DONE yet")["decision"] == "block"
    assert json.loads(path.read_text())["current_iteration"] == 1
    assert "decision" not in stop("All green.\nDONE")
    assert not path.exists()
    write(path, {"prompt": "Go", "active": True, "iteration": 1})
    assert stop() == {}


@pytest.mark.parametrize(
    "content",
    ["", "no header", "---\niteration: <promise>DONE</promise>\n---\nGo", "---\niteration: 1\n---\n", b"\xff\xff"],
)
def test_a_state_file_that_cannot_be_read_is_kept_with_a_message(content):
    before = write(STATE, content).read_bytes()
    reply = stop()
    assert reply.keys() == {"systemMessage"}
    assert "state is kept" in reply["systemMessage"]
    assert Path(STATE).read_bytes() == before
    assert "<promise>" not in reply["systemMessage"]
    assert cli("cancel").returncode == 0
    assert not os.path.exists(STATE)


def test_the_loop_is_found_from_nested_repositories_and_worktrees(project):
    commit_all()
    git("worktree", "add", "-q", "../tree")
    git("init", "-q", "vendor/lib")
    Path("sub").mkdir()
    tree = project.parent / "tree"
    write_state()
    for cwd, started_in in (
        (project / "vendor/lib", project),
        (project / "sub", project / "sub"),
        (tree, project),
        (tree, tree),
    ):
        assert stop(cwd=cwd, env={"CLAUDE_PROJECT_DIR": str(started_in)})["decision"] == "block"
    write_state(owner="")
    assert stop(cwd=tree, env={"CLAUDE_PROJECT_DIR": str(tree)}) == {}
    os.renames(STATE, tree / STATE)
    assert stop(cwd=tree)["decision"] == "block"


def test_with_no_repository_a_loop_above_the_clients_folder_runs_only_for_its_owner(project):
    Path("sub").mkdir()
    started_below = {"cwd": project / "sub", "env": {"CLAUDE_PROJECT_DIR": str(project / "sub")}}
    write_state()
    assert stop(**started_below)["decision"] == "block"
    write_state(owner="")
    assert stop(**started_below) == {}


def test_with_no_loop_nothing_can_make_it_block(hooked):
    for command in (hooked, hooked.replace("launch.py", "gone.py"), hooked.replace("-I", "--broken")):
        for stdin in ("", "{", payload()):
            done = run("/bin/sh", "-c", command, stdin=stdin)
            assert done.returncode in (0, 1)
            assert done.stdout == ""


@pytest.mark.slow
def test_an_api_error_shows_as_an_interrupted_run_that_can_be_resumed():
    write_state(iteration=4)
    assert stop("Rate limited", hook_event_name="StopFailure", error="rate_limit") == {}
    status = cli_json("status")
    assert status["status"] == "interrupted"
    assert status["iteration"] == 4
    assert "rate_limit" in status["reason"]
    cli("resume", "--session-id", "new")
    assert stop(session="new")["decision"] == "block"
    assert cli_json("status")["status"] == "running"


def test_a_subagents_stop_is_not_a_turn():
    write_state()
    assert stop("<promise>DONE</promise>", hook_event_name="SubagentStop") == {}
    assert State(STATE).iteration == 1


def test_the_promise_is_refused_while_verify_fails_and_no_other_stop_runs_it():
    announce_endings("verify = 'echo ran >> ../verified; echo boom; test -e built'")
    write_state()
    assert stop()["reason"] == "Build it."
    assert not os.path.exists("../verified")
    refused = stop("<promise>DONE</promise>")
    assert refused["reason"].startswith("Build it.\n\nThe promise was refused")
    assert "boom" in refused["reason"]
    assert State(STATE).iteration == 3
    write("built", "")
    assert "the verify command passes; grade: passing" in stop("<promise>DONE</promise>")["systemMessage"]
    assert [each["refused"] for each in cli_json("status")["iterations"]] == [True, False]
    assert announced() == ["complete"]


def test_a_refused_promise_at_the_cap_is_no_finish():
    write("ralph-check.toml", "verify = 'false'")
    write_state(iteration=10)
    assert "decision" not in stop("<promise>DONE</promise>")
    assert cli_json("status")["ending"] == "max_iterations"


@pytest.mark.parametrize("then", ["", "verify = "])
def test_losing_or_breaking_the_settings_does_not_let_a_refused_promise_through(then):
    write("ralph-check.toml", "verify = 'false'")
    write_state()
    stop("<promise>DONE</promise>")
    write("ralph-check.toml", then)
    assert stop("<promise>DONE</promise>")["decision"] == "block"


def test_a_damaged_ledger_neither_keeps_the_loop_going_nor_skips_verify():
    write(LEDGER, "not a database" * 100)
    announce_endings("verify = 'test -e built'")
    write_state()
    assert stop("<promise>DONE</promise>")["decision"] == "block"
    write("built", "")
    assert "could not be recorded" in stop("<promise>DONE</promise>")["systemMessage"]
    assert not os.path.exists(STATE)
    assert announced() == ["complete"]


def test_a_loop_that_stopped_on_an_error_has_that_one_ending_and_can_be_woken():
    write("ralph-check.toml", "verfy = 1")
    write_state()
    assert ["decision" in stop("<promise>DONE</promise>") for _ in range(4)] == [True, True, True, False]
    write("ralph-check.toml", "")
    status = cli_json("status")
    assert status["ending"] == "stop_error"
    assert "verfy" in status["reason"]
    paused = Path(STATE).read_bytes()
    assert cli("cancel").returncode == 0
    assert query_ledger("SELECT ending FROM runs") == [("stop_error",)]
    write(STATE, paused)
    assert cli_json("resume")["verdict"] == "running"
    assert stop()["decision"] == "block"


@pytest.mark.parametrize(("iteration", "extra"), [(1, "started_at: a\n"), (4, "started_at: b\n")])
def test_a_new_loop_on_the_same_prompt_is_a_new_run(iteration, extra):
    announce_endings("verify = 'false'")
    write_state(iteration=4, extra="started_at: a\n")
    stop("<promise>DONE</promise>")
    announce_endings()
    write_state(iteration=iteration, extra=extra)
    assert "decision" not in stop("<promise>DONE</promise>")
    assert announced() == ["abandoned", "complete"]
