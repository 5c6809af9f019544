"""Showing real folders through overlays, so that all that is written to them lands in a scratch folder.

bubblewrap mounts overlays only from version 0.11, and never for two programs at once. So a small process of ours
holds them in a mount namespace, which bubblewrap is started in and which we reach through that process's root.
"""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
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


class Namespace(NamedTuple):
    """Where the overlays are mounted. `enter` goes before a command, and `root` before a path."""

    enter: tuple[str, ...] = ()
    root: str = ""


@contextlib.contextmanager
def overlaid(stand_ins: Mapping[Path, Path], scratch: Path) -> Iterator[Namespace]:
    """Mount each real folder on its stand-in. Raises OSError if the system does not allow that."""
    arguments = []
    for index, (real, stand_in) in enumerate(stand_ins.items()):
        layers = scratch / f"layers-{index}"
        for folder in (layers / "upper", layers / "work", stand_in):
            folder.mkdir(parents=True, exist_ok=True)
        # A link, since a comma or a colon in the real path would be read as the end of the option.
        (layers / "lower").symlink_to(real)
        arguments += [str(layers), str(stand_in)]
    command = ["unshare", "--map-root-user", "--mount", "/bin/sh", "-c", _HOLDER, "holder", *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True) as holder:
        assert holder.stdout
        if (said := holder.stdout.readline()) != b"mounted\n":
            raise OSError(f"an overlay could not be mounted: {said.decode(errors='replace').strip()}")
        enter = ("nsenter", "--user", "--mount", "--preserve-credentials", f"--target={holder.pid}")
        yield Namespace(enter, f"/proc/{holder.pid}/root")


def is_foreign(path: Path) -> bool:
    """Whether a path has another owner or group. The namespace maps only ours, so an overlay cannot change it."""
    try:
        status = path.lstat()
    except OSError:
        return False
    return (status.st_uid, status.st_gid) != (os.getuid(), os.getgid())


def can_overlay(real: Path, workspace: Path, confined_trial: list[str]) -> bool:
    """Whether this folder can be overlaid, reached by us, and entered by a command such as `confined_trial`."""
    with tempfile.TemporaryDirectory(dir=workspace, ignore_cleanup_errors=True) as name:
        stand_in = Path(name, "view")
        try:
            with overlaid({real: stand_in}, Path(name)) as namespace:
                os.mkdir(f"{namespace.root}{stand_in}/{Path(name).name}")
                entered = subprocess.run([*namespace.enter, *confined_trial], capture_output=True, timeout=10)
        except (OSError, subprocess.TimeoutExpired):
            return False
        return entered.returncode == 0
