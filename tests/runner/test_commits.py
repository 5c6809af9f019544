"""Commits happen under the user's hooks and settings, hold the agent's work alone, and never fail in silence."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.support.agents import BUILD, EDIT, issues, run, start, story_log
from tests.support.commands import cli_json, commit_all, git, marks, processes_with, wait_until, write, write_prd
from tests.support.commands import run as execute

either_mode = pytest.mark.parametrize("mode", [["--auto-commit"], ["--parallel", "2"]], ids=["serial", "parallel"])
CONVENTIONAL = 'grep -Eq "^(feat|chore)" "$1" || { echo "not conventional"; exit 1; }'


@pytest.fixture(autouse=True)
def plan():
    write_prd()
    commit_all()


def hook(name, body):
    write(f".git/hooks/{name}", f"#!/bin/sh\n{body}\n", 0o755)


def subjects():
    return sorted(git("log", "--format=%s").splitlines()[:-1])


@pytest.mark.slow
@either_mode
def test_a_hook_that_wants_conventional_commits_gets_them(mode):
    hook("commit-msg", CONVENTIONAL)
    assert run(BUILD, *mode)["ending"] == "complete"
    assert subjects() == ["feat: finish US-1 Story 1", "feat: finish US-2 Story 2"]


@pytest.mark.slow
@either_mode
def test_a_message_that_no_agent_can_mend_stops_the_run_until_there_is_a_template(mode):
    hook("commit-msg", 'grep -q "^\\[Exporter" "$1" || { echo "name the project"; exit 1; }')
    stopped = run(BUILD, *mode)
    assert stopped["ending"] == "stop_error"
    assert "name the project" in stopped["action"]
    assert "commit_message" in stopped["action"]
    assert marks() == [False, False]
    write("ralph-check.toml", 'commit_message = "[{{project}}] {{story_id}}: {{story_title}}"')
    assert cli_json("resume")["ending"] == "complete"
    assert subjects() == ["[Exporter] US-1: Story 1", "[Exporter] US-2: Story 2"]


@pytest.mark.parametrize("template", ["{{story}}", " "])
def test_a_bad_template_is_refused_before_any_agent_starts(template):
    write("ralph-check.toml", f'commit_message = "{template}"')
    refused = run("touch ran", "--auto-commit")
    assert refused["exit"] == 2
    assert "commit_message" in refused["action"]
    assert not os.path.exists("ran")


@pytest.mark.slow
@either_mode
def test_what_a_pre_commit_hook_refuses_goes_back_to_the_agent(mode):
    hook("pre-commit", '! git diff --cached | grep -q TODO || { echo "remove the TODO"; exit 1; }')
    agent = f"if grep -q 'remove the TODO'; then echo ok; else echo TODO; fi > $RALPH_CHECK_STORY.txt; {EDIT}"
    document = run(agent, *mode, "--story-filter", "1")
    assert story_log(document) == [("US-1", False), ("US-1", True)]
    assert git("show", "HEAD:US-1.txt") == "ok"


@pytest.mark.slow
@either_mode
@pytest.mark.parametrize("then", ["exit 1", "git add US-*", "true"], ids=["refusing", "staging", "silent"])
def test_what_a_hook_reformats_is_committed_as_reformatted(mode, then):
    hook("pre-commit", f"grep -q built US-* || exit 0; sed -i.old s/built/BUILT/ US-*; rm US-*.old; {then}")
    assert story_log(run(BUILD, *mode, "--story-filter", "1")) == [("US-1", True)]
    assert git("show", "HEAD:US-1.txt") == "BUILT"
    assert git("status", "--porcelain", "US-1.txt") == ""


@pytest.mark.slow
@pytest.mark.parametrize("program", ["hook", "core.hooksPath", "filter.ours.clean"])
def test_a_program_that_git_starts_for_a_commit_cannot_write_to_the_users_checkout(program, project, with_namespaces):
    # Only the commit's own git has an index in a temporary folder.
    writing = f"case $GIT_INDEX_FILE in */ralph-check-*/index) touch $HOME/ran {project}/written;; esac; cat"
    script = write(Path.home() / "hooks/pre-commit", f"#!/bin/sh\n{writing}\n", 0o755)
    if program == "hook":
        hook("pre-commit", writing)
    else:
        git("config", "--global", program, script.parent if program == "core.hooksPath" else script)
        write(".git/info/attributes", "US-*.txt filter=ours\n")
    assert run(BUILD, "--auto-commit")["ending"] == "complete"
    assert (Path.home() / "ran").exists()
    assert not os.path.exists("written")


@pytest.mark.slow
def test_a_hook_that_stages_everything_takes_nothing_of_the_users():
    hook("pre-commit", "git add -A")
    write("mine.txt", "mine")
    assert run(BUILD, "--auto-commit")["ending"] == "complete"
    assert "mine.txt" not in git("log", "--name-only")
    assert git("status", "--porcelain", "mine.txt") == "?? mine.txt"


@pytest.mark.slow
@either_mode
def test_commits_are_signed_and_land_where_only_fast_forwards_are_allowed(mode, project):
    answer = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo -----BEGIN PGP SIGNATURE-----"
    git("config", "gpg.program", write(project.parent / "sign", f"#!/bin/sh\n{answer}\n", 0o755))
    git("config", "commit.gpgsign", "true")
    git("config", "merge.ff", "only")
    assert run(BUILD, *mode)["ending"] == "complete"
    assert git("log", "--format=raw").count("gpgsig") == 2


@pytest.mark.slow
@either_mode
def test_signing_that_fails_is_no_storys_fault_and_no_complete(mode):
    git("config", "gpg.program", "false")
    git("config", "commit.gpgsign", "true")
    document = run(BUILD, *mode)
    assert document["ending"] == "stop_error"
    assert "sign" in document["action"]
    assert document["iteration"] == 0
    assert marks() == [False, False]


@pytest.mark.slow
@either_mode
def test_a_file_that_the_agent_has_ignored_and_untracked_stays_out(mode):
    write("cache.db", "old")
    commit_all()
    agent = f"echo cache.db > .gitignore; git rm -q --cached cache.db; {BUILD}"
    assert run(agent, *mode, "--story-filter", "1")["ending"] == "complete"
    assert git("ls-files").split() == [".gitignore", "US-1.txt", "prd.json"]


@pytest.mark.slow
@either_mode
@pytest.mark.parametrize("how", ["max_time", "signal"])
def test_a_hook_that_hangs_obeys_the_time_budget_and_signals(mode, how, project):
    sleep = f"sleep 781.{len(mode)}{len(how)}"
    hook("pre-commit", f"touch {project.parent}/up; {sleep}")
    with start("run", "-a", BUILD, *mode, *(["--max-time", "3"] if how == "max_time" else [])) as runner:
        wait_until(lambda: os.path.exists("../up"))
        if how == "signal":
            runner.send_signal(signal.SIGINT)
        assert runner.wait(60) == 1
    assert processes_with(sleep) == []
    assert marks() == [False, False]
    assert list(Path(".git").rglob("*.lock")) == []


@pytest.mark.slow
def test_a_verify_command_that_hangs_obeys_the_time_budget():
    write("ralph-check.toml", "verify_timeout = 0")
    assert run(BUILD, "--max-time", "2", "--verify-command", "[ ! -e US-1.txt ] || sleep 782")["ending"] == "max_time"
    assert marks() == [False, False]


@pytest.mark.slow
def test_a_timeout_of_zero_is_none():
    write("ralph-check.toml", "verify_timeout = 0")
    assert run(f"sleep 0.2; {BUILD}", "--timeout", "0", "--verify-command", "sleep 0.2")["ending"] == "complete"


@pytest.mark.slow
def test_an_editors_brief_hold_on_the_index_is_waited_out():
    freeing = f"{sys.executable} -c 'import os, time; os.setsid(); time.sleep(0.7); os.remove(\".git/index.lock\")'"
    verify = f"[ ! -e US-1.txt ] || {{ touch .git/index.lock; env -i {freeing} >/dev/null 2>&1 & sleep 0.3; }}"
    assert run(BUILD, "--auto-commit", "--story-filter", "1", "--verify-command", verify)["ending"] == "complete"
    assert git("show", "HEAD:US-1.txt") == "built"


def test_a_merge_that_the_agent_left_unfinished_goes_back_to_it():
    document = run(f"git rev-parse HEAD > .git/MERGE_HEAD; {BUILD}", "--auto-commit", "-i", "1")
    assert "a git merge was left unfinished" in issues(document)
    assert marks() == [False, False]


@pytest.mark.slow
@either_mode
def test_file_names_are_never_patterns_or_options(mode):
    write("mine.txt", "mine")
    agent = write("../agent.sh", f"touch ./--all '*.txt' ':(top)x' 'é \"q\"' 'a\nb'; {EDIT}")
    assert run(f"sh {agent}", *mode, "--story-filter", "1")["ending"] == "complete"
    names = execute("git", "ls-files", "-z").stdout.split("\0")[:-1]
    assert names == ["*.txt", "--all", ":(top)x", "a\nb", "prd.json", 'é "q"']
