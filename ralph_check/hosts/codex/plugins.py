"""Codex's plugins, and the Stop hooks that they declare."""

import os
from collections.abc import Iterator
from pathlib import Path

from ralph_check.hosts.codex.client_settings import Config, codex_home
from ralph_check.hosts.codex.hook_files import file_hooks, stop_hooks
from ralph_check.hosts.hooks import Hook, named_for_plugin
from ralph_check.system.documents import JsonObject, mapping, parse_json
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_text

MANIFESTS = (".codex-plugin/plugin.json", ".claude-plugin/plugin.json")


def manifest_of(folder: Path, warnings: list[str]) -> JsonObject:
    """A plugin's manifest; an empty one if it has none that can be read."""
    path = next((folder / name for name in MANIFESTS if (folder / name).exists()), None)
    try:
        return mapping(parse_json(read_text(path), path)) if path else {}
    except RalphError as error:
        warnings.append(f"{error.cause}, so Codex does not load that plugin")
        return {}


def plugin_template(plugin_id: str, folder: Path) -> Hook:
    """What all the hooks of one plugin have in common."""
    return Hook(plugin_id, f"plugin {folder}", "", plugin_root=folder, plugin_id=plugin_id, own_folder=folder)


def plugin_hooks(template: Hook, warnings: list[str]) -> dict[str, Hook]:
    """A plugin's Stop hooks, by their keys. What its manifest declares replaces the usual file."""
    assert template.plugin_root
    declared = manifest_of(template.plugin_root, warnings).get("hooks") or "hooks/hooks.json"
    hooks: dict[str, Hook] = {}
    for number, entry in enumerate(declared if isinstance(declared, list) else [declared]):
        if isinstance(entry, str):
            origin = f"{template.plugin_id}:{os.path.normpath(entry)}"
            hooks |= file_hooks(template.plugin_root / entry, template, warnings, origin)
        else:
            origin = f"{template.plugin_id}:plugin.json#hooks[{number}]"
            hooks |= stop_hooks(mapping(entry).get("hooks"), origin, template)
    return dict(zip(hooks, named_for_plugin(list(hooks.values())), strict=True))


def installed_plugins(config: Config) -> Iterator[Hook]:
    """A template for each plugin that the user has added. Codex runs the copy in its cache."""
    for plugin_id in mapping(config.user.get("plugins")):
        name, _, market = plugin_id.partition("@")
        versions = [each for each in (codex_home() / "plugins/cache" / market / name).glob("*") if each.is_dir()]
        if versions:
            is_off = config.value("plugins", plugin_id, "enabled") is False
            template = plugin_template(plugin_id, max(versions, key=os.path.getmtime))
            yield template._replace(inactive="the plugin is disabled" if is_off else "")
