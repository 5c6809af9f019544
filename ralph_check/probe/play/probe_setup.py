"""What every play of one probe shares: the confinement, and how each real folder is shown."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host
from ralph_check.probe.play.footprint import Footprint
from ralph_check.sandbox.confinement import Confinement, inherited_environment
from ralph_check.sandbox.probe_folder import ProbeFolder
from ralph_check.sandbox.scratch import Places
from ralph_check.sandbox.view import Shown
from ralph_check.system.files import holds_dependencies
from ralph_check.system.git import repository_top
from ralph_check.system.secrets import holds_secrets, learn_environment, redacted_copy, without_secrets


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not any(map(path.is_relative_to, kept)):
            kept.append(path)
    return kept


def _project_folders(real: Places, confinement: Confinement, config_name: str) -> list[Path]:
    """What makes up the project: its repository where that is larger, and what its configuration links to."""
    root, home = real.project, Path(os.path.realpath(real.home))
    if home.is_relative_to(root) or root == Path(os.path.realpath("/tmp")):
        return []
    folders = [root]
    if (root / config_name).is_symlink() and (root / config_name).is_dir():
        folders.append(Path(os.path.realpath(root / config_name)))
    top = repository_top(root)
    if top and confinement.has_namespaces:
        folders.append(top)
    others = [each for each in confinement.hidden if each != root]
    return [each for each in folders if each == root or not any(other.is_relative_to(each) for other in others)]


def _secret_files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and not holds_dependencies(f"{parent}/{name}")]
        yield from (Path(parent, name) for name in files if holds_secrets(name))


class ProbeSetup(NamedTuple):
    """What is worked out once for all plays."""

    host: Host
    real: Places
    confinement: Confinement
    probe_folder: ProbeFolder
    env: dict[str, str]
    footprints: dict[Hook, Footprint]
    project_folders: list[Path]
    shown: list[Shown]
    withheld: dict[Path, bytes]
    """The project's files of secrets that no play sees, each with the content that it has in their place."""
    state_files: set[str]
    """The files in which a real loop may be armed, as dialects name them. No play sees these. Learning adds more."""
    gates: set[Hook]
    """The hooks that block with no loop armed, as far as they have been found. No block of theirs is a retry."""
    limit: float

    @classmethod
    def prepare(
        cls,
        host: Host,
        root: Path,
        probe_folder: ProbeFolder,
        hooks: Sequence[Hook],
        settings_env: dict[str, str],
        limit: float,
        also_hidden: Sequence[Path] = (),
        withholds_secrets: bool = False,
    ) -> "ProbeSetup":
        """Work out what the hooks need. `limit` is the longest that we wait for one."""
        real = host.folders.places(root)
        learn_environment(settings_env)
        if withholds_secrets:
            settings_env = without_secrets(settings_env)
        env = {"PATH": os.defpath, **inherited_environment(host.rules.passed_variables), **settings_env}
        confinement = Confinement.prepare(root, env["PATH"], [*host.folders.private(), *also_hidden])
        footprints = {hook: Footprint.of(host, hook, real, env) for hook in hooks}
        sees_project = any(each.sees_project for each in footprints.values())
        project_folders = _project_folders(real, confinement, host.config_name) if sees_project else []
        withheld: dict[Path, bytes] = {}
        for folder in _outermost(project_folders) if withholds_secrets else ():
            withheld |= {Path(os.path.realpath(file)): redacted_copy(file) for file in _secret_files(folder)}
        installed = [path for each in footprints.values() for path in each.installed]
        scripts = [
            Path(os.path.realpath(file.parent), file.name) for each in footprints.values() for file in each.files
        ]
        wanted = {root / host.config_name, *installed, *scripts, *(Path(os.path.realpath(each)) for each in scripts)}
        wanted.update(withheld)
        shown = [
            Shown.prepare(path, wanted, confinement, probe_folder.path, root)
            for path in _outermost([*project_folders, *installed])
        ]
        return cls(
            host=host,
            real=real,
            confinement=confinement,
            probe_folder=probe_folder,
            env=env,
            footprints=footprints,
            project_folders=project_folders,
            shown=shown,
            withheld=withheld,
            state_files=set(),
            gates=set(),
            limit=limit,
        )

    def shown_to(self, hooks: Iterable[Hook]) -> list[Shown]:
        """The folders that these hooks see."""
        footprints = [self.footprints[hook] for hook in hooks]
        needed = [path for each in footprints for path in (*each.installed, *self.project_folders) if each.sees_project]
        return [shown for shown in self.shown if any(path.is_relative_to(shown.real) for path in needed)]

    def sees_whole_project(self, uses_git: bool) -> bool:
        """Whether a hook can read all that it could in the real project."""
        if not self.project_folders:
            return False
        if uses_git and not self.confinement.has_namespaces and (self.real.project / ".git").exists():
            return False
        return all(shown.is_whole for shown in self.shown if self.real.project.is_relative_to(shown.real))
