"""Projects that an earlier release left in the middle of a run.

Each folder of first-release/ holds the files that commit 4ed6aab wrote, and what its `status --json` said. Never edit
them. In `loop` a stalled loop was resumed, finished US-1 and skipped US-2. In `runner` the runner was killed with its
mark on US-2 not yet verified. `both` is the same, beside a paused loop.

second-release/ is the same for commit 84dad7a, with its saved trees and suites. In `loop`, US-1 is tested, US-2 has
just been sent back for bending a test, and US-3 was removed. In `runner`, US-1 has a review item for the same, and the
runner was killed with US-2 built and marked.
"""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from ralph_check.ledger import version_1
from ralph_check.ledger.schema import migrate
from ralph_check.ledger.store import RUNNER_LOCK
from ralph_check.stop_hook import launch
from ralph_check.system import secrets
from ralph_check.system.files import Lock
from tests.support.agents import EDIT, story_log
from tests.support.commands import (
    LEDGER,
    SESSION,
    STATE,
    announced,
    cli,
    cli_json,
    commit_all,
    git,
    mark,
    marks,
    open_rows,
    query_ledger,
    stop,
    write,
)
from tests.support.library import grades, hook_stop, outcome

# What `install` registered in the local and the project scope.
REGISTERED = [
    f"{sys.executable} -I -S {Path(launch.__file__).parents[2]}/ralph_check/stop_hook/launch.py || exit 1",
    'RALPH_CHECK_PYTHONPATH="$PYTHONPATH" PYTHONPATH= ralph-check-hook || exit 1',
]
PLACES = {"runs.db": LEDGER, "state.md": STATE, "status.json": "../status.json"}


def left_by_first_release(name):
    """Lay the project out, and return what that release said of it."""
    for path in (Path(__file__).parent / "first-release" / name).iterdir():
        write(PLACES.get(path.name, path.name), path.read_bytes())
    if os.path.exists(STATE):
        # A checkout keeps no file times, and this file was written before the runner began.
        os.utime(STATE, (0, 0))
    with Path("ralph-check.toml").open("a") as settings:
        settings.write("silent_after = 0\n")
    return json.loads(Path("../status.json").read_text())


def without_later_keys(status):
    for iteration in status["iterations"]:
        del iteration["last_words"], iteration["denied"]
    return status


@pytest.mark.parametrize("name", ["loop", "runner", "both"])
def test_status_says_what_it_said(name):
    then = left_by_first_release(name)
    now = without_later_keys(cli_json("status"))
    for key in then.keys() - {"action", "reason", "idle_seconds"}:
        assert now[key] == then[key]


@pytest.mark.slow
@pytest.mark.parametrize("command", REGISTERED, ids=["local", "project"])
def test_an_armed_loop_finishes_under_the_hook_that_was_registered(command):
    then = left_by_first_release("loop")
    assert "work on US-3" in stop(command=command)["reason"]
    mark(2, 3)
    write("broken", "")
    assert "promise refused" in stop("<promise>COMPLETE</promise>", command=command)["systemMessage"]
    os.remove("broken")
    assert (
        "the verify command passes; merge: read"
        in stop("<promise>COMPLETE</promise>", command=command)["systemMessage"]
    )
    now = without_later_keys(cli_json("report"))
    assert now["iterations"][:4] == then["iterations"]
    assert [each["iteration"] for each in now["iterations"]] == [1, 2, 3, 4, 5, 6, 7]
    assert announced() == ["complete"]


@pytest.mark.slow
def test_a_killed_runner_is_resumed_and_judges_the_mark_that_it_left():
    then = left_by_first_release("runner")
    done = cli("resume")
    assert done.returncode == 0
    assert "US-2 was claimed before the interruption" in done.stdout
    now = without_later_keys(cli_json("status"))
    assert now["iterations"][:1] == then["iterations"]
    assert story_log(now) == [("US-1", True), ("US-2", True), ("US-3", True)]
    assert announced() == ["complete"]


def test_two_open_runs_are_each_reached_in_turn():
    left_by_first_release("both")
    assert "loop is paused" in cli_json("run", "-a", "true")["action"]
    assert cli("cancel", "--force").returncode == 0
    assert marks() == [True, False, False]
    assert cli_json("status")["status"] == "paused"
    assert cli_json("resume")["verdict"] == "running"
    assert open_rows() == 1


@pytest.mark.slow
def test_the_runner_of_two_open_runs_can_be_resumed():
    left_by_first_release("both")
    assert cli_json("resume")["ending"] == "complete"


def test_resuming_its_loop_edits_no_file_since_its_answers_are_not_known():
    left_by_first_release("loop")
    commit_all()
    git("rm", "-q", "--cached", STATE)
    assert cli("resume", "--allow-unsafe-hook", "--session-id", SESSION).returncode == 0
    assert not os.path.exists(".gitignore")


def left_by_second_release(name):
    runs = Path(LEDGER).parent
    for path in (Path(__file__).parent / "second-release" / name).iterdir():
        folders = {".gz": runs / "suites", ".pack": "..", ".sh": "tests" if "_test" in path.name else "."}
        write(PLACES.get(path.name) or Path(folders.get(path.suffix, "."), path.name), path.read_bytes())
    write(runs / ".gitignore", "*\n")
    git("init", "-q", "--bare", runs / "trees.git")
    with open("../trees.pack") as pack:
        subprocess.run(["git", "-C", runs / "trees.git", "unpack-objects", "-q"], stdin=pack, check=True)
    return json.loads(Path("../status.json").read_text())


@pytest.mark.parametrize("name", ["loop", "runner"])
def test_status_says_what_the_second_release_said(name):
    then, now = left_by_second_release(name), cli_json("status")
    assert [story.pop("merge") for story in now["evidence"]["stories"]] == {"loop": ["read", "no"], "runner": ["read"]}[
        name
    ]
    for story in now["evidence"]["stories"]:
        del story["read_by"], story["read_for"], story["flaky"]
    for item in now["review"]:
        del item["file"], item["line"]
    for key in then.keys() - {"idle_seconds", "action", "reason"}:
        assert now[key] == then[key], key
    assert query_ledger("PRAGMA user_version") == [(2,)]


@pytest.mark.slow
def test_its_loop_goes_on_with_what_it_had_found_and_told():
    left_by_second_release("loop")
    assert "story US-3 Story 3 was removed" in hook_stop()["reason"]
    report = cli_json("report")
    assert grades(report) == {"US-1": "tested", "US-2": "passing"}
    assert outcome(report)[2] == ["earlier_test"]
    assert "+. ./lib.sh; [ $(two) = 0 ]" in report["review"][0]["diff"]
    assert report["drift"] == ["story US-3 Story 3 was removed"]


def test_its_removed_work_and_its_refusal_are_remembered_once_the_loop_is_gone():
    left_by_second_release("loop")
    cli("cancel")
    later = cli_json("check")
    assert later["verdict"] == "work"
    assert later["drift"] == ["story US-3 Story 3 was removed"]
    assert "two_test" in json.dumps(later["open"] + later["review"])


@pytest.mark.slow
def test_its_killed_runner_is_resumed_with_its_review_item_and_its_trees():
    left_by_second_release("runner")
    status = cli_json("resume", "-a", f"touch built; {EDIT}")
    assert outcome(status) == ("complete", "passing", ["earlier_test"])
    assert grades(status)["US-2"] == "tested"


def test_the_ledger_of_a_runner_that_is_still_at_work_is_read_and_not_rewritten():
    left_by_second_release("runner")
    before = Path(LEDGER).read_bytes()
    with Lock(write(RUNNER_LOCK, str(os.getpid()))):
        assert cli_json("status")["status"] == "running"
    assert Path(LEDGER).read_bytes() == before


def test_secrets_in_what_an_earlier_release_stored_are_masked():
    left_by_second_release("runner")
    secret = "q7Zp2LmX9vTb4Kd"
    write(".env", f"API_TOKEN={secret}\n")
    said = f"It failed with {secret}."
    ((run_id,),) = query_ledger("SELECT id FROM runs")
    log = write(Path(LEDGER).parent / "logs" / run_id / "1.txt", said)
    os.link(log, "../second-name")
    in_details = "'$.last_words', ?1, '$.denied', json_array(?1), '$.issues', json_array(?1)"
    query_ledger(f"UPDATE iterations SET details = json_set(details, {in_details})", said)
    in_checkpoint = "'$.last_failure.US-2', ?1, '$.evidence.shown.review[0].output', ?1"
    query_ledger(f"UPDATE runs SET interruption = ?1, checkpoint = json_set(checkpoint, {in_checkpoint})", said)
    # The pages of a row that was replaced keep their content.
    with contextlib.closing(sqlite3.connect(LEDGER)) as ledger:
        ledger.executescript(f"PRAGMA secure_delete = OFF; CREATE TABLE t AS SELECT '{said * 900}' AS c; DROP TABLE t")
    assert cli_json("status")["iterations"][0]["last_words"] == "It failed with [secret]."
    assert secret.encode() not in Path(LEDGER).read_bytes()
    assert log.read_text() == Path("../second-name").read_text() == "It failed with [secret]."


@pytest.mark.parametrize("cut_at", ["logs", "commit"])
def test_an_upgrade_that_is_cut_short_leaves_no_secret_for_good(cut_at, monkeypatch):
    left_by_second_release("runner")
    secret = "q7Zp2LmX9vTb4Kd"
    write(".env", f"API_TOKEN={secret}\n")
    log = write(Path(LEDGER).parent / "logs/run/1.txt", f"A log of {secret}")
    with contextlib.closing(sqlite3.connect(LEDGER)) as ledger:
        ledger.executescript(f"PRAGMA secure_delete = OFF; CREATE TABLE t AS SELECT '{secret * 900}'; DROP TABLE t")
    secrets.watch(Path.cwd())

    class Interrupted(sqlite3.Connection):
        def __exit__(self, *error):
            super().__exit__(*error)
            if cut_at == "commit":
                raise KeyboardInterrupt

    def masked(text):
        if cut_at == "logs" and text.startswith("A log"):
            raise KeyboardInterrupt
        return secrets.masked(text)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(version_1, "masked", masked)
        with contextlib.closing(sqlite3.connect(LEDGER, isolation_level=None, factory=Interrupted)) as ledger:
            migrate(ledger, Path(LEDGER))
    assert cli_json("status")["iterations"]
    assert secret.encode() not in Path(LEDGER).read_bytes()
    assert log.read_text() == "A log of [secret]"
