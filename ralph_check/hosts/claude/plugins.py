"""Installed plugins and the Stop hooks that they declare."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.hosts.claude.client_options import Options
from ralph_check.hosts.claude.client_settings import LEFT_OUT, ClientSettings, config_folder
from ralph_check.hosts.claude.handlers import hooks_in
from ralph_check.hosts.hooks import Hook, named_for_plugin
from ralph_check.system.documents import mapping, parse_json, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes
from ralph_check.system.git import main_checkout, repository_top
from ralph_check.system.text import some_of

MANIFEST = ".claude-plugin/plugin.json"
CATALOGUE = ".claude-plugin/marketplace.json"


class Plugin(NamedTuple):
    """A plugin that the client knows of. `inactive` says why it will not load it, if it will not."""

    id: str
    root: Path
    catalogue: str = ""
    """The path of the marketplace file that lists it, where its entry may declare more."""
    inactive: str = ""
    condition: str = ""
    """The option that loads it, if it is not installed."""

    @property
    def name(self) -> str:
        """Its id without the marketplace."""
        return self.id.partition("@")[0]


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


def declared_by(plugin: Plugin, key: str, warnings: list[str]) -> list[object]:
    """What a plugin's manifest and its marketplace entry have under a key that takes one value or a list."""
    manifest = _read_object(plugin.root / MANIFEST, warnings)
    found: list[object] = []
    for declared in (manifest.get(key, []), _marketplace_entry(plugin.catalogue, plugin.id, warnings).get(key, [])):
        found += declared if isinstance(declared, list) else [declared]
    return [each for each in found if not (isinstance(each, str) and "\0" in each)]


def hook_declarations(plugin: Plugin, warnings: list[str]) -> list[tuple[object, Hook]]:
    """The event maps of `hooks/hooks.json`, the manifest and the marketplace entry, each with its hooks' template."""
    template = Hook(
        plugin.id,
        f"plugin {plugin.root}",
        "",
        plugin_root=plugin.root,
        plugin_id=plugin.id,
        inactive=plugin.inactive,
        condition=plugin.condition,
        own_folder=plugin.root,
        declared_in=plugin.catalogue,
    )
    declarations: list[tuple[object, Hook]] = []
    files_read = set()
    for declaration in ("hooks/hooks.json", *declared_by(plugin, "hooks", warnings)):
        if not isinstance(declaration, str):
            declarations.append((declaration, template))
        elif (path := Path(os.path.realpath(plugin.root / declaration))) not in files_read:
            files_read.add(path)
            document = _read_object(path, warnings, bom_allowed=False)
            declarations.append((document.get("hooks"), template))
            declarations.append((document, template._replace(inactive=f'{path} lacks the outer "hooks" key')))
    return declarations


def plugin_hooks(plugin: Plugin, warnings: list[str]) -> list[Hook]:
    """The Stop hooks that a plugin declares."""
    declarations = hook_declarations(plugin, warnings)
    return named_for_plugin([hook for events, template in declarations for hook in hooks_in(events, template)])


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


def listed_plugins(folder: Path, warnings: list[str]) -> list[Plugin]:
    """The plugins that a marketplace holds in its own folders."""
    catalogue = _read_object(folder / CATALOGUE, warnings)
    base = str(mapping(catalogue.get("metadata")).get("pluginRoot") or "")
    plugins, elsewhere = [], []
    for entry in map(mapping, sequence(catalogue.get("plugins"))):
        name, source = str(entry.get("name")), entry.get("source")
        root = None
        if isinstance(source, str):
            root = Path(os.path.normpath(folder / ("" if source.startswith(".") else base) / source))
        if root and os.path.isdir(root) and root.resolve().is_relative_to(folder.resolve()):
            plugins.append(Plugin(name, root, str(folder / CATALOGUE)))
        else:
            elsewhere.append(name)
    # A repository that is one plugin often lists itself by its address.
    if os.path.exists(folder / MANIFEST):
        elsewhere = [name for name in elsewhere if name != plugin_name(folder, [])]
    if elsewhere:
        names = some_of(elsewhere)
        warnings.append(f"{folder / CATALOGUE} lists plugins that are not in its folder, and are not probed: {names}")
    return plugins


def _given_plugins(options: Options, warnings: list[str]) -> list[Plugin]:
    warnings += [
        f"the plugin {each} is not probed; unpack it, and give --plugin-dir its folder"
        for each in options.packed_plugins
    ]
    plugins = []
    for spelt, folder in options.plugin_folders.items():
        children = [] if os.path.exists(folder / MANIFEST) else sorted(folder.glob(f"*/{MANIFEST}"))
        for root in [manifest.parents[1] for manifest in children] or [folder]:
            plugins.append(
                Plugin(f"{plugin_name(root, warnings)}@inline", root, condition=f"under --plugin-dir {spelt}")
            )
    return plugins


def installed_plugins(settings: ClientSettings, root: Path, options: Options, warnings: list[str]) -> list[Plugin]:
    """Every plugin that the client knows of, with the reason for each that it will not load."""
    folder = config_folder() / "plugins"
    registry = mapping(_read_object(folder / "installed_plugins.json", warnings).get("plugins"))
    markets = _read_object(folder / "known_marketplaces.json", warnings)
    enabled = settings.merged("enabledPlugins")
    plugins = [
        plugin._replace(inactive="the plugin is disabled") if enabled.get(plugin.id) is False else plugin
        for plugin in _given_plugins(options, warnings)
    ]
    for plugin_id in dict.fromkeys([*enabled, *registry]):
        listed = registry.get(plugin_id)
        installs = [mapping(each) for each in ([listed] if isinstance(listed, dict) else sequence(listed))]
        market_name = plugin_id.partition("@")[2]
        plugin = _registered(plugin_id, installs, mapping(markets.get(market_name)), root, warnings)
        if plugin.root.is_absolute() and plugin.root.is_dir():
            plugins.append(plugin if enabled.get(plugin_id) else plugin._replace(inactive="the plugin is disabled"))
        elif enabled.get(plugin_id) and market_name not in ("builtin", "inline", "skills-dir"):
            warnings.append(f"the plugin {plugin_id} is enabled but its files are not installed")
    for manifest in sorted(config_folder().glob(f"skills/*/{MANIFEST}")):
        plugin_id = f"{plugin_name(manifest.parents[1], warnings)}@skills-dir"
        inactive = "the plugin is disabled" if enabled.get(plugin_id) is False else ""
        if "user" not in options.sources:
            inactive = LEFT_OUT.format("user")
        plugins.append(Plugin(plugin_id, manifest.parents[1], inactive=inactive))
    return _with_shadowing(plugins)


def enabled_plugin(settings: ClientSettings, root: Path, name: str) -> Plugin | None:
    """The plugin of this name that the client will load, from whichever marketplace."""
    plugins = installed_plugins(settings, root, Options(), [])
    return next((each for each in plugins if each.name == name and not each.inactive), None)


def _with_shadowing(plugins: list[Plugin]) -> list[Plugin]:
    """Of enabled plugins that share a name, only the first runs its hooks."""
    first_of: dict[str, Plugin] = {}
    result = []
    for plugin in plugins:
        first = plugin if plugin.inactive else first_of.setdefault(plugin.name, plugin)
        shadowed = f"it is shadowed by {first.id}, which has the same name"
        result.append(plugin if first is plugin else plugin._replace(inactive=shadowed))
    return result
