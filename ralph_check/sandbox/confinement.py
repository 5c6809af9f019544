"""Keeping a replayed hook away from the network, the user's files and their other processes."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from ralph_check.sandbox import seatbelt
from ralph_check.sandbox.programs import manager_variables, needed_on_path
from ralph_check.system.process import shell
from ralph_check.system.text import one_line

# All that a hook inherits. Version managers need their variables to find an interpreter without HOME.
_ALLOWED_VARIABLES = (
    *("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TERM", "USER", "LOGNAME", "SHELL"),
    *("PYENV_ROOT", "PYENV_VERSION", "NVM_DIR"),
)
_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_NONE: Mapping[Path, Path] = MappingProxyType({})


class Sandbox(StrEnum):
    """What confines a hook."""

    BUBBLEWRAP = "bubblewrap"
    SEATBELT = "seatbelt"
    NONE = "scratch"


# How a program's output shows that a sandbox refused it something.
_REFUSALS = {
    # An overlay says "too large" of a write to what has another owner or group.
    Sandbox.BUBBLEWRAP: (
        r"^bwrap: .*|.*(Read-only file system|EROFS|Value too large for (?:defined )?data type|EOVERFLOW).*"
    ),
    Sandbox.SEATBELT: r"^sandbox-exec: .*|.*(Operation not permitted|EPERM).*",
}


class Wrapper(NamedTuple):
    """The words that confine a command. There are none where there is no sandbox."""

    words: Sequence[str] = ()
    has_namespaces: bool = False
    """Whether the command gets paths of its own, and all its processes end with it."""

    def around(self, command: Sequence[str], cwd: Path, scratch: Path) -> tuple[list[str], Path]:
        """The command line that runs a command in `cwd`, and the folder to start that in."""
        if self.has_namespaces:
            return [*self.words, "--chdir", str(cwd), *command], scratch
        return [*self.words, *command], cwd


def _isolation(bubblewrap: str) -> list[str]:
    # The ids are named because we are root in the namespace that holds the overlays.
    return [bubblewrap, *_ISOLATION, "--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid())]


@functools.cache
def _refusal_of(bubblewrap: str) -> str:
    """What bubblewrap says where the system forbids the namespaces that it needs; empty if it works."""
    try:
        trial = subprocess.run([*_isolation(bubblewrap), *shell(":")], capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if trial.returncode == 0:
        return ""
    return one_line(trial.stderr.decode(errors="replace")) or f"exit {trial.returncode}"


def inherited_environment(also: Iterable[str] = ()) -> dict[str, str]:
    """The few variables of ours that a confined program gets, and `also` these."""
    return manager_variables() | {name: os.environ[name] for name in (*_ALLOWED_VARIABLES, *also) if name in os.environ}


@functools.lru_cache(maxsize=256)
def _exposed(needed: tuple[Path, ...], hidden: tuple[Path, ...], shown: tuple[Path, ...]) -> tuple[Path, ...]:
    """The needed paths that lie in hidden folders, but never one that would uncover such a folder whole."""
    candidates = {
        spelling
        for path in needed
        for spelling in (path, Path(os.path.realpath(path)))
        if spelling not in hidden and os.path.exists(spelling)
    }
    exposed: list[Path] = []
    for path in sorted(candidates):
        covering = [each for each in (*shown, *hidden, *exposed) if path.is_relative_to(each)]
        nearest = max(covering, key=lambda each: len(each.parts), default=None)
        if nearest in hidden and nearest not in shown:
            exposed.append(path)
    return tuple(exposed)


class Confinement(NamedTuple):
    """How programs are confined on this machine. With no sandbox they only run in a scratch folder."""

    sandbox: Sandbox
    program: str
    """The sandbox's program, if one is installed."""
    refusal: str
    """Why that program does not work, if it does not."""
    hidden: tuple[Path, ...]
    """Folders with the user's files and sockets, which a hook sees as empty."""
    tools: tuple[Path, ...]
    """What stays readable inside them, so that programs on PATH still start."""

    @classmethod
    def prepare(cls, project: Path, search_path: str, also_hidden: Iterable[Path] = ()) -> "Confinement":
        """Try the sandbox, and list what to hide: the project, HOME, shared temporary folders and `also_hidden`."""
        private = ("/run", "/var/tmp", "/home", "/Users", os.path.expanduser("~"), *map(str, also_hidden))
        if shutil.which("sandbox-exec"):
            private += (tempfile.gettempdir(), "/Volumes")
        folders = {Path(os.path.realpath(each)) for each in (*private, str(project), "/tmp") if os.path.isdir(each)}
        hidden = tuple(sorted(folders - {Path("/")}))
        on_path = [
            Path(folder)
            for folder in search_path.split(os.pathsep)
            if os.path.isdir(folder) and os.access(folder, os.R_OK) and any(map(Path(folder).is_relative_to, hidden))
        ]
        tools = tuple(needed_on_path(on_path))
        if program := shutil.which("sandbox-exec"):
            sandbox, refusal = Sandbox.SEATBELT, seatbelt.refusal_of(program, hidden, _exposed(tools, hidden, ()))
        elif program := shutil.which("bwrap"):
            sandbox, refusal = Sandbox.BUBBLEWRAP, _refusal_of(program)
        else:
            sandbox, refusal = Sandbox.NONE, ""
        return cls(Sandbox.NONE if refusal else sandbox, program or "", refusal, hidden, tools)

    @property
    def is_confined(self) -> bool:
        """Whether a hook is kept from the network, from writing elsewhere, and from the user's files."""
        return self.sandbox is not Sandbox.NONE

    @property
    def has_namespaces(self) -> bool:
        """Whether a hook also gets mounts and process ids of its own, so that it can see a view at the real path."""
        return self.sandbox is Sandbox.BUBBLEWRAP

    def trial(self) -> list[str]:
        """A confined command that does nothing."""
        return [*_isolation(self.program), *shell(":")]

    def environment(self, env: Mapping[str, str], scratch: Path) -> dict[str, str]:
        """`env`, changed so that a confined program keeps its temporary files in `scratch`."""
        own = seatbelt.variables(env["PATH"], scratch) if self.sandbox is Sandbox.SEATBELT else {}
        return {**env, "TMPDIR": str(scratch / "tmp"), **own}

    def wrapper(
        self,
        scratch: Path,
        needed: Iterable[Path],
        stand_ins: Mapping[Path, Path] = _NONE,
        read_only: Mapping[Path, Path] = _NONE,
        withheld: Iterable[Path] = (),
        for_a_client: bool = False,
    ) -> Wrapper:
        """What goes around a command so that it can write only to `scratch`.

        `stand_ins` and `read_only` give, for a path in the sandbox, the folder that is mounted there. The
        `withheld` files lie in the real folders, and their stand-ins hold something else.
        """
        if self.sandbox is Sandbox.NONE:
            return Wrapper()
        if self.sandbox is Sandbox.SEATBELT:
            # Nothing can be mounted, so a copy's links lead into the real folders.
            readable = (*_exposed((*self.tools, *needed), self.hidden, ()), *stand_ins)
            hidden = (*self.hidden, *withheld)
            return Wrapper(seatbelt.command_words(self.program, scratch, hidden, readable, for_a_client))
        writable = {Path(os.path.realpath("/tmp")): scratch / "tmp", scratch: scratch, **stand_ins}
        exposed = _exposed((*self.tools, *needed), self.hidden, tuple(stand_ins))
        # A folder inside another hidden one is out of sight already, and needs no mount of its own.
        outermost = [
            folder
            for folder in self.hidden
            if folder not in writable
            and (not any(each in folder.parents for each in self.hidden) or any(map(folder.is_relative_to, exposed)))
        ]
        mounts = {path: ["--dir", str(path)] for path in self.hidden}
        mounts |= {path: ["--ro-bind", str(path), str(path)] for path in exposed}
        mounts |= {path: ["--ro-bind", str(source), str(path)] for path, source in read_only.items()}
        mounts |= {path: ["--tmpfs", str(path)] for path in outermost}
        mounts |= {path: ["--bind", str(source), str(path)] for path, source in writable.items()}
        words = _isolation(self.program)
        for path in sorted(mounts):
            words += mounts[path]
        for path in outermost:
            words += ["--remount-ro", str(path)]
        return Wrapper(words, has_namespaces=True)

    def blame(self, output: str, project: Path, search_path: str, is_kept_from_hook: Callable[[Path], bool]) -> str:
        """The line of a failed hook's output that confinement, and not the hook, is to blame for; else empty."""
        output = output[-4000:]
        if self.is_confined and (refusal := re.search(_REFUSALS[self.sandbox], output, re.MULTILINE)):
            return refusal[0].strip()
        for line in output.splitlines():
            if not re.search(r"(?i)no such file|not found|can't (open|cd)|cannot (open|find)|ENOENT", line):
                continue
            # A shell names the script that it was running first, and the missing thing last.
            message = re.sub(r"^\S+: (line )?\d+: ", "", line)
            program = re.fullmatch(r"([\w.+-]+): (?:command )?not found", message)
            found = program and shutil.which(program[1], path=search_path)
            paths = [os.path.realpath(found)] if found else re.findall(r"[^\s:'\"]*/[^\s:'\"]+", message)[-1:]
            if any(is_kept_from_hook(Path(os.path.normpath(project / path))) for path in paths):
                return line.strip()
        return ""

    def hides(self, path: Path, needed: Iterable[Path]) -> bool:
        """Whether a real path is out of a confined program's sight."""
        exposed = _exposed((*self.tools, *needed), self.hidden, ())
        return (
            self.is_confined
            and any(map(path.is_relative_to, self.hidden))
            and not any(map(path.is_relative_to, exposed))
        )
