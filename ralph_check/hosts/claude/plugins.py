"""Installed plugins and the Stop hooks that they declare."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.hosts.claude.handlers import hooks_in
from ralph_check.hosts.claude.settings import ClientSettings, config_folder
from ralph_check.hosts.hooks import Hook, named_for_plugin
from ralph_check.system.documents import mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes
from ralph_check.system.git import main_checkout, repository_top

MANIFEST = ".claude-plugin/plugin.json"
CATALOGUE = ".claude-plugin/marketplace.json"


class Plugin(NamedTuple):
    """A plugin that the client knows of. `inactive` says why it will not load it, if it will not."""

    id: str
    root: Path
    catalogue: str = ""
    """The path of the marketplace file that lists it, where its entry may declare more."""
    inactive: str = ""


def _read_object(path: Path, warnings: list[str], bom_allowed: bool = True) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    try:
        text = read_bytes(path, 16 * MEGABYTE).decode("utf-8-sig" if bom_allowed else "utf-8", errors="replace")
        return mapping(parse_json(text, path))
    except RalphError as error:
        warnings.append(f"{error.cause}, so the client loads no hooks from it")
        return {}


def plugin_name(root: Path, warnings: list[str]) -> str:
    """The name in a plugin's manifest, or else that of its folder."""
    return str(_read_object(root / MANIFEST, warnings).get("name") or root.name)


def plugin_hooks(plugin: Plugin, warnings: list[str], event: str = "Stop") -> list[Hook]:
    """Hooks from `hooks/hooks.json`, the manifest and the marketplace entry, with each file read once."""
    template = Hook(
        plugin.id,
        f"plugin {plugin.root}",
        "",
        plugin_root=plugin.root,
        plugin_id=plugin.id,
        inactive=plugin.inactive,
        own_folder=plugin.root,
        declared_in=plugin.catalogue,
    )
    entry = _marketplace_entry(plugin.catalogue, plugin.id, warnings)
    declarations: list[object] = ["hooks/hooks.json"]
    for declared in (_read_object(plugin.root / MANIFEST, warnings).get("hooks"), entry.get("hooks")):
        declarations += declared if isinstance(declared, list) else [declared]
    hooks: list[Hook] = []
    files_read = set()
    for declaration in declarations:
        if not isinstance(declaration, str):
            hooks += hooks_in(declaration, template, event)
        elif (path := Path(os.path.realpath(plugin.root / declaration))) not in files_read:
            files_read.add(path)
            document = _read_object(path, warnings, bom_allowed=False)
            hooks += hooks_in(document.get("hooks"), template, event)
            hooks += hooks_in(document, template._replace(inactive=f'{path} lacks the outer "hooks" key'), event)
    return named_for_plugin(hooks)


def _marketplace_entry(catalogue: str, plugin_id: str, warnings: list[str]) -> dict[str, Any]:
    if not catalogue:
        return {}
    entries = map(mapping, sequence(_read_object(Path(catalogue), warnings).get("plugins")))
    return next((entry for entry in entries if entry.get("name") == plugin_id.partition("@")[0]), {})


def _install_for(installs: list[dict[str, Any]], root: Path) -> dict[str, Any] | None:
    here = {root, repository_top(root), main_checkout(root)}
    for_project = [each for each in installs if Path(str(each.get("projectPath"))).resolve() in here]
    return next(iter(for_project + [each for each in installs if not each.get("projectPath")]), None)


def _registered(
    plugin_id: str, installs: list[dict[str, Any]], market: dict[str, Any], root: Path, warnings: list[str]
) -> Plugin:
    location = market.get("installLocation")
    catalogue = os.path.join(location, CATALOGUE) if isinstance(location, str) else ""
    entry = _marketplace_entry(catalogue, plugin_id, warnings)
    install = _install_for(installs, root)
    cached = Path(str((install or next(iter(installs), {})).get("installPath")))
    if mapping(market.get("source")).get("source") == "directory":
        folder = Path(str(market.get("installLocation")))
        if not folder.is_dir():
            return Plugin(plugin_id, cached, inactive=f"its marketplace folder {folder} is gone")
        if isinstance(entry.get("source"), str):
            # The client reads such a plugin in place, and never its copy in the cache.
            return Plugin(plugin_id, Path(os.path.normpath(folder / entry["source"])), catalogue)
    return Plugin(plugin_id, cached, catalogue, "" if install else "it is installed for another project")


def installed_plugins(settings: ClientSettings, root: Path, warnings: list[str]) -> list[Plugin]:
    """Every plugin that the client knows of, with the reason for each that it will not load."""
    folder = config_folder() / "plugins"
    registry = mapping(_read_object(folder / "installed_plugins.json", warnings).get("plugins"))
    markets = _read_object(folder / "known_marketplaces.json", warnings)
    enabled = settings.merged("enabledPlugins")
    plugins = []
    for plugin_id in dict.fromkeys([*enabled, *registry]):
        listed = registry.get(plugin_id)
        installs = [mapping(each) for each in ([listed] if isinstance(listed, dict) else sequence(listed))]
        market_name = plugin_id.partition("@")[2]
        plugin = _registered(plugin_id, installs, mapping(markets.get(market_name)), root, warnings)
        if plugin.root.is_absolute() and plugin.root.is_dir():
            plugins.append(plugin if enabled.get(plugin_id) else plugin._replace(inactive="the plugin is disabled"))
        elif enabled.get(plugin_id) and market_name not in ("builtin", "skills-dir"):
            warnings.append(f"the plugin {plugin_id} is enabled but its files are not installed")
    for manifest in sorted(config_folder().glob(f"skills/*/{MANIFEST}")):
        plugin_id = f"{plugin_name(manifest.parents[1], warnings)}@skills-dir"
        inactive = "the plugin is disabled" if enabled.get(plugin_id) is False else ""
        plugins.append(Plugin(plugin_id, manifest.parents[1], inactive=inactive))
    return _with_shadowing(plugins)


def enabled_plugin(settings: ClientSettings, root: Path, name: str) -> Plugin | None:
    """The plugin of this name that the client will load, from whichever marketplace."""
    plugins = installed_plugins(settings, root, [])
    return next((each for each in plugins if each.id.partition("@")[0] == name and not each.inactive), None)


def _with_shadowing(plugins: list[Plugin]) -> list[Plugin]:
    """Of enabled plugins that share a name, only the first runs its hooks."""
    first_of: dict[str, str] = {}
    result = []
    for plugin in plugins:
        first = plugin.id if plugin.inactive else first_of.setdefault(plugin.id.partition("@")[0], plugin.id)
        shadowed = f"it is shadowed by {first}, which has the same name"
        result.append(plugin if first == plugin.id else plugin._replace(inactive=shadowed))
    return result
