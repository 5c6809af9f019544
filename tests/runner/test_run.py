import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from tests.support.agents import BUILD, CLAIM, EDIT, run, start, story_log
from tests.support.commands import (
    cli,
    cli_json,
    commit_all,
    edit_prd,
    git,
    marks,
    processes_with,
    wait_until,
    write,
    write_prd,
    write_state,
)


@pytest.mark.slow
def test_stories_go_by_priority_and_dependency_on_the_prds_branch():
    write_prd(3, branchName="ralph/export")
    edit_prd(lambda stories: stories[0].update(dependsOn=["US-2"]))
    commit_all()
    document = run(f"cat > ../prompt; {CLAIM}")
    assert document["exit"] == 0
    assert story_log(document) == [("US-2", True), ("US-1", True), ("US-3", True)]
    assert "marked, not verified" in document["action"]
    assert git("branch", "--show-current") == "ralph/export"
    assert "iteration 2, US-1: passed" in Path("../prompt").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "arguments", "ending", "iterations"),
    [
        ("true", [], "stop_stalled", 3),
        ("echo '<promise>COMPLETE</promise>'", [], "stop_stalled", 3),
        ("true", ["--stall-after", "2"], "stop_stalled", 2),
        ("true", ["--stall-after", "0"], "stop_stuck", 5),
        ("true", ["--stall-after", "4", "--keep-going"], "stop_stalled", 4),
        ("echo x >> churn", [], "stop_stuck", 5),
        ("true", ["--keep-going", "--stuck-threshold", "2"], "stop_blocked", 4),
        ("echo x >> churn", ["-i", "2"], "max_iterations", 2),
        ("sleep 761", ["--max-time", "0.5"], "max_time", 1),
        ("sleep 761", ["--timeout", "0.2", "-i", "2"], "max_iterations", 2),
        ("no-such-agent", [], "stop_error", 0),
        ("echo 'Invalid API key'; exit 1", [], "stop_error", 0),
    ],
)
def test_an_agent_that_does_nothing_marks_nothing(agent, arguments, ending, iterations):
    write_prd()
    write("ralph-check.toml", """on_end = 'echo "$RALPH_CHECK_ENDING" >> ../ended'""")
    document = run(agent, *arguments)
    assert document["ending"] == ending
    assert document["iteration"] == iterations
    assert marks() == [False, False]
    assert document["exit"] == (3 if ending.startswith("stop") else 1)
    assert Path("../ended").read_text() == f"{ending}\n"


def test_marks_that_fail_verification_or_are_on_another_story_are_taken_back():
    original = write_prd().read_bytes()
    document = run(
        "cat > ../prompt; sed -i.bak s/false/true/ prd.json",
        "-i",
        "2",
        "--verify-command",
        "true",
        "--verify-command",
        "echo boom; false",
    )
    assert Path("prd.json").read_bytes() == original
    assert document["iterations"][0]["score"] == 2 / 3
    assert all(text in Path("../prompt").read_text() for text in ("a mark on US-2", "verification failed", "\nboom"))


def test_a_broken_prd_is_put_back_and_deleted_work_is_not_done():
    original = write_prd().read_bytes()
    assert "was put back" in run("echo { > prd.json", "-i", "1")["iterations"][0]["issues"][1]
    assert Path("prd.json").read_bytes() == original
    write_prd(1, "../shrunk.json", done=1)
    document = run("cp ../shrunk.json prd.json")
    assert document["ending"] == "stop_stalled"
    assert document["iterations"][0]["drift"] == ["story US-2 Story 2 was removed"]


@pytest.mark.slow
def test_auto_commit_takes_only_the_agents_work():
    write_prd()
    write("theirs.txt", "old")
    write("gone.txt", "old")
    commit_all()
    write("theirs.txt", "edited")
    git("add", write("staged.txt", "new"))
    assert run(f"rm -f gone.txt; echo note >> progress.txt; {BUILD}", "--auto-commit")["exit"] == 0
    log = git("log", "-2", "--name-only", "--format=%s")
    assert log == "US-2 Story 2\n\nUS-2.txt\nprd.json\nUS-1 Story 1\n\nUS-1.txt\ngone.txt\nprd.json"
    assert git("status", "--porcelain") == "A  staged.txt\n M theirs.txt\n?? progress.txt"


@pytest.mark.slow
@pytest.mark.parametrize("parallel", ["1", "2"])
def test_what_a_killed_write_left_is_never_committed(parallel):
    write_prd()
    commit_all()
    agent = f"mkdir -p a; echo $RALPH_CHECK_STORY | tee prd.json.0.ralph-tmp > a/b.0.ralph-tmp; {BUILD}"
    assert story_log(run(agent, "--auto-commit", "--parallel", parallel))[1][1]
    assert git("ls-files").split() == ["US-1.txt", "US-2.txt", "prd.json"]


def test_a_request_loops_until_verification_passes():
    assert cli("run", "Count to three", "-a", "true").returncode == 2
    document = run("echo x >> count", "Count to three", "--verify-command", "test $(wc -l < count) -eq 3")
    assert document["ending"] == "complete"
    assert document["iteration"] == 3


@pytest.mark.slow
def test_what_cannot_work_is_refused_before_any_agent_starts():
    write_prd()
    refused = [
        run("touch ran", *arguments)
        for arguments in (["--max-cost", "1"], ["-t", "5"], ["--parallel", "2"], ["--auto-commit"])
    ]
    refused.append(run("/nowhere/claude"))
    write_state()
    refused.append(run("touch ran"))
    assert [each["exit"] for each in refused] == [2] * 6
    assert sorted(os.listdir()) == [".claude", "prd.json"]


def test_a_dry_run_shows_the_command_with_no_permission_of_ours():
    write_prd()
    assert run("claude --model x", "--dry-run")["agent"] == "claude -p --output-format stream-json --verbose --model x"
    assert os.listdir() == ["prd.json"]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["ctrl-c", "cancel"])
def test_an_interruption_keeps_the_checkpoint_and_the_budget(how):
    write_prd(3)
    sleep = f"sleep 762.{len(how)}"
    with start(
        "run",
        "-i",
        "2",
        "-a",
        f"[ $RALPH_CHECK_STORY = US-2 ] && [ ! -f up ] && touch up && ({sleep} & {sleep}); {EDIT}",
    ) as runner:
        wait_until(lambda: os.path.exists("up"))
        assert cli_json("status")["status"] == "running"
        assert "another runner" in run("true")["action"]
        runner.send_signal(signal.SIGINT) if how == "ctrl-c" else cli("cancel")
    assert runner.returncode == 1
    assert cli_json("status")["status"] == "interrupted"
    assert processes_with(sleep) == []
    resumed = cli_json("resume")
    assert resumed["ending"] == "max_iterations"
    assert story_log(resumed) == [("US-1", True), ("US-2", True)]
    assert cli("cancel", "--force").returncode == 0
    assert "closed for good" in cli_json("resume", "-i", "9")["action"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "then", [["resume"], ["run", "-a", "true", "-i", "1", "--verify-command", "false"], ["cancel", "--force"]]
)
def test_a_mark_in_flight_is_never_believed_after_a_kill(then):
    write_prd(1)
    with start("run", "-i", "1", "-a", f"{EDIT}; touch up; sleep 763", "--verify-command", "false") as runner:
        wait_until(lambda: os.path.exists("up"))
        runner.kill()
    cli(*then)
    assert marks() == [False]


@pytest.mark.slow
@pytest.mark.parametrize(("parallel", "kills"), [("1", 50), ("3", 25)])
def test_kills_at_random_points_lose_and_redo_nothing(project, parallel, kills):
    write_prd(60)
    commit_all()
    log, chance = write("../log", ""), random.Random(7)
    agent = write(
        "../agent764.sh",
        f"echo start $RALPH_CHECK_STORY >> {log}; sleep 0.1; {BUILD}; echo end $RALPH_CHECK_STORY >> {log}",
    )
    arguments = ["run", "-i", "0", "-a", f"sh {agent}", "--parallel", parallel]
    arguments += ["--auto-commit", "--verify-command", "sleep 0.02"]
    for _ in range(kills):
        before = log.stat().st_size
        with start(*arguments) as runner:
            if arguments[0] == "run" or chance.random() < 0.8:
                wait_until(lambda size=before: log.stat().st_size > size or runner.poll() is not None)
            time.sleep(chance.uniform(0, 0.3))
            runner.kill()
        arguments = ["resume"]
        wait_until(lambda: not processes_with("agent764"))
        assert len(marks()) == 60
    cli("resume")
    lines = log.read_text().splitlines()
    assert [
        line
        for index, line in enumerate(lines)
        if line.startswith("start") and line.replace("start", "end") in lines[:index]
    ] == []
    status = cli_json("status")
    assert status["ending"] == "complete"
    assert sorted(story_log(status)) == sorted((f"US-{n}", True) for n in range(1, 61))
    assert len(git("ls-files", "US-*").split()) == 60


@pytest.mark.slow
def test_a_checkpoint_of_oh_my_claudecode_is_picked_up_and_left_unchanged():
    history = [{"iteration": n, "passed": False, "issues": ["red"]} for n in (1, 2)]
    path = write(
        ".omc/state/ralph-state.json",
        {
            "request": "Fix it",
            "status": "running",
            "iteration": 2,
            "max_iterations": 4,
            "verification_history": history,
        },
    )
    before, status = path.read_bytes(), cli_json("status")
    assert status["status"] == "interrupted"
    assert status["iteration"] == 2
    assert status["max_iterations"] == 4
    resumed = cli_json("resume", "-a", "grep 'Fix it' > fixed", "--verify-command", "test -s fixed")
    assert [each["iteration"] for each in resumed["iterations"]] == [1, 2, 3]
    assert cli_json("status")["ending"] == "complete"
    assert path.read_bytes() == before


@pytest.mark.slow
def test_parallel_stories_overlap_in_worktrees_and_land_in_dependency_order(project):
    write_prd(3)
    edit_prd(lambda stories: stories[2].update(dependsOn=["US-1", "US-2"]))
    commit_all()
    meet = (
        f"touch {project.parent}/$RALPH_CHECK_STORY; "
        f"until [ -f {project.parent}/US-1 -a -f {project.parent}/US-2 ]; do sleep 0.05; done"
    )
    document = run(
        f"{meet}; ls US-* > seen-$RALPH_CHECK_STORY; {BUILD}; "
        "echo note >> progress.txt; git add -A; git commit -qm mine",
        "--parallel",
        "3",
        "--timeout",
        "30",
    )
    assert document["exit"] == 0
    assert document["iteration"] == 3
    assert Path("seen-US-3").read_text() == "US-1.txt\nUS-2.txt\n"
    assert git("status", "--porcelain").split() == ["??", "progress.txt"]
    assert git("branch") == "* main"
    assert Path("progress.txt").read_text().count("note") == 3


@pytest.mark.slow
def test_a_conflict_is_redone_on_the_new_base_and_its_attempt_is_kept():
    write_prd()
    write("shared.txt", "start\n")
    commit_all()
    document = run(f"echo $RALPH_CHECK_STORY >> shared.txt; {EDIT}", "--parallel", "2")
    assert [each["passed"] for each in document["iterations"]] == [True, False, True]
    assert sorted(Path("shared.txt").read_text().split()) == ["US-1", "US-2", "start"]
    assert "-conflict-" in git("branch")


@pytest.mark.slow
def test_a_story_that_fails_on_the_merged_tree_does_not_count_and_is_not_discarded():
    write_prd()
    commit_all()
    document = run(
        BUILD, "--parallel", "2", "--stuck-threshold", "1", "--verify-command", "test $(ls US-* | wc -l) -lt 2"
    )
    assert document["ending"] == "stop_stuck"
    assert sorted(marks()) == [False, True]
    assert len(list(Path().glob("US-*"))) == 1
    assert len(list(Path.home().glob(".local/state/ralph-check/worktrees/*/*/copy/*/US-*"))) == 2


@pytest.mark.slow
def test_init_never_overwrites_and_mark_complete_needs_verification():
    assert [cli("init", "My tool").returncode for _ in range(2)] == [0, 2]
    assert cli_json("get-story")["story"]["id"] == "US-001"
    assert cli_json("status", "--prd", "prd.json")["next"] == "US-001"
    assert [cli("mark-complete", *each).returncode for each in (["US-9"], ["US-001", "--verify-command", "false"])] == [
        2,
        1,
    ]
    assert marks() == [False]
    assert cli("mark-complete", "US-001", "--verify-command", "true").returncode == 0
    assert marks() == [True]
    assert cli_json("story", "next")["story"] is None


@pytest.mark.parametrize(
    ("reply", "saved"),
    [
        ('Here [1]:\n```json\n{"userStories": [{"id": "A", "title": "T"}]}\n```', True),
        ("Sorry.", False),
        ('[{"title": "T", "passes": true}]', False),
    ],
)
def test_new_validates_before_saving(reply, saved):
    done = cli("new", "An exporter", "-a", f"cat {write('../reply', reply)}")
    assert done.returncode == (0 if saved else 2)
    assert os.path.exists("prd.json") == saved
    assert not saved or json.loads(Path("prd.json").read_text())["userStories"][0]["id"] == "A"
