"""A registered hook, as any host would describe it."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile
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
    doubt: str = ""
    """Why it is not known whether the client will act on it, if that is not known."""
    env: tuple[tuple[str, str], ...] = ()
    """The variables that its registration gives to it alone."""
    condition: str = ""
    """When the client runs it, if not in every session, worded to follow "it runs only"."""
    own_folder: Path | None = None
    """The folder that holds the `commands` and `skills` that come with it."""
    declared_in: str = ""
    """Where its host finds the hooks that are registered beside it: a file's path, or settings given as JSON."""

    @property
    def command_line(self) -> str:
        """The command with its arguments, as a shell would take it."""
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    @property
    def is_ours(self) -> bool:
        """Whether it runs our own hook, in any scope."""
        return is_our_hook(self.command_line)

    @property
    def is_in_front_matter(self) -> bool:
        """Whether a skill, a command or an agent declares it."""
        return self.declared_in.endswith(".md")

    def also_runs_among(self, others: Sequence["Hook"]) -> bool:
        """Whether the client runs the same command for one of these, in every session in which it runs this one."""
        return any(
            (each.command_line, each.plugin_root) == (self.command_line, self.plugin_root)
            for each in others
            if not each.inactive and each.condition in ("", self.condition)
        )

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

    def with_a_name(self) -> "Hook":
        """The hook, named for what it runs unless it has a name already."""
        if self.name:
            return self
        if self.is_ours:
            return self._replace(name="ralph-check-hook")
        return self._replace(name=self.script_name() if self.type == "command" else f"{self.type} hook")

    def script_name(self) -> str:
        """The name of the last script that its command mentions, or else the first words of the command."""
        if scripts := re.findall(r"[\w.+-]+\.(?:sh|bash|py|[cm]?js|ts|rb|pl)\b(?![\w./-])", self.command_line[-2000:]):
            return str(scripts[-1])
        # Many commands begin by going to the project, which says nothing of what they do.
        after_cd = re.sub(r"^\s*cd\s[^;&]*(?:&&|;)", "", self.command)
        program, *arguments = self._replace(command=after_cd).words() or ["hook"]
        plain = takewhile(lambda word: re.fullmatch(r"[\w:][\w:-]{0,20}", word), arguments[:2])
        return " ".join([os.path.basename(program), *plain])


def is_our_hook(command: str) -> bool:
    """Whether a command line is one that `install` registers for the Stop event."""
    return "ralph-check-hook" in command or "ralph_check/stop_hook/launch.py" in command


class ToolGate(NamedTuple):
    """A hook that the host asks about a tool call, with the event and the matcher that it is registered for."""

    hook: Hook
    event: str
    matcher: str


class Discovery(NamedTuple):
    """The hooks that a host knows of in a project, whether or not it would run them."""

    hooks: tuple[Hook, ...]
    env: dict[str, str]
    """The `env` of the client's settings."""
    warnings: tuple[str, ...]
    """Faults in what is installed, such as a file that the client drops."""
    cautions: tuple[str, ...] = ()
    """Ways to lose a loop under this host that no hook can mend."""
    project: Path | None = None
    """The folder that the probe must take as the project, if the hooks are those of a repository that was named."""


def named_for_plugin(hooks: Sequence[Hook]) -> list[Hook]:
    """One plugin's hooks. A lone hook bears the plugin's name, and several are told apart by their scripts."""
    if len(hooks) == 1:
        return [hooks[0]._replace(name=hooks[0].plugin_id)]
    return [hook._replace(name=f"{hook.plugin_id}:{hook.script_name()}") for hook in hooks]


def _distinguishing_words(hook: Hook, namesakes: Sequence[Hook]) -> str:
    """What sets a hook apart from the others of its name: its command, or else where it is registered."""
    others = [each for each in namesakes if each is not hook]
    theirs = {word for each in others for word in re.findall(r"[\w.:-]+", each.command_line)}
    own = [word for word in re.findall(r"[\w.:-]+", hook.command_line) if word not in theirs]
    if own:
        return str(max(own, key=lambda word: "." in word))[:40]
    return "" if any(each.source == hook.source for each in others) else hook.source.removeprefix("plugin ")


def with_distinct_names(hooks: Sequence[Hook]) -> tuple[Hook, ...]:
    """The hooks, the active ones first, with no name used twice. The only active hook of a name keeps it plain."""
    named: dict[str, Hook] = {}
    for hook in sorted(hooks, key=lambda hook: bool(hook.inactive)):
        namesakes = [each for each in hooks if each.name == hook.name and (hook.inactive or not each.inactive)]
        words = _distinguishing_words(hook, namesakes) if len(namesakes) > 1 else ""
        name = f"{hook.name} ({words})" if words else hook.name
        free, number = name, 1
        while free in named:
            number += 1
            free = f"{name} (copy {number})"
        named[free] = hook._replace(name=free)
    return tuple(named.values())
