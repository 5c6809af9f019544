"""What the client remembers of a folder, and which settings files it therefore takes allow rules from."""

import os
from pathlib import Path
from typing import Any

from ralph_check.hosts.claude.client_settings import ClientSettings, SettingsFile
from ralph_check.system.documents import mapping, parse_json
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_text
from ralph_check.system.git import is_tracked, main_checkout, repository_top

TRUSTED = "hasTrustDialogAccepted"
SEEN_TRACKED = "localSettingsSeenGitTracked"


def folder_key(root: Path) -> Path:
    """The folder under which the client keeps what it knows of a project. Trust is not inherited from above it."""
    return main_checkout(root) or repository_top(root) or root


def _remembered(root: Path) -> dict[str, Any]:
    path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
    try:
        projects = mapping(parse_json(read_text(path, 256 * MEGABYTE), path)).get("projects")
    except RalphError:
        # The client has not run yet, or it too finds nothing there.
        return {}
    return mapping(mapping(projects).get(str(folder_key(root))))


class FolderTrust:
    """Whether a person has accepted the client's trust dialog for a project."""

    def __init__(self, root: Path) -> None:
        self._remembered = _remembered(root)
        self.is_trusted = self._remembered.get(TRUSTED) is True

    def takes_for_shared(self, local_settings: Path) -> bool:
        """Whether local settings count as the repository's. They go on doing so after they are untracked again."""
        if self._remembered.get(SEEN_TRACKED) or self._remembered.get("localSettingsFromGit"):
            return True
        return local_settings.exists() and is_tracked(local_settings.parent, local_settings.name)

    def honours(self, file: SettingsFile) -> bool:
        """Whether a file's allow rules apply. Its deny and ask rules always do."""
        if self.is_trusted or file.scope in ("user", "managed"):
            return True
        return file.scope == "local" and not self.takes_for_shared(file.path)


def rules_granted_by_trust(root: Path) -> list[str]:
    """The allow rules of a project's own files that apply at `root`, and would not in a folder that is new."""
    trust = FolderTrust(root)
    files = [file for file in ClientSettings.load(root).in_force() if file.scope in ("project", "local")]
    rules = (mapping(file.values.get("permissions")).get("allow", ()) for file in files if trust.honours(file))
    return [rule for each in rules for rule in each if isinstance(rule, str) and not rule.startswith("-")]
