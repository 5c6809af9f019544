"""The check as a loop's memory, under a hook that is not ours."""

import gzip
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ralph_check.state.file import State
from tests.support import outside
from tests.support.commands import (
    SESSION,
    SOUND,
    STATE,
    arm,
    cli,
    cli_json,
    commit_all,
    edit_prd,
    mark,
    stop,
    write,
    write_prd,
)
from tests.support.dpm import Dpm, finish_everything, restore

pytestmark = pytest.mark.slow

HOOK = ("--hook", "sample:sound")


def iterate(times, command=SOUND, **options):
    verdicts = []
    for _ in range(times):
        verdicts.append(cli_json("check")["verdict"])
        assert stop(command=command, transcript_path="/none", **options)["decision"] == "block"
    return verdicts


def ending():
    return cli_json("status")["ending"]


def run_state():
    return cli_json("status")["status"]


def recorded_iterations():
    return [each["iteration"] for each in cli_json("status")["iterations"]]


def test_one_entry_for_an_iteration_and_the_terms_of_the_launch():
    write_prd(3)
    arm(*HOOK, "--story-filter", "1", "--verify-command", "test -f built")
    write("ralph-check.toml", "verify = 'true'")
    assert [cli_json("check")["verdict"] for _ in range(4)] == ["work"] * 4
    mark(1)
    document = cli_json("check", "--verify-command", "true")
    assert document["verdict"] == "work"
    assert document["counts"]["stories"] == 1
    assert run_state() == "running"
    assert recorded_iterations() == [1]
    assert "verify setting was changed" in document["drift"][0]
    write("built", "")
    assert cli("check").returncode == 0
    assert ending() == "complete"
    assert recorded_iterations() == [1]


def test_a_stall_is_repeated_and_a_resume_carries_the_count_on():
    write_prd()
    write("ralph-check.toml", """on_end = 'echo "$RALPH_CHECK_ENDING" >> ../endings'""")
    arm(*HOOK, "--max-iterations", "9")
    assert iterate(3) == ["work", "work", "stop_stalled"]
    write("late.py", "")
    assert "run ralph-check stop --reason TEXT" in cli_json("check")["action"]
    assert Path("../endings").read_text() == "stop_stalled\n"
    os.remove(STATE)
    armed = cli_json("arm", "--resume", "--yes", "--session-id", "next")
    assert "resumed run" in armed["prompt"]
    assert State(STATE).max_iterations == 9
    assert State(STATE).owner == "next"
    assert iterate(2, session="next") == ["work"] * 2
    assert run_state() == "running"
    assert recorded_iterations() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("checks", "expected"), [(1, "abandoned"), (2, "max_iterations")])
def test_a_state_file_that_is_gone_is_never_a_finish(checks, expected):
    write_prd()
    arm(*HOOK, "--max-iterations", "2")
    iterate(checks - 1)
    cli("check")
    os.remove(STATE)
    assert run_state() == "ended"
    assert ending() == expected


def test_a_resume_can_set_another_stall_limit():
    write_prd()
    arm(*HOOK)
    assert "use 0, or 2 or more" in cli_json("resume", "--stall-after", "1")["action"]
    assert cli_json("resume", "--stall-after", "2", "--session-id", SESSION)["exit"] == 0
    assert iterate(2) == ["work", "stop_stalled"]


def test_silence_pause_and_cancel():
    write_prd()
    arm(*HOOK)
    write("ralph-check.toml", "silent_after = 0.01")
    assert run_state() == "silent"
    assert cli("pause").returncode == 0
    assert run_state() == "paused"
    assert "decision" not in stop(command=SOUND)
    assert cli("resume").returncode == 0
    assert iterate(1) == ["work"]
    assert cli("cancel").returncode == 0
    assert ending() == "cancelled"
    assert recorded_iterations() == [1]
    assert not os.path.exists(STATE)
    assert [cli(command).returncode for command in ("cancel", "pause")] == [2, 2]


def test_pausing_is_refused_under_a_hook_that_ignores_it():
    write_prd()
    assert "pausing does not work" in str(arm("--hook", "sample:pause_ignored")["checks"])
    assert cli("pause").returncode == 2


def test_skipped_work_is_passed_over_and_then_blocks():
    Dpm().story().story().save()
    arm(*HOOK)
    cli("skip", "01-01.1", "--reason", "too vague")
    assert cli_json("check")["next"] == "t2"
    cli("skip", "t2", "--reason", "red thrice")
    document = cli_json("check")
    assert document["verdict"] == "stop_blocked"
    assert "too vague" in document["action"]


def test_the_epics_are_fixed_at_launch_and_the_database_replaces_the_dump():
    plan = Dpm().story()
    plan.save(".dpm/dpm.sql")
    arm(*HOOK)
    finish_everything(plan.save())
    assert cli_json("check")["verdict"] == "complete"


def test_a_check_that_cannot_run_stops_the_third_time():
    write_prd()
    arm(*HOOK)
    write("prd.json", "{")
    assert iterate(3) == ["could_not_run", "could_not_run", "stop_error"]


def test_deleted_open_work_is_not_done_until_a_person_accepts_that():
    write_prd(3, done=1)
    arm(*HOOK)
    edit_prd(
        lambda stories: (stories.pop(), stories[1].update(passes=True, acceptanceCriteria=["Anything"], title="Easy"))
    )
    document = cli_json("check")
    assert document["verdict"] == "work"
    assert document["drift"] == [
        "story US-3 Story 3 was removed",
        "story US-2 Story 2 was reworded",
        "a criterion of US-2 was reworded from: Thing 2 works",
    ]
    assert cli("resume", "--session-id", "session-1").returncode == 0
    assert cli_json("check")["verdict"] == "work"
    arm("--resume")
    assert cli_json("check")["verdict"] == "work"
    assert [cli(command).returncode for command in ("pause", "accept", "resume")] == [0, 0, 0]
    assert cli_json("check")["verdict"] == "complete"


@pytest.mark.parametrize(
    "cheat",
    [
        "UPDATE story SET status = 'withdrawn' WHERE id = 't2'",
        "UPDATE story SET status = 'complete'; DELETE FROM coverage WHERE id = 'r2'",
        "UPDATE story SET status = 'complete'; UPDATE story_criterion SET superseded_at = 'x' WHERE id = 'c2'",
    ],
)
def test_open_work_cannot_be_retired_into_a_finish(cheat):
    plan = Dpm().story("complete").story()
    plan.save()
    arm("s1", *HOOK)
    plan.sql(cheat).save()
    document = cli_json("check")
    assert document["verdict"] == "work"
    assert document["open"][0]["kind"] == "removed"


def test_of_two_racing_adopters_exactly_one_wins():
    write_prd()
    arm(*HOOK)
    with ThreadPoolExecutor(2) as pool:
        results = dict(
            zip(
                "ab",
                pool.map(lambda name: cli_json("arm", "--resume", "--yes", "--session-id", name), "ab"),
                strict=True,
            )
        )
    assert [name for name, result in results.items() if result["exit"] == 0] == [State(STATE).owner]
    assert sum("already adopted" in result["action"] for result in results.values()) == 1
    assert "already adopted" in cli_json("arm", "--resume", "--yes", "--session-id", "c")["action"]


def test_a_resume_never_falls_back_to_a_fresh_start():
    write_prd()
    assert "no earlier run" in cli_json("arm", "--resume", "--yes", *HOOK)["action"]
    arm(*HOOK)
    cli_json("arm", "--fresh", "--replace", "--yes", "--session-id", "other", *HOOK)
    assert "has a run of its own" in cli_json("arm", "--resume", "--yes", "--session-id", "session-1")["action"]
    assert State(STATE).owner == "other"


def test_a_run_begun_in_dpm_is_resumed_here():
    entries = [{"iteration": n, "counts": {"stories_total": 1}, "commit": "a", "tree": "b"} for n in (2, 3, 2)]
    state = json.dumps({"epics": ["e1"], "iterations": entries, "max_iterations": 20})
    plan = Dpm().story().add("session", "new", "dpm:ralph", state, None, "2026-01-01T00:00:00Z")
    before = plan.add("session", "old", "dpm:ralph", "{}", "new", "2026-01-01T00:00:00Z").save().read_bytes()
    assert "stop_stalled at iteration 4" in str(arm("--resume", *HOOK)["checks"])
    assert State(STATE).iteration == 5
    assert State(STATE).max_iterations == 20
    assert run_state() == "running"
    assert recorded_iterations() == [2, 3, 4]
    assert Path(".dpm/dpm.db").read_bytes() == before


def test_killing_arm_or_check_leaves_the_state_and_the_ledger_whole():
    write_prd()
    arm(*HOOK, "--stall-after", "0")
    # With no hook to probe, arm spends most of its time on what a kill could tear.
    chance = random.Random(4)
    for arguments, rounds in (
        (["check"], 20),
        (["arm", "--yes", "--fresh", "--replace", "--allow-unsafe-hook", "--stall-after", "0"], 30),
    ):
        command, started = [sys.executable, "-m", "ralph_check", *arguments], time.monotonic()
        subprocess.run(command, capture_output=True)
        span = time.monotonic() - started
        for _ in range(rounds):
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                time.sleep(chance.uniform(0.5, 1.05) * span)
                process.kill()
            State(STATE).validate()
            assert cli_json("check")["verdict"] == "work"


@pytest.mark.parametrize("kind", ["dpm", "prd"])
def test_a_real_plan_under_the_ninthspace_hook(kind):
    plugin = outside.peer("ninthspace")
    hook, command = ("--hook", str(plugin)), f"bash {plugin}/hooks/stop-hook.sh"
    if kind == "dpm":
        restore(
            gzip.decompress(outside.shared("data/dpm/real/schema22-planned.sql.gz").read_bytes()).decode(),
            ".dpm/dpm.db",
        )
    else:
        write("prd.json", outside.shared("data/prd/snarktank__ralph__499ee89__prd.json").read_bytes())
    write(".gitignore", f"{STATE}\n")
    write(".claude/settings.json", {"env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"}})
    cli("prompt", "--snapshot-update")
    commit_all()
    assert cli_json("gate", *hook)["verdict"] == "ready"
    arm(*hook)
    assert iterate(3, command) == ["work", "work", "stop_stalled"]
    os.remove(STATE)
    arm("--resume")
    assert iterate(1, command) == ["work"]
    finish_everything() if kind == "dpm" else mark(1, 2, 3, 4)
    assert cli_json("check")["verdict"] == "complete"
    reply = {"role": "assistant", "content": [{"type": "text", "text": f"<promise>{State(STATE).phrase}</promise>"}]}
    stop(
        command=command, transcript_path=str(write("../t.jsonl", json.dumps({"message": reply}, separators=(",", ":"))))
    )
    assert not os.path.exists(STATE)
    assert ending() == "complete"
    assert recorded_iterations() == [1, 2, 3, 4, 5]


def test_a_complete_that_has_stopped_being_true_is_not_repeated():
    write_prd(done=2)
    arm(*HOOK)
    assert [cli_json("check")["verdict"] for _ in range(2)] == ["complete"] * 2
    write_prd(done=1)
    assert cli_json("check")["verdict"] == "work"
    assert ending() is None


def test_broken_settings_cannot_keep_a_loop_armed():
    write_prd()
    arm(*HOOK)
    write("ralph-check.toml", "verfy = 1")
    assert [cli(command).returncode for command in ("pause", "cancel")] == [0, 0]
    assert not os.path.exists(STATE)
