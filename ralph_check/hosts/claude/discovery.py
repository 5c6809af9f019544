"""Which Stop hooks the client would run in a project, and which it would not."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ralph_check.hosts.claude.handlers import stop_hooks
from ralph_check.hosts.claude.plugins import MANIFEST, Plugin, installed_plugins, plugin_hooks, plugin_name
from ralph_check.hosts.claude.settings import ClientSettings
from ralph_check.hosts.hooks import Discovery, Hook, ToolGate, with_distinct_names
from ralph_check.system.documents import mapping, read_toml, sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.project import bundled

_INTERPRETERS = {".sh": "bash", ".bash": "bash", ".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node"}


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
        hooks += stop_hooks(file.values.get("hooks"), Hook("", f"{file.scope} settings", "", inactive=inactive))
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


def _sample_hooks(name: str) -> list[Hook]:
    folder = bundled("hook_samples")
    samples = read_toml(folder / "samples.toml")
    if name not in samples:
        raise RalphError(f"there is no sample hook named {name!r}", f"choose from: {', '.join(samples)}")
    python = f"{shlex.quote(sys.executable)} -E -S -B"
    handlers = [
        {
            "type": "command",
            "command": command.replace("{python}", python),
            "timeout": samples[name].get("timeout", 600),
        }
        for command in samples[name]["commands"]
    ]
    template = Hook(f"sample:{name}", "bundled sample", "", plugin_root=folder, plugin_id=f"{name}@samples")
    return stop_hooks({"Stop": [{"hooks": handlers}]}, template)


def _script_hook(path: Path) -> Hook:
    command = [str(path)]
    if not os.access(path, os.X_OK):
        # Nothing says how the script is registered, so its missing execute bit is not held against it.
        first_line = read_tail(path, 64 * MEGABYTE).partition(b"\n")[0].decode(errors="replace")
        command[:0] = first_line[2:].split() if first_line.startswith("#!") else [_INTERPRETERS.get(path.suffix, "sh")]
    return Hook(path.name, f"script {path}", shlex.join(command))


def named_hooks(name: str, folder: Path, warnings: list[str]) -> list[Hook]:
    """The hooks of a plugin folder, a script or `sample:NAME`. A relative path starts at `folder`."""
    path = Path(os.path.abspath(folder / os.path.expanduser(name)))
    if name.startswith("sample:"):
        hooks = _sample_hooks(name.removeprefix("sample:"))
    elif path.is_dir():
        if not (path / "hooks/hooks.json").exists() and not (path / MANIFEST).exists():
            raise RalphError(f"{path} is not a plugin folder", f"name one that has hooks/hooks.json or {MANIFEST}")
        hooks = plugin_hooks(Plugin(plugin_name(path, warnings), path), warnings)
    elif path.is_file():
        hooks = [_script_hook(path)]
    elif program := shutil.which(name):
        hooks = [Hook(name, f"program {program}", shlex.quote(name))]
    else:
        raise RalphError(f"the hook {name} does not exist", "name a plugin folder, a script or sample:NAME")
    return [hook._replace(named=True) for hook in hooks]


def discover(root: Path, named: Sequence[str] = ()) -> Discovery:
    """Find the hooks installed for the project at `root`; hooks that are `named` replace them."""
    settings = ClientSettings.load(root)
    warnings: list[str] = []
    if named:
        hooks = [hook for name in dict.fromkeys(named) for hook in named_hooks(name, Path.cwd(), warnings)]
    else:
        hooks = _settings_hooks(settings, warnings)
        forced = settings.merged("enabledPlugins", "managed")
        for plugin in installed_plugins(settings, root, warnings):
            off = plugin.inactive or _switched_off(settings, False, bool(forced.get(plugin.id)))
            hooks += plugin_hooks(plugin._replace(inactive=off), [] if off else warnings)
        hooks = _without_duplicates(hooks)
    return Discovery(with_distinct_names(hooks), settings.env(), tuple(dict.fromkeys(warnings)))


def tool_gates(root: Path) -> list[ToolGate]:
    """The command hooks in the settings that the client asks before a tool call, or in place of a person."""
    settings, gates = ClientSettings.load(root), []
    for file in settings.in_force():
        template = Hook("", f"{file.scope} settings", "", inactive=_switched_off(settings, file.scope == "managed"))
        for event in ("PreToolUse", "PermissionRequest"):
            for group in map(mapping, sequence(mapping(file.values.get("hooks")).get(event))):
                # Handlers are written alike under every event.
                hooks = stop_hooks({"Stop": [group]}, template)
                running = [hook for hook in hooks if hook.type == "command" and not hook.inactive]
                gates += [ToolGate(hook, event, str(group.get("matcher", ""))) for hook in running]
    return gates
