"""Work lands on the plan's branch, and finished stories outlast what an agent does with git."""

import os
from pathlib import Path

import pytest

from tests.support.agents import BUILD, EDIT, issues, kill_runner_at_work, meanwhile, once, run, story_log
from tests.support.commands import (
    LEDGER,
    announce_endings,
    announced,
    arm,
    cli_json,
    commit_all,
    git,
    mark,
    marks,
    stop,
    write,
    write_prd,
)
from tests.support.commands import run as execute

BRANCH = "ralph/export"


@pytest.mark.slow
def test_a_branch_with_an_older_finished_plan_does_not_finish_todays():
    write_prd(1, done=1, branchName=BRANCH)
    commit_all()
    git("branch", BRANCH)
    write_prd(2, branchName=BRANCH)
    commit_all()
    assert story_log(run(BUILD, "--auto-commit")) == [("US-1", True), ("US-2", True)]
    assert git("show", f"{BRANCH}:US-2.txt") == "built"


def test_a_branch_with_another_plan_and_commits_of_its_own_is_refused():
    commit_all()
    git("switch", "-qc", BRANCH)
    write_prd(1, done=1, branchName=BRANCH)
    commit_all()
    git("switch", "-q", "main")
    write_prd(2, branchName=BRANCH)
    commit_all()
    refused = run(BUILD)
    assert refused["exit"] == 2
    assert "another version of prd.json" in refused["action"]
    assert git("branch", "--show-current") == "main"


def test_commits_on_a_detached_head_are_never_left_behind():
    write_prd(branchName=BRANCH)
    commit_all()
    git("branch", BRANCH)
    git("switch", "-q", "--detach")
    commit_all("mine")
    assert "would leave the commits of this detached HEAD behind" in run(BUILD)["action"]
    assert git("log", "-1", "--format=%s") == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("commits", [[], ["--auto-commit"]], ids=["uncommitted", "committed"])
@pytest.mark.parametrize(
    "detour",
    [
        "git reset -q --hard main; git clean -fdq",
        "git stash -qu",
        "git clean -fdxq",
        "git switch -qf main",
        "git switch -qc mine",
        "git switch -q --detach",
    ],
)
def test_finished_stories_survive_the_agents_git(detour, commits):
    write_prd(branchName=BRANCH)
    write("shared.txt", "")
    commit_all()
    build = f"grep -q $RALPH_CHECK_STORY shared.txt || echo $RALPH_CHECK_STORY >> shared.txt; {BUILD}"
    document = run(f"{once(detour)}; {build}", *commits)
    assert document["ending"] == "complete"
    assert [story for story, _ in story_log(document)].count("US-1") == 1
    assert git("branch", "--show-current") == BRANCH
    assert Path("US-1.txt").read_text() == "built\n"
    assert Path("shared.txt").read_text().split() == ["US-1", "US-2"]
    assert not commits or git("status", "--porcelain", "*.txt", ":!progress.txt") == ""


@pytest.mark.slow
def test_commits_that_the_agent_made_on_an_older_branch_are_kept_and_do_not_count():
    write_prd(branchName=BRANCH)
    commit_all()
    astray = f"git switch -qf main; {BUILD}; git add US-2.txt; git commit -qm astray; exit"
    document = run(f"{once(astray)}; {BUILD}; git add US-*; git commit -qm mine")
    assert story_log(document) == [("US-1", True), ("US-2", False), ("US-2", True)]
    assert "US-2-aside-" in issues(document)
    assert git("ls-tree", "--name-only", BRANCH).split() == ["US-1.txt", "US-2.txt", "prd.json"]


@pytest.mark.slow
def test_in_a_worktree_the_agents_commits_land_from_any_branch_and_bring_none_of_the_users():
    write_prd(branchName=BRANCH)
    commit_all()
    git("switch", "-qc", "draft")
    write("draft.txt", "mine")
    commit_all("draft")
    git("switch", "-q", "main")
    before = git("rev-parse", "main", "draft")
    astray = f"git switch -qf draft; {BUILD}; git add US-2.txt; git commit -qm astray; exit"
    assert story_log(run(f"{once(astray)}; {BUILD}", "--auto-commit")) == [("US-1", True), ("US-2", True)]
    assert git("log", "--format=%s", BRANCH).splitlines() == ["astray", "US-1 Story 1", "work"]
    assert git("rev-parse", "main", "draft") == before


@pytest.mark.slow
def test_a_switch_by_the_user_during_verification_gets_no_commit():
    write_prd(branchName=BRANCH)
    commit_all()
    with meanwhile(lambda: git("switch", "-q", "main")) as wait:
        document = run(BUILD, "--auto-commit", "--verify-command", f"[ ! -e US-1.txt ] || {{ {wait}; }}")
    assert document["ending"] == "stop_error"
    assert f"belongs on the branch {BRANCH}" in document["action"]
    assert git("log", "--all", "--format=%s") == "work"
    assert marks() == [False, False]


@pytest.mark.slow
def test_a_story_whose_work_was_reset_away_between_launches_is_done_again():
    write_prd()
    commit_all()
    run(BUILD, "--auto-commit", "-i", "1")
    git("reset", "-q", "--keep", "HEAD~1")
    assert cli_json("resume", "-i", "9")["ending"] == "complete"
    assert git("ls-files", "US-*").split() == ["US-1.txt", "US-2.txt"]


def test_the_ledger_and_an_untracked_plan_survive_a_clean():
    commit_all()
    write_prd()
    document = run(f"{once('git clean -fdxq; exit')}; {BUILD}")
    assert story_log(document) == [("US-1", True), ("US-2", False), ("US-2", True)]
    assert os.path.exists("US-1.txt")
    git("clean", "-fdxq")
    assert cli_json("status")["ending"] == "complete"


@pytest.mark.slow
def test_under_the_hook_a_clean_loses_neither_the_ending_nor_the_plan(hooked):
    announce_endings()
    commit_all()
    write_prd()
    arm("--prd", "prd.json")
    mark(1)
    assert stop()["decision"] == "block"
    git("clean", "-fdxq")
    assert "cleaned away" in stop()["systemMessage"]
    assert announced() == ["abandoned"]
    assert stop() == {}
    status = cli_json("status")
    assert status["iteration"] == 1
    assert "prd-before-iteration.json" in status["action"]
    assert marks(".ralph-check/runs/prd-before-iteration.json") == [True, False]
    cli_json("resume", "--allow-unsafe-hook")
    assert marks() == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "then"),
    [
        ([], "true"),
        (["--auto-commit"], "true"),
        (["--auto-commit"], "git add broken shared.txt; git commit -qm mine"),
        (["--parallel", "2"], "true"),
    ],
)
def test_a_failed_story_is_put_aside_and_sinks_no_other(mode, then):
    write_prd()
    write("shared.txt", "start\n")
    commit_all()
    write("mine.txt", "mine")
    failing = f"touch broken; echo spoilt > shared.txt; {then}; {EDIT}; exit"
    arguments = ["--keep-going", "--stuck-threshold", "2", "--verify-command", "[ ! -e broken ]", *mode]
    document = run(f"[ $RALPH_CHECK_STORY = US-2 ] || {{ {failing}; }}; {BUILD}", *arguments)
    assert document["ending"] == "stop_blocked"
    assert marks() == [False, True]
    assert Path("shared.txt").read_text() == "start\n"
    assert Path("mine.txt").read_text() == "mine"
    kept = git("branch", "--list", "*/US-1-failed-*")
    assert set(git("ls-tree", "--name-only", kept).split()) - {"US-2.txt"} == {"broken", "prd.json", "shared.txt"}
    assert git("show", f"{kept}:shared.txt") == "spoilt"


@pytest.mark.parametrize("in_git", [True, False])
def test_putting_aside_gives_the_user_their_own_version_back(in_git):
    write_prd()
    if in_git:
        commit_all()
    write("mine.txt", "mine\n")
    agent = f"[ $RALPH_CHECK_STORY = US-2 ] || {{ echo spoilt >> mine.txt; exit; }}; {BUILD}"
    assert run(agent, "--keep-going", "--stuck-threshold", "1")["ending"] == "stop_blocked"
    assert Path("mine.txt").read_text() == "mine\n"
    assert [path.read_text() for path in Path(".ralph-check/runs").glob("aside-*/mine.txt")] == ["mine\nspoilt\n"]


def test_a_restore_that_leaves_the_plan_alone_is_seen_too():
    write("shared.txt", "")
    commit_all()
    write_prd()
    document = run(f"{once('git restore .')}; echo $RALPH_CHECK_STORY >> shared.txt; {EDIT}")
    assert story_log(document) == [("US-1", True), ("US-2", False), ("US-2", True)]
    assert Path("shared.txt").read_text().split() == ["US-1", "US-2"]


def test_a_later_story_may_rewrite_what_an_earlier_one_wrote():
    write("shared.txt", "")
    commit_all()
    write_prd()
    document = run(f"git status; echo $RALPH_CHECK_STORY > shared.txt; git status; {EDIT}")
    assert story_log(document) == [("US-1", True), ("US-2", True)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "later", ["mv old.txt new.txt", "mkdir lib; mv old*.txt lib", "mv old.txt new.txt; echo 2 >> new.txt"]
)
@pytest.mark.parametrize("notes", ["echo latest > progress.txt", "true"])
def test_a_later_story_may_move_what_an_earlier_one_made(later, notes):
    write_prd()
    commit_all()
    first = once(f"echo one > old.txt; echo two > older.txt; {EDIT}; exit", "US-1")
    document = run(f"{first}; {later}; {notes}; {EDIT}")
    assert not os.path.exists("old.txt")
    assert (issues(document), document["review"]) == ("", [])


def test_a_story_of_which_a_later_one_leaves_nothing_is_named_and_not_put_back():
    write_prd()
    commit_all()
    document = run(f"rm -f US-1.txt; echo $RALPH_CHECK_STORY > $RALPH_CHECK_STORY.txt; {EDIT}")
    assert not os.path.exists("US-1.txt")
    assert [(item["kind"], item["story"]) for item in document["review"]] == [("no_change", "US-1")]


@pytest.mark.parametrize("storage", ["no_reflog", "reftable"])
@pytest.mark.parametrize("detour", ["git reset -q --hard", "git stash -q", "git switch -qc mine"])
def test_finished_stories_survive_where_git_keeps_no_log_in_a_file(storage, detour):
    if storage == "reftable" and execute("git", "init", "-q", "-b", "main", "--ref-format=reftable").returncode:
        pytest.skip("needs git 2.45 or later")
    git("config", "--global", "core.logAllRefUpdates", "false")
    write("shared.txt", "start\n")
    commit_all()
    write_prd(branchName=BRANCH)
    document = run(f"{once(detour)}; echo $RALPH_CHECK_STORY >> shared.txt; {EDIT}")
    assert document["ending"] == "complete"
    assert Path("shared.txt").read_text().split() == ["start", "US-1", "US-2"]


@pytest.mark.slow
def test_a_clean_that_was_killed_half_way_loses_no_record_and_no_story():
    write_prd()
    commit_all()
    cleaning = "rm -r .ralph-check/runs/runs.db .ralph-check/runs/trees.git/objects US-1.txt; touch ../up; sleep 811"
    kill_runner_at_work(f"{once(cleaning)}; {BUILD}")
    document = cli_json("resume")
    # A person may have removed the file since, so its story is done again and the file is not simply put back.
    assert story_log(document) == [("US-1", True), ("US-1", True), ("US-2", True)]
    assert document["review"] == []
    assert Path("US-1.txt").read_text() == "built\n"


def test_a_ledger_that_was_moved_aside_stays_aside():
    write_prd()
    commit_all()
    run(BUILD)
    os.rename(LEDGER, f"{LEDGER}.old")
    assert cli_json("status")["verdict"] == "no_run"
