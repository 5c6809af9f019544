"""Which Stop hooks the client would run in a project, and which it would not."""

from pathlib import Path

from ralph_check.hosts.claude.handlers import hooks_in
from ralph_check.hosts.claude.plugins import MANIFEST, Plugin, installed_plugins, plugin_hooks, plugin_name
from ralph_check.hosts.claude.settings import ClientSettings, read_settings_file
from ralph_check.hosts.hooks import Discovery, Hook, ToolGate, with_distinct_names
from ralph_check.system.documents import mapping, sequence
from ralph_check.system.errors import RalphError


def _switched_off(settings: ClientSettings, managed: bool, forced: bool = False) -> str:
    disabling = settings.hooks_disabled_by()
    if disabling and (disabling.scope == "managed" or not managed):
        return f"disableAllHooks is set in {disabling.path}"
    if settings.managed_flag("allowManagedHooksOnly") and not (managed or forced):
        return "the managed settings set allowManagedHooksOnly"
    return ""


def _settings_hooks(settings: ClientSettings, warnings: list[str]) -> list[Hook]:
    hooks = []
    for file in settings.files:
        dropped = file.dropped and f"the client silently drops {file.path}: {file.dropped}"
        if dropped:
            warnings.append(dropped)
        inactive = dropped or _switched_off(settings, file.scope == "managed")
        folder = None if file.scope == "managed" else file.path.parent
        template = Hook(
            "", f"{file.scope} settings", "", inactive=inactive, own_folder=folder, declared_in=str(file.path)
        )
        hooks += hooks_in(file.values.get("hooks"), template)
    return hooks


def _without_duplicates(hooks: list[Hook]) -> list[Hook]:
    """The client runs a command once, however many settings files register it; the last one's options win."""
    last = {(hook.plugin_id, hook.type, hook.command_line): hook for hook in hooks if not hook.inactive}
    result = []
    for hook in hooks:
        kept = last.get((hook.plugin_id, hook.type, hook.command_line), hook)
        if hook.inactive or kept is hook:
            result.append(hook)
        else:
            result.append(hook._replace(inactive=f"a duplicate: the same command runs once, from {kept.source}"))
    return result


def folder_hooks(folder: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of the plugin in a folder. Raises RalphError if it holds none."""
    if not (folder / "hooks/hooks.json").exists() and not (folder / MANIFEST).exists():
        raise RalphError(f"{folder} is not a plugin folder", f"name one that has hooks/hooks.json or {MANIFEST}")
    return plugin_hooks(Plugin(plugin_name(folder, warnings), folder), warnings)


def project_file_hooks(path: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of one file, read as a project's settings."""
    return _settings_hooks(ClientSettings((read_settings_file("project", path),)), warnings)


def discover(root: Path) -> Discovery:
    """Find the hooks installed for the project at `root`."""
    settings = ClientSettings.load(root)
    warnings: list[str] = []
    hooks = _settings_hooks(settings, warnings)
    forced = settings.merged("enabledPlugins", "managed")
    for plugin in installed_plugins(settings, root, warnings):
        off = plugin.inactive or _switched_off(settings, False, bool(forced.get(plugin.id)))
        hooks += plugin_hooks(plugin._replace(inactive=off), [] if off else warnings)
    return Discovery(with_distinct_names(_without_duplicates(hooks)), settings.env(), tuple(dict.fromkeys(warnings)))


def _registered_beside(hook: Hook, event: str) -> list[Hook]:
    if hook.plugin_root:
        return plugin_hooks(Plugin(hook.plugin_id, hook.plugin_root, hook.declared_in), [], event)
    if not hook.declared_in:
        return []
    events = read_settings_file("project", Path(hook.declared_in)).values.get("hooks")
    return hooks_in(events, Hook("", hook.source, "", own_folder=hook.own_folder), event)


def opening_hooks(hook: Hook) -> dict[str, list[Hook]]:
    """The command hooks that a hook's own plugin or file runs as a session opens, by event."""
    found = {}
    for event in ("SessionStart", "UserPromptSubmit"):
        if hooks := [each for each in _registered_beside(hook, event) if each.type == "command" and not each.inactive]:
            found[event] = hooks
    return found


def tool_gates(root: Path) -> list[ToolGate]:
    """The command hooks in the settings that the client asks before a tool call, or in place of a person."""
    settings, gates = ClientSettings.load(root), []
    for file in settings.in_force():
        template = Hook("", f"{file.scope} settings", "", inactive=_switched_off(settings, file.scope == "managed"))
        for event in ("PreToolUse", "PermissionRequest"):
            for group in map(mapping, sequence(mapping(file.values.get("hooks")).get(event))):
                # Handlers are written alike under every event.
                hooks = hooks_in({"Stop": [group]}, template)
                running = [hook for hook in hooks if hook.type == "command" and not hook.inactive]
                gates += [ToolGate(hook, event, str(group.get("matcher", ""))) for hook in running]
    return gates
