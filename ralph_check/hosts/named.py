"""The hooks that a person names in place of the installed ones: a folder, a file, a program or a sample."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import DEFAULT_TIMEOUT, Discovery, Hook, with_distinct_names
from ralph_check.hosts.host import Host
from ralph_check.system.documents import read_toml
from ralph_check.system.errors import RalphError, UsageError
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.project import bundled

BUNDLED = "bundled sample"
"""The source of the sample hooks."""

INTERPRETERS = {".sh": "bash", ".bash": "bash", ".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node"}
_NO_SCRIPTS = (".json", ".md", ".toml")


class _Found(NamedTuple):
    hooks: list[Hook]
    project: Path | None = None
    """The repository that the hooks' commands are relative to."""


def _sample_hooks(host: Host, name: str, warnings: list[str]) -> list[Hook]:
    folder = bundled("hook_samples")
    samples = read_toml(folder / "samples.toml")
    if name not in samples:
        raise RalphError(f"there is no sample hook named {name!r}", f"choose from: {', '.join(samples)}")
    sample = samples[name]
    if "registration" in sample:
        if host.key not in sample["hosts"]:
            raise RalphError(f"the sample {name} is not for {host.name}", f"pass --host {sample['hosts'][0]}")
        hooks = host.hook_files.in_project_file(folder / sample["registration"], warnings)
    else:
        python, timeout = f"{shlex.quote(sys.executable)} -E -S -B", sample.get("timeout", DEFAULT_TIMEOUT)
        lines = [each.format(python=python, folder=host.hook_files.plugin_placeholder) for each in sample["commands"]]
        hooks = [Hook("", "", line, timeout=timeout) for line in lines]
    return [
        hook._replace(
            name=f"sample:{name}",
            source=BUNDLED,
            plugin_root=folder,
            plugin_id=f"{name}@samples",
            own_folder=None,
            declared_in="",
        )
        for hook in hooks
    ]


def _script_hook(path: Path) -> Hook:
    command = [str(path)]
    if not os.access(path, os.X_OK):
        # Nothing says how the script is registered, so its missing execute bit is not held against it.
        first_line = read_tail(path, 64 * MEGABYTE).partition(b"\n")[0].decode(errors="replace")
        command[:0] = first_line[2:].split() if first_line.startswith("#!") else [INTERPRETERS.get(path.suffix, "sh")]
    return Hook(path.name, f"script {path}", shlex.join(command))


def _with_their_repository(host: Host, hooks: list[Hook]) -> _Found:
    """Hooks that were named by a file or a skill, which may lie in a repository's configuration folder."""
    folder = hooks[0].own_folder if hooks else None
    if not folder or folder.name != host.config_name:
        return _Found(hooks)
    places = host.folders.places(folder.parent)
    is_users = folder.resolve() == places.config.resolve() or folder.parent.resolve() == places.home.resolve()
    return _Found(hooks, None if is_users else folder.parent)


def _in_file(host: Host, path: Path, warnings: list[str]) -> _Found:
    if path.suffix not in host.hook_files.suffixes:
        remedy = f"name a {' or '.join(host.hook_files.suffixes)} file, or pass another --host"
        raise RalphError(f"{host.name} reads no hooks from a file such as {path}", remedy)
    holder = path.parents[1] if path.parent.name == "hooks" else path.parent
    if path == holder / "hooks/hooks.json" and holder.name != host.config_name:
        return _Found([hook for hook in host.hook_files.in_plugin(holder, warnings) if not hook.is_in_front_matter])
    hooks = host.hook_files.in_file(path, warnings)
    # A plugin may keep its hooks in a file of any name, and they cannot start without its folder.
    is_a_plugins = any(host.hook_files.plugin_placeholder.strip("${}") in hook.command_line for hook in hooks)
    if is_a_plugins and path.suffix == ".json" and holder.name != host.config_name:
        return _Found([hook._replace(plugin_root=holder, plugin_id=holder.name, own_folder=holder) for hook in hooks])
    return _with_their_repository(host, hooks)


def _in_folder(host: Host, folder: Path, warnings: list[str]) -> _Found:
    if folder.name == host.config_name:
        # Its skills would make it look like a plugin, and its settings would go unread.
        return _with_their_repository(host, host.hook_files.in_repository(folder.parent, warnings))
    is_repository = any(os.path.exists(folder / name) for name in (".git", ".claude", host.config_name))
    try:
        hooks = host.hook_files.in_plugin(folder, warnings)
    except RalphError:
        if not is_repository:
            raise
        hooks = []
    if hooks or not is_repository:
        return _with_their_repository(host, hooks)
    hooks = host.hook_files.in_repository(folder, warnings)
    if not hooks:
        loose = sorted(path for path in folder.glob("hooks/*stop*") if path.suffix in INTERPRETERS)
        warnings += [f"nothing in {folder} registers {path.name}; to probe it, pass --hook {path}" for path in loose]
    return _Found(hooks, folder)


def _called(host: Host, name: str, warnings: list[str]) -> _Found:
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if name.startswith("sample:"):
        return _Found(_sample_hooks(host, name.removeprefix("sample:"), warnings))
    if path.is_dir():
        return _in_folder(host, path, warnings)
    if path.is_file():
        return _in_file(host, path, warnings) if path.suffix in _NO_SCRIPTS else _Found([_script_hook(path)])
    if program := shutil.which(name):
        return _Found([Hook(name, f"program {program}", shlex.quote(name))])
    remedy = "name a plugin folder, a repository, a settings file, a skill, a script or sample:NAME"
    raise RalphError(f"the hook {name} does not exist", remedy)


def hooks_to_probe(
    host: Host, root: Path, named: Sequence[str] = (), client: str | None = None, agent: str | None = None
) -> Discovery:
    """The hooks that are `named`, or else those of a session at `root` that the command line `agent` starts."""
    if not named:
        return host.hook_files.discover(root, client, agent)
    warnings: list[str] = []
    found = [_called(host, name, warnings) for name in dict.fromkeys(named)]
    projects = list(dict.fromkeys(each.project.resolve() for each in found if each.project))
    if len(projects) > 1:
        raise UsageError(f"--hook names two repositories, {projects[0]} and {projects[1]}", "probe one at a time")
    project = projects[0] if projects else None
    hooks = dict.fromkeys(hook._replace(named=True) for each in found for hook in each.hooks)
    env = host.hook_files.settings_env(project or root, agent)
    return Discovery(
        with_distinct_names(list(hooks)), env, tuple(dict.fromkeys(warnings)), host.hook_files.cautions, project
    )
