"""Which Stop hooks the client would run in a project, and which it would not."""

import json
import os
from pathlib import Path

from ralph_check.hosts.claude.client_options import Options, read_options
from ralph_check.hosts.claude.client_settings import (
    GIVEN,
    LEFT_OUT,
    SOURCES,
    ClientSettings,
    read_given_settings,
    read_settings_file,
)
from ralph_check.hosts.claude.definitions import definition_hooks, plugin_definitions
from ralph_check.hosts.claude.handlers import GATE_EVENTS, hooks_in
from ralph_check.hosts.claude.plugins import Plugin, hook_declarations, installed_plugins, plugin_hooks
from ralph_check.hosts.claude.replies import is_switched_on
from ralph_check.hosts.claude.session_definitions import NO_SLASH_COMMANDS, session_definitions
from ralph_check.hosts.hooks import Discovery, Hook, ToolGate, with_distinct_names
from ralph_check.system.documents import mapping, sequence


def switched_off(settings: ClientSettings, options: Options, managed: bool = False, forced: bool = False) -> str:
    """Why no hook runs from a source, which may be the `managed` settings or a plugin that they have `forced`."""
    disabling = settings.hooks_disabled_by()
    if disabling and (disabling.scope == "managed" or not managed):
        return f"disableAllHooks is set in {disabling.path}"
    if "--bare" in options.switches and not forced:
        return "the client skips hooks under --bare; take that out of the agent command"
    if is_switched_on(os.environ.get("CLAUDE_CODE_SIMPLE", "")) and not forced:
        return "the client skips hooks while CLAUDE_CODE_SIMPLE is set; unset it"
    if managed or forced:
        return ""
    if "--safe-mode" in options.switches:
        return "the client skips hooks under --safe-mode; take that out of the agent command"
    return "the managed settings set allowManagedHooksOnly" if settings.managed_flag("allowManagedHooksOnly") else ""


def settings_hooks(settings: ClientSettings, options: Options, warnings: list[str]) -> list[Hook]:
    """The Stop hooks of every settings file."""
    hooks = []
    for file in settings.files:
        inactive = switched_off(settings, options, file.scope == "managed")
        if file.is_left_out:
            inactive = LEFT_OUT.format(file.scope)
        elif file.dropped:
            inactive = f"the client {'' if file.scope == GIVEN else 'silently '}drops {file.path}: {file.dropped}"
            warnings.append(inactive)
        template = Hook(
            "",
            "command-line settings" if file.scope == GIVEN else f"{file.scope} settings",
            "",
            inactive=inactive,
            own_folder=file.path.parent if file.scope in SOURCES else None,
            declared_in=json.dumps({"hooks": file.values.get("hooks")}) if file.path == Path(GIVEN) else str(file.path),
        )
        hooks += hooks_in(file.values.get("hooks"), template)
    return hooks


def without_duplicates(hooks: list[Hook]) -> list[Hook]:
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


def project_file_hooks(path: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of one file, read as a project's settings."""
    return settings_hooks(ClientSettings((read_settings_file("project", path),)), Options(), warnings)


def _session_hooks(root: Path, settings: ClientSettings, options: Options, warnings: list[str]) -> list[Hook]:
    hooks = settings_hooks(settings, options, warnings)
    off = switched_off(settings, options)
    definitions = [
        each._replace(inactive=off or each.inactive) for each in session_definitions(root, settings, options)
    ]
    forced = settings.merged("enabledPlugins", "managed")
    for plugin in installed_plugins(settings, root, options, warnings):
        off = plugin.inactive or switched_off(settings, options, forced=bool(forced.get(plugin.id)))
        plugin = plugin._replace(inactive=off)
        hooks += plugin_hooks(plugin, [] if off else warnings)
        for each in plugin_definitions(plugin):
            if "--disable-slash-commands" in options.switches:
                each = each._replace(inactive=each.inactive or NO_SLASH_COMMANDS)
            definitions.append(each)
    # A hook in front matter runs even where the same command is registered elsewhere.
    return without_duplicates(hooks) + [hook for each in definitions for hook in definition_hooks(each, warnings)]


def _marked_if_given(hooks: list[Hook], root: Path, options: Options) -> list[Hook]:
    """The hooks, with a condition on each that `--settings` registers, enables or selects."""
    if not options.settings:
        return hooks
    path, plain = options.settings.path, options._replace(settings=None)
    condition = "under the --settings of the agent command" if path == Path(GIVEN) else f"under --settings {path}"
    without = _session_hooks(root, plain.client_settings(root), plain, [])
    marked = []
    for hook in hooks:
        if not hook.inactive and not hook.also_runs_among(without):
            hook = hook._replace(condition=", and ".join(filter(None, [hook.condition, condition])))
        marked.append(hook)
    return marked


def discover(root: Path, agent: str | None = None) -> Discovery:
    """Find the hooks of a session in the project at `root`, which the command line `agent` starts."""
    options = read_options(agent, root)
    settings = options.client_settings(root)
    warnings: list[str] = []
    hooks = _marked_if_given(_session_hooks(root, settings, options, warnings), root, options)
    return Discovery(with_distinct_names(hooks), settings.env(), tuple(dict.fromkeys(warnings)))


def _declarations_beside(hook: Hook) -> list[tuple[object, Hook]]:
    # A skill is invoked only after the session has opened, so its own file has nothing to add.
    declared_in = "" if hook.is_in_front_matter else hook.declared_in
    if hook.plugin_root and hook.plugin_id:
        return hook_declarations(Plugin(hook.plugin_id, hook.plugin_root, declared_in), [])
    if not declared_in:
        return []
    events = read_given_settings(declared_in).values.get("hooks")
    return [(events, Hook("", hook.source, "", own_folder=hook.own_folder))]


def opening_hooks(hook: Hook) -> dict[str, list[Hook]]:
    """The command hooks that a hook's own plugin or file runs while a loop is being started, by event."""
    declarations, found = _declarations_beside(hook), {}
    for event in ("SessionStart", "UserPromptSubmit", "PostToolUse"):
        registered = [each for events, template in declarations for each in hooks_in(events, template, event)]
        if hooks := [each for each in registered if each.type == "command" and not each.inactive]:
            found[event] = hooks
    return found


def tool_gates(root: Path) -> list[ToolGate]:
    """The command hooks in the settings that the client asks before a tool call, or in place of a person."""
    settings, gates = ClientSettings.load(root), []
    for file in settings.in_force():
        template = Hook(
            "", f"{file.scope} settings", "", inactive=switched_off(settings, Options(), file.scope == "managed")
        )
        for event in GATE_EVENTS:
            for group in map(mapping, sequence(mapping(file.values.get("hooks")).get(event))):
                # Handlers are written alike under every event.
                hooks = hooks_in({"Stop": [group]}, template)
                running = [hook for hook in hooks if hook.type == "command" and not hook.inactive]
                gates += [ToolGate(hook, event, str(group.get("matcher", ""))) for hook in running]
    return gates
