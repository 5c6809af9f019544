"""The user's project: its root and its settings."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ralph_check.system import secrets
from ralph_check.system.errors import RalphError
from ralph_check.system.settings import SETTINGS_FILE, Settings, configured_in_pyproject, load_settings

OWN_FOLDER = ".ralph-check"
RUNS_FOLDER = f"{OWN_FOLDER}/runs"
PRD_PLACES = ("prd.json", "tasks/prd.json", "scripts/ralph/prd.json")

_ROOT_MARKS = (SETTINGS_FILE, OWN_FOLDER, ".git", ".dpm", ".claude", ".ralph-loop")
_WEAKER_MARKS = (
    *PRD_PLACES,
    *(".omc", ".ralph", ".taskmaster", ".kiro", ".specify", ".codex", ".gemini", "pyproject.toml", "package.json"),
)


class Project(NamedTuple):
    """A root folder and the settings that apply in it."""

    root: Path
    settings: Settings

    @classmethod
    def at(cls, root: Path) -> "Project":
        """The project at this root. Raises RalphError if its settings cannot be used."""
        secrets.watch(root)
        return cls(root, load_settings(root))

    @classmethod
    def around(cls, folder: Path) -> "Project":
        """The project that a folder lies in. Raises RalphError if its settings cannot be used."""
        return cls.at(find_root(folder))

    @classmethod
    def ignoring_bad_settings(cls, root: Path) -> "Project":
        """For ending or stepping a run, whose terms are in the ledger, and which a typo must not trap."""
        try:
            return cls.at(root)
        except RalphError:
            return cls(root, Settings())

    def shown(self, path: Path) -> str:
        """A path as the user would type it at the root."""
        return str(path.relative_to(self.root)) if path.is_relative_to(self.root) else str(path)


def find_root(start: Path) -> Path:
    """The nearest folder, from `start` upwards, that looks like the top of a project."""
    start = start.resolve()
    # The home folder's `.claude` is the client's configuration, so the search ends below it.
    home = Path(os.path.expanduser("~")).resolve()
    folders = [start, *(folder for folder in start.parents if not home.is_relative_to(folder))]
    for folder in folders:
        if any(os.path.exists(folder / mark) for mark in _ROOT_MARKS) or configured_in_pyproject(folder):
            return folder
    marked = [folder for folder in folders if any(os.path.exists(folder / mark) for mark in _WEAKER_MARKS)]
    if not marked:
        return start
    # From inside `tasks/`, the `prd.json` at hand marks the folder above.
    plan = marked[0] / "prd.json"
    return [folder for folder in marked if folder == marked[0] or plan in (folder / p for p in PRD_PLACES)][-1]


def bundled(name: str) -> Path:
    """The folder `fixtures` or `hook_samples`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def data_files(project: Project, folder: str, added: Iterable[str]) -> list[Path]:
    """The bundled files of `fixtures/<folder>`, then the files and folders that the settings add."""
    files = {path.stem: path for path in sorted((bundled("fixtures") / folder).glob("*.toml"))}
    for place in (project.root / each for each in added):
        for path in sorted(place.glob("*.toml")) if place.is_dir() else [place]:
            if files.setdefault(path.stem, path) != path:
                raise RalphError(f"{path} has the same name as {files[path.stem]}", "rename it")
    return list(files.values())
