"""The client's settings files, read and merged as the client does."""

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

from ralph_check.hosts.claude.handlers import hooks_in
from ralph_check.hosts.hooks import DEFAULT_TIMEOUT, Hook
from ralph_check.system.documents import mapping, parse_json
from ralph_check.system.errors import RalphError
from ralph_check.system.files import MEGABYTE, read_bytes
from ralph_check.system.git import main_checkout, repository_top

MANAGED_FOLDER = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
"""Where an administrator's settings lie on this platform."""
SOURCES = ("user", "project", "local")
GIVEN = "--settings"
"""The scope of the settings on the command line, and the path of those that are written out there."""
LEFT_OUT = "the agent command leaves out the {} settings"
# One value of the wrong type makes the client drop a whole file. These are the keys known to do so.
_VALUE_TYPES: dict[str, type | tuple[type, ...]] = {
    "alwaysThinkingEnabled": bool,
    "apiKeyHelper": str,
    "cleanupPeriodDays": (int, float),
    "disableAllHooks": bool,
    "enableAllProjectMcpServers": bool,
    "enabledPlugins": dict,
    "env": dict,
    "includeCoAuthoredBy": bool,
    "model": str,
    "outputStyle": str,
    "permissions": dict,
    "statusLine": dict,
}
_PERMISSION_LISTS = ("allow", "deny", "ask", "additionalDirectories")


class SettingsFile(NamedTuple):
    """One settings file, as the client would read it."""

    scope: str
    path: Path
    values: dict[str, Any]
    dropped: str = ""
    """Why the client ignores this file, if it does."""
    is_left_out: bool = False
    """Whether the command line tells the client not to read it."""


def config_folder() -> Path:
    """The client's configuration folder."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")).absolute()


def settings_path(scope: str, root: Path) -> Path:
    """The settings file of the `user`, `project` or `local` scope."""
    return {
        "user": config_folder() / "settings.json",
        "project": root / ".claude/settings.json",
        "local": root / ".claude/settings.local.json",
    }[scope]


def _wrong_type(values: dict[str, Any]) -> str | None:
    for key, kind in _VALUE_TYPES.items():
        if key in values and not isinstance(values[key], kind):
            return key
    permissions = values.get("permissions", {})
    wrong = [key for key in _PERMISSION_LISTS if not isinstance(permissions.get(key, []), list)]
    return f"permissions.{wrong[0]}" if wrong else None


def read_settings_file(scope: str, path: Path) -> SettingsFile:
    """Read a file as the client does. One that it would drop is returned with the reason, and raises nothing."""
    try:
        text = read_bytes(path, 8 * MEGABYTE).decode("utf-8-sig", errors="replace")
    except RalphError as error:
        return SettingsFile(scope, path, {}, error.cause)
    return _parsed(scope, path, text)


def read_given_settings(given: str) -> SettingsFile:
    """The same for a value of `--settings`, which is JSON or a path."""
    if given.lstrip().startswith("{"):
        return _parsed(GIVEN, Path(GIVEN), given)
    return read_settings_file(GIVEN, Path(given))


def _parsed(scope: str, path: Path, text: str) -> SettingsFile:
    try:
        values = parse_json(text if text.strip() else "{}", "it")
    except RalphError as error:
        return SettingsFile(scope, path, {}, error.cause)
    if not isinstance(values, dict):
        return SettingsFile(scope, path, {}, "it is not a JSON object")
    key = _wrong_type(values)
    return SettingsFile(scope, path, values, f"its {key} has the wrong type" if key else "")


class ClientSettings(NamedTuple):
    """The settings that apply in one project."""

    files: tuple[SettingsFile, ...]
    """Every file that exists, weakest first."""

    @classmethod
    def load(cls, root: Path) -> "ClientSettings":
        """Read every settings file that the client would, when started at `root`."""
        managed = Path(os.environ.get("RALPH_CHECK_MANAGED_SETTINGS") or MANAGED_FOLDER)
        places = [
            ("user", settings_path("user", root)),
            ("project", settings_path("project", root)),
            # A linked worktree goes by its main checkout's local settings too.
            ("local", settings_path("local", main_checkout(root) or repository_top(root) or root)),
            # Below the top of a repository, the top's local settings apply but its shared ones do not.
            ("local", settings_path("local", repository_top(root) or root)),
            ("local", settings_path("local", root)),
            ("managed", managed / "managed-settings.json"),
            *(("managed", path) for path in sorted(managed.glob("managed-settings.d/*.json"))),
        ]
        scopes: dict[Path, str] = {}
        for scope, path in places:
            scopes.setdefault(path, scope)
        return cls(tuple(read_settings_file(scope, path) for path, scope in scopes.items() if os.path.exists(path)))

    def under(self, given: SettingsFile | None, sources: tuple[str, ...]) -> "ClientSettings":
        """The same under `--settings`, which only the managed settings beat, and `--setting-sources`."""
        own = [file._replace(is_left_out=file.scope not in sources) for file in self.files if file.scope in SOURCES]
        managed = [file for file in self.files if file.scope == "managed"]
        return ClientSettings((*own, *filter(None, [given]), *managed))

    def in_force(self, scope: str | None = None) -> list[SettingsFile]:
        """The files that the client does not drop, of one scope or of all."""
        read = [file for file in self.files if not file.dropped and not file.is_left_out]
        return [file for file in read if scope in (None, file.scope)]

    def value(self, key: str) -> Any:
        """The value of the strongest file that sets a key; None if none does."""
        return next((file.values[key] for file in reversed(self.in_force()) if key in file.values), None)

    def merged(self, key: str, scope: str | None = None) -> dict[str, Any]:
        """An object merged across files. A key keeps the place where it first appeared."""
        return {name: value for file in self.in_force(scope) for name, value in mapping(file.values.get(key)).items()}

    def env(self) -> dict[str, str]:
        """The variables that the settings give to hooks."""
        return {
            name: str(value).lower() if isinstance(value, bool) else str(value)
            for name, value in self.merged("env").items()
            if name and "=" not in name and "\0" not in f"{name}{value}"
        }

    def managed_flag(self, key: str) -> bool:
        """Whether the managed settings set this key to true."""
        return any(file.values.get(key) is True for file in self.in_force("managed"))

    def hooks_disabled_by(self) -> SettingsFile | None:
        """The file whose `disableAllHooks` is in force, if any."""
        disabling = None
        for file in self.in_force():
            flag = file.values.get("disableAllHooks")
            if flag is True:
                disabling = file
            elif flag is False and file.scope != "project":
                # A repository cannot switch back on what its user switched off.
                disabling = None
        return disabling


def our_hook_timeout(root: str) -> float:
    """The shortest timeout with which our own hook is registered for a project."""
    files = ClientSettings.load(Path(root)).in_force()
    hooks = [hook for file in files for hook in hooks_in(file.values.get("hooks"), Hook("", "", ""))]
    return min((hook.timeout for hook in hooks if hook.is_ours and not hook.inactive), default=DEFAULT_TIMEOUT)
