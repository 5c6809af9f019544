"""The files of the real machine that a hook needs, so that its registered command works in a scratch project."""

import os
import re
import shutil
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.host import Host
from ralph_check.sandbox.confinement import installation_of
from ralph_check.sandbox.scratch import Places
from ralph_check.system.files import MEGABYTE, read_tail

_COPY_LIMIT_FILES = 400
_COPY_LIMIT_BYTES = 8 * MEGABYTE
_LINKED = ("node_modules", ".venv", "venv")
# Live loops, logins and session records are never copied beside a script.
_NOT_COPIED = re.compile(
    r"\.git|\.env.*|\.credentials.*|\.claude\.json.*|settings.*\.json|.*\.(local|state)\.md|(.*-)?state\.json"
    r"|projects|plugins|worktrees|__pycache__"
)


def _expand(word: str, variables: dict[str, str]) -> str:
    word = re.sub(r"^~(?=/)", "$HOME", word)
    word = re.sub(r"\$\(git rev-parse --show-toplevel\)|\$\(pwd\)", "$PWD", word)
    return re.sub(
        r"\$(?:\{(\w+)(?::?-[^}]*)?\}|(\w+))", lambda found: variables.get(found[1] or found[2], found[0]), word
    )


def files_named_by(host: Host, hook: Hook, places: Places, env: dict[str, str]) -> list[Path]:
    """The existing files that a hook's command names."""
    variables = {**env, **host.folder_variables(places, hook.plugin_root), "PWD": str(places.project)}
    words = hook.words()
    # A word may be a command line of its own, as after `bash -c`.
    words += [inner for word in words if " " in word for inner in Hook("", "", word).words()]
    paths = [Path(os.path.normpath(places.project / _expand(word, variables))) for word in words if "\0" not in word]
    for index, word in enumerate(words[1:], 1):
        if words[index - 1] == "cd":
            paths += [Path(os.path.normpath(places.project / _expand(word, variables) / each)) for each in words]
    return [path for path in dict.fromkeys(paths) if os.path.isfile(path)]


def script_text(path: Path) -> str:
    """A script's text; nothing for a compiled program."""
    data = read_tail(path, MEGABYTE)
    return "" if b"\0" in data else data.decode(errors="replace")


def _small_tree(folder: Path) -> list[Path] | None:
    """Every entry to copy or link from `folder`, or None if there are too many."""
    entries: list[Path] = []
    size = 0
    for parent, folders, files in os.walk(folder):
        linked = [name for name in folders if name in _LINKED or os.path.islink(os.path.join(parent, name))]
        folders[:] = [name for name in folders if name not in linked and not _NOT_COPIED.fullmatch(name)]
        kept = [path for name in files if not _NOT_COPIED.fullmatch(name) and (path := Path(parent, name)).is_file()]
        entries += [*kept, *(Path(parent, name) for name in linked)]
        size += sum(path.stat().st_size for path in kept)
        if len(entries) > _COPY_LIMIT_FILES or size > _COPY_LIMIT_BYTES:
            return None
    return entries


def _companions(file: Path, base: Path, is_project: bool) -> list[Path]:
    """What to bring along with a script, since it may load the files near it."""
    parts = file.relative_to(base).parts
    for depth, part in enumerate(parts[:-1], 1):
        if part in _LINKED or (base.joinpath(*parts[:depth]) / "pyvenv.cfg").exists():
            return [base.joinpath(*parts[:depth])]
    if len(parts) == 1:
        return [file, *(each for each in base.glob(f"*{file.suffix}") if file.suffix and each.is_file())][:50]
    if is_project:
        return [file, *(_small_tree(base / parts[0]) or _small_tree(file.parent) or ())]
    neighbours = _small_tree(file.parent)
    if neighbours is None:
        return [file]
    return [file, *neighbours, *(_small_tree(file.parent.parent / "lib") or ())]


class Footprint(NamedTuple):
    """What a hook needs from the real machine. It is worked out once and used by every replay."""

    scripts: tuple[Path, ...]
    copies: tuple[tuple[str, Path], ...]
    """Each file to copy, or folder to link, with the field of `Places` that it lies under."""
    readable: tuple[Path, ...]

    @classmethod
    def of(cls, host: Host, hook: Hook, real: Places, env: dict[str, str]) -> "Footprint":
        """Work out a hook's needs from its command line, without running it."""
        files = files_named_by(host, hook, real, env)
        programs = [Path(found) for word in hook.words() if (found := shutil.which(word, path=env.get("PATH")))]
        scripts = [file for file in dict.fromkeys(files + programs[:1]) if script_text(file)]
        copies: list[tuple[str, Path]] = []
        readable = [hook.plugin_root] if hook.plugin_root else []
        for file in files:
            if hook.plugin_root and file.is_relative_to(hook.plugin_root):
                continue
            place = next((name for name, base in real._asdict().items() if file.is_relative_to(base)), None)
            if place:
                copies += [(place, each) for each in _companions(file, getattr(real, place), place == "project")]
            package = takewhile(lambda folder: (folder / "__init__.py").exists(), file.parents)
            readable += [file, file.parent.parent / "lib", *package]
        for script in scripts:
            interpreter = script_text(script).partition("\n")[0].removeprefix("#!").split()[:1]
            programs += [Path(each) for each in interpreter if os.path.isabs(each) and os.path.isfile(each)]
        readable += [folder for program in files + programs for folder in installation_of(program.absolute())]
        readable += [source for _, source in copies if source.is_dir()]
        return cls(tuple(scripts), tuple(dict.fromkeys(copies)), tuple(dict.fromkeys(readable)))

    def bring(self, real: Places, scratch: Places) -> None:
        """Put the copies and links in their places in a scratch folder."""
        for place, source in self.copies:
            target = getattr(scratch, place) / source.relative_to(getattr(real, place))
            if not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    target.symlink_to(source)
                elif os.access(source, os.R_OK):
                    shutil.copy(source, target)
