import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from ralph_check.plans.dpm.reader import read_dpm
from ralph_check.state.file import State
from tests.support.commands import (
    STATE,
    arm,
    arm_unprobed,
    cli,
    cli_json,
    commit_all,
    git,
    stop_settings,
    tree,
    write,
    write_prd,
    write_state,
)
from tests.support.dpm import Dpm

HOOK = ("--hook", "sample:sound")


@pytest.fixture
def plan():
    Dpm().story(gate=1).epic(2).story(epic="e2").story("complete", gate=1).edge("e2", "e1").save()
    commit_all()


def gates():
    return [story.id for story in read_dpm(Path(".dpm/dpm.db")).stories.values() if story.plan_gate]


@pytest.mark.slow
def test_yes_takes_the_safe_answers_and_launches(plan):
    write(".gitignore", "build")
    write(".claude/settings.local.json", {"env": {"A": "1"}})
    done = cli("arm", "--yes", "--hook", "sample:cwd_drift", env={"CLAUDE_CODE_SESSION_ID": "real-id"})
    assert done.returncode == 0
    assert done.stdout.index("Epic 2: ready") < done.stdout.index("Epic 1: waiting for epic 01-02")
    assert all(
        text in done.stdout for text in (Path(STATE).read_text(), "cleared the plan gate of 01-01.1", "needs a publish")
    )
    assert gates() == ["t3"]
    assert Path(".gitignore").read_text() == f"build\n{STATE}\n"
    assert State(STATE).owner == "real-id"
    assert json.loads(Path(".claude/settings.local.json").read_text())["env"] == {
        "A": "1",
        "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "50",
        "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    }


@pytest.mark.slow
def test_with_no_terminal_every_missing_flag_is_named_and_nothing_is_written(project, plan):
    before = tree(project.parent)
    document = cli_json("arm", *HOOK)
    assert document["exit"] == 1
    assert all(
        flag in document["action"] for flag in ("--clear-plan-gates", "--fix-settings", "--add-ignore", "--launch")
    )
    dry = cli_json("arm", "--dry-run", *HOOK)
    assert dry["exit"] == 0
    assert not dry["armed"]
    assert "session_id" not in dry["state"]
    assert tree(project.parent) == before


@pytest.mark.slow
def test_flags_can_decline_and_a_draft_arms_nothing(plan):
    declined = ("arm", *HOOK, "--keep-plan-gates", "--keep-settings", "--keep-ignore")
    assert cli(*declined, "--draft").returncode == 0
    assert not os.path.exists(STATE)
    assert cli_json("status")["status"] is None
    assert "start the loop here with: claude" in cli_json(*declined, "--launch")["action"]
    assert gates() == ["t1", "t3"]
    assert os.listdir(".claude") == ["ralph-loop.local.md"]
    assert not os.path.exists(".gitignore")


@pytest.mark.slow
def test_a_terminal_is_asked_and_can_edit_first(plan):
    editor = write("../editor", "#!/bin/sh\necho 'Mind the cat.' >> \"$1\"\n", 0o755)
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n\nwhat\ny\ny\nedit\n")
    done = subprocess.run(
        [sys.executable, "-m", "ralph_check", "arm", *HOOK],
        stdin=theirs,
        capture_output=True,
        env=os.environ | {"EDITOR": str(editor)},
        timeout=120,
    )
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0
    assert gates() == ["t1", "t3"]
    assert os.path.exists(".gitignore")
    assert "Edit(/**)" in Path(".claude/settings.local.json").read_text()
    assert State(STATE).prompt.endswith("Mind the cat.")


@pytest.mark.slow
@pytest.mark.parametrize(("hook", "code"), [(None, 2), ("exits_zero", 2), ("textless_ending", 3), ("twice", 3)])
def test_yes_never_arms_over_a_probe_that_did_not_pass(hook, code):
    write_prd()
    named = ("--hook", f"sample:{hook}") if hook else ()
    assert cli("arm", "--yes", *named).returncode == code
    assert os.listdir() == ["prd.json"]
    assert arm(*named, "--allow-unsafe-hook")["armed"]


@pytest.mark.slow
def test_yes_never_arms_over_a_hook_that_was_not_judged():
    write_prd()
    hook = write("../tool/stop.sh", '[ -z "$LOOPING" ] || exit 2')
    assert cli("arm", "--yes", "--hook", hook).returncode == 1
    assert os.listdir() == ["prd.json"]


@pytest.mark.slow
def test_an_existing_state_file_is_shown_and_replaced_only_with_consent():
    write_prd()
    theirs = write_state(prompt="Their work.").read_text()
    done = cli("arm", "--yes", *HOOK)
    assert done.returncode == 3
    assert theirs in done.stdout
    assert Path(STATE).read_text() == theirs
    arm(*HOOK, "--replace")
    assert Path(".ralph-check/runs/previous-ralph-loop.local.md").read_text() == theirs


@pytest.mark.slow
def test_no_pending_epic_lists_the_specs_but_a_spec_may_start_without_epics():
    Dpm().sql("DELETE FROM document WHERE id = 'e1'").save()
    document = cli_json("arm", "--yes", *HOOK)
    assert document["exit"] == 3
    assert "spec:1 (Spec 1)" in document["action"]
    arm("spec:1", *HOOK)
    assert State(STATE).phrase == "SPEC_DELIVERED"


@pytest.mark.slow
def test_the_dialect_is_the_hooks_own(hooked):
    write(".claude/settings.local.json", stop_settings(f"[ -f .ralph-loop/state.json ] || exit 0; {hooked}"))
    armed = arm("--request", "Fix it", "--completion-promise", "FIXED")
    state = json.loads(Path(armed["state_file"]).read_text())
    assert state["current_iteration"] == 1
    assert state["completion_promise"] == "FIXED"
    assert "and no tag" in state["prompt"].replace("\n", " ")


@pytest.mark.parametrize(
    "arguments",
    [
        ("--session-id", "${CLAUDE_SESSION_ID}"),
        ("--resume", "--fresh"),
        ("--max-iterations", "x"),
        ("--request", " "),
        ("--completion-promise", "<promise>A</promise>"),
    ],
)
def test_bad_usage_arms_nothing(arguments):
    write_prd()
    assert cli("arm", "--yes", *HOOK, *arguments).returncode == 1
    assert os.listdir() == ["prd.json"]


DECLINED = ("--keep-plan-gates", "--keep-settings", "--keep-ignore")


def users_files():
    ours = {".ralph-check", "ralph-check"}
    return {path: content for path, content in tree(".").items() if ours.isdisjoint(path.parts) and str(path) != STATE}


@pytest.mark.slow
def test_the_answers_of_a_launch_stand_through_every_resume_until_a_flag_changes_one(plan):
    before = users_files()
    assert cli("arm", *HOOK, *DECLINED, "--launch").returncode == 0
    for resume in (["resume"], ["arm", "--resume", "--yes"]):
        cli("cancel")
        assert cli(*resume).returncode == 0
        assert users_files() == before
    assert cli("resume", "--add-ignore", "--keep-settings").returncode == 0
    assert users_files() == before | {Path(".gitignore"): f"{STATE}\n".encode()}


def test_a_resume_can_decline_what_the_launch_agreed_to():
    write_prd()
    commit_all()
    arm_unprobed()
    os.remove(".gitignore")
    assert cli("resume", "--allow-unsafe-hook", *DECLINED).returncode == 0
    assert not os.path.exists(".gitignore")
    assert "exclude each other" in cli_json("resume", "--add-ignore", "--keep-ignore")["action"]


def test_a_resume_makes_no_edit_that_the_launch_was_never_asked_about():
    write_prd()
    assert cli("arm", "--allow-unsafe-hook", "--launch").returncode == 0
    cli("cancel")
    commit_all()
    assert cli("resume", "--allow-unsafe-hook").returncode == 0
    assert not os.path.exists(".gitignore")


def warnings(armed):
    return " ".join(check["text"] for check in armed["checks"] if check["level"] != "ok")


def test_what_arm_has_just_mended_is_not_asked_for():
    write_prd()
    commit_all()
    armed = arm_unprobed("--grant-permissions")
    assert STATE in Path(".gitignore").read_text()
    assert not any(words in warnings(armed) for words in (".gitignore", "approval"))


def test_the_prds_branch_is_offered_and_never_taken_unasked():
    write_prd(branchName="ralph/export")
    commit_all()
    assert "--switch-branch creates that branch" in warnings(arm_unprobed())
    assert git("branch", "--show-current") == "main"
    assert "branch" not in warnings(arm_unprobed("--replace", "--switch-branch"))
    assert git("branch", "--show-current") == "ralph/export"


@pytest.mark.parametrize(
    ("name", "why"),
    [("--orphan", "git allows no such name"), ("@{-1}", "no such name"), ("other", "switch to it first")],
)
def test_a_branch_that_is_unsafe_to_switch_to_is_only_named(name, why):
    commit_all()
    git("branch", "other")
    write_prd(branchName=name)
    commit_all()
    assert why in warnings(arm_unprobed("--switch-branch"))
    assert git("branch", "--show-current") == "main"
