from pathlib import Path

import pytest

from ralph_check.hosts.claude.discovery import discover, opening_hooks
from tests.support.commands import stop_settings, write

USER, PROJECT, LOCAL = "/u/.claude/settings.json", "/p/.claude/settings.json", "/p/.claude/settings.local.json"
MANAGED = "/m/managed-settings.json"


@pytest.fixture(autouse=True)
def machine(project, fs, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "/u/.claude")
    monkeypatch.setenv("RALPH_CHECK_MANAGED_SETTINGS", "/m")
    write("/p/.git/HEAD", "ref: refs/heads/main\n")


def running(root="/p"):
    return [hook.command for hook in discover(Path(root)).hooks if not hook.inactive]


def idle():
    return {hook.command: hook.inactive for hook in discover(Path("/p")).hooks if hook.inactive}


def install(*plugins, **fields):
    """Each `name@market` is registered with one hook, whose command is its id."""
    for plugin in plugins:
        write(f"/cache/{plugin}/hooks/hooks.json", stop_settings(plugin))
    registry = {plugin: [{"scope": "user", "installPath": f"/cache/{plugin}", **fields}] for plugin in plugins}
    write("/u/.claude/plugins/installed_plugins.json", {"version": 2, "plugins": registry})
    write(USER, {"enabledPlugins": dict.fromkeys(plugins, True)})


def test_hooks_add_up_across_settings_files():
    places = [USER, PROJECT, LOCAL, MANAGED, "/m/managed-settings.d/10.json"]
    for place in [*places, "/u/.claude/settings.local.json"]:
        write(place, stop_settings(place))
    assert running() == places


def test_below_the_top_of_a_repository_only_its_local_settings_apply():
    write(PROJECT, stop_settings("shared"))
    write(LOCAL, stop_settings("local"))
    assert running("/p/sub") == ["local"]


def test_one_command_runs_once_but_white_space_makes_another():
    write(USER, stop_settings("a", "a "))
    write(LOCAL, stop_settings({"type": "command", "command": "a", "timeout": 5}))
    assert sorted(running()) == ["a", "a "]
    assert "duplicate" in idle()["a"]


@pytest.mark.parametrize(
    "content",
    [
        '{"hooks": {},}',
        "// note\n{}",
        stop_settings("a", cleanupPeriodDays="9"),
        stop_settings("a", permissions={"allow": "x"}),
    ],
)
def test_a_file_that_the_client_drops_is_named(content):
    write(PROJECT, content)
    assert running() == []
    assert f"silently drops {PROJECT}" in discover(Path("/p")).warnings[0]


def test_a_bom_is_fine_in_settings_and_fatal_in_a_plugin():
    install("a@m")
    for path in (write(LOCAL, stop_settings("b")), Path("/cache/a@m/hooks/hooks.json")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes())
    assert running() == ["b"]


@pytest.mark.parametrize(
    ("flags", "left"),
    [
        ({USER: True}, ["managed"]),
        ({USER: True, PROJECT: False}, ["managed"]),
        ({USER: True, LOCAL: False}, ["managed", "a@m"]),
        ({"/m/managed-settings.d/1.json": True}, []),
    ],
)
def test_disable_all_hooks(flags, left):
    install("a@m")
    write(MANAGED, stop_settings("managed"))
    for place, flag in flags.items():
        write(place, {"disableAllHooks": flag, "enabledPlugins": {"a@m": True}})
    assert running() == left


def test_managed_hooks_only_spares_forced_plugins():
    install("a@m", "b@m")
    write(MANAGED, {"allowManagedHooksOnly": True, "enabledPlugins": {"b@m": True}})
    assert running() == ["b@m"]


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ({"async": True}, "async"),
        ({"if": "Bash(*)"}, "never runs"),
        ({"timeout": "30"}, "timeout"),
        ({"type": "x"}, "type"),
    ],
)
def test_a_handler_that_cannot_act_spares_its_sibling(option, reason):
    write(USER, stop_settings({"type": "command", "command": "a", **option}, "b"))
    assert running() == ["b"]
    assert reason in idle()["a"]


def test_disabled_and_shadowed_plugins():
    install("loop@one", "loop@two", "off@one")
    write(LOCAL, {"enabledPlugins": {"loop@two": True, "off@one": False}})
    write("/cache/orphan/hooks/hooks.json", stop_settings("orphan"))
    assert running() == ["loop@one"]
    assert idle() == {
        "loop@two": "it is shadowed by loop@one, which has the same name",
        "off@one": "the plugin is disabled",
    }


def test_a_plugin_of_another_project_does_not_run():
    install("a@m", projectPath="/elsewhere")
    assert running() == []
    assert running("/elsewhere") == ["a@m"]


def test_every_way_that_a_plugin_declares_hooks():
    install("a@m")
    write("/cache/a@m/more.json", stop_settings("by path"))
    write(
        "/cache/a@m/.claude-plugin/plugin.json",
        {"hooks": ["./hooks/hooks.json", "./more.json", stop_settings("inline")["hooks"]]},
    )
    write("/u/.claude/plugins/known_marketplaces.json", {"m": {"installLocation": "/market"}})
    write(
        "/market/.claude-plugin/marketplace.json",
        {"plugins": [{"name": "a", "hooks": stop_settings("by entry")["hooks"]}]},
    )
    write("/u/.claude/skills/s/.claude-plugin/plugin.json", {"name": "s", "hooks": stop_settings("skill")["hooks"]})
    assert running() == ["a@m", "by path", "inline", "by entry", "skill"]


def test_a_folder_marketplace_is_read_in_place():
    install("a@m")
    write(
        "/u/.claude/plugins/known_marketplaces.json",
        {"m": {"source": {"source": "directory"}, "installLocation": "/market"}},
    )
    assert "is gone" in idle()["a@m"]
    write("/market/.claude-plugin/marketplace.json", {"plugins": [{"name": "a", "source": "./a"}]})
    write("/market/a/hooks/hooks.json", stop_settings("live"))
    assert running() == ["live"]


def group(command, matcher=None, **options):
    return {"hooks": [{"type": "command", "command": command, **options}]} | ({"matcher": matcher} if matcher else {})


def opening(hook):
    return {event: [each.command for each in hooks] for event, hooks in opening_hooks(hook).items()}


def test_the_opening_hooks_are_those_of_the_same_file_that_a_new_session_runs():
    matchers = [None, "*", "startup|resume", "^start.*", "compact", "start", "("]
    starts = [*(group(str(each), each) for each in matchers), group("untimely", timeout="1")]
    write(PROJECT, {"hooks": {"Stop": [group("stop")], "SessionStart": starts}})
    write(LOCAL, {"hooks": {"UserPromptSubmit": [group("another file's")]}})
    (hook,) = discover(Path("/p")).hooks
    assert hook.own_folder == Path("/p/.claude")
    assert opening(hook) == {"SessionStart": ["None", "*", "startup|resume", "^start.*"]}


def test_the_opening_hooks_of_a_plugin_come_from_its_manifest_and_its_entry():
    install("a@m")
    write("/cache/a@m/.claude-plugin/plugin.json", {"hooks": {"SessionStart": [group("start")]}})
    write("/u/.claude/plugins/known_marketplaces.json", {"m": {"installLocation": "/market"}})
    entry = {"name": "a", "hooks": {"UserPromptSubmit": [group("prompt", "ignored")]}}
    write("/market/.claude-plugin/marketplace.json", {"plugins": [entry]})
    (hook,) = discover(Path("/p")).hooks
    assert opening(hook) == {"SessionStart": ["start"], "UserPromptSubmit": ["prompt"]}
    (start,) = opening_hooks(hook)["SessionStart"]
    assert (start.plugin_id, start.plugin_root, hook.own_folder) == ("a@m", Path("/cache/a@m"), Path("/cache/a@m"))
