"""Codex behind the host seam."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from ralph_check.hosts.codex import discovery, files, install, plugins, slash
from ralph_check.hosts.codex.client import SYSTEM_FOLDER, CodexClient
from ralph_check.hosts.codex.config import Config, codex_home
from ralph_check.hosts.codex.conversation import CodexConversation, transcript_path
from ralph_check.hosts.codex.goals import goal_warning
from ralph_check.hosts.codex.permissions import obstacles
from ralph_check.hosts.codex.replies import read_reply
from ralph_check.hosts.codex.stop_event import fits, session_here
from ralph_check.hosts.hooks import Discovery, Hook
from ralph_check.hosts.host import Client, Conversation, Host, SlashCommand
from ralph_check.hosts.imitation import is_plain, under_bash
from ralph_check.hosts.steps import AgentStep, Permissions, plugin_obstacles
from ralph_check.hosts.turns import Block, Reply
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Places
from ralph_check.system.edits import FileEdit
from ralph_check.system.errors import RalphError

_PLACEHOLDER = re.compile(r"\$\{((?:CLAUDE_)?PLUGIN_(?:ROOT|DATA))\}")


class Codex(Host):
    """See `Host` for the contract of each method."""

    key = "codex"
    name = "Codex"
    config_name = ".codex"
    hook_file_suffixes = (".json", ".toml")
    project_signs = ("AGENTS.md", ".agents")
    program = "codex"
    private_names = (
        r"auth.*|\.env.*|\.credentials.*|config.*|hooks\.json|history.*|(archived_)?sessions|plugins|log|memories"
        r"|shell_snapshots|\.?tmp|cache|.*\.sqlite.*|.*(secret|token|key).*"
    )
    plugin_placeholder = "${PLUGIN_ROOT}"
    # The reply is on disk before a hook starts.
    advisory_shapes = ("unflushed_first", "torn_line")

    def discover(self, root: Path, client: str | None = None, agent: str | None = None) -> Discovery:
        return discovery.discover(root, client)

    def registered(self, root: Path) -> Sequence[Hook]:
        return list(discovery.registered(root, Config.load(root), []).values())

    def trust_in_copy(self, root: Path, copy: Path) -> tuple[list[str], dict[str, str]]:
        trusted = f'projects={{{json.dumps(str(copy), ensure_ascii=False)}={{trust_level="trusted"}}}}'
        return ["-c", trusted] if Config.load(root).trusts_folder else [], {}

    def plugin_hooks(self, folder: Path, warnings: list[str]) -> list[Hook]:
        if not any((folder / name).exists() for name in ("hooks/hooks.json", *plugins.MANIFESTS)):
            remedy = f"name one that has hooks/hooks.json or {plugins.MANIFESTS[0]}"
            raise RalphError(f"{folder} is not a plugin folder", remedy)
        name = str(plugins.manifest_of(folder, []).get("name") or folder.name)
        return list(plugins.plugin_hooks(plugins.plugin_template(name, folder), warnings).values())

    def project_file_hooks(self, path: Path, warnings: list[str]) -> list[Hook]:
        return discovery.project_file_hooks(path, warnings)

    def file_hooks(self, path: Path, warnings: list[str]) -> list[Hook]:
        read = files.config_hooks if path.suffix == ".toml" else files.file_hooks
        return list(read(path, Hook("", "project settings", "", own_folder=path.parent), warnings).values())

    def repository_hooks(self, folder: Path, warnings: list[str]) -> list[Hook]:
        return list(files.folder_hooks(folder / ".codex", Hook("", "project settings", ""), warnings).values())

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

    def launch(self, hook: Hook, places: Places, env: dict[str, str]) -> Launch:
        env = env | self.folder_variables(places, hook.plugin_root)
        if hook.plugin_root:
            data = places.config / "plugins/data" / re.sub(r"[^\w-]", "-", hook.plugin_id)
            data.mkdir(parents=True, exist_ok=True)
            env |= dict.fromkeys(("PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"), str(data))
        command = _PLACEHOLDER.sub(lambda found: env.get(found[1], found[0]), hook.command)
        return Launch(under_bash(command, env), env, hook.timeout, waits_for_pipes=True)

    def transcript_path(self, session: str, places: Places) -> Path:
        return transcript_path(session, places.config)

    def conversation(self, session: str, places: Places, fill: Callable[[str], str]) -> Conversation:
        return CodexConversation(session, places.project, places.config, fill)

    def fires_no_hook_after(self, turn: Sequence[Block]) -> str:
        return "" if is_plain(turn) else "Codex has no such turn"

    def read_reply(self, result: HookExit, hook: Hook) -> Reply:
        return read_reply(result)

    def feeds_back_whole(self, prompt: str) -> bool:
        return fits(prompt)

    def client(self, named: str | None, env: Mapping[str, str], is_confined: bool) -> Client:
        return CodexClient(named, env, is_confined)

    def permissions(self, root: Path, steps: Sequence[AgentStep], session_mode: str = "") -> Permissions:
        return Permissions(obstacles=[*obstacles(root, steps), *plugin_obstacles(steps, self.name)])

    def session_here(self) -> str:
        return session_here()

    def session_warnings(self, session: str) -> list[str]:
        return list(filter(None, [goal_warning(session)]))

    def start_command(self, state_file: str) -> str:
        return f'codex "Follow the prompt in {state_file}"'

    def install_edits(self, root: Path, scope: str, raises_cap: bool = True) -> tuple[list[FileEdit], list[str]]:
        return install.install_edits(root, scope)

    def after_install(self) -> list[str]:
        return [
            "Codex runs a hook only once you have trusted it: start codex here, open /hooks, and review both of ours, "
            "for Stop and for UserPromptSubmit.",
            'In a session, start a loop with $ralph or $ralph-loop "PROMPT", and end one with $cancel-ralph.',
        ]

    def uninstall_edits(self, root: Path, scope: str) -> list[FileEdit]:
        return install.uninstall_edits(root, scope)

    def installed_scopes(self, root: Path) -> list[str]:
        return install.installed_scopes(root)

    def slash_command(self, payload: bytes) -> SlashCommand | None:
        return slash.read_command(payload)

    def fits_first_turn(self, prompt: str) -> bool:
        return fits(prompt)

    def slash_reply(self, message: str, prompt: str | None = None) -> str:
        return slash.reply(message, prompt)
