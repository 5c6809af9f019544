"""An agent, from its command line, and calling it once."""

import math
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import psutil

from ralph_check.hosts.agents.output import AgentResult, Reader
from ralph_check.hosts.claude.agent_reader import ClaudeReader
from ralph_check.hosts.codex.agent_reader import CodexReader
from ralph_check.hosts.gemini.agent_reader import GeminiReader
from ralph_check.hosts.opencode import OpencodeReader
from ralph_check.ledger.records import RunOptions
from ralph_check.system.descendants import kill_tagged, new_tag, signal_all, tagged_processes
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.tree.workspace import Workspace
from ralph_check.vocabulary import AgentFault

READERS: dict[str, type[Reader]] = {
    "claude": ClaudeReader,
    "codex": CodexReader,
    "gemini": GeminiReader,
    "opencode": OpencodeReader,
}


class Agent(NamedTuple):
    """A command that takes a prompt on stdin, and the reader of its output."""

    name: str
    command: list[str]
    reader: type[Reader]
    variables: Mapping[str, str] = {}
    role: str = "agent"
    """What messages call it, and the option that names it."""

    @classmethod
    def parse(cls, line: str, role: str = "agent") -> "Agent":
        """A known client, with any arguments of the user's, or else a shell command line. We add no permission."""
        try:
            words = shlex.split(line)
            lexer = shlex.shlex(line, punctuation_chars=True)
            has_operators = any(not word.strip("|&;<>") for word in lexer)
        except ValueError as error:
            raise RalphError(f"the {role} command {line!r} cannot be read ({error})", "check its quotes") from error
        if not words:
            raise RalphError(f"the {role} command is empty", "give claude, codex, gemini, opencode or a command line")
        name = os.path.basename(words[0])
        if name not in READERS or has_operators:
            return cls(name, shell(line), Reader, role=role)
        reader = READERS[name]
        own = words[2:] if words[1:2] == [reader.headless[0]] else words[1:]
        return cls(name, [os.path.expanduser(words[0]), *reader.headless, *own], reader, role=role)

    def within(self, workspace: Workspace) -> "Agent":
        """The same, confined to a worktree, which its client trusts as far as it does the user's checkout."""
        from ralph_check.hosts.registry import HOSTS  # Slow to import, and every judgement loads this module.

        variables = dict(self.variables)
        if self.reader is Reader:
            command = shell(workspace.reaching_out(self.command[-1]))
        else:
            command = shlex.split(workspace.reaching_out(shlex.join(self.command)))
        for host in HOSTS.values():
            # A script may start any client, but only variables reach that.
            if self.name == host.program or self.reader is Reader:
                arguments, own = host.sessions.trust_in_copy(workspace.users_root, workspace.root)
                if self.reader is not Reader:
                    command += arguments
                variables |= own
        # macOS allows no sandbox inside another, and Codex brings its own.
        wrapper = () if self.name == "codex" and sys.platform == "darwin" else workspace.wrapper
        return self._replace(command=[*wrapper, *command], variables=variables)

    def unreported(self, options: RunOptions) -> list[tuple[str, str]]:
        """The flag of each budget that this agent's output cannot be held to, with what it does not report."""
        budgets = (
            ("--max-tokens", options.max_tokens, "tokens"),
            ("--max-cost", options.max_cost, "cost"),
            ("--context-size", options.context_size, "context"),
        )
        return [(flag, needed) for flag, limit, needed in budgets if limit and needed not in self.reader.reports]

    @property
    def leaves_subagents_out(self) -> bool:
        """Whether it reports tokens, but not those of its subagents."""
        return "tokens" in self.reader.reports and "subagents" not in self.reader.reports

    def require_installed(self, root: Path) -> None:
        """A known client is looked for up front. For a command line, only the shell can tell."""
        program = self.command[0]
        if not shutil.which(str(root / program) if "/" in program else program):
            raise RalphError(
                f"the {self.role} {program} was not found", f"install it, or name another with --{self.role}"
            )

    def call(
        self,
        prompt: str,
        cwd: Path,
        timeout: float,
        env: Mapping[str, str],
        on_text: Callable[[str], None],
        stop_when: Callable[[], bool] | None = None,
        patience: Callable[[], float] = lambda: 0,
    ) -> AgentResult:
        """Run the agent once, and end all that it has started.

        A `timeout` of 0 is none, and `patience` is as in `Reader.hangs`. Whatever goes wrong is a fault in the result.
        """
        reader, tag = self.reader(on_text, self.role), new_tag()
        started: list[psutil.Process] = []
        try:
            # opencode takes its project from PWD, and not from its working folder.
            done = run_process(
                self.command,
                cwd,
                timeout or math.inf,
                env={**env, **self.variables, "PWD": str(cwd), tag: "1"},
                stdin=prompt,
                on_stdout=reader.feed,
                stop_when=lambda: reader.hangs(patience) or bool(stop_when and stop_when()),
                keep=8192,
                before_kill=lambda session: started.extend(tagged_processes(tag, session=session)),
            )
        except OSError as error:
            return AgentResult(
                fault=AgentFault.MISSING,
                message=f"the {self.role} {self.command[0]} cannot be started: {error.strerror}",
            )
        if started:
            signal_all(started)
            kill_tagged(tag)
        return reader.result(done)
