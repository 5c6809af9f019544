"""A throwaway project and HOME."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Places(NamedTuple):
    """The three folders that a hook's command may be relative to."""

    project: Path
    config: Path
    home: Path


class Scratch(NamedTuple):
    """A temporary folder, and the places inside it that stand in for the real ones."""

    folder: Path
    places: Places


@contextlib.contextmanager
def new_scratch(config_name: str, project_name: str = "project") -> Iterator[Scratch]:
    """An empty git project and a HOME that holds the folder `config_name`. Both are removed afterwards."""
    # A space in the path would fail hooks on every shape, and not just on the one that is about spaces.
    parent = None if re.fullmatch(r"[\w./-]+", tempfile.gettempdir()) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="probe-", dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        places = Places(folder / project_name, folder / "home" / config_name, folder / "home")
        # Some hooks act only in a git repository. This is all that makes one, and it needs no git.
        for each in (places.config, folder / "tmp", places.project / ".git/objects", places.project / ".git/refs"):
            each.mkdir(parents=True)
        (places.project / ".git/HEAD").write_text("ref: refs/heads/main\n")
        yield Scratch(folder, places)


def mirror(source: Path, target: Path, replaced: dict[Path, tuple[bytes, int]]) -> None:
    """Make `target` look like `source` through links, except for files `replaced` by (content, mode)."""
    if source in replaced:
        target.write_bytes(replaced[source][0])
        target.chmod(replaced[source][1])
    elif any(path.is_relative_to(source) for path in replaced):
        target.mkdir(parents=True, exist_ok=True)
        for child in source.iterdir():
            mirror(child, target / child.name, replaced)
    else:
        target.symlink_to(source)
