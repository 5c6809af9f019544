"""Codex behind the host seam. See `hosts/host.py` for the contract of each method."""

import json
import os
import re
from collections.abc import Callable, Sequence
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
from ralph_check.hosts.host import (
    Conversation,
    Folders,
    HookFiles,
    HookRules,
    Host,
    Sessions,
)
from ralph_check.hosts.imitation import is_plain, under_bash
from ralph_check.hosts.steps import AgentStep, Permissions, plugin_obstacles
from ralph_check.hosts.turns import Block, Reply
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Places
from ralph_check.system.errors import RalphError

_PLACEHOLDER = re.compile(r"\$\{((?:CLAUDE_)?PLUGIN_(?:ROOT|DATA))\}")


class _HookFiles(HookFiles):
    hook_file_suffixes = (".json", ".toml")
    plugin_placeholder = "${PLUGIN_ROOT}"

    def discover(self, root: Path, client: str | None = None, agent: str | None = None) -> Discovery:
        return discovery.discover(root, client)

    def registered(self, root: Path) -> Sequence[Hook]:
        return list(discovery.registered(root, Config.load(root), []).values())

    def plugin_hooks(self, folder: Path, warnings: list[str]) -> list[Hook]:
        if not any((folder / name).exists() for name in ("hooks/hooks.json", *plugins.MANIFESTS)):
            remedy = f"name one that has hooks/hooks.json or {plugins.MANIFESTS[0]}"
            raise RalphError(f"{folder} is not a plugin folder", remedy)
        name = str(plugins.manifest_of(folder, []).get("name") or folder.name)
        return list(plugins.plugin_hooks(plugins.plugin_template(name, folder), warnings).values())

    def project_file_hooks(self, path: Path, warnings: list[str]) -> list[Hook]:
        return discovery.project_file_hooks(path, warnings)

    def file_hooks(self, path: Path, warnings: list[str]) -> list[Hook]:
        read = hook_files.config_hooks if path.suffix == ".toml" else hook_files.file_hooks
        return list(read(path, Hook("", "project settings", "", own_folder=path.parent), warnings).values())

    def repository_hooks(self, folder: Path, warnings: list[str]) -> list[Hook]:
        return list(hook_files.folder_hooks(folder / ".codex", Hook("", "project settings", ""), warnings).values())


class _Folders(Folders):
    private_names = (
        r"auth.*|\.env.*|\.credentials.*|config.*|hooks\.json|history.*|(archived_)?sessions|plugins|log|memories"
        r"|shell_snapshots|\.?tmp|cache|.*\.sqlite.*|.*(secret|token|key).*"
    )

    def places(self, root: Path) -> Places:
        return Places(root, codex_home(), Path(os.path.expanduser("~")))

    def private_folders(self) -> list[Path]:
        return [codex_home(), SYSTEM_FOLDER]

    def folder_variables(self, places: Places, plugin_root: Path | None = None) -> dict[str, str]:
        # Codex names no project to a hook, and CODEX_HOME reaches one only if the user has set it.
        variables = {"HOME": str(places.home)}
        if os.environ.get("CODEX_HOME"):
            variables["CODEX_HOME"] = str(places.config)
        if plugin_root:
            variables |= dict.fromkeys(("PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"), str(plugin_root))
        return variables

    def transcript_path(self, session: str, places: Places) -> Path:
        return transcript_path(session, places.config)


class _HookRules(HookRules):
    # The reply is on disk before a hook starts.
    advisory_shapes = ("unflushed_first", "torn_line")

    def launch(self, hook: Hook, places: Places, env: dict[str, str]) -> Launch:
        env = env | _Folders().folder_variables(places, hook.plugin_root)
        if hook.plugin_root:
            data = places.config / "plugins/data" / re.sub(r"[^\w-]", "-", hook.plugin_id)
            data.mkdir(parents=True, exist_ok=True)
            env |= dict.fromkeys(("PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"), str(data))
        command = _PLACEHOLDER.sub(lambda found: env.get(found[1], found[0]), hook.command)
        return Launch(under_bash(command, env), env, hook.timeout, waits_for_pipes=True)

    def conversation(self, session: str, places: Places, fill: Callable[[str], str]) -> Conversation:
        return CodexConversation(session, places.project, places.config, fill)

    def fires_no_hook_after(self, turn: Sequence[Block]) -> str:
        return "" if is_plain(turn) else "Codex has no such turn"

    def read_reply(self, result: HookExit, hook: Hook) -> Reply:
        return read_reply(result)

    def feeds_back_whole(self, prompt: str) -> bool:
        return fits(prompt)


class _Sessions(Sessions):
    def session_here(self) -> str:
        return session_here()

    def session_warnings(self, session: str) -> list[str]:
        return list(filter(None, [goal_warning(session)]))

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
    folders=_Folders(),
    rules=_HookRules(),
    sessions=_Sessions(),
    installer=install,
    commands=slash,
    permissions=_permissions,
    client=CodexClient,
)
