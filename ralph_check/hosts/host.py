"""The host seam: all that the probe, pre-flight and `install` need to know of the program that runs Stop hooks."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ralph_check.hosts.hooks import Discovery, Hook, ToolGate
from ralph_check.hosts.steps import AgentStep, Denial, Permissions
from ralph_check.hosts.turns import Block, Reply, Stop
from ralph_check.sandbox.hook_process import HookExit, Launch
from ralph_check.sandbox.scratch import Places, Scratch
from ralph_check.sandbox.view import View
from ralph_check.system.edits import FileEdit
from ralph_check.system.errors import RalphError
from ralph_check.system.process import Finished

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


class LiveScript(NamedTuple):
    """What a real client is to play in a scratch project."""

    scratch: Scratch
    session: str
    hooks: Sequence[tuple[Hook, Launch]]
    prompt: str
    turns: Sequence[Sequence[Block]]
    fill: Callable[[str], str]
    """Replaces the placeholders in a block's text."""
    state_path: Path
    loop_prompt: str
    """The prompt in the state file, which the hooks should feed back."""
    keeps_transcript: bool
    timeout: float


class StepsScript(NamedTuple):
    """The steps that a real client is to take in a view of a project, under that project's own rules."""

    scratch: Scratch
    view: View
    real: Places
    steps: Sequence[AgentStep]
    gates: Sequence[tuple[ToolGate, Launch]]
    plugins: Mapping[str, Path]
    """The folder of each plugin that the steps use, by its name."""
    granted: Sequence[str]
    """Allow rules that have been agreed to, and are not written yet."""
    session_mode: str
    timeout: float


class Client(Protocol):
    """A host's real program, set up to talk to a scripted model and nothing else."""

    program: Path
    can_drop_transcript: bool
    """Whether it can be made to keep no transcript of a session whose id we choose."""
    knows_transcript_path: bool
    """Whether the path of a session's transcript is known before the session begins."""

    def environment(self, scratch: Scratch) -> dict[str, str]:
        """The whole environment to start it in."""

    def stage(self, script: LiveScript) -> list[str]:
        """Register the hooks in the scratch folder, and return the command that plays the script."""

    def stops(self, script: LiveScript, finished: Finished) -> tuple[tuple[Stop, ...], str]:
        """The Stops that the command saw, and whatever the client said that could explain a missing one."""


@runtime_checkable
class RehearsingClient(Client, Protocol):
    """A client that can also take a prompt's steps under a project's own permission rules."""

    def stage_steps(self, script: StepsScript) -> list[str]:
        """Put the rules in the scratch folder, and return the command that takes the steps and runs no command."""

    def denials(self, script: StepsScript, finished: Finished) -> list[Denial]:
        """The steps that were refused. Raises RalphError unless the client came to every step."""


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


class Host(Protocol):
    """A program that runs Stop hooks.

    A member with a default is about something that only some hosts have, and the default is to do without it.
    """

    key: str
    """What `--host` calls it."""
    name: str
    config_name: str
    """Its configuration folder, relative to HOME."""
    hook_file_suffixes: tuple[str, ...]
    """The kinds of file in which hooks are registered with it."""
    project_signs: tuple[str, ...]
    """The files, besides that folder, that suggest that a project is used with it."""
    local_settings: str = ""
    """The settings file that holds one person's choices for a project, relative to its root."""
    program: str
    """The name of its command."""
    private_names: str
    """A pattern for the entries of its configuration folder that no hook is shown: logins, settings and records."""
    passed_variables: tuple[str, ...] = ()
    """The user's variables that change how it treats hooks."""
    pin_variable: str = ""
    """The variable that keeps its working folder at the project root."""
    plugin_placeholder: str
    """How a plugin's hook names the plugin's folder in its command."""
    advisory_shapes: tuple[str, ...] = ()
    """The shapes that are required elsewhere, and that this client does not produce in ordinary use."""
    cautions: tuple[str, ...] = ()
    """Ways to lose a loop under it that no hook can mend."""
    letting_go: str = "let the turn end when stop_hook_active is true"
    """How a hook that blocks, and runs no loop, keeps from holding a session for ever."""
    caps_blocks: bool = False
    """Whether it ends a turn after some number of blocks in a row."""
    rehearses: bool = False
    """Whether its client is a `RehearsingClient`."""

    def discover(self, root: Path, client: str | None = None, agent: str | None = None) -> Discovery:
        """The hooks that are installed for a project. `client` names the program to ask, where one is asked.

        `agent` is the command line that would start the session. Raises RalphError if that names a missing file.
        """

    def trust_in_copy(self, root: Path, copy: Path) -> tuple[list[str], dict[str, str]]:
        """The arguments and the variables with which its client trusts a copy of a project as far as the project."""

    def registered(self, root: Path) -> Sequence[Hook]:
        """The hooks that its files name, whether or not they would run. No program is started for this."""
        return self.discover(root).hooks

    def plugin_hooks(self, folder: Path, warnings: list[str]) -> list[Hook]:
        """The hooks of the plugin in a folder, as if it were installed. Raises RalphError if it is no plugin."""

    def project_file_hooks(self, path: Path, warnings: list[str]) -> list[Hook]:
        """The hooks of one file, judged as if a project had registered them there."""

    def file_hooks(self, path: Path, warnings: list[str]) -> list[Hook]:
        """The hooks of a file with one of the `hook_file_suffixes`, as if it were in use and trusted."""

    def repository_hooks(self, folder: Path, warnings: list[str]) -> list[Hook]:
        """The hooks in a repository's own files, as if it were trusted. The user's hooks are not among them."""

    def opening_hooks(self, hook: Hook) -> dict[str, list[Hook]]:
        """The command hooks that a hook's own plugin or file runs as a loop is started, by event. No list is empty."""
        return {}

    def settings_env(self, root: Path, agent: str | None = None) -> dict[str, str]:
        """The variables that its settings give to every hook."""
        return {}

    def places(self, root: Path) -> Places:
        """The real folders that a hook's command may be relative to."""

    def private_folders(self) -> list[Path]:
        """Its folders that a confined program must not see."""

    def folder_variables(self, places: Places, plugin_root: Path | None = None) -> dict[str, str]:
        """The variables by which a hook finds those folders."""

    def session_variables(self, session: str, client_process: int) -> dict[str, str]:
        """The variables by which a hook knows its session."""
        return {}

    def launch(self, hook: Hook, places: Places, env: dict[str, str]) -> Launch:
        """A hook's command, as the host would start it."""

    def transcript_path(self, session: str, places: Places) -> Path:
        """Where a session's transcript is kept."""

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

    def feeds_back_whole(self, prompt: str) -> bool:
        """Whether the model gets all of a block's reason that is this long."""
        return True

    def is_pinned(self, env: Mapping[str, str]) -> bool:
        """Whether hooks start at the project root, wherever the agent has gone."""
        return False

    def client(self, named: str | None, env: Mapping[str, str], is_confined: bool) -> Client:
        """The real program. Raises RalphError if it is missing, or could reach a real model."""

    def lacking_settings(self, root: Path, max_iterations: int, needs_pin: bool) -> list[HostSetting]:
        """The settings that a loop of this length needs and the project does not have."""
        return []

    def settings_edit(self, root: Path, settings: Sequence[HostSetting]) -> FileEdit:
        """The change that puts them in `local_settings`. Raises RalphError if that file is broken."""
        raise RalphError(f"{self.name} has no local settings", "change its configuration yourself")

    def permissions(self, root: Path, steps: Sequence[AgentStep], session_mode: str = "") -> Permissions:
        """What these steps lack, by its settings. A session's own permission mode, where known, overrules theirs."""

    def granting_edit(self, root: Path, rules: Sequence[str]) -> FileEdit:
        """The change that puts allow rules in `local_settings`. Raises RalphError if that file is broken."""
        raise RalphError(f"{self.name} has no local settings", "change its configuration yourself")

    def tool_gates(self, root: Path) -> list[ToolGate]:
        """The hooks in a project's settings that may allow or deny a tool call."""
        return []

    def plugin_folder(self, root: Path, name: str) -> Path | None:
        """Where an enabled plugin lies; None if there is none of that name."""
        return None

    def session_here(self) -> str:
        """The id of the session that this process was started from; empty if there is none."""
        return ""

    def session_warnings(self, session: str) -> list[str]:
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

    def slash_command(self, payload: bytes) -> SlashCommand | None:
        """The command that a payload carries, if it is ours. The working folder moves to the session's project."""

    def fits_first_turn(self, prompt: str) -> bool:
        """Whether the model would get this prompt of a `slash_reply` whole."""
        return True

    def slash_reply(self, message: str, prompt: str | None = None) -> str:
        """The answer to a command: `message` for the person, and a `prompt` if the model is to begin."""
