"""The hooks of skills, commands and agents, and those that the agent command adds or takes away."""

import json
import shlex
from pathlib import Path

import pytest

from ralph_check.hosts.named import hooks_to_probe
from ralph_check.hosts.registry import HOSTS
from ralph_check.system.errors import RalphError
from tests.support import client
from tests.support.commands import stop_settings, write
from tests.support.hooks import define
from tests.support.isolation import loopback_only

CLAUDE = HOSTS["claude"]


def marking(mark):
    return f"echo {mark} >> ~/ran"


def register(path, mark, **rest):
    return write(path, stop_settings(marking(mark), **rest))


def found(agent=None, root=None):
    return hooks_to_probe(CLAUDE, root or Path.cwd(), agent=agent)


def running(agent=None, root=None):
    return {hook.command.split()[1]: hook.condition for hook in found(agent, root).hooks if not hook.inactive}


def idle(agent=None):
    return {hook.command.split()[1]: hook.inactive for hook in found(agent).hooks if hook.inactive}


def install(config, is_enabled=True):
    register(config / "cache/hooks/hooks.json", "installed")
    write(config / "plugins/installed_plugins.json", {"plugins": {"p@m": [{"installPath": str(config / "cache")}]}})
    write(config / "settings.json", {"enabledPlugins": {"p@m": is_enabled}})


@pytest.mark.client
@pytest.mark.parametrize(
    "options",
    [
        "--agent a",
        "--settings=x.json",
        "--setting-sources project --settings x.json",
        "--disable-slash-commands",
        "--bare",
    ],
)
def test_the_real_client_runs_just_the_hooks_that_we_say(project, config, options):
    register(config / "settings.json", "user")
    register(".claude/settings.json", "project")
    register("x.json", "given", agent="b")
    register("p/hooks/hooks.json", "plugin")
    for scope, folder in {"user": config, "project": Path(".claude"), "plugin": Path("p")}.items():
        define(folder / "skills/s/SKILL.md", marking(f"{scope}-skill"))
        define(folder / "commands/d/c.md", marking(f"{scope}-command"))
        define(folder / "agents/x.md", marking(f"{scope}-agent"), name="a")
    define(config / "agents/b.md", marking("b"), name="b")
    define(".claude/skills/data/SKILL.md", marking("data ${CLAUDE_PLUGIN_DATA}"))
    client.skip_onboarding(project)
    calls = [client.calling("Skill", skill=name) for name in ("s", "d:c", "p:s", "p:d:c", "data")]
    arguments = [*shlex.split(options), "--plugin-dir", "p", "--allowedTools", "Skill"]
    ran = write(config.parent / "ran", "")
    with loopback_only():
        done = client.claude("-p", *arguments, script=client.Script(*calls, "ok"), prompt="go")
    assert done.returncode == 0, done.stderr
    assert sorted(ran.read_text().split()) == sorted(running(shlex.join(["claude", *arguments])))


def test_a_skills_hook_is_active_on_a_condition(config):
    install(config)
    define(config / "cache/skills/s/SKILL.md", marking("plugins"))
    define(".claude/skills/s/SKILL.md", marking("skill"), {"once": True})
    define(".claude/commands/d/c.md", marking("command"))
    assert running() == {
        "installed": "",
        "plugins": "once the skill p:s has been invoked",
        "skill": "once the skill s has been invoked, and until it first lets a stop pass",
        "command": "once the command d:c has been invoked",
    }
    write(".claude/settings.json", {"disableAllHooks": True})
    assert running() == {}


def test_why_a_definitions_hook_does_not_run(config):
    install(config)
    define(config / "cache/commands/c.md", marking("plugins"))
    define(".claude/skills/fork/SKILL.md", marking("fork"), context="fork")
    define(".claude/skills/both/SKILL.md", marking("shadowed"))
    write(config / "skills/both/SKILL.md", "No hooks.")
    define(".claude/commands/root.md", marking("root ${CLAUDE_PLUGIN_ROOT}"))
    define(".claude/skills/off/SKILL.md", marking("off"))
    write(".claude/settings.json", {"skillOverrides": {"off": "off"}})
    write(path := define(".claude/skills/big/SKILL.md", marking("big")), path.read_text() + "x" * 1_040_000)
    write(
        path := define(".claude/skills/gate/SKILL.md", marking("gate")),
        path.read_text().replace("  Stop:", "  PreToolUse: 3\n  Stop:"),
    )
    words = {
        "plugins": "ignores",
        "fork": "subagent",
        "shadowed": "shadowed",
        "root": "CLAUDE_PLUGIN_ROOT",
        "off": "skillOverrides",
        "big": "1 MB",
        "gate": "PreToolUse",
    }
    reasons = idle()
    assert [mark for mark, word in words.items() if word not in reasons[mark]] == []


def test_broken_front_matter_and_a_link_in_a_circle(project):
    write(".claude/commands/c.md", "---\nhooks:\n  Stop: [\n---\n")
    (project / ".claude/commands/again").symlink_to(".")
    (warning,) = found().warnings
    assert "c.md does not load: its front matter is invalid YAML" in warning


def test_definitions_count_up_to_the_top_of_the_repository(project):
    write(".git/HEAD", "")
    define(".claude/skills/s/SKILL.md", marking("top"))
    define("../.claude/skills/t/SKILL.md", marking("above"))
    assert list(running(root=project / "sub")) == ["top"]


def test_a_skill_gets_its_folder_as_the_plugin_root_and_no_data_folder(project):
    define(".claude/skills/s/SKILL.md", marking("skill"))
    (hook,) = found().hooks
    env = CLAUDE.rules.launch(hook, CLAUDE.folders.places(project), {}).env
    assert env["CLAUDE_PLUGIN_ROOT"] == str(project / ".claude/skills/s")
    assert "CLAUDE_PLUGIN_DATA" not in env
    assert hook.own_folder == project / ".claude"


def test_an_agents_hook_runs_where_the_session_is_that_agent(project):
    define(".claude/agents/file.md", marking("agent"), name="a")
    assert '--agent "claude --agent a" or --hook' in idle()["agent"]
    assert "not trusted" in idle("claude --agent a")["agent"]
    client.skip_onboarding(project)
    assert running("claude --agent=a") == {"agent": "under --agent a"}
    write(".claude/settings.json", {"agent": "a"})
    assert running() == {"agent": ""}
    given = shlex.quote(json.dumps({"b": stop_settings(marking("given"), description="d")}))
    assert running(f"claude --agents {given} --agent b") == {"given": "under --agent b"}


def test_given_settings_beat_local_ones_and_yield_to_managed_ones(project, config):
    install(config, is_enabled=False)
    register(".claude/settings.local.json", "local", env={"A": "local", "B": "local"})
    write("../managed/managed-settings.json", {"env": {"B": "managed"}})
    register("x.json", "given", env={"A": "given", "B": "given"}, enabledPlugins={"p@m": True})
    line, condition = "claude --settings gone.json --settings x.json", f"under --settings {project}/x.json"
    assert running(line) == {"local": "", "given": condition, "installed": condition}
    assert found(line).env == {"A": "given", "B": "managed"}
    assert running("""claude --settings '{"disableAllHooks": true}'""") == {}


def test_a_tilde_is_the_home_folder_in_given_settings(config):
    register(config.parent / "x.json", "given")
    assert list(running("claude --settings ~/x.json")) == ["given"]


def test_inline_settings_have_opening_hooks_too():
    events = stop_settings("stop")["hooks"] | {"SessionStart": stop_settings("start")["hooks"]["Stop"]}
    (hook,) = found(f"claude --settings {shlex.quote(json.dumps({'hooks': events}))}").hooks
    assert [each.command for each in CLAUDE.hook_files.opening_hooks(hook)["SessionStart"]] == ["start"]


def test_a_plugin_dir_shadows_the_installed_plugin_of_its_name(config):
    install(config)
    register("p/hooks/hooks.json", "given")
    write("many/q/.claude-plugin/plugin.json", stop_settings(marking("child"), name="q"))
    line = "timeout 9 claude --plugin-dir ./p --plugin-dir many | tee --bare"
    assert running(line) == {"given": "under --plugin-dir ./p", "child": "under --plugin-dir many"}
    assert "shadowed by p@inline" in idle(line)["installed"]
    assert running("other --plugin-dir p") == {"installed": ""}
    assert "p.zip is not probed" in found("claude --plugin-dir p.zip").warnings[0]


@pytest.mark.parametrize("options", ["--bare", "--safe-mode", "--restricted", "--setting-sources ''"])
def test_options_that_take_the_users_hooks_away(config, options):
    register(config / "settings.json", "user")
    assert "agent command" in idle(f"claude {options}")["user"]


def test_the_variable_behind_bare_does_the_same(config, monkeypatch):
    register(config / "settings.json", "user")
    monkeypatch.setenv("CLAUDE_CODE_SIMPLE", "1")
    assert "CLAUDE_CODE_SIMPLE" in idle()["user"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--settings gone.json", "gone.json, and there is no such file"),
        ("--plugin-dir gone", "gone, and there is no such folder"),
        ("--settings {bad}", "invalid JSON"),
        ("--setting-sources mine", "names mine"),
        ("--settings", "has no value"),
        ("'", "check its quotes"),
    ],
)
def test_a_command_that_cannot_be_followed(options, said):
    with pytest.raises(RalphError, match=said):
        found(f"claude {options}")
