"""Which hooks the probe may run. In a sandbox that is every command, and without one it takes more."""

import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host
from ralph_check.hosts.named import BUNDLED
from ralph_check.probe.hook_parts import RoleFinder
from ralph_check.probe.play.footprint import files_named_by, script_text
from ralph_check.probe.play.probe_setup import ProbeSetup


def is_installed(hook: Hook, host: Host, root: Path, users_root: Path) -> bool:
    """Whether a hook is our own, or one that the client would run in the user's project anyway.

    `root` is the probe's project, which is not the user's where a repository was named.
    """
    if not hook.named or hook.source == BUNDLED or hook.command_line == "ralph-check-hook":
        return True
    if root != users_root:
        return False
    installed = [each for each in host.hook_files.registered(root) if not each.inactive]
    if hook.also_runs_among(installed):
        return True
    places, env = host.folders.places(root), host.hook_files.settings_env(root)
    scripts = {os.path.realpath(file) for each in installed for file in files_named_by(host, each, places, env)}
    return hook.source.startswith("script ") and os.path.realpath(hook.words()[-1]) in scripts


class Admission(NamedTuple):
    """What decides whether a hook may run."""

    setup: ProbeSetup
    roles: RoleFinder
    not_installed: Collection[Hook]
    all_hooks: bool
    agrees: Callable[[str], bool] | None

    def refusal(self, hook: Hook) -> str:
        """Why an active hook is not replayed, with the remedy; empty if it is."""
        confinement, root = self.setup.confinement, self.setup.real.project
        if hook.type != "command":
            return f"{hook.type} hooks are not replayed"
        if confinement.is_confined:
            return ""
        remedy = "let the sandbox run" if confinement.refusal else "install bubblewrap"
        if not self.all_hooks and not self.roles.may_run_a_loop(hook):
            return f"without a sandbox only loop hooks are replayed; {remedy}, or pass --all-hooks"
        bodies = (re.sub(r"^#!.*", "", script_text(script)) for script in self.setup.footprints[hook].scripts)
        if len(root.parts) > 2 and any(str(root) in body for body in bodies):
            return "its script spells out the project's path, which only a sandbox can protect"
        if self.all_hooks or hook not in self.not_installed or (self.agrees and self.agrees(hook.name)):
            return ""
        danger = "it is not installed, and with no sandbox it could reach your files and the network"
        return f"{danger}; {remedy}, or read it and pass --all-hooks"
