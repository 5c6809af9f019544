"""The hooks that a person names in place of the installed ones: a plugin folder, a script, a program or a sample."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ralph_check.hosts.hooks import DEFAULT_TIMEOUT, Discovery, Hook, with_distinct_names
from ralph_check.hosts.host import Host
from ralph_check.system.documents import read_toml
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_tail
from ralph_check.system.project import bundled

_INTERPRETERS = {".sh": "bash", ".bash": "bash", ".py": "python3", ".js": "node", ".mjs": "node", ".cjs": "node"}


def _sample_hooks(host: Host, name: str, warnings: list[str]) -> list[Hook]:
    folder = bundled("hook_samples")
    samples = read_toml(folder / "samples.toml")
    if name not in samples:
        raise RalphError(f"there is no sample hook named {name!r}", f"choose from: {', '.join(samples)}")
    sample = samples[name]
    if "registration" in sample:
        if host.key not in sample["hosts"]:
            raise RalphError(f"the sample {name} is not for {host.name}", f"pass --host {sample['hosts'][0]}")
        hooks = host.project_file_hooks(folder / sample["registration"], warnings)
    else:
        python, timeout = f"{shlex.quote(sys.executable)} -E -S -B", sample.get("timeout", DEFAULT_TIMEOUT)
        lines = [each.format(python=python, folder=host.plugin_placeholder) for each in sample["commands"]]
        hooks = [Hook("", "", line, timeout=timeout) for line in lines]
    return [
        hook._replace(
            name=f"sample:{name}",
            source="bundled sample",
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
        command[:0] = first_line[2:].split() if first_line.startswith("#!") else [_INTERPRETERS.get(path.suffix, "sh")]
    return Hook(path.name, f"script {path}", shlex.join(command))


def _hooks_called(host: Host, name: str, warnings: list[str]) -> list[Hook]:
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if name.startswith("sample:"):
        return _sample_hooks(host, name.removeprefix("sample:"), warnings)
    if path.is_dir():
        return host.plugin_hooks(path, warnings)
    if path.is_file():
        return [_script_hook(path)]
    if program := shutil.which(name):
        return [Hook(name, f"program {program}", shlex.quote(name))]
    raise RalphError(f"the hook {name} does not exist", "name a plugin folder, a script or sample:NAME")


def hooks_to_probe(host: Host, root: Path, named: Sequence[str] = (), client: str | None = None) -> Discovery:
    """The hooks that are `named`, or else those that are installed for the project at `root`."""
    if not named:
        return host.discover(root, client)
    warnings: list[str] = []
    hooks = [hook._replace(named=True) for name in dict.fromkeys(named) for hook in _hooks_called(host, name, warnings)]
    return Discovery(with_distinct_names(hooks), host.settings_env(root), tuple(dict.fromkeys(warnings)), host.cautions)
