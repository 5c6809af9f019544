"""Keeping a replayed hook away from the network, the user's files and their other processes."""

import functools
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

# All that a hook inherits. Version managers need their variables to find an interpreter without HOME.
_ALLOWED_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "USER", "LOGNAME", "SHELL"),
    *("PYENV_ROOT", "PYENV_VERSION", "NVM_DIR", "VOLTA_HOME", "ASDF_DATA_DIR", "MISE_DATA_DIR"),
)
_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_REFUSALS = re.compile(
    r"^bwrap: .*|.*(Read-only file system|EROFS|Network is unreachable|ENETUNREACH|EAI_AGAIN"
    r"|Could not resolve host|Temporary failure in name resolution).*",
    re.MULTILINE,
)


@functools.cache
def _working_bubblewrap(program: str | None) -> str | None:
    """Some systems have bubblewrap but forbid the namespaces that it needs."""
    if program is None:
        return None
    try:
        trial = subprocess.run([program, *_ISOLATION, "/bin/sh", "-c", ":"], capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if trial.returncode else program


def inherited_environment(also: Iterable[str] = ()) -> dict[str, str]:
    """The few variables of ours that a confined program gets, and `also` these."""
    return {name: os.environ[name] for name in (*_ALLOWED_VARIABLES, *also) if name in os.environ}


def installation_of(program: Path) -> list[Path]:
    """The folders that a program needs: its prefix, and that of the file that it links to."""
    folders = {program.parent, Path(os.path.realpath(program)).parent}
    return [*folders, *(folder.parent for folder in folders if folder.name in ("bin", "shims", ".bin"))]


class Confinement(NamedTuple):
    """How programs are confined on this machine. With no `bubblewrap` they only run in a scratch folder."""

    bubblewrap: str | None
    hidden: tuple[Path, ...]
    """Folders with the user's files and sockets, which a hook sees as empty."""
    tools: tuple[Path, ...]
    """What stays readable inside them, so that interpreters on PATH still start."""

    @classmethod
    def prepare(cls, project: Path, search_path: str, also_hidden: Iterable[Path] = ()) -> "Confinement":
        """Try bubblewrap, and list what to hide: the project, HOME, shared temporary folders and `also_hidden`."""
        private = ("/run", "/var/tmp", "/home", os.path.expanduser("~"), *map(str, also_hidden))
        folders = {Path(os.path.realpath(each)) for each in (*private, str(project), "/tmp") if os.path.isdir(each)}
        on_path = [Path(folder) for folder in search_path.split(os.pathsep) if os.path.isabs(folder)]
        tools = [Path(sys.prefix), Path(sys.base_prefix), Path(__file__).resolve().parents[1]]
        tools += [each for folder in on_path for each in installation_of(folder / "program")]
        return cls(_working_bubblewrap(shutil.which("bwrap")), tuple(sorted(folders - {Path("/")})), tuple(tools))

    def _exposed(self, needed: Iterable[Path]) -> list[Path]:
        """The needed paths that lie in hidden folders, but never one that would uncover such a folder whole."""
        candidates = {
            spelling
            for path in (*self.tools, *needed)
            for spelling in (path, Path(os.path.realpath(path)))
            if spelling not in self.hidden and os.path.exists(spelling)
        }
        exposed: list[Path] = []
        for path in sorted(candidates):
            covering = [each for each in (*self.hidden, *exposed) if path.is_relative_to(each)]
            if covering and max(covering, key=lambda each: len(each.parts)) in self.hidden:
                exposed.append(path)
        return exposed

    def wrapper(self, scratch: Path, needed: Iterable[Path], plugin_roots: Iterable[Path] = ()) -> list[str]:
        """The words to put before a command so that it can write only to `scratch`, less its `--chdir`."""
        if not self.bubblewrap:
            return []
        # A hook's author probes the plugin that is their project, so a plugin's folder is never hidden.
        roots = [Path(os.path.realpath(root)) for root in plugin_roots]
        hidden = [folder for folder in self.hidden if folder not in roots]
        exposed = self._replace(hidden=tuple(hidden))._exposed(needed)
        temporary = Path(os.path.realpath("/tmp"))
        mounts = {path: ["--ro-bind", str(path), str(path)] for path in exposed}
        mounts |= {path: ["--tmpfs", str(path)] for path in hidden}
        mounts[temporary] = ["--bind", str(scratch / "tmp"), str(temporary)]
        mounts[scratch] = ["--bind", str(scratch), str(scratch)]
        words = [self.bubblewrap, *_ISOLATION]
        for path in sorted(mounts):
            words += mounts[path]
        for path in hidden:
            if path != temporary:
                words += ["--remount-ro", str(path)]
        return words

    def blame(
        self, stderr: str, stand_ins: Mapping[Path, Path], search_path: str, needed: Iterable[Path]
    ) -> str | None:
        """The line of a failed hook's stderr that confinement, and not the hook, is to blame for.

        `stand_ins` maps each scratch folder, the project first, to the real one that it stands in for.
        """
        stderr = stderr[-4000:]
        if self.bubblewrap and (refusal := _REFUSALS.search(stderr)):
            return refusal[0].strip()
        for line in stderr.splitlines():
            if not re.search(r"(?i)no such file|not found|can't (open|cd)|cannot (open|find)|ENOENT", line):
                continue
            # A shell names the script that it was running first, and the missing thing last.
            message = re.sub(r"^\S+: (line )?\d+: ", "", line)
            program = re.fullmatch(r"([\w.+-]+): (?:command )?not found", message)
            found = program and shutil.which(program[1], path=search_path)
            paths = [os.path.realpath(found)] if found else re.findall(r"[^\s:'\"]*/[^\s:'\"]+", message)[-1:]
            if any(self._exists_only_outside(next(iter(stand_ins)) / path, stand_ins, needed) for path in paths):
                return line.strip()
        return None

    def _exists_only_outside(self, path: Path, stand_ins: Mapping[Path, Path], needed: Iterable[Path]) -> bool:
        for scratch, real in stand_ins.items():
            if path.is_relative_to(scratch):
                return not os.path.exists(path) and os.path.exists(real / path.relative_to(scratch))
        visible = [*self._exposed(needed), next(iter(stand_ins)).parent]
        hidden = any(map(path.is_relative_to, self.hidden)) and not any(map(path.is_relative_to, visible))
        return bool(self.bubblewrap) and hidden and os.path.exists(path)
