"""A registered hook, as any host would describe it."""

import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

DEFAULT_TIMEOUT = 600.0


class Hook(NamedTuple):
    """One handler that is registered for the Stop event. `source` says where, in words for people."""

    name: str
    source: str
    command: str
    type: str = "command"
    args: tuple[str, ...] | None = None
    timeout: float = DEFAULT_TIMEOUT
    rewake: bool = False
    plugin_root: Path | None = None
    plugin_id: str = ""
    named: bool = False
    """Named by the user as a loop hook."""
    inactive: str = ""
    """Why the client will not act on it, if it will not."""

    @property
    def command_line(self) -> str:
        """The command with its arguments, as a shell would take it."""
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    @property
    def is_ours(self) -> bool:
        """Whether it runs our own hook, in any scope."""
        return is_our_hook(self.command_line)

    def words(self) -> list[str]:
        """The command's words, with quotes removed and variables left as they are."""
        if self.args is not None:
            return [self.command, *self.args]
        lexer = shlex.shlex(self.command, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            return list(lexer)
        except ValueError:
            return self.command.split()

    def script_name(self) -> str:
        """The name of the script that it runs, or else of its program."""
        scripts = [word for word in self.words() if re.search(r"\.(sh|bash|py|[cm]?js|ts|rb|pl)$", word)]
        return os.path.basename((scripts or self.words() or ["hook"])[-1 if scripts else 0])


def is_our_hook(command: str) -> bool:
    """Whether a command line is one that `install` registers for the Stop event."""
    return "ralph-check-hook" in command or "ralph_check/stop_hook/launch.py" in command


class Discovery(NamedTuple):
    """The hooks that a host knows of in a project, whether or not it would run them."""

    hooks: tuple[Hook, ...]
    env: dict[str, str]
    """The `env` of the client's settings."""
    warnings: tuple[str, ...]
