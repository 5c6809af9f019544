"""Claude Code behind the host seam. See `hosts/host.py` for the contract of each method."""

import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ralph_check.hosts import copilot
from ralph_check.hosts.claude import install, named, slash
from ralph_check.hosts.claude.client import ClaudeClient
from ralph_check.hosts.claude.client_options import read_options
from ralph_check.hosts.claude.client_settings import MANAGED_FOLDER, ClientSettings, config_folder, settings_path
from ralph_check.hosts.claude.conversation import ClaudeConversation, transcript_path
from ralph_check.hosts.claude.discovery import discover, opening_hooks, project_file_hooks, tool_gates
from ralph_check.hosts.claude.install import settings_edit
from ralph_check.hosts.claude.permissions import review_permissions
from ralph_check.hosts.claude.plugins import enabled_plugin
from ralph_check.hosts.claude.replies import BLOCK_CAP_VARIABLE, PIN_VARIABLE, block_cap, is_pinned, read_reply
from ralph_check.hosts.claude.stop_event import SESSION_VARIABLE, client_pid_here, session_here
from ralph_check.hosts.claude.trust import rules_granted_by_trust
from ralph_check.hosts.hooks import Discovery, Hook
from ralph_check.hosts.host import (
    Folders,
    HookFiles,
    HookRules,
    Host,
    HostSetting,
    LocalSettings,
    Rehearsal,
    Sessions,
)
from ralph_check.hosts.turns import Reply
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Places
from ralph_check.system.documents import mapping, parse_json
from ralph_check.system.edits import FileEdit
from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_text
from ralph_check.system.process import shell
from ralph_check.system.settings import DEFAULT_MAX_ITERATIONS

_PLACEHOLDER = re.compile(r"\$\{(CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_ROOT|CLAUDE_PLUGIN_DATA)\}")


class _HookFiles(HookFiles):
    suffixes = (".json", ".md")
    plugin_placeholder = "${CLAUDE_PLUGIN_ROOT}"
    in_plugin = staticmethod(named.folder_hooks)
    in_project_file = staticmethod(project_file_hooks)
    in_file = staticmethod(named.file_hooks)
    in_repository = staticmethod(named.repository_hooks)
    opening_hooks = staticmethod(opening_hooks)

    def discover(self, root: Path, client: str | None = None, agent: str | None = None) -> Discovery:
        return discover(root, agent)

    def settings_env(self, root: Path, agent: str | None = None) -> dict[str, str]:
        return read_options(agent, root).client_settings(root).env()


def _folder_variables(places: Places, plugin_root: Path | None) -> dict[str, str]:
    variables = {
        "CLAUDE_PROJECT_DIR": str(places.project),
        "CLAUDE_CONFIG_DIR": str(places.config),
        "HOME": str(places.home),
    }
    if plugin_root:
        variables["CLAUDE_PLUGIN_ROOT"] = str(plugin_root)
    return variables


class _HookRules(HookRules):
    passed_variables = (BLOCK_CAP_VARIABLE, PIN_VARIABLE)
    pin_variable = PIN_VARIABLE
    caps_blocks = True
    is_pinned = staticmethod(is_pinned)
    conversation = staticmethod(ClaudeConversation)

    def session_variables(self, session: str, client_process: int) -> dict[str, str]:
        return {
            "CLAUDECODE": "1",
            "CLAUDE_PID": str(client_process),
            SESSION_VARIABLE: session,
            "CLAUDE_CODE_ENTRYPOINT": "cli",
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
        }

    def launch(self, hook: Hook, places: Places, env: dict[str, str]) -> Launch:
        env = env | _folder_variables(places, hook.plugin_root)
        if hook.plugin_root and not hook.is_in_front_matter:
            data = places.config / "plugins/data" / re.sub(r"[^\w-]", "-", hook.plugin_id)
            data.mkdir(parents=True, exist_ok=True)
            env["CLAUDE_PLUGIN_DATA"] = str(data)
        if hook.args is None:
            return Launch(shell(hook.command), env, hook.timeout)
        argv = [_PLACEHOLDER.sub(lambda found: env.get(found[1], found[0]), word) for word in hook.words()]
        return Launch(argv, env, hook.timeout)

    def read_reply(self, result: HookExit, hook: Hook) -> Reply:
        return read_reply(result, hook.command, hook.rewake)

    def continues(self, replies: Sequence[Reply], blocks_in_a_row: int, env: Mapping[str, str]) -> bool:
        cap = block_cap(env.get(BLOCK_CAP_VARIABLE))
        if cap is not None and blocks_in_a_row > cap:
            return False
        return super().continues(replies, blocks_in_a_row, env)


class _Sessions(Sessions):
    id_here = staticmethod(session_here)
    client_process_here = staticmethod(client_pid_here)

    def warnings(self, session: str) -> list[str]:
        return [copilot.NOT_SERVED] if copilot.is_its_shell() and not session else []

    def clients_of(self, session: str) -> list[tuple[int, float]]:
        found = []
        # Each client that runs keeps a file here, and one that was killed leaves it behind.
        for path in config_folder().glob("sessions/*.json"):
            with contextlib.suppress(OSError, RalphError):
                if path.stem.isdecimal() and mapping(parse_json(read_text(path), path)).get("sessionId") == session:
                    found.append((int(path.stem), path.stat().st_mtime))
        return found

    def start_command(self, state_file: str) -> str:
        return f'claude "Follow the prompt in {state_file}"'

    def trust_in_copy(self, root: Path, copy: Path) -> tuple[list[str], dict[str, str]]:
        rules = rules_granted_by_trust(root)
        return ["--allowedTools", *rules] if rules else [], {}


class _LocalSettings(LocalSettings):
    file = ".claude/settings.local.json"

    def lacking(self, root: Path, max_iterations: int, needs_pin: bool) -> list[HostSetting]:
        env = {**os.environ, **ClientSettings.load(root).env()}
        lacking = []
        cap = block_cap(env.get(BLOCK_CAP_VARIABLE))
        # The cap stays finite even for a loop that has none, since it is all that ends another hook's runaway.
        needed = max_iterations or DEFAULT_MAX_ITERATIONS
        if cap is not None and needed > cap + 1:
            why = "the client's cap on blocks in a row (8 by default) can end a loop whose turns call no tool"
            lacking.append(HostSetting(BLOCK_CAP_VARIABLE, str(needed), why))
        if needs_pin and not is_pinned(env):
            why = "the client's working folder follows the agent's cd, and most hooks then lose the loop"
            lacking.append(HostSetting(PIN_VARIABLE, "1", why, pins_folder=True))
        return lacking

    def adding_edit(self, root: Path, settings: Sequence[HostSetting]) -> FileEdit:
        wanted = {setting.name: setting.value for setting in settings}
        return settings_edit(settings_path("local", root), lambda values: values.setdefault("env", {}).update(wanted))

    def granting_edit(self, root: Path, rules: Sequence[str]) -> FileEdit:
        def grant(values: dict[str, Any]) -> None:
            allowed = values.setdefault("permissions", {}).setdefault("allow", [])
            allowed += [rule for rule in rules if rule not in allowed]

        return settings_edit(settings_path("local", root), grant)


def _plugin_folder(root: Path, name: str) -> Path | None:
    plugin = enabled_plugin(ClientSettings.load(root), root, name)
    return plugin.root if plugin else None


CLAUDE_CODE = Host(
    key="claude",
    name="Claude Code",
    program="claude",
    config_name=".claude",
    project_signs=("CLAUDE.md",),
    hook_files=_HookFiles(),
    folders=Folders(
        config=config_folder,
        managed=MANAGED_FOLDER,
        private_names=(
            r"\.credentials.*|\.claude\.json.*|\.env.*|settings.*|history.*|projects|plugins|sessions?|session-env"
            r"|shell-snapshots|file-history|paste-cache|backups|debug|todos|ide|statsig|telemetry|cache|.*(secret|token|key).*"
        ),
        variables=_folder_variables,
        transcript_path=transcript_path,
    ),
    rules=_HookRules(),
    sessions=_Sessions(),
    installer=install,
    commands=slash,
    permissions=review_permissions,
    client=ClaudeClient,
    local_settings=_LocalSettings(),
    rehearsal=Rehearsal(tool_gates, _plugin_folder),
)
