"""What it takes to start a program, so that the sandbox can show that and nothing that lies beside it."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ralph_check.system.files import is_python_environment

_PROGRAM_FOLDERS = ("bin", "shims", ".bin")
# A prefix such as ~/.local or ~/.cargo also holds logins and data, so only these parts of it are shown.
_PARTS_OF_A_PREFIX = (*_PROGRAM_FOLDERS, "lib", "lib64", "libexec", "versions", "version", "installs", "tools")
_MOST_LINKS = 8

# Where version managers keep their programs, if the variable is not set. They look under HOME, which we replace.
_MANAGER_HOMES = {
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
}


def manager_variables() -> dict[str, str]:
    """The variables by which the version managers that are installed find their programs."""
    homes = {name: os.environ.get(name) or os.path.expanduser(f"~/{usual}") for name, usual in _MANAGER_HOMES.items()}
    return {name: home for name, home in homes.items() if os.path.isdir(home)}


def links_from(path: Path) -> Iterator[Path]:
    """A path, and each one that it leads to on the way to a file."""
    for _ in range(_MOST_LINKS):
        yield path
        if not os.path.islink(path):
            return
        path = Path(os.path.normpath(Path(os.path.realpath(path.parent)) / os.readlink(path)))


def _around(program: Path) -> list[Path]:
    if packages := [folder for folder in program.parents if folder.name == "node_modules"]:
        return packages[-1:]
    if program.parent.name not in _PROGRAM_FOLDERS:
        return [program]
    prefix = program.parent.parent
    if is_python_environment(prefix):
        interpreters = list(links_from(prefix / "bin/python"))[1:]
        return [prefix, *(part for each in interpreters if prefix not in each.parents for part in _around(each))]
    return [prefix / part for part in _PARTS_OF_A_PREFIX]


def needed_to_start(program: Path) -> list[Path]:
    """The files and folders that a program needs, through every link. Some of them may not exist."""
    return [part for step in links_from(program) for part in _around(step)]


def needed_on_path(folders: list[Path]) -> list[Path]:
    """What our own interpreter needs, and the programs in these folders of PATH."""
    needed = [*needed_to_start(Path(sys.executable)), Path(sys.base_prefix, "lib"), Path(__file__).resolve().parents[1]]
    for folder in folders:
        needed += [folder, *_around(folder / "program")]
        needed += [part for entry in folder.iterdir() if entry.is_symlink() for part in needed_to_start(entry)]
    if rustup := manager_variables().get("RUSTUP_HOME"):
        needed.append(Path(rustup))
    return list(dict.fromkeys(needed))
