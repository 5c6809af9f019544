"""What a run keeps of its agent's words, whom it signals, and what a kill leaves."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ralph_check.ledger.agent_logs import LOG_BYTES
from ralph_check.ledger.store import RUNNER_LOCK
from tests.support.agents import BUILD, kill_runner_at_work, live_runner, once, run
from tests.support.commands import cli, cli_json, commit_all, edit_prd, processes_with, write, write_prd


@pytest.fixture(autouse=True)
def plan():
    write_prd()


@pytest.mark.slow
def test_the_log_has_each_iterations_words_over_all_launches():
    run(f"echo working on $RALPH_CHECK_STORY; {BUILD}", "-i", "1")
    first = cli_json("log")["id"]
    cli("resume", "-i", "9")
    assert cli_json("log")["iterations"] == [
        {"iteration": 1, "story": "US-1", "text": "working on US-1\n"},
        {"iteration": 2, "story": "US-2", "text": "working on US-2\n"},
    ]
    assert "iteration 1, US-1:\n  working on US-1\n" in cli("log", first).stdout
    assert cli("log", first).stdout == cli("log").stdout


def test_a_log_keeps_the_end_of_a_long_text_and_prints_no_escape_codes():
    run("seq 300000; printf '\\033[2Jlast\\n'", "-i", "1")
    (entry,) = cli_json("log")["iterations"]
    assert entry["text"].startswith("[earlier text left out]")
    assert entry["text"].endswith("last\n")
    assert sum(path.stat().st_size for path in Path(".ralph-check/runs/logs").glob("*/*")) <= LOG_BYTES
    assert "\033" not in cli("log").stdout


@pytest.mark.slow
def test_the_words_of_a_killed_iteration_are_kept():
    kill_runner_at_work("echo half way; sleep 0.3; touch ../up; sleep 801")
    assert cli_json("log")["iterations"] == [{"iteration": None, "story": None, "text": "half way\n"}]


def test_a_log_that_is_not_there_is_a_clear_error():
    assert "no run is on record" in cli_json("log")["action"]
    run("true", "-i", "1")
    assert "no run has an id that begins with '../x'" in cli_json("log", "../x")["action"]


@pytest.mark.slow
def test_cancel_signals_no_stranger_that_has_the_runners_process_id():
    with subprocess.Popen(["sleep", "802"]) as stranger, live_runner("touch ../up; sleep 803") as runner:
        try:
            # As when the runner counts its id inside a container.
            Path(RUNNER_LOCK).write_text(str(stranger.pid))
            assert cli("cancel").returncode == 0
            assert stranger.poll() is None
            assert set(processes_with("sleep 803")) <= {str(runner.pid)}
        finally:
            stranger.kill()


@pytest.mark.slow
def test_a_run_in_a_copy_of_the_project_leaves_the_originals_agent_alone(project):
    with live_runner("touch ../up; sleep 804"):
        before = processes_with("sleep 804")
        copy = shutil.copytree(project, project.with_name("copy"))
        assert cli_json("resume", "-a", BUILD, cwd=copy)["ending"] == "complete"
        assert set(before) <= set(processes_with("sleep 804"))


@pytest.mark.slow
def test_what_killed_writes_left_is_cleared_away(project, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(write(project.parent / "scratch/other", "").parent))
    kill_runner_at_work(f"{once('touch ../up; sleep 805')}; {BUILD}")
    half_written = [write(f"{name}.1.ralph-tmp", "") for name in ("prd.json", ".ralph-check/runs/x")]
    assert cli_json("resume")["ending"] == "complete"
    assert not any(map(os.path.exists, half_written))
    assert os.listdir(project.parent / "scratch") == ["other"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", [["--auto-commit"], ["--parallel", "2"]])
def test_a_locale_that_is_not_utf8_can_run_any_title(mode):
    edit_prd(lambda stories: stories[0].update(title="Export → 表"))
    commit_all()
    narrow = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    done = cli("run", "-a", f"cat; {BUILD}", *mode, env=narrow)
    assert done.returncode == 0, done.stdout
    assert cli("log", env=narrow).returncode == 0


@pytest.mark.slow
def test_the_lock_of_a_killed_git_is_freed_in_a_worktree_and_named_in_the_users_checkout(project):
    commit_all()
    locking = f"touch $(git rev-parse --git-dir)/index.lock {project.parent}/up; sleep 806"
    kill_runner_at_work(f"{once(locking, 'US-1')}; {BUILD}", "--parallel", "2", "--story-filter", "1")
    lock = write(".git/index.lock", "")
    assert f"{lock} is in the way" in cli_json("resume")["action"]
    lock.unlink()
    assert cli_json("resume")["ending"] == "complete"
