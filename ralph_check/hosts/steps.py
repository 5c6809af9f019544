"""What a prompt asks an agent to do, and whether a host would let it, in terms that every host shares."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


class StepKind(StrEnum):
    """What a step does with its target."""

    CREATE = "create"
    """Write a new file in the project."""
    EDIT = "edit"
    """Change a file of the project."""
    READ = "read"
    """Read the file at an absolute path."""
    RUN = "run"
    PLUGIN_TOOL = "plugin tool"
    PLUGIN_FILE = "plugin file"
    """Read one of a plugin's own files, and those beside it."""


class AgentStep(NamedTuple):
    """One thing that the agent will do, and that must need nobody's approval."""

    kind: StepKind
    target: str = ""
    arguments: str = ""
    """For a command that the agent adds arguments to, an example of them."""
    plugin: str = ""

    @property
    def command_line(self) -> str:
        """The command, as an agent might type it."""
        return f"{self.target} {self.arguments}".strip()


class Permissions(NamedTuple):
    """What stands between some steps and a night without an approval prompt."""

    missing: Sequence[str] = ()
    """The narrowest allow rules that are still needed."""
    obstacles: Sequence[str] = ()
    """What no allow rule would mend, each with its remedy."""
    ignored: Sequence[str] = ()
    """Settings that seem to allow more, and that the host does not honour."""


class Denial(NamedTuple):
    """A step that the real client refused, and what it said."""

    step: AgentStep
    said: str


def plugin_obstacles(steps: Sequence[AgentStep], host_name: str) -> list[str]:
    """For a host that does not load Claude Code's plugins: a warning for each whose tools these steps use."""
    return [
        f"the prompt uses the tools of the Claude Code plugin {plugin}; give {host_name} its MCP server yourself"
        for plugin in dict.fromkeys(step.plugin for step in steps if step.plugin)
    ]
