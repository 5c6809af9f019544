"""What discovery says will run, against what the real client runs."""

import shutil
from pathlib import Path

import pytest

from ralph_check.hosts.claude.discovery import discover
from tests.support import outside
from tests.support.client import claude
from tests.support.commands import cli_json, commit_all, git, stop_settings, write

pytestmark = pytest.mark.client


def test_over_plugins_installed_with_the_clients_own_commands(project, config):
    fired = project.parent / "fired"

    def echo(label):
        return f"echo {label} >> {fired}"

    def plugin(folder, name, label, version="1.0.0", **manifest):
        write(folder / "hooks/hooks.json", stop_settings(echo(label)))
        write(folder / ".claude-plugin/plugin.json", {"name": name, "version": version, **manifest})

    def client(*arguments):
        done = claude("plugin", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr

    def agreed():
        write(fired, "")
        claude("-p", prompt="go")
        expected = sorted(hook.command.split()[1] for hook in discover(project).hooks if not hook.inactive)
        assert sorted(fired.read_text().split()) == expected
        return expected

    def publish(version):
        plugin(remote, "remote", f"remote-{version}", version)
        for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", version]):
            git(*arguments, cwd=remote)

    commit_all()
    one, two, remote = (project.parent / name for name in ("one", "two", "remote"))
    publish("1.0.0")
    for market, names in ((one, ["a", "b", "c"]), (two, ["a"])):
        entries = [{"name": name, "source": f"./{name}"} for name in names]
        entries += [{"name": "remote", "source": {"source": "url", "url": remote.as_uri()}}] if market == one else []
        for name in names:
            plugin(market / name, name, f"{name}@{market.name}")
        write(
            market / ".claude-plugin/marketplace.json",
            {"name": market.name, "owner": {"name": "test"}, "plugins": entries},
        )
        client("marketplace", "add", market)
    for name, scope in (
        ("a@one", "user"),
        ("b@one", "project"),
        ("c@one", "local"),
        ("a@two", "local"),
        ("remote@one", "user"),
    ):
        client("install", name, "--scope", scope)
    assert agreed() == ["a@one", "b@one", "c@one", "remote-1.0.0"]

    publish("1.1.0")
    client("update", "remote@one")
    client("disable", "a@one", "--scope", "user")
    plugin(one / "b", "b", "edited", hooks=stop_settings(echo("inline"))["hooks"])
    assert agreed() == ["a@two", "c@one", "edited", "inline", "remote-1.1.0"]

    write(".claude/settings.json", stop_settings(echo("dropped"), cleanupPeriodDays="soon"))
    client("uninstall", "c@one", "--scope", "local")
    assert agreed() == ["a@two", "remote-1.1.0"]

    write(
        ".claude/settings.json",
        stop_settings(echo("twice"), echo("twice"), {"type": "command", "command": echo("if"), "if": "Bash"}),
    )
    assert agreed() == ["a@two", "remote-1.1.0", "twice"]
    write(".claude/settings.json", {"disableAllHooks": True})
    assert agreed() == []


def test_the_published_plugins_as_a_user_installs_them(project):
    market = project.parent / "market"
    for folder in outside.PLUGINS:
        shutil.copytree(outside.peer(folder), market / folder / "plugin")
        name = "ralph-wiggum" if folder == "ralph-wiggum" else "ralph-loop"
        catalogue = {
            "name": f"m-{folder}",
            "owner": {"name": "test"},
            "plugins": [{"name": name, "source": "./plugin"}],
        }
        write(market / folder / ".claude-plugin/marketplace.json", catalogue)
        claude("plugin", "marketplace", "add", Path(market / folder))
        claude("plugin", "install", f"{name}@m-{folder}")
        document = cli_json("probe")
        failed = {
            each["shape"] for each in document["hooks"][0]["results"] if each["required"] and each["outcome"] == "fail"
        }
        shape = {"ralph-wiggum": "tool_use_last", "ralph-loop": "unflushed_first", "ninthspace": "cwd_drift"}[folder]
        assert document["exit"] == 3
        assert document["hooks"][0]["name"] == f"{name}@m-{folder}"
        assert shape in failed
        claude("plugin", "disable", f"{name}@m-{folder}")
