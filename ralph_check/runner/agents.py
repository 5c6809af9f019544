"""The agents that the runner can drive, and calling one."""

import math
import os
import shlex
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from ralph_check.ledger.records import RunOptions
from ralph_check.runner.agent_output import AgentResult, Reader
from ralph_check.runner.agent_readers import READERS
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.vocabulary import AgentFault


class Agent(NamedTuple):
    """A command that takes a prompt on stdin, and the reader of its output."""

    name: str
    command: list[str]
    reader: type[Reader]

    @classmethod
    def parse(cls, line: str) -> "Agent":
        """A known client, with any arguments of the user's, or else a shell command line. We add no permission."""
        try:
            words = shlex.split(line)
            lexer = shlex.shlex(line, punctuation_chars=True)
            has_operators = any(not word.strip("|&;<>") for word in lexer)
        except ValueError as error:
            raise RalphError(f"the agent command {line!r} cannot be read ({error})", "check its quotes") from error
        if not words:
            raise RalphError("the agent command is empty", "give claude, codex, gemini, opencode or a command line")
        name = os.path.basename(words[0])
        if name not in READERS or has_operators:
            return cls(name, shell(line), Reader)
        reader = READERS[name]
        own = words[2:] if words[1:2] == [reader.headless[0]] else words[1:]
        return cls(name, [os.path.expanduser(words[0]), *reader.headless, *own], reader)

    def require_reporting(self, options: RunOptions) -> None:
        """Raise RalphError if the options set a budget that this agent's output cannot be held to."""
        budgets = (
            ("--max-tokens", options.max_tokens, "tokens"),
            ("--max-cost", options.max_cost, "cost"),
            ("--context-size", options.context_size, "context"),
        )
        for flag, limit, needed in budgets:
            if limit and needed not in self.reader.reports:
                raise RalphError(
                    f"{flag} cannot be enforced, since the agent {self.name} does not report its {needed}",
                    "use --max-time or --max-iterations",
                )

    @property
    def leaves_subagents_out(self) -> bool:
        """Whether it reports tokens, but not those of its subagents."""
        return "tokens" in self.reader.reports and "subagents" not in self.reader.reports

    def require_installed(self, root: Path) -> None:
        """A known client is looked for up front. For a command line, only the shell can tell."""
        program = self.command[0]
        if not shutil.which(str(root / program) if "/" in program else program):
            raise RalphError(f"the agent {program} was not found", "install it, or name another with --agent")

    def call(
        self,
        prompt: str,
        cwd: Path,
        timeout: float,
        env: Mapping[str, str],
        on_text: Callable[[str], None],
        stop_when: Callable[[], bool] | None = None,
    ) -> AgentResult:
        """Run the agent once. A `timeout` of 0 is none. Whatever goes wrong is a fault in the result."""
        reader = self.reader(on_text)
        try:
            # opencode takes its project from PWD, and not from its working folder.
            done = run_process(
                self.command,
                cwd,
                timeout or math.inf,
                env={**env, "PWD": str(cwd)},
                stdin=prompt,
                on_stdout=reader.feed,
                stop_when=lambda: reader.hangs() or bool(stop_when and stop_when()),
                keep=8192,
            )
        except OSError as error:
            return AgentResult(
                fault=AgentFault.MISSING, message=f"the agent {self.command[0]} cannot be started: {error.strerror}"
            )
        return reader.result(done)
