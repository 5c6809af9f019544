"""Gemini CLI behind the host seam. See `hosts/host.py` for the contract of each method."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ralph_check.hosts.gemini import discovery, install, slash
from ralph_check.hosts.gemini.client import GeminiClient
from ralph_check.hosts.gemini.client_settings import SettingsFile, config_folder, read_object, settings_files
from ralph_check.hosts.gemini.conversation import GeminiConversation, transcript_path
from ralph_check.hosts.gemini.discovery import folder_trust
from ralph_check.hosts.gemini.replies import read_reply
from ralph_check.hosts.hooks import Discovery, Hook, named_for_plugin
from ralph_check.hosts.host import Folders, HookFiles, HookRules, Host, Sessions
from ralph_check.hosts.imitation import is_plain, split_replies, under_bash
from ralph_check.hosts.steps import AgentStep, Permissions, plugin_obstacles
from ralph_check.hosts.turns import Block, Reply
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Places
from ralph_check.system.errors import RalphError

_PROJECT_VARIABLES = ("GEMINI_PROJECT_DIR", "GEMINI_CWD", "CLAUDE_PROJECT_DIR")
_NEEDS_APPROVAL = (
    "Gemini asks before each edit and command, and headless it refuses them; "
    "start it with --yolo, unless your own policy files allow each step"
)


def _filled_in(text: str, hook: Hook, project: Path) -> str:
    """An extension's text with its placeholders replaced, which Gemini does without any quoting."""
    values = {"extensionPath": str(hook.plugin_root), "workspacePath": str(project), "/": "/", "pathSeparator": "/"}
    return re.sub(r"\$\{([\w/]+)\}", lambda found: values.get(found[1], found[0]), text) if hook.plugin_root else text


class _HookFiles(HookFiles):
    suffixes = (".json",)
    plugin_placeholder = "${extensionPath}"
    cautions = (discovery.NO_HOOK_ENDINGS,)
    in_file = staticmethod(discovery.file_hooks)

    def discover(self, root: Path, client: str | None = None, agent: str | None = None) -> Discovery:
        return discovery.discover(root)

    def in_plugin(self, folder: Path, warnings: list[str]) -> list[Hook]:
        if not any((folder / name).exists() for name in ("hooks/hooks.json", discovery.MANIFEST)):
            remedy = f"name one that has hooks/hooks.json or {discovery.MANIFEST}"
            raise RalphError(f"{folder} is not an extension's folder", remedy)
        return named_for_plugin(discovery.extension_hooks(folder, warnings))

    def in_project_file(self, path: Path, warnings: list[str]) -> list[Hook]:
        is_trusted = discovery.folder_trust(path.parent, settings_files(path.parent))
        return discovery.settings_hooks(SettingsFile("project", path, *read_object(path)), is_trusted)

    def in_repository(self, folder: Path, warnings: list[str]) -> list[Hook]:
        return discovery.file_hooks(folder / ".gemini/settings.json", warnings)


def _folder_variables(places: Places, plugin_root: Path | None) -> dict[str, str]:
    variables = {"HOME": str(places.home), **dict.fromkeys(_PROJECT_VARIABLES, str(places.project))}
    return variables | ({"extensionPath": str(plugin_root)} if plugin_root else {})


class _HookRules(HookRules):
    # The chat file is always there, and the reply is in it before a hook starts.
    advisory_shapes = ("unflushed_first", "torn_line", "transcript_missing")
    letting_go = "count its own blocks and give up after a few, since Gemini clears stop_hook_active at each tool call"
    conversation = staticmethod(GeminiConversation)

    def session_variables(self, session: str, client_process: int) -> dict[str, str]:
        return {"GEMINI_SESSION_ID": session}

    def launch(self, hook: Hook, places: Places, env: dict[str, str]) -> Launch:
        own = {name: _filled_in(value, hook, places.project) for name, value in hook.env}
        env = env | _folder_variables(places, None) | own
        command = _filled_in(hook.command, hook, places.project)
        # Gemini quotes these for the shell itself, even where the command has put quotes around them.
        for name in _PROJECT_VARIABLES:
            command = command.replace(f"${name}", shlex.quote(str(places.project)))
        return Launch(under_bash(command, env), env, hook.timeout, waits_for_pipes=True)

    def fires_no_hook_after(self, turn: Sequence[Block]) -> str:
        if not is_plain(turn):
            return "Gemini never produces the kind of turn that this shape plays"
        *earlier, last = split_replies(turn)
        if any(block.kind == "text" and block.text.strip() for block in last) or (earlier and not last):
            return ""
        return "Gemini fires no hook after a reply with no text"

    def read_reply(self, result: HookExit, hook: Hook) -> Reply:
        return read_reply(result)


class _Sessions(Sessions):
    def start_command(self, state_file: str) -> str:
        # Its tool for reading refuses a file that git ignores.
        return f'gemini -i "Run cat {state_file}, and follow the prompt in it"'

    def trust_in_copy(self, root: Path, copy: Path) -> tuple[list[str], dict[str, str]]:
        return [], {"GEMINI_CLI_TRUST_WORKSPACE": "true"} if folder_trust(root, settings_files(root)) else {}


def _permissions(root: Path, steps: Sequence[AgentStep], session_mode: str) -> Permissions:
    return Permissions(obstacles=[_NEEDS_APPROVAL, *plugin_obstacles(steps, GEMINI.name)])


GEMINI = Host(
    key="gemini",
    name="Gemini CLI",
    program="gemini",
    config_name=".gemini",
    project_signs=("GEMINI.md",),
    hook_files=_HookFiles(),
    folders=Folders(
        config=config_folder,
        managed=Path("/etc/gemini-cli"),
        private_names=(
            r"oauth.*|google_accounts.*|\.env.*|settings.*|trusted.*|projects\.json|history|tmp|extensions"
            r"|.*(secret|token|key|credential).*"
        ),
        variables=_folder_variables,
        transcript_path=transcript_path,
    ),
    rules=_HookRules(),
    sessions=_Sessions(),
    installer=install,
    commands=slash,
    permissions=_permissions,
    client=GeminiClient,
)
