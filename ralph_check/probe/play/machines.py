"""The ways in which a shape's machine differs from a sound one. Only a play's own view is changed."""

import os
import re
import threading
from pathlib import Path

from ralph_check.hosts.hooks import Hook
from ralph_check.probe.play.footprint import Footprint
from ralph_check.sandbox.scratch import mirror
from ralph_check.sandbox.view import View

_MAKING_PATH = threading.Lock()


class NotPlayableError(Exception):
    """The shape cannot be brought about for this hook; the message says why."""


def _folder_without(program: str, real: Path, stand_in: Path) -> None:
    stand_in.mkdir()
    for name in set(os.listdir(real)) - {program}:
        os.symlink(f"{real}/{name}", f"{stand_in}/{name}")


def path_without(program: str, search_path: str, folder: Path) -> str:
    """A PATH on which everything but one program is found. Its folders are made in `folder`, once."""
    stand_ins: dict[Path, Path] = {}
    reals = [Path(os.path.realpath(each)) for each in search_path.split(os.pathsep)]
    with _MAKING_PATH:
        folder.mkdir(exist_ok=True)
        for real in dict.fromkeys(reals):
            if os.path.exists(real / program):
                stand_ins[real] = folder / str(len(stand_ins))
                if not stand_ins[real].exists():
                    _folder_without(program, real, stand_ins[real])
    return os.pathsep.join(
        str(stand_ins.get(real, each)) for real, each in zip(reals, search_path.split(os.pathsep), strict=True)
    )


def replacing(hook: Hook, old: Path, new: Path) -> Hook:
    """The hook with another path in its command."""

    def replace(text: str) -> str:
        return re.sub(rf"(?<![\w./-]){re.escape(str(old))}(?![\w.-])", lambda _: str(new), text)

    return hook._replace(command=replace(hook.command), args=hook.args and tuple(map(replace, hook.args)))


def with_damaged_scripts(hook: Hook, footprint: Footprint, machine: str, view: View, spare: Path) -> Hook:
    """The hook with its scripts as a bad checkout leaves them, or gone. `spare` is a path that is free for copies."""
    scripts = [script for script in footprint.scripts if script in footprint.files]
    if not scripts:
        raise NotPlayableError("its command names no script file")
    for index, script in enumerate(scripts):
        content, mode = script.read_bytes(), script.stat().st_mode & 0o777
        damaged = (content, 0o644) if machine == "no_exec_bit" else (re.sub(rb"\r?\n", b"\r\n", content), mode)
        is_shown = view.stand_in(real := Path(os.path.realpath(script)))
        if machine == "no_script" and is_shown:
            view.remove(real)
        elif machine == "no_script":
            hook = replacing(hook, script, spare / script.name)
        elif is_shown:
            view.write(real, *damaged)
        else:
            # A script finds its own modules by its path, so the folders above it are mirrored too.
            top = script.parents[min(2, len(script.parents) - 1)]
            mirror(top, spare / str(index), {script: damaged})
            hook = replacing(hook, script, spare / str(index) / script.relative_to(top))
    return hook
