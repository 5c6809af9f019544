"""Arming a loop for a hook whose state file is not a standard one."""

import sys
from pathlib import Path

import pytest

from ralph_check.system.project import bundled
from tests.support import outside
from tests.support.commands import SESSION, arm, cli, cli_json, commit_all, stop, write, write_prd
from tests.support.hooks import register, renamed_sound_hook, shell_hook

pytestmark = pytest.mark.slow


def test_a_learnt_dialect_is_armed_followed_paused_and_cancelled():
    command = renamed_sound_hook()
    register(command)
    write_prd()
    commit_all()
    armed = arm("--add-ignore")
    assert armed["state_file"] == ".claude/again.local.md"
    assert stop(command=command, transcript_path="")["reason"] == armed["prompt"].strip()
    assert cli_json("check")["verdict"] == "work"
    assert cli_json("status")["iteration"] == 2
    assert cli("pause").returncode == 0
    assert "decision" not in stop(command=command, transcript_path="")
    assert cli("resume").returncode == 0
    assert stop(command=command, transcript_path="")["decision"] == "block"
    assert cli("cancel").returncode == 0
    assert not Path(armed["state_file"]).exists()


def test_a_loop_that_is_armed_in_that_file_is_not_replaced_unasked():
    register(renamed_sound_hook())
    theirs = write(".claude/again.local.md", "---\niteration: 3\nmax_iterations: 9\n---\n\nTheirs.\n")
    assert cli("arm", "--yes", "--request", "Mine.").returncode == 3
    assert "Theirs" in theirs.read_text()


def test_a_described_dialect_gets_its_place_its_companions_and_its_own_tag(config):
    outside.program("jq")
    script = shell_hook(
        state='''"$HOME/loops/$(echo "$input" | jq -r .session_id).md"''', checks="[ -f .again/on ] || exit 0"
    )
    register(script)
    write(
        ".ralph-check/dialects/again.toml",
        'file = "~/loops/{session}.md"\nsignal = "<done>{phrase}</done>"\nunquoted = ["finish_phrase"]\n'
        '[keys]\niteration = "round"\nmax_iterations = "max_rounds"\npromise = "finish_phrase"\n'
        '[companions]\n".again/on" = "{session}"',
    )
    request = ("--request", "Build it.", "--completion-promise", "OVER")
    assert "pass --session-id" in cli_json("arm", "--yes", *request)["action"]
    armed = arm(*request)
    assert "tag named done" in " ".join(armed["prompt"].split())
    assert Path(".again/on").read_text() == SESSION
    assert stop(command=str(script))["decision"] == "block"
    assert stop("<done>OVER</done>", command=str(script)) == {}
    assert not list((config.parent / "loops").glob("*.md"))


def test_a_hook_that_writes_its_own_prompt_cannot_be_armed():
    text = (bundled("hook_samples") / "sound.py").read_text().replace("ralph-loop", "again")
    register(
        f"""{sys.executable} -B {write(".claude/own.py", text.replace('"reason": prompt', '"reason": "More."'))}"""
    )
    assert "arm cannot give it a prompt" in cli_json("arm", "--yes", "--request", "Build it.")["action"]
