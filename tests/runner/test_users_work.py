"""What the agent did not change is never touched, and never committed."""

import os
import shutil
import time
from pathlib import Path

import pytest

from tests.support.agents import BUILD, EDIT, kill_runner_at_work, once, run, story_log, worktrees
from tests.support.commands import cli_json, commit_all, git, marks, write, write_prd

PARALLEL = ("--parallel", "2")


@pytest.fixture(autouse=True)
def plan():
    write_prd()
    write(".gitignore", ".env\nnode_modules/\ndata/\n")
    write("shared.txt", "start\n")
    commit_all()


@pytest.fixture
def submodule(project):
    library = write(project.parent / "library/code.txt", "start\n").parent
    for arguments in (("init", "-q"), ("add", "-A"), ("commit", "-qm", "start")):
        git("-C", library, *arguments)
    git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "library")
    commit_all()


@pytest.mark.parametrize("mode", [["--auto-commit"], PARALLEL])
def test_an_ignored_file_stays_out_though_the_agent_stops_ignoring_it(mode):
    write(".env", "secret")
    assert run(f": > .gitignore; {BUILD}", *mode)["ending"] == "complete"
    assert ".env" not in git("log", "--all", "--name-only")
    assert Path(".env").read_text() == "secret"


def test_a_file_that_both_have_changed_is_left_uncommitted_and_named():
    write("shared.txt", "mine\n")
    document = run(f"echo $RALPH_CHECK_STORY >> shared.txt; {BUILD}", "--auto-commit")
    assert git("show", "HEAD:shared.txt") == "start"
    assert "left uncommitted, since it may be yours: shared.txt" in document["action"]


def test_another_package_of_the_repository_is_never_committed(monkeypatch):
    write_prd(path="app/prd.json")
    write("app/ralph-check.toml", "")
    commit_all()
    monkeypatch.chdir("app")
    document = run(f"echo meanwhile > ../shared.txt; {BUILD}", "--auto-commit")
    assert git("ls-files", "US-*").split() == ["US-1.txt", "US-2.txt"]
    assert git("show", "HEAD:shared.txt") == "start"
    assert "shared.txt" in document["action"]


def test_what_is_written_between_a_kill_and_a_resume_is_the_users():
    kill_runner_at_work(
        f"touch early.txt; {once('sleep 0.4; touch ../up; sleep 791', 'US-1')}; {BUILD}", "--auto-commit"
    )
    time.sleep(1.2)
    write("mine.txt", "mine")
    document = cli_json("resume")
    assert git("ls-files", "*.txt").split() == ["US-1.txt", "US-2.txt", "early.txt", "shared.txt"]
    assert "mine.txt" not in document["action"]


def test_what_the_user_writes_beside_parallel_stories_is_no_storys_work(project):
    document = run(f"{once(f'touch {project}/mine.txt')}; {BUILD}", *PARALLEL)
    assert document["ending"] == "complete"
    assert "mine.txt" not in document["action"]
    assert git("status", "--porcelain", "mine.txt") == "?? mine.txt"


@pytest.mark.parametrize(
    ("mine", "staged", "agent"),
    [
        ("shared.txt", False, "echo theirs > shared.txt"),
        ("shared.txt", True, "git rm -q shared.txt"),
        ("new.txt", False, "echo theirs > new.txt"),
        ("new", False, "mkdir new; echo theirs > new/file.txt"),
        ("new/file.txt", False, "echo theirs > new"),
        (".env", False, "echo theirs > .env; git add -f .env"),
        ("data/rows.csv", False, ": > .gitignore; mkdir -p data; echo theirs > data/rows.csv"),
    ],
)
def test_a_landing_that_would_overwrite_something_stops_at_once_and_names_it(mine, staged, agent):
    write(mine, "mine")
    if staged:
        git("add", mine)
    document = run(f"{agent}; {EDIT}", *PARALLEL, "--story-filter", "1")
    assert document["ending"] == "stop_error"
    assert f"would overwrite what is yours, and not committed: {mine.partition('/')[0]}" in document["action"]
    assert document["iteration"] == 0
    assert Path(mine).read_text() == "mine"
    assert git("log", "--format=%s") == "work"


def test_once_the_way_is_clear_the_story_lands_without_another_call_of_the_agent(project):
    write("US-1.txt", "mine")
    run(f"echo call >> {project.parent}/calls; {BUILD}", *PARALLEL, "--story-filter", "1")
    os.rename("US-1.txt", "mine.txt")
    assert story_log(cli_json("resume")) == [("US-1", True)]
    assert Path("../calls").read_text() == "call\n"


def test_a_story_is_verified_together_with_the_users_uncommitted_changes():
    write("shared.txt", "mine\n")
    verify = "[ ! -e US-1.txt ] || grep -q start shared.txt"
    document = run(BUILD, *PARALLEL, "--story-filter", "1", "-i", "1", "--verify-command", verify)
    assert story_log(document) == [("US-1", False)]
    assert git("log", "--format=%s") == "work"


def test_a_commit_that_the_user_makes_during_verification_is_built_on(project):
    committing = f"git -C {project} commit -q --allow-empty -m mine"
    verify = f'[ ! -e US-1.txt ] || [ -e "$HOME/made" ] || {{ touch "$HOME/made"; {committing}; }}'
    assert run(BUILD, *PARALLEL, "--story-filter", "1", "--verify-command", verify)["ending"] == "complete"
    assert git("log", "--format=%s").splitlines() == ["US-1 Story 1", "mine", "work"]


def test_worktrees_lie_outside_the_project_and_have_its_dependencies(project):
    write("node_modules/left-pad/index.js", "code")
    write(".env", "secret")
    agent = (
        f'pwd >> {project.parent}/places; cat node_modules/left-pad/index.js .env > "$RALPH_CHECK_STORY.txt"; {EDIT}'
    )
    assert run(f"{agent}; rm -rf node_modules .env", *PARALLEL)["ending"] == "complete"
    assert Path("US-1.txt").read_text() == "codesecret"
    assert not [place for place in Path("../places").read_text().split() if Path(place).is_relative_to(project)]
    assert Path("node_modules/left-pad/index.js").read_text() == "code"
    assert worktrees() == []


def test_a_folder_in_worktree_links_is_shared_with_the_project():
    write("data/rows.csv", "")
    write("ralph-check.toml", 'worktree_links = ["data"]')
    assert run(f"touch data/$RALPH_CHECK_STORY; {BUILD}", *PARALLEL)["ending"] == "complete"
    assert sorted(os.listdir("data")) == ["US-1", "US-2", "rows.csv"]
    assert git("ls-files", "data") == ""


def test_commits_in_a_worktrees_submodule_reach_the_users(submodule):
    agent = f"echo better > library/code.txt; git -C library commit -qam better; {EDIT}"
    assert run(f"{once(agent + '; exit', 'US-1')}; {BUILD}", *PARALLEL)["ending"] == "complete"
    assert git("-C", "library", "log", "-1", "--format=%s") == "better"
    assert git("rev-parse", "HEAD:library") == git("-C", "library", "rev-parse", "HEAD")
    assert worktrees() == []


def test_a_submodules_uncommitted_changes_go_back_to_the_agent(submodule):
    document = run(f"echo better > library/code.txt; {EDIT}", *PARALLEL, "-i", "1")
    assert "commit them inside it" in document["action"]
    assert marks() == [False, False]


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_moved_project_keeps_its_worktrees_and_a_copy_leaves_them_alone(project, monkeypatch, how):
    run("touch begun", *PARALLEL, "--story-filter", "1", "-i", "1")
    (original,) = worktrees()
    monkeypatch.chdir(how(project, project.with_name("elsewhere")))
    assert cli_json("resume", "-a", BUILD, "-i", "9")["ending"] == "complete"
    if how is shutil.move:
        assert git("ls-files", "begun", "US-*").split() == ["US-1.txt", "begun"]
    else:
        assert git("-C", original, "status", "--porcelain", "begun", "US-*") == "?? begun"
        assert git("-C", project, "log", "--all", "--format=%s") == "work"


def test_a_worktree_of_the_first_release_is_moved_out_of_the_project_with_its_work():
    run("touch begun", *PARALLEL, "--story-filter", "1", "-i", "1")
    (folder,) = worktrees()
    os.mkdir(".ralph-check/runs/worktrees")
    git("worktree", "move", folder, ".ralph-check/runs/worktrees")
    assert cli_json("resume", "-a", BUILD, "-i", "9")["ending"] == "complete"
    assert git("ls-files", "begun") == "begun"
    assert os.listdir(".ralph-check/runs/worktrees") == []


@pytest.mark.parametrize("noting", ["echo note >> progress.txt", "sed -i.old '1i note' progress.txt; rm *.old"])
def test_each_note_reaches_the_progress_file_once(noting):
    write_prd(6)
    write("progress.txt", "begun\n")
    assert run(f"{noting}; {BUILD}", *PARALLEL)["ending"] == "complete"
    lines = Path("progress.txt").read_text().splitlines()
    assert lines.count("begun") == 1
    assert lines.count("note") == 6
    assert len(lines) == 13


def test_an_attempt_that_is_kept_after_a_kill_holds_nothing_of_the_users():
    discarding = "git stash -q; echo US-2 >> shared.txt; sleep 0.4; touch ../up; sleep 792"
    kill_runner_at_work(f"{once(discarding)}; echo $RALPH_CHECK_STORY >> shared.txt; {EDIT}")
    write("mine.txt", "mine")
    assert cli_json("resume")["ending"] == "complete"
    assert "shared.txt" in git("show", "--stat", git("branch", "--list", "*-aside-*"))
    assert "mine.txt" not in git("log", "--branches", "--name-only")
