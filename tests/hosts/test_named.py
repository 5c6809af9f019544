"""What `--hook` takes."""

from pathlib import Path

import pytest

from ralph_check.hosts.named import hooks_to_probe
from ralph_check.hosts.registry import HOSTS
from ralph_check.system.errors import RalphError, UsageError
from tests.support.commands import stop_settings, write
from tests.support.hooks import define
from tests.support.hosts import registration

FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}


def named(*names, host="claude"):
    return hooks_to_probe(HOSTS[host], Path.cwd(), list(map(str, names)))


def running(discovery):
    return [hook.command for hook in discovery.hooks if not hook.inactive]


@pytest.mark.parametrize("host", FILES)
def test_a_repository_or_its_file_is_the_project_and_needs_no_trust(project, host):
    content = stop_settings("./stop.sh") if host == "claude" else registration(host, "./stop.sh")
    path = write(Path("r", FILES[host]), content)
    for name in ("r", path.parent, path):
        discovery = named(name, host=host)
        assert running(discovery) == ["./stop.sh"]
        assert discovery.project == project / "r"


def test_a_repository_brings_its_skills_and_its_env_and_not_the_users_hooks(config):
    write(config / "settings.json", stop_settings("users"))
    write("r/.claude/settings.local.json", stop_settings("local", env={"A": "1"}))
    define("r/.claude/skills/s/SKILL.md", "skill")
    define("r/.claude/agents/a.md", "agent", name="n")
    assert running(named("r")) == ["local", "skill"]
    assert named("r").env == {"A": "1"}
    assert named(config / "settings.json").project is None


def test_two_repositories_are_one_too_many():
    for name in "ab":
        write(f"{name}/.claude/settings.json", stop_settings(name))
    assert running(named("a", "a/.claude/settings.json")) == ["a"]
    with pytest.raises(UsageError, match="two repositories"):
        named("a", "b")


@pytest.mark.parametrize("host", FILES)
def test_a_repository_may_have_no_hook_but_another_folder_is_a_mistake(host):
    for path in ("a/.git/HEAD", "b/.claude/notes", "c/notes"):
        write(path, "")
    assert named("a", host=host).hooks == named("b", host=host).hooks == ()
    with pytest.raises(RalphError, match="is not a"):
        named("c", host=host)


def test_a_plugin_is_a_repository_only_if_it_has_no_stop_hook(project):
    write("r/.claude/settings.json", stop_settings("settings"))
    write("r/.claude-plugin/plugin.json", {"name": "p"})
    assert running(named("r")) == ["settings"]
    write("r/hooks/hooks.json", stop_settings("plugin"))
    assert running(named("r")) == ["plugin"]
    assert named("r").project is None


@pytest.mark.parametrize(
    ("file", "name", "root"),
    [
        ("p/skills/s/SKILL.md", "p", "p"),
        ("s/SKILL.md", "s", "s"),
        ("s/SKILL.md", "s/SKILL.md", "s"),
        ("marked/skills/s/SKILL.md", "marked/skills/s", "marked"),
        ("marked/more/s/SKILL.md", "marked", "marked"),
        ("r/.claude/agents/a.md", "r/.claude/agents/a.md", None),
    ],
)
def test_skills_and_agents(project, file, name, root):
    write("marked/.claude-plugin/plugin.json", {"name": "m", "skills": "./more"})
    define(file, "go", name="n")
    (hook,) = named(name).hooks
    assert not hook.inactive
    assert hook.condition
    assert hook.plugin_root == (root and project / root)


@pytest.mark.parametrize("file", ["p/hooks/hooks.json", "p/hooks/other.json"])
def test_a_plugins_hooks_file_keeps_its_plugin(project, file):
    write(file, stop_settings("${CLAUDE_PLUGIN_ROOT}/stop.sh"))
    define("p/skills/s/SKILL.md", "skill")
    assert [hook.plugin_root for hook in named(file).hooks] == [project / "p"]


def test_a_marketplace_gives_the_plugins_in_its_own_folders():
    entries = [
        {"name": "a", "source": "./plugins/a"},
        {"name": "again", "source": "./plugins/a"},
        {"name": "b", "source": "b", **stop_settings("entry")},
        {"name": "remote", "source": {"source": "github", "repo": "a/b"}},
        {"name": "outside", "source": "../outside"},
    ]
    write("m/.claude-plugin/marketplace.json", {"metadata": {"pluginRoot": "./plugins"}, "plugins": entries})
    write("m/plugins/a/hooks/hooks.json", stop_settings("a"))
    write("m/plugins/b/README.md", "")
    write("outside/hooks/hooks.json", stop_settings("outside"))
    assert running(named("m")) == ["a", "entry"]
    assert "not probed: remote, outside" in named("m").warnings[0]


def test_a_file_that_the_host_does_not_read_is_not_run_as_a_script():
    with pytest.raises(RalphError, match="Codex reads no hooks"):
        named(define("SKILL.md", "go"), host="codex")
