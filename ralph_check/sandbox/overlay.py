"""Showing real folders through overlays, so that all that is written to them lands in a scratch folder.

Also making folders read-only to one command.

bubblewrap mounts overlays only from version 0.11, and never for two programs at once. So a small process of ours
holds them in a mount namespace, which bubblewrap is started in and which we reach through that process's root.
"""

import contextlib
import functools
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

_HOLDER = """
while [ $# -gt 0 ]; do
  mount -n -t overlay -o "userxattr,volatile,lowerdir=$1/lower,upperdir=$1/upper,workdir=$1/work" overlay "$2" || exit
  shift 2
done
echo mounted
read -r _
"""
_AS_MAPPED_ROOT = ("unshare", "--map-root-user", "--mount")
_AS_ROOT = ("unshare", "--mount")
_GUARD = """
while [ "$1" != -- ]; do
  if [ -e "$2" ]; then
    mount -n --rbind "$2" "$2" && { [ "$1" = rw ] || mount -n -o remount,bind,ro "$2"; } || exit 125
  fi
  shift 2
done
shift
exec "$@"
"""


def succeeds(wrapper: Iterable[str]) -> bool:
    """Whether a command that does nothing can be run behind these words."""
    try:
        return subprocess.run([*wrapper, "/bin/sh", "-c", ":"], capture_output=True, timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


@functools.cache
def _can_mount_as_root() -> bool:
    """In a namespace of users, root could no longer change the owner of a file, as tar and apt do."""
    return os.getuid() == 0 and succeeds(_AS_ROOT)


def _as_ourselves() -> tuple[str, ...]:
    """The words that give a command our own ids back, since we are root in a namespace of users."""
    return ("unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}", "--") if os.getuid() else ()


def guarded(read_only: Iterable[Path], writable: Iterable[Path]) -> tuple[str, ...]:
    """The words before a command that cannot write to some folders, except for those that are `writable`."""
    modes = (("rw", writable), ("ro", read_only))
    mounts = [word for mode, paths in modes for path in paths for word in (mode, str(path))]
    unshare = _AS_ROOT if _can_mount_as_root() else _AS_MAPPED_ROOT
    return (*unshare, "/bin/sh", "-c", _GUARD, "ralph-check", *mounts, "--", *_as_ourselves())


class Namespace(NamedTuple):
    """Where the overlays are mounted. `enter` goes before a command, and `root` before a path."""

    enter: tuple[str, ...] = ()
    root: str = ""
    uppers: tuple[tuple[Path, Path], ...] = ()
    """Each stand-in, with the folder that takes what is written to it."""


@contextlib.contextmanager
def overlaid(stand_ins: Mapping[Path, Path], scratch: Path, as_ourselves: bool = False) -> Iterator[Namespace]:
    """Mount each real folder on its stand-in. Raises OSError if the system does not allow that.

    A command that enters is root there, unless it is to run `as_ourselves`.
    """
    arguments, uppers = [], []
    for index, (real, stand_in) in enumerate(stand_ins.items()):
        layers = scratch / f"layers-{index}"
        for folder in (layers / "upper", layers / "work", stand_in):
            folder.mkdir(parents=True, exist_ok=True)
        # A link, since a comma or a colon in the real path would be read as the end of the option.
        (layers / "lower").symlink_to(real)
        arguments += [str(layers), str(stand_in)]
        uppers.append((stand_in, layers / "upper"))
    is_root = as_ourselves and _can_mount_as_root()
    command = [*(_AS_ROOT if is_root else _AS_MAPPED_ROOT), "/bin/sh", "-c", _HOLDER, "holder", *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True) as holder:
        assert holder.stdout
        if (said := holder.stdout.readline()) != b"mounted\n":
            raise OSError(f"an overlay could not be mounted: {said.decode(errors='replace').strip()}")
        enter = ["nsenter", "--mount", f"--target={holder.pid}"]
        if not is_root:
            enter += ["--user", "--preserve-credentials"]
        if as_ourselves:
            enter += _as_ourselves()
        yield Namespace(tuple(enter), f"/proc/{holder.pid}/root", tuple(uppers))


def is_foreign(path: Path) -> bool:
    """Whether a path has another owner or group. The namespace maps only ours, so an overlay cannot change it."""
    try:
        status = path.lstat()
    except OSError:
        return False
    return (status.st_uid, status.st_gid) != (os.getuid(), os.getgid())


def can_overlay(real: Path, probe_folder: Path, confined_trial: list[str]) -> bool:
    """Whether this folder can be overlaid, reached by us, and entered by a command such as `confined_trial`."""
    with tempfile.TemporaryDirectory(dir=probe_folder, ignore_cleanup_errors=True) as name:
        stand_in = Path(name, "view")
        try:
            with overlaid({real: stand_in}, Path(name)) as namespace:
                os.mkdir(f"{namespace.root}{stand_in}/{Path(name).name}")
                entered = subprocess.run([*namespace.enter, *confined_trial], capture_output=True, timeout=10)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return entered.returncode == 0
