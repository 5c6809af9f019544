"""A throwaway project and HOME."""

import contextlib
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
def new_scratch(parent: Path, config_name: str, project_name: str = "project") -> Iterator[Scratch]:
    """An empty project and a HOME that holds the folder `config_name`. Both are removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="", dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        places = Places(folder / project_name, folder / "home" / config_name, folder / "home")
        for each in (places.config, folder / "tmp", places.project):
            each.mkdir(parents=True)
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
