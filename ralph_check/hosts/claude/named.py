"""The hooks of a plugin, a marketplace, a repository or a file that a person names, as if it were in use."""

import os
from pathlib import Path

from ralph_check.hosts.claude.client_options import Options
from ralph_check.hosts.claude.client_settings import ClientSettings, config_folder, read_settings_file, settings_path
from ralph_check.hosts.claude.definitions import (
    all_plugin_hooks,
    definition_hooks,
    definitions_in,
    read_definition,
)
from ralph_check.hosts.claude.discovery import project_file_hooks, settings_hooks, switched_off, without_duplicates
from ralph_check.hosts.claude.plugins import CATALOGUE, MANIFEST, Plugin, listed_plugins, plugin_name
from ralph_check.hosts.claude.session_definitions import as_in_session
from ralph_check.hosts.definition_files import SKILL_FILE, skill_files
from ralph_check.hosts.hooks import Hook
from ralph_check.system.errors import RalphError

_HOLDERS = ("skills", "commands", "agents")


def _is_marked_as_plugin(folder: Path) -> bool:
    return os.path.exists(folder / MANIFEST) or os.path.exists(folder / "hooks/hooks.json")


def _markdown_hooks(path: Path, warnings: list[str]) -> list[Hook]:
    holder = next((each for each in path.parents[:3] if each.name in _HOLDERS), None)
    owner = holder.parent if holder else None
    kind = "command" if holder and holder.name == "commands" else "agent"
    plugin = None
    if owner and owner.name != ".claude" and owner != config_folder():
        plugin = Plugin(plugin_name(owner, warnings), owner) if _is_marked_as_plugin(owner) else None
        owner = owner if plugin else None
    definition = read_definition("skill" if path.name == SKILL_FILE else kind, path, owner, plugin)
    if definition.kind == "agent":
        definition = definition._replace(condition=f"where the session is the agent {definition.name}")
    return definition_hooks(definition, warnings)


def file_hooks(path: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of a settings file, a skill, a command or an agent."""
    if path.suffix == ".md":
        return _markdown_hooks(path, warnings)
    return project_file_hooks(path, warnings)


def folder_hooks(folder: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of a plugin, a skill or a marketplace's plugins. Raises RalphError if the folder is none of these."""
    plugins = listed_plugins(folder, warnings)
    if _is_marked_as_plugin(folder) or skill_files(folder / "skills"):
        if all(each.root != folder for each in plugins):
            plugins.insert(0, Plugin(plugin_name(folder, warnings), folder))
    elif not plugins and os.path.isfile(folder / SKILL_FILE):
        return _markdown_hooks(folder / SKILL_FILE, warnings)
    elif not os.path.exists(folder / CATALOGUE):
        remedy = f"name one that has hooks/hooks.json, {MANIFEST} or a {SKILL_FILE}, or a repository"
        raise RalphError(f"{folder} is not a plugin folder", remedy)
    hooks, seen = [], set[tuple[object, ...]]()
    for plugin in plugins:
        # Several entries of a marketplace may share one folder.
        found = {hook: (hook.source, hook.command_line) for hook in all_plugin_hooks(plugin, warnings)}
        hooks += [hook for hook, key in found.items() if key not in seen]
        seen.update(found.values())
    return hooks


def repository_hooks(folder: Path, warnings: list[str]) -> list[Hook]:
    """The hooks in a repository's own settings and definitions."""
    paths = {scope: settings_path(scope, folder) for scope in ("project", "local")}
    settings = ClientSettings(tuple(read_settings_file(*each) for each in paths.items() if os.path.exists(each[1])))
    hooks, off = without_duplicates(settings_hooks(settings, Options(), warnings)), switched_off(settings, Options())
    for each in as_in_session(definitions_in(folder / ".claude"), settings, Options()):
        hooks += definition_hooks(each._replace(inactive=off or each.inactive), warnings)
    return hooks
