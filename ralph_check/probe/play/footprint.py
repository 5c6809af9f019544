"""The files of the real machine that a hook needs, so that its registered command works in the sandbox."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host
from ralph_check.sandbox.programs import links_from, needed_to_start
from ralph_check.sandbox.scratch import Places
from ralph_check.system.files import MEGABYTE, read_tail

_SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")
_PACKAGE_FOLDERS = ("node_modules", "site-packages")
_SIGNS_OF_A_ROOT = (".git", "package.json", "pyproject.toml")
_PARTS_OF_A_TOOL = ("hooks", "scripts", "bin", "src", "lib", "dist")
_SHARED_UNDER_HOME = (".local", ".local/share", ".local/state", ".config", ".cache")


def _expand(word: str, variables: dict[str, str]) -> str:
    word = re.sub(r"^~(?=/)", "$HOME", word)
    word = re.sub(r"\$\(git rev-parse --show-toplevel\)|\$\(pwd\)", "$PWD", word)
    return re.sub(
        r"\$(?:\{(\w+)(?::?-[^}]*)?\}|(\w+))", lambda found: variables.get(found[1] or found[2], found[0]), word
    )


def files_named_by(host: Host, hook: Hook, places: Places, env: dict[str, str]) -> list[Path]:
    """The existing files that a hook's command names."""
    variables = {**env, **host.folders.variables(places, hook.plugin_root), "PWD": str(places.project)}
    words = hook.words()
    # A word may be a command line of its own, as after `bash -c`.
    words += [inner for word in words if " " in word for inner in Hook("", "", word).words()]
    paths = [Path(os.path.normpath(places.project / _expand(word, variables))) for word in words if "\0" not in word]
    for index, word in enumerate(words[1:], 1):
        if words[index - 1] == "cd":
            paths += [Path(os.path.normpath(places.project / _expand(word, variables) / each)) for each in words]
    return [path for path in dict.fromkeys(paths) if os.path.isfile(path)]


def script_text(path: Path, encoding: str = "utf-8") -> str:
    """A script's text; nothing for a compiled program."""
    data = read_tail(path, MEGABYTE)
    return "" if b"\0" in data else data.decode(encoding, errors="replace")


def is_script(path: Path) -> bool:
    """Whether a file is named like a program's source."""
    return path.suffix in _SCRIPT_SUFFIXES


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _environment_of(file: Path) -> Path | None:
    """The virtual environment or the folder of packages that a file was installed into."""
    found = (each for each in file.parents if each.name in _PACKAGE_FOLDERS or os.path.exists(each / "pyvenv.cfg"))
    return min(found, key=lambda each: len(each.parts), default=None)


def _mentioned_in(folder: Path, text: str) -> list[Path]:
    words = set(re.findall(r"[\w.-]+", text))
    return [each for each in folder.glob("*") if each.name in words or (is_script(each) and each.stem in words)]


class _Machine(NamedTuple):
    """What decides how much is shown around a script."""

    host: Host
    real: Places
    on_path: tuple[Path, ...]

    def _is_shared(self, folder: Path) -> bool:
        """Whether a folder holds far more than one tool."""
        home = _real(self.real.home)
        return (
            len(folder.parts) <= 2
            or folder in (home / name for name in _SHARED_UNDER_HOME)
            or any(_real(each).is_relative_to(folder) for each in (home, self.real.config, Path(tempfile.gettempdir())))
        )

    def installation_of(self, script: Path) -> list[Path]:
        """The folders and files that belong with a script, which may be a link. Its folder is a real path."""
        config, folder = _real(self.real.config), script.parent
        if _environment_of(script):
            return []
        if script.is_relative_to(config):
            first = config / script.relative_to(config).parts[0]
            named = [first, *_mentioned_in(config, script_text(script))]
            kept = [each for each in named if not re.fullmatch(self.host.folders.private_names, each.name)]
            if first in kept:
                return [each for each in kept if not each.is_symlink()]
        has_root = (
            each for each in script.parents[:3] if any(os.path.exists(each / sign) for sign in _SIGNS_OF_A_ROOT)
        )
        above = [folder.parent] if folder.name in _PARTS_OF_A_TOOL else []
        roots = [] if folder in self.on_path else [*above, folder]
        if root := next((each for each in (*has_root, *roots) if not self._is_shared(each)), None):
            return [root]
        beside = filter(is_script, _mentioned_in(folder, script_text(script)))
        return [each for each in (script, *beside) if not each.is_symlink()]


class Footprint(NamedTuple):
    """What a hook needs from the real machine. It is worked out once and used by every replay."""

    files: tuple[Path, ...]
    """The files that its command names, as it spells them."""
    scripts: tuple[Path, ...]
    installed: tuple[Path, ...]
    """The real folders and files that it gets a throw-away view of."""
    readable: tuple[Path, ...]
    sees_project: bool

    @classmethod
    def of(cls, host: Host, hook: Hook, real: Places, env: dict[str, str]) -> "Footprint":
        """Work out a hook's needs from its command line, without running it."""
        files = files_named_by(host, hook, real, env)
        named_files = files
        if hook.is_ours:
            # Where a host trusts a command line, ours is a script that holds the real one.
            inner = [Hook("", "", script_text(file)) for file in files if file.suffix == ".sh"]
            files = [*files, *(file for each in inner for file in files_named_by(host, each, real, env))]
        programs = [Path(found) for word in hook.words() if (found := shutil.which(word, path=env.get("PATH")))]
        scripts = [file for file in dict.fromkeys(files + programs[:1]) if script_text(file)]
        for script in scripts:
            interpreter = script_text(script).partition("\n")[0].removeprefix("#!").split()[:1]
            programs += [Path(each) for each in interpreter if os.path.isabs(each) and os.path.isfile(each)]
        readable = [part for program in files + programs for part in needed_to_start(program.absolute())]
        for file in files:
            readable += takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents)
        # Our own hook reads nothing of a project but its settings, whose commands a probe must not run.
        if hook.is_ours and named_files == files_named_by(host, hook, real._replace(project=Path(os.devnull)), env):
            return cls(tuple(files), tuple(scripts), (), tuple(dict.fromkeys(readable)), sees_project=False)
        machine = _Machine(host, real, tuple(_real(Path(each)) for each in env["PATH"].split(os.pathsep)))
        installed = [_real(hook.plugin_root)] if hook.plugin_root else []
        own = [*installed, *([] if real.project in (real.home, *real.home.parents) else [real.project])]
        for step in (step for script in scripts if script in files for step in links_from(script)):
            in_real_folder = _real(step.parent) / step.name
            if not any(map(in_real_folder.is_relative_to, own)):
                installed += machine.installation_of(in_real_folder)
        return cls(
            tuple(files),
            tuple(scripts),
            tuple(dict.fromkeys(installed)),
            tuple(dict.fromkeys(readable)),
            sees_project=True,
        )

    def under_home(self, real: Places) -> Iterator[tuple[str, Path]]:
        """What the command may reach by way of HOME, outermost first, with the field of `Places` that it lies under."""
        for file in self.files:
            for place, base in (("config", real.config), ("home", real.home)):
                if not file.is_relative_to(base):
                    continue
                folder = _environment_of(file)
                if not folder and any(map(_real(file.parent).is_relative_to, (*self.installed, real.project))):
                    folder = file.parent
                if folder and base in folder.parents:
                    yield place, folder
                yield place, file
