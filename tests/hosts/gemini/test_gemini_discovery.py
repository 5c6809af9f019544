"""Which hooks Gemini would run."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.hosts.json_edit import without_comments
from ralph_check.hosts.registry import HOSTS
from tests.support import hosts
from tests.support.commands import SOUND, cli, cli_json, write
from tests.support.hosts import hooks_file, registration, trust_folder
from tests.support.isolation import loopback_only


def marking(mark, **more):
    return {"type": "command", "command": f"echo {mark} >> ~/ran", **more}


def register(scope, *handlers, **rest):
    return write(hooks_file("gemini", scope), registration("gemini", *handlers, **rest))


def extension(name, folder=None):
    folder = folder or hosts.home("gemini") / "extensions" / name
    write(folder / "gemini-extension.json", {"name": name, "version": "1.0.0"})
    write(folder / "hooks/hooks.json", registration("gemini", marking(name)))


def reasons():
    return {
        hook.command.split()[1]: hook.inactive
        for hook in reversed(HOSTS["gemini"].hook_files.discover(Path.cwd()).hooks)
    }


@pytest.mark.client
@pytest.mark.parametrize("is_trusted", [True, False])
def test_the_real_client_runs_just_the_hooks_that_we_say(project, is_trusted):
    misplaced = {"Stop": [{"hooks": [marking("claudes")]}]}
    user = registration("gemini", marking("user"), marking("twice"), marking("off", name="x"), {"command": "a untyped"})
    write(hooks_file("gemini", "user"), {"hooks": user["hooks"] | misplaced, "hooksConfig": {"disabled": ["x"]}})
    path = register("project", marking("project"), marking("twice"))
    write(path, f"// Ours.\n{path.read_text()}")
    extensions = hosts.home("gemini") / "extensions"
    for name in ("plain", "disabled"):
        extension(name)
    extension("linked", project.parent / "elsewhere")
    link = {"type": "link", "source": str(project.parent / "elsewhere")}
    write(extensions / "linked/.gemini-extension-install.json", link)
    write(extensions / "extension-enablement.json", {"disabled": {"overrides": [f"!{project.parent}/*"]}})
    if is_trusted:
        trust_folder("gemini", project.parent)
    with loopback_only():
        hosts.Session("gemini", "go", "ok", options=["--yolo"] if is_trusted else ["--skip-trust"])
    running = sorted(name for name, why in reasons().items() if not why)
    assert sorted((hosts.home("gemini").parent / "ran").read_text().split()) == running
    assert running == ["linked", "plain", *(["project"] if is_trusted else []), "twice", "user"]


def test_what_switches_every_hook_off(project, monkeypatch):
    register("user", marking("user"))
    register("project", marking("project"), hooksConfig={"enabled": False})
    assert reasons()["user"] == ""
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
    assert "hooksConfig.enabled" in reasons()["user"]
    write(hooks_file("gemini"), '{"hooks": {},}')
    assert "Gemini will not start" in reasons()["user"]


def test_the_longest_rule_of_trust_decides(project):
    register("user", marking("user"))
    rules = {str(project.parent): "TRUST_FOLDER", str(project): "DO_NOT_TRUST"}
    write(hosts.home("gemini") / "trustedFolders.json", rules)
    assert "marked as not trusted" in reasons()["user"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("handler", "verdict", "said"),
    [
        ({"command": SOUND, "timeout": 30_000}, "fails_closed", "started in a subfolder"),
        ({"command": SOUND, "timeout": 600}, "fails_open", "in milliseconds"),
        ({"command": SOUND, "timeout": 5}, "fails_open", "in milliseconds"),
        ({"command": "$GEMINI_PROJECT_DIR/.gemini/hooks/gone.sh"}, "traps", "No such file"),
    ],
)
def test_the_verdict_on_a_projects_hook(handler, verdict, said):
    trust_folder("gemini")
    register("project", {"type": "command", **handler})
    done = cli("probe", "--host", "gemini")
    assert f"ralph-check: {verdict}: " in done.stdout
    assert said in done.stdout
    assert "fires no hook after an empty reply" in done.stdout


@pytest.mark.slow
def test_quotes_around_the_projects_folder_break_where_its_name_has_a_space(project, monkeypatch):
    write("../my project/.gemini/loop.sh", f"#!/bin/sh\nexec {SOUND}\n", 0o755)
    monkeypatch.chdir("../my project")
    trust_folder("gemini")
    register("project", '"$GEMINI_PROJECT_DIR/.gemini/loop.sh"')
    assert cli_json("probe", "--host", "gemini")["exit"] == 3


@given(st.dictionaries(st.text('/*"\\a\n', max_size=6), st.text('/*"\\a\n', max_size=6), max_size=4))
def test_comments_go_and_strings_that_look_like_them_stay(values):
    text = json.dumps(values, indent=2).replace("\n", ' // "a\n /* "b\n // */')
    assert json.loads(without_comments(text)) == values
    assert len(without_comments(text)) == len(text)
