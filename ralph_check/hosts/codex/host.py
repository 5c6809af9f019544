"""Codex behind the host seam. See `hosts/host.py` for the contract of each method."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ralph_check.hosts.codex import discovery, hook_files, install, plugins, slash
from ralph_check.hosts.codex.client import SYSTEM_FOLDER, CodexClient
from ralph_check.hosts.codex.client_settings import Config, codex_home
from ralph_check.hosts.codex.conversation import CodexConversation, transcript_path
from ralph_check.hosts.codex.goals import goal_warning
from ralph_check.hosts.codex.permissions import obstacles
from ralph_check.hosts.codex.replies import read_reply
from ralph_check.hosts.codex.stop_event import fits, session_here
from ralph_check.hosts.hooks import Discovery, Hook
from ralph_check.hosts.host import Folders, HookFiles, HookRules, Host, Sessions
from ralph_check.hosts.imitation import is_plain, under_bash
from ralph_check.hosts.steps import AgentStep, Permissions, plugin_obstacles
from ralph_check.hosts.turns import Block, Reply
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Places
from ralph_check.system.errors import RalphError

_PLACEHOLDER = re.compile(r"\$\{((?:CLAUDE_)?PLUGIN_(?:ROOT|DATA))\}")


class _HookFiles(HookFiles):
    suffixes = (".json", ".toml")
    plugin_placeholder = "${PLUGIN_ROOT}"
    in_project_file = staticmethod(discovery.project_file_hooks)

    def discover(self, root: Path, client: str | None = None, agent: str | None = None) -> Discovery:
        return discovery.discover(root, client)

    def registered(self, root: Path) -> Sequence[Hook]:
        return list(discovery.registered(root, Config.load(root), []).values())

    def in_plugin(self, folder: Path, warnings: list[str]) -> list[Hook]:
        if not any((folder / name).exists() for name in ("hooks/hooks.json", *plugins.MANIFESTS)):
            remedy = f"name one that has hooks/hooks.json or {plugins.MANIFESTS[0]}"
            raise RalphError(f"{folder} is not a plugin folder", remedy)
        name = str(plugins.manifest_of(folder, []).get("name") or folder.name)
        return list(plugins.plugin_hooks(plugins.plugin_template(name, folder), warnings).values())

    def in_file(self, path: Path, warnings: list[str]) -> list[Hook]:
        read = hook_files.config_hooks if path.suffix == ".toml" else hook_files.file_hooks
        return list(read(path, Hook("", "project settings", "", own_folder=path.parent), warnings).values())

    def in_repository(self, folder: Path, warnings: list[str]) -> list[Hook]:
        return list(hook_files.folder_hooks(folder / ".codex", Hook("", "project settings", ""), warnings).values())


def _folder_variables(places: Places, plugin_root: Path | None) -> dict[str, str]:
    # Codex names no project to a hook, and CODEX_HOME reaches one only if the user has set it.
    variables = {"HOME": str(places.home)}
    if os.environ.get("CODEX_HOME"):
        variables["CODEX_HOME"] = str(places.config)
    if plugin_root:
        variables |= dict.fromkeys(("PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"), str(plugin_root))
    return variables


class _HookRules(HookRules):
    # The reply is on disk before a hook starts.
    advisory_shapes = ("unflushed_first", "torn_line")
    conversation = staticmethod(CodexConversation)
    feeds_back_whole = staticmethod(fits)

    def launch(self, hook: Hook, places: Places, env: dict[str, str]) -> Launch:
        env = env | _folder_variables(places, hook.plugin_root)
        if hook.plugin_root:
            data = places.config / "plugins/data" / re.sub(r"[^\w-]", "-", hook.plugin_id)
            data.mkdir(parents=True, exist_ok=True)
            env |= dict.fromkeys(("PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"), str(data))
        command = _PLACEHOLDER.sub(lambda found: env.get(found[1], found[0]), hook.command)
        return Launch(under_bash(command, env), env, hook.timeout, waits_for_pipes=True)

    def fires_no_hook_after(self, turn: Sequence[Block]) -> str:
        return "" if is_plain(turn) else "Codex never produces the kind of turn that this shape plays"

    def read_reply(self, result: HookExit, hook: Hook) -> Reply:
        return read_reply(result)


class _Sessions(Sessions):
    id_here = staticmethod(session_here)

    def warnings(self, session: str) -> list[str]:
        warning = goal_warning(session)
        return [warning] if warning else []

    def start_command(self, state_file: str) -> str:
        return f'codex "Follow the prompt in {state_file}"'

    def trust_in_copy(self, root: Path, copy: Path) -> tuple[list[str], dict[str, str]]:
        trusted = f'projects={{{json.dumps(str(copy), ensure_ascii=False)}={{trust_level="trusted"}}}}'
        return ["-c", trusted] if Config.load(root).trusts_folder else [], {}


def _permissions(root: Path, steps: Sequence[AgentStep], session_mode: str) -> Permissions:
    return Permissions(obstacles=[*obstacles(root, steps), *plugin_obstacles(steps, CODEX.name)])


CODEX = Host(
    key="codex",
    name="Codex",
    program="codex",
    config_name=".codex",
    project_signs=("AGENTS.md", ".agents"),
    hook_files=_HookFiles(),
    folders=Folders(
        config=codex_home,
        managed=SYSTEM_FOLDER,
        private_names=(
            r"auth.*|\.env.*|\.credentials.*|config.*|hooks\.json|history.*|(archived_)?sessions|plugins|log|memories"
            r"|shell_snapshots|\.?tmp|cache|.*\.sqlite.*|.*(secret|token|key).*"
        ),
        variables=_folder_variables,
        transcript_path=transcript_path,
    ),
    rules=_HookRules(),
    sessions=_Sessions(),
    installer=install,
    commands=slash,
    permissions=_permissions,
    client=CodexClient,
)
