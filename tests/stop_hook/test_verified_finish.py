import contextlib
import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ralph_check.state.file import State
from tests.support.commands import (
    LEDGER,
    STATE,
    after_launch,
    arm,
    cli,
    cli_json,
    edit_prd,
    mark,
    payload,
    stop,
    wait_until,
    write,
    write_prd,
    write_state,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hooked")]
PROMISE = "<promise>COMPLETE</promise>"


def decisions(times, **options):
    return ["decision" in stop(**options) for _ in range(times)]


def test_a_false_done_is_refused_three_ways_and_real_work_finishes():
    write_prd()
    prompt = arm("--verify-command", "test -f built", "--stall-after", "0")["prompt"]
    over_an_open_story = stop(PROMISE)
    mark(1)
    over_a_failing_test = stop(PROMISE)
    write("built", "")
    edit_prd(list.pop)
    over_a_deleted_story = stop(PROMISE)
    for reply, cause in (
        (over_an_open_story, "work on US-1"),
        (over_a_failing_test, "exited 1"),
        (over_a_deleted_story, "was removed"),
    ):
        assert reply["reason"].startswith(f"{prompt}\n\nThe promise was refused")
        assert cause in reply["reason"].splitlines()[-1]
        assert "<promise>" not in json.dumps(reply)
    write_prd(done=2)
    assert "complete" in stop(PROMISE)["systemMessage"]
    status = cli_json("status")
    assert status["ending"] == "complete"
    assert [each["refused"] for each in status["iterations"]] == [True, True, True, False]


def test_a_finish_that_the_check_saw_is_confirmed():
    write_prd(done=2)
    write("built", "")
    arm("--verify-command", "test -f built")
    assert cli("check").returncode == 0
    os.remove("built")
    assert stop(PROMISE)["decision"] == "block"
    assert cli_json("status")["ending"] is None


def test_a_request_needs_the_promise_and_its_verify_commands():
    arm("--request", "Build it", "--completion-promise", "COMPLETE", "--verify-command", "test -f built")
    assert stop(PROMISE)["decision"] == "block"
    write("built", "")
    assert cli("check").returncode == 1
    assert stop()["decision"] == "block"
    assert "the verify command passes; merge: read the request first; grade: passing" in stop(PROMISE)["systemMessage"]


def test_a_stall_ends_it_but_waiting_and_the_checks_own_entries_do_not():
    write_prd()
    arm()
    assert decisions(4, background_tasks=[{"id": "b"}]) == [True] * 4
    for _ in range(2):
        assert cli_json("check")["verdict"] == "work"
        assert decisions(1) == [True]
    assert cli_json("check")["verdict"] == "work"
    assert "stop_stalled" in stop()["systemMessage"]
    assert not os.path.exists(STATE)


def test_the_cap_and_a_stop_verdict_end_it():
    write_prd(1)
    arm("--max-iterations", "2")
    assert decisions(2) == [True, False]
    assert cli_json("status")["ending"] == "max_iterations"
    assert "raise --max-iterations" in cli_json("resume")["action"]
    assert cli("resume", "--max-iterations", "5").returncode == 0
    cli("skip", "1", "--reason", "vague")
    assert "stop_blocked" in stop()["systemMessage"]


@pytest.mark.parametrize("broken", ["prd.json", LEDGER])
def test_an_error_goes_on_three_times_and_then_stops_aloud_with_the_state_kept(broken):
    write_prd()
    arm()
    write(broken, "{" * 999)
    assert decisions(3) == [True] * 3
    reply = stop()
    assert reply.keys() == {"systemMessage"}
    assert os.path.basename(broken) in reply["systemMessage"]
    assert not State(STATE).active


def test_a_verify_command_ends_inside_the_hooks_timeout():
    write_prd(done=2)
    arm("--verify-command", after_launch("sleep 600"))
    settings = Path(".claude/settings.local.json")
    settings.write_text(settings.read_text().replace('"timeout": 1800', '"timeout": 2'))
    seconds = stop(PROMISE)["systemMessage"].partition("timed out after ")[2].split()[0]
    assert float(seconds) <= 1.2


@pytest.mark.parametrize("setting", ["verify", "on_end"])
def test_a_daemon_of_the_users_command_holds_no_pipe_of_the_hooks(hooked, setting):
    write("../daemon.sh", "touch ../up; for _ in $(seq 600); do [ -e ../released ] && break; sleep 0.1; done; rm ../up")
    write("ralph-check.toml", f"{setting} = 'setsid sh ../daemon.sh & until [ -e ../up ]; do sleep 0.01; done'")
    write_state()
    with write("../payload", payload("<promise>DONE</promise>")).open() as stdin:
        hook = subprocess.Popen(hooked, shell=True, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with hook:
        try:
            hook.wait(30)
            for pipe in (hook.stdout, hook.stderr):
                os.set_blocking(pipe.fileno(), False)
            assert b"complete" in hook.stdout.read()
            # A pipe that is still held gives None. The client would drop the reply.
            assert hook.stdout.read() == b""
            assert hook.stderr.read() == b""
            assert os.path.exists("../up")
        finally:
            write("../released", "")
    wait_until(lambda: not os.path.exists("../up"))


@pytest.mark.parametrize("armed", [True, False])
def test_stops_at_once_are_each_counted(armed):
    write_prd()
    arm("--stall-after", "0") if armed else write_state(cap=0)
    with ThreadPoolExecutor(2) as pool:
        assert [reply["decision"] for reply in pool.map(lambda _: stop(), range(12))] == ["block"] * 12
    assert State(STATE).iteration == 13
    assert len(cli_json("status")["iterations"]) == (12 if armed else 0)


def test_two_hundred_kills_tear_nothing(hooked):
    write_prd()
    prompt = arm("--stall-after", "0", "--max-iterations", "0")["prompt"]
    chance, started = random.Random(5), time.monotonic()
    decisions(3)
    span, counter, source = (time.monotonic() - started) / 3, 4, write("../payload", payload())
    for _ in range(200):
        with (
            source.open() as stdin,
            subprocess.Popen(
                hooked, shell=True, stdin=stdin, stdout=subprocess.DEVNULL, start_new_session=True
            ) as hook,
        ):
            time.sleep(chance.uniform(0.3, 1.2) * span)
            os.killpg(hook.pid, signal.SIGKILL)
        state = State(STATE)
        assert state.prompt == prompt
        assert state.iteration >= counter
        counter = state.iteration
    assert decisions(1) == [True]
    with contextlib.closing(sqlite3.connect(LEDGER)) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert [each["iteration"] for each in cli_json("status")["iterations"]] == list(range(1, State(STATE).iteration))


def test_the_announcement_names_what_was_tampered_with():
    write_prd(1)
    arm()
    edit_prd(lambda stories: stories[0].update(passes=True, acceptanceCriteria=["Anything"]))
    cli("check")
    assert "reworded from: Thing 1 works" in stop(PROMISE)["systemMessage"]


@pytest.mark.parametrize(
    ("request_text", "fields", "is_context"),
    [
        ("Build it", {"prompt_id": "p"}, True),
        ("Build it", {}, False),
        ("word " * 2100, {"prompt_id": "p"}, False),
        ("\U0001f600" * 5100, {"prompt_id": "p"}, False),
    ],
    ids=["honoured", "an older client", "too long", "too long as JavaScript counts"],
)
def test_context_is_used_only_where_it_will_reach_the_model(request_text, fields, is_context):
    prompt = arm("--request", request_text)["prompt"]
    reply = stop(**fields)
    assert ("decision" not in reply) == is_context
    assert (reply["hookSpecificOutput"]["additionalContext"] if is_context else reply["reason"]).startswith(prompt)


def test_another_tools_loop_is_always_answered_with_a_block():
    write_state()
    assert stop(prompt_id="p")["decision"] == "block"
