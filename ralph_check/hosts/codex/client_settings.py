"""Where Codex keeps its configuration, and what that says of one project."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.system.documents import mapping, read_toml
from ralph_check.system.errors import RalphError
from ralph_check.system.git import main_checkout, repository_top


def codex_home() -> Path:
    """The client's configuration folder, spelt as it spells it in the keys of its trust."""
    chosen = os.environ.get("CODEX_HOME")
    return Path(os.path.realpath(chosen) if chosen else os.path.expanduser("~/.codex"))


def folders_by_own(root: Path) -> dict[Path, Path]:
    """For each `.codex` folder that Codex looks for at `root`, the one that it then takes the hooks from.

    They differ in a linked worktree, which has the hooks of its main checkout, if it has the folder at all.
    """
    top = repository_top(root) or root
    base = main_checkout(root) or top
    folders = [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]
    sources = {folder / ".codex": base / folder.relative_to(top) / ".codex" for folder in folders}
    return {own: source for own, source in sources.items() if source != codex_home()}


def project_folders(root: Path) -> list[Path]:
    """The `.codex` folders whose hooks apply at `root`, outermost first."""
    return list(folders_by_own(root).values())


def read_config(path: Path) -> dict[str, Any]:
    """One `config.toml`, which need not exist. Raises RalphError if it cannot be read."""
    return read_toml(path) if path.exists() else {}


class Config(NamedTuple):
    """The configuration that applies in one project."""

    user: dict[str, Any]
    project: tuple[dict[str, Any], ...]
    """The project's files, outermost first. There are none in a folder that is not trusted."""
    trusts_folder: bool
    fault: str = ""
    """Why Codex will not start, if it will not."""

    @classmethod
    def load(cls, root: Path) -> "Config":
        """Read what the client would, when started at `root`."""
        try:
            user = read_config(codex_home() / "config.toml")
            # Trust is not inherited from a folder above the repository.
            keys = filter(None, [root, repository_top(root), main_checkout(root)])
            levels = (mapping(mapping(user.get("projects")).get(str(key))).get("trust_level") for key in keys)
            is_trusted = next(filter(None, levels), None) == "trusted"
            folders = project_folders(root) if is_trusted else []
            return cls(user, tuple(read_config(folder / "config.toml") for folder in folders), is_trusted)
        except RalphError as error:
            return cls({}, (), trusts_folder=False, fault=f"Codex will not start: {error.cause}")

    def value(self, *keys: str) -> Any:
        """The value in force under a path of keys; None if no file sets one."""
        for values in reversed([self.user, *self.project]):
            found: Any = values
            for key in keys:
                found = mapping(found).get(key)
            if found is not None:
                return found
        return None

    def record_of(self, key: str) -> dict[str, Any]:
        """What the user has decided about one hook. A project's own files have no say in this."""
        return mapping(mapping(mapping(self.user.get("hooks")).get("state")).get(key))
