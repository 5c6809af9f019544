"""The host seam: all that the rest of the program needs to know of a program that runs Stop hooks.

A `Host` has one part for each kind of caller. A member with a default is about something that only some hosts have,
and the default is to do without it.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ralph_check.hosts.hooks import Discovery, Hook, ToolGate
from ralph_check.hosts.live.live_client import Client
from ralph_check.hosts.steps import AgentStep, Permissions
from ralph_check.hosts.turns import Block, Reply
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Places
from ralph_check.system.edits import FileEdit

INSTALL_SCOPES = ("local", "project", "user")


class Conversation(Protocol):
    """One imitated session, which writes the transcript and the Stop payloads that the real client would."""

    cwd: Path
    """The folder in which the host would start a hook now."""

    def agent_moves_to(self, folder: Path) -> None:
        """Note a `cd` of the agent's."""

    def prompt(self, text: str) -> None:
        """Add a message of the user's."""

    def turn(self, blocks: Sequence[Block]) -> None:
        """Add a turn of the model's."""

    def feedback(self, reason: str, message: str) -> None:
        """Add what the client records when a hook blocks."""

    def payload(self, extra: dict[str, Any]) -> str:
        """A hook's stdin for the turn that was added last, with `extra` fields."""

    def write(self, condition: str) -> None:
        """Put the transcript on disk, whole or in one of the conditions that a shape can name."""


class HostSetting(NamedTuple):
    """A variable that the host's settings need for a loop to survive."""

    name: str
    value: str
    why: str
    pins_folder: bool = False


class SlashCommand(NamedTuple):
    """One of our commands, as it was typed in a session."""

    name: str
    arguments: str
    session: str
    permission_mode: str = ""


class HookFiles(Protocol):
    """Where hooks are registered with a host, and which of them it would run."""

    suffixes: tuple[str, ...]
    """The kinds of file in which hooks are registered with it."""
    plugin_placeholder: str
    """How a plugin's hook names the plugin's folder in its command."""
    cautions: tuple[str, ...] = ()
    """Ways to lose a loop under it that no hook can mend."""

    def discover(self, root: Path, client: str | None = None, agent: str | None = None) -> Discovery:
        """The hooks that are installed for a project. `client` names the program to ask, where one is asked.

        `agent` is the command line that would start the session. Raises RalphError if that names a missing file.
        """

    def registered(self, root: Path) -> Sequence[Hook]:
        """The hooks that its files name, whether or not they would run. No program is started for this."""
        return self.discover(root).hooks

    def in_plugin(self, folder: Path, warnings: list[str]) -> list[Hook]:
        """The hooks of the plugin in a folder, as if it were installed. Raises RalphError if it is no plugin."""

    def in_project_file(self, path: Path, warnings: list[str]) -> list[Hook]:
        """The hooks of one file, judged as if a project had registered them there."""

    def in_file(self, path: Path, warnings: list[str]) -> list[Hook]:
        """The hooks of a file with one of the `suffixes`, as if it were in use and trusted."""

    def in_repository(self, folder: Path, warnings: list[str]) -> list[Hook]:
        """The hooks in a repository's own files, as if it were trusted. The user's hooks are not among them."""

    def opening_hooks(self, hook: Hook) -> dict[str, list[Hook]]:
        """The command hooks that a hook's own plugin or file runs as a loop is started, by event. No list is empty."""
        return {}

    def settings_env(self, root: Path, agent: str | None = None) -> dict[str, str]:
        """The variables that its settings give to every hook."""
        return {}


class Folders(NamedTuple):
    """Where a host keeps things, and which of them are private."""

    config: Callable[[], Path]
    """The user's configuration folder, which a variable may move."""
    managed: Path
    """The folder of an administrator's settings."""
    private_names: str
    """A pattern for the entries of its configuration folder that no hook is shown: logins, settings and records."""
    variables: Callable[[Places, Path | None], dict[str, str]]
    """The variables by which a hook finds some places, and the folder of its plugin if it has one."""
    transcript_path: Callable[[str, Places], Path]
    """Where a session's transcript is kept."""

    def places(self, root: Path) -> Places:
        """The real folders that a hook's command may be relative to."""
        return Places(root, self.config(), Path(os.path.expanduser("~")))

    def private(self) -> list[Path]:
        """Its folders that a confined program must not see."""
        return [self.config(), self.managed]


class HookRules(Protocol):
    """How a host starts a hook, and what it makes of the reply. The replay follows these rules."""

    passed_variables: tuple[str, ...] = ()
    """The user's variables that change how it treats hooks."""
    pin_variable: str = ""
    """The variable that keeps its working folder at the project root."""
    advisory_shapes: tuple[str, ...] = ()
    """The shapes that are required elsewhere, and that this client does not produce in ordinary use."""
    letting_go: str = "let the turn end when stop_hook_active is true"
    """How a hook that blocks, and runs no loop, keeps from holding a session for ever."""
    caps_blocks: bool = False
    """Whether it ends a turn after some number of blocks in a row."""

    def session_variables(self, session: str, client_process: int) -> dict[str, str]:
        """The variables by which a hook knows its session."""
        return {}

    def launch(self, hook: Hook, places: Places, env: dict[str, str]) -> Launch:
        """A hook's command, as the host would start it."""

    def conversation(self, session: str, places: Places, fill: Callable[[str], str]) -> Conversation:
        """A new imitated session. `fill` replaces the placeholders in its texts."""

    def fires_no_hook_after(self, turn: Sequence[Block]) -> str:
        """Why no hook is called after such a turn, or why it never has one; empty if a hook is called."""
        return ""

    def read_reply(self, result: HookExit, hook: Hook) -> Reply:
        """What the host makes of one hook's exit."""

    def continues(self, replies: Sequence[Reply], blocks_in_a_row: int, env: Mapping[str, str]) -> bool:
        """Whether the turn goes on. `blocks_in_a_row` counts this Stop and those before it with no tool call."""
        # One block beats another hook's silence or crash, and `continue: false` beats every block.
        return any(reply.blocks for reply in replies) and not any(reply.prevents for reply in replies)

    def feeds_back_whole(self, text: str) -> bool:
        """Whether the model gets all of a block's reason that is this long."""
        return True

    def is_pinned(self, env: Mapping[str, str]) -> bool:
        """Whether hooks start at the project root, wherever the agent has gone."""
        return False


class Sessions(Protocol):
    """A host's sessions on this machine, and starting one."""

    def id_here(self) -> str:
        """The id of the session that this process was started from; empty if there is none."""
        return ""

    def warnings(self, session: str) -> list[str]:
        """What would work against a loop in this session, each with its remedy. The id may be empty."""
        return []

    def client_process_here(self) -> int:
        """The pid of the client that this process was started from; 0 if there is none."""
        return 0

    def clients_of(self, session: str) -> list[tuple[int, float]]:
        """The pid of each client that says that it has this session open, and when it said so. It may have died."""
        return []

    def start_command(self, state_file: str) -> str:
        """What a person types to start a session on an armed loop."""

    def trust_in_copy(self, root: Path, copy: Path) -> tuple[list[str], dict[str, str]]:
        """The arguments and the variables with which its client trusts a copy of a project as far as the project."""


class LocalSettings(Protocol):
    """The settings file that holds one person's choices for a project."""

    file: str
    """Its path from the project's root."""

    def lacking(self, root: Path, max_iterations: int, needs_pin: bool) -> list[HostSetting]:
        """The settings that a loop of this length needs and the project does not have."""

    def adding_edit(self, root: Path, settings: Sequence[HostSetting]) -> FileEdit:
        """The change that puts such settings in the file. Raises RalphError if the file is broken."""

    def granting_edit(self, root: Path, rules: Sequence[str]) -> FileEdit:
        """The change that puts allow rules in the file. Raises RalphError if the file is broken."""


class Rehearsal(NamedTuple):
    """What a dress rehearsal must know of a project. The host's client is then a `RehearsingClient`."""

    tool_gates: Callable[[Path], list[ToolGate]]
    """The hooks in a project's settings that may allow or deny a tool call."""
    plugin_folder: Callable[[Path, str], Path | None]
    """Where a plugin that is enabled in a project lies; None if there is none of that name."""


class Installer(Protocol):
    """Registering our hook and commands with a host. Each host's `install` module is one."""

    def install_edits(self, root: Path, scope: str, raises_cap: bool = True) -> tuple[list[FileEdit], list[str]]:
        """The changes that register our hook and commands, and warnings about what they leave.

        With `raises_cap`, its cap on blocks in a row is made to fit a loop of the usual length.
        """

    def after_install(self) -> list[str]:
        """What a person should know once our hook is registered: how to start and cancel a loop, and any step left."""

    def uninstall_edits(self, root: Path, scope: str) -> list[FileEdit]:
        """The changes that take them out again."""

    def installed_scopes(self, root: Path) -> list[str]:
        """The scopes in which we are registered."""


class SlashCommands(Protocol):
    """How our commands reach us from a session, and how we answer. Each host's `slash` module is one."""

    def read_command(self, data: bytes) -> SlashCommand | None:
        """The command that a payload carries, if it is ours. The working folder moves to the session's project."""

    def fits_first_turn(self, prompt: str) -> bool:
        """Whether the model would get this prompt of a `reply` whole."""

    def reply(self, message: str, prompt: str | None) -> str:
        """The answer to a command: `message` for the person, and a `prompt` if the model is to begin."""


class Host(NamedTuple):
    """A program that runs Stop hooks. A part that it lacks is None."""

    key: str
    """What `--host` calls it."""
    name: str
    program: str
    """The name of its command."""
    config_name: str
    """Its configuration folder, relative to HOME."""
    project_signs: tuple[str, ...]
    """The files, besides that folder, that suggest that a project is used with it."""
    hook_files: HookFiles
    folders: Folders
    rules: HookRules
    sessions: Sessions
    installer: Installer
    commands: SlashCommands
    permissions: Callable[[Path, Sequence[AgentStep], str], Permissions]
    """What some steps lack in a project, by its settings. A session's permission mode, unless empty, overrules them."""
    client: Callable[[str | None, Mapping[str, str], bool], Client]
    """The real program, from its name, its environment and whether it will be confined.

    Raises RalphError if it is missing, or could reach a real model.
    """
    local_settings: LocalSettings | None = None
    rehearsal: Rehearsal | None = None
