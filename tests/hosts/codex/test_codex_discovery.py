"""Which hooks Codex would run. Each answer is held against a real session too."""

import json
from pathlib import Path

import pytest

from ralph_check.hosts.codex.app_server import ask_for_hooks
from ralph_check.hosts.codex.client_settings import Config
from ralph_check.hosts.registry import HOSTS
from tests.support import hosts
from tests.support.client import program
from tests.support.commands import SOUND, cli, cli_json, commit_all, git, run, tree, write
from tests.support.hosts import configure_codex, hooks_file, registration, trust_codex_hooks, trust_folder
from tests.support.isolation import loopback_only

CODEX = HOSTS["codex"]


@pytest.fixture
def codex(monkeypatch):
    with loopback_only():
        hosts.put_on_path("codex", monkeypatch)
        commit_all()
        yield


def marking(name, **more):
    return {"type": "command", "command": f"echo {name} >> $HOME/ran", **more}


def register(scope, *handlers):
    return write(hooks_file("codex", scope), registration("codex", *handlers))


def reasons():
    """Why each hook will not run, by its mark; having checked that just the others do."""
    before = tree(hosts.home("codex"))
    found = {hook.command.split()[1]: hook.inactive for hook in CODEX.hook_files.discover(Path.cwd()).hooks}
    assert tree(hosts.home("codex")) == before
    ran = write(hosts.home("codex").parent / "ran", "")
    hosts.Session("codex", "go", "ok", options=["--sandbox=read-only"])
    assert sorted(ran.read_text().split()) == sorted(name for name, why in found.items() if not why)
    return found


@pytest.mark.client
def test_trust_is_asked_for_each_hook_and_lost_by_a_change_or_a_move(codex):
    trust_folder("codex")
    register("user", marking("kept"), marking("changed"))
    register("project", marking("moved"))
    write(".codex/config.toml", '[[hooks.Stop]]\nhooks = [{type = "command", command = "echo toml >> $HOME/ran"}]\n')
    trust_codex_hooks()
    register("user", marking("kept", note="a key that Codex ignores"), marking("changed", timeout=5))
    register("project", marking("new"), marking("moved"))
    found = reasons()
    assert found["kept"] == found["toml"] == ""
    assert "has changed or moved" in found["changed"]
    assert "is not trusted" in found["moved"]


@pytest.mark.client
def test_a_folder_must_be_trusted_itself_and_a_worktree_has_its_main_checkouts_hooks(codex, project, monkeypatch):
    register("project", marking("main"))
    trust_folder("codex", project.parent)
    assert "folder that is not trusted" in reasons()["main"]
    trust_folder("codex")
    trust_codex_hooks()
    git("worktree", "add", "-q", "../linked")
    monkeypatch.chdir("../linked")
    assert "mkdir" in reasons()["main"]
    register("project", marking("own"))
    assert reasons() == {"main": ""}


@pytest.mark.client
def test_install_in_a_worktree_registers_a_hook_that_runs_there(codex, monkeypatch):
    trust_folder("codex")
    git("worktree", "add", "-q", "../linked")
    monkeypatch.chdir("../linked")
    cli("install", "--host", "codex")
    trust_codex_hooks()
    assert ".codex" not in git("status", "--short")
    assert cli_json("probe", "--host", "codex")["verdict"] == "fails_closed"


@pytest.mark.client
def test_a_plugin_is_untrusted_when_it_is_added_and_when_its_script_changes(codex):
    write("../market/loop/.codex-plugin/plugin.json", {"name": "loop", "version": "1.0.0"})
    write("../market/loop/hooks/hooks.json", registration("codex", "echo plugin >> $HOME/ran; : ${PLUGIN_ROOT}"))
    write("../market/loop/hooks/stop.sh", "exit 0\n")
    listed = {"name": "loop", "source": {"source": "local", "path": "./loop"}}
    catalogue = write("../market/.agents/plugins/marketplace.json", {"name": "m", "plugins": [listed]})
    for arguments in (("marketplace", "add", catalogue.parents[2].resolve()), ("add", "loop@m")):
        assert run(program("codex"), "plugin", *arguments).returncode == 0
    assert "is not trusted" in reasons()["plugin"]
    trust_codex_hooks()
    assert reasons() == {"plugin": ""}
    assert CODEX.hook_files.discover(Path.cwd()).hooks[0].name == "loop@m"
    asked = ask_for_hooks(Path(program("codex")), Path.cwd(), Config.load(Path.cwd()))
    assert asked.hooks == hosts.codex_lists()
    write(hosts.home("codex") / "plugins/cache/m/loop/1.0.0/hooks/stop.sh", "exit 2\n")
    assert "has changed" in reasons()["plugin"]


@pytest.mark.client
@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda text: text.replace("}\n        ]", "},\n        ]"), "invalid JSON"),
        (lambda text: "\ufeff" + text, "byte order mark"),
        (lambda text: text.replace("{", '{"env": {},', 1), "the key 'env'"),
        (lambda text: text.replace('"Stop"', '"PreToolUse": [{"hooks": [{"type": "http"}]}], "Stop"'), "'http'"),
        (lambda text: text.replace("600", '"600"'), "a timeout is '600'"),
    ],
)
def test_a_file_that_is_dropped_whole_is_named_once(codex, spoil, why):
    path = register("user", marking("mine", timeout=600))
    trust_codex_hooks()
    write(path, spoil(path.read_text()))
    assert "" not in reasons().values()
    document = cli_json("probe", "--host", "codex")
    assert document["verdict"] == "no_hook"
    assert [why in warning and str(path) in warning for warning in document["warnings"]] == [True]


@pytest.mark.client
def test_switches_are_obeyed(codex):
    register("user", marking("mine"))
    trust_codex_hooks()
    configure_codex("enabled = false")
    assert "switched off in Codex" in reasons()["mine"]
    configure_codex("[features]\nhooks = false")
    assert "[features]" in reasons()["mine"]


@pytest.mark.client
def test_an_upgrade_and_an_uninstall_keep_every_trust(codex, monkeypatch):
    trust_folder("codex")
    hosts.install("codex")
    document = json.loads(hooks_file("codex").read_text())
    document["hooks"]["Stop"].append({"hooks": [marking("below")]})
    write(hooks_file("codex"), document)
    trust_codex_hooks()
    monkeypatch.setattr("sys.executable", "/opt/another environment/bin/python")
    hosts.install("codex")
    assert "another environment" in Path(".codex/ralph-check-hook.sh").read_text()
    assert [hook["trustStatus"] for hook in hosts.codex_lists()] == ["trusted"] * 3
    for edit in CODEX.installer.uninstall_edits(Path.cwd(), "local"):
        edit.apply()
    assert reasons() == {"below": ""}


@pytest.mark.slow
@pytest.mark.parametrize("client", ["exit 1", 'echo \'{"id": 2, "error": {"message": "unknown method"}}\'', None])
def test_trust_that_cannot_be_asked_about_is_no_pass(project, monkeypatch, client):
    folder = write(project.parent / "bin" / ("codex" if client else "other"), f"#!/bin/sh\n{client}\n", 0o755).parent
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    path = register("user", SOUND)
    assert cli_json("probe", "--host", "codex", "--shape", "text_turn")["hooks"][0]["role"] == "inactive"
    configure_codex(f'[hooks.state."{path}:stop:0:0"]\ntrusted_hash = "sha256:0"')
    document = cli_json("probe", "--host", "codex")
    assert (document["verdict"], document["exit"]) == ("could_not_run", 1)
    assert "only Codex can say" in document["action"]


@pytest.mark.client
def test_it_warns_when_the_hook_behind_our_commands_is_not_trusted(codex):
    hosts.install("codex")
    trust_folder("codex")
    [stop] = [hook for hook in hosts.codex_lists() if hook["eventName"] == "stop"]
    hosts.configure_codex(f"[hooks.state.{json.dumps(stop['key'])}]\ntrusted_hash = {json.dumps(stop['currentHash'])}")
    assert "UserPromptSubmit hook is not trusted" in " ".join(CODEX.hook_files.discover(Path.cwd()).cautions)
    trust_codex_hooks()
    assert not CODEX.hook_files.discover(Path.cwd()).cautions
