import json
import os
import sys
from pathlib import Path

import pytest

from ralph_check.hosts.claude.install import install_edits
from tests.support.commands import (
    SOUND,
    cli,
    cli_json,
    commit_all,
    git,
    install_hook,
    run_pytest,
    stop,
    stop_settings,
    tree,
    write,
    write_state,
)


@pytest.mark.slow
@pytest.mark.parametrize("scope", ["local", "project", "user"])
def test_install_passes_strictly_is_idempotent_and_is_undone(project, config, scope):
    path = {
        "local": ".claude/settings.local.json",
        "project": ".claude/settings.json",
        "user": config / "settings.json",
    }[scope]
    theirs = {"model": "é", "env": {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "20"}, "hooks": {"PreToolUse": []}}
    original = (json.dumps(theirs, indent="\t", ensure_ascii=False) + "\n").replace("\n", "\r\n").encode("utf-8-sig")
    path = write(path, original)
    assert "+" in cli("install", "--scope", scope, "--dry-run").stdout
    assert path.read_bytes() == original
    assert cli("install", "--scope", scope).returncode == 0
    assert (os.path.dirname(sys.executable) in path.read_text()) == (scope != "project")
    assert run_pytest("--ralph-probe", "--ralph-strict").returncode == 0
    assert cli_json("install", "--scope", scope, "--dry-run")["changed"] == []
    assert cli("uninstall", "--scope", scope).returncode == 0
    assert tree(project.parent) == {path: original}


def test_settings_that_cannot_be_read_are_left_alone():
    path = write(".claude/settings.local.json", '{"a": 1,}')
    assert cli("install").returncode == 2
    assert path.read_text() == '{"a": 1,}'


@pytest.mark.slow
def test_another_loop_hook_and_another_tools_command_are_warned_of():
    write(".claude/settings.json", stop_settings(SOUND))
    theirs = write(".claude/commands/ralph.md", "Theirs")
    output = cli("install").stdout
    assert "share .claude/ralph-loop.local.md" in output
    assert "/ralph was left" in output
    assert theirs.read_text() == "Theirs"


def test_a_file_in_the_project_cannot_shadow_a_module(project):
    for name in ("json.py", "re.py", "ralph_check/__init__.py"):
        write(name, "raise SystemExit(2)")
    write_state()
    shared = 'RALPH_CHECK_PYTHONPATH="$PYTHONPATH" PYTHONPATH= ralph-check-hook || exit 1'
    assert json.dumps(shared) in cli("install", "--scope", "project", "--dry-run").stdout
    for command in (install_hook(), shared):
        assert stop(command=command, env={"PYTHONPATH": str(project)})["decision"] == "block"
    assert "iteration: 3" in Path(".claude/ralph-loop.local.md").read_text()


def local_cap():
    return (
        json.loads(Path(".claude/settings.local.json").read_text())
        .get("env", {})
        .get("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP")
    )


@pytest.mark.slow
def test_no_cap_is_raised_over_a_hook_that_traps(confined):
    install_hook()
    assert local_cap() == "50"
    write(".claude/settings.json", stop_settings("echo Run the tests >&2; exit 2"))
    document = cli_json("install")
    assert (document["verdict"], document["exit"], local_cap()) == ("traps", 2, None)
    assert "was not raised" in document["warnings"][0]
    assert "ralph-check install" not in document["action"]


@pytest.mark.parametrize(("theirs", "ours"), [("12", "50"), ("200", "200"), ("0", "0")])
def test_a_cap_is_only_ever_raised_and_is_put_back(theirs, ours):
    write(".claude/settings.local.json", {"env": {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": theirs}})
    install_hook()
    assert local_cap() == ours
    cli("uninstall")
    assert local_cap() == theirs


@pytest.mark.parametrize(("command", "cap"), [(install_hook, "50"), (lambda: cli("uninstall"), None)])
def test_the_cap_that_the_first_release_lifted_is_known_as_ours(command, cap):
    handler = {"type": "command", "command": "ralph-check-hook || exit 1", "ralphCheckFormerBlockCap": None}
    write(
        ".claude/settings.local.json", stop_settings(handler, env={"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0"}, model="m")
    )
    command()
    assert local_cap() == cap


def test_an_interpreter_in_a_cache_is_warned_of(project, monkeypatch):
    assert install_edits(project, "local")[1] == []
    monkeypatch.setattr(sys, "executable", os.path.expanduser("~/.cache/uv/archive-v0/abc/bin/python"))
    assert "lies in a cache" in install_edits(project, "local")[1][0]


@pytest.mark.slow
def test_the_local_settings_stay_out_of_a_loops_commits():
    commit_all()
    assert ".git/info/exclude" in cli("install", "--dry-run").stdout
    cli("install")
    commit_all()
    assert "settings.local.json" not in git("ls-files")
    git("add", "-f", ".claude/settings.local.json")
    assert "git rm --cached" in cli_json("install", "--dry-run")["warnings"][0]
