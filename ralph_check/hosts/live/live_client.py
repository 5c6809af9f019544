"""A host's real program, and what it is given to play."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from ralph_check.hosts.hooks import Hook, ToolGate
from ralph_check.hosts.steps import AgentStep, Denial
from ralph_check.hosts.turns import Block, Stop
from ralph_check.sandbox.hook_process import Launch
from ralph_check.sandbox.scratch import Places, Scratch
from ralph_check.sandbox.view import View
from ralph_check.system.process import Finished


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
