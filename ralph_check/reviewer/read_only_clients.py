"""Starting each client so that it can read a copy of the project, and do nothing else."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.hosts.agents.agent import Agent
from ralph_check.hosts.agents.output import Reader
from ralph_check.reviewer.reply import SCHEMA
from ralph_check.system.process import run_process, shell
from ralph_check.system.secrets import is_secret
from ralph_check.tree.workspace import Workspace

_SCHEMA_FILE = "{schema_file}"
_SCRIPTS = (".sh", ".py", ".js", ".mjs")
_PLAIN_WORD = re.compile(r"[\w.+-]+")


class _ReadOnly(NamedTuple):
    """What a client is started with. `overruled` are the user's flags that would undo it, with their values' count."""

    arguments: Sequence[str]
    overruled: Mapping[str, int]
    variables: Mapping[str, str] = {}


_CLIENTS = {
    "claude": _ReadOnly(
        (
            *("--safe-mode", "--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk"),
            *("--no-session-persistence", "--json-schema", SCHEMA),
        ),
        {"--dangerously-skip-permissions": 0, "--permission-mode": 1, "--tools": 1, "--continue": 0, "-c": 0},
    ),
    "codex": _ReadOnly(
        (
            *("--sandbox", "read-only", "--disable", "hooks", "--ephemeral", "--output-schema", _SCHEMA_FILE),
            *("-c", 'web_search="disabled"', "-c", 'shell_environment_policy.inherit="core"'),
        ),
        {"--dangerously-bypass-approvals-and-sandbox": 0, "--yolo": 0, "--full-auto": 0, "--sandbox": 1, "-s": 1}
        | {"--cd": 1, "-C": 1},
    ),
    "gemini": _ReadOnly(
        ("--skip-trust", "--approval-mode", "default", "--extensions", "none"),
        {"--yolo": 0, "-y": 0, "--approval-mode": 1, "--allowed-tools": 1, "--skip-trust": 0},
    ),
    "opencode": _ReadOnly(
        ("--pure",),
        {"--dangerously-skip-permissions": 0, "--auto": 0, "--dir": 1},
        {
            **dict.fromkeys(
                (f"OPENCODE_DISABLE_{name}" for name in ("PROJECT_CONFIG", "CLAUDE_CODE", "EXTERNAL_SKILLS")), "1"
            ),
            "OPENCODE_PERMISSION": '{"*":"deny","read":"allow","grep":"allow","glob":"allow"}',
        },
    ),
}
# These would lead a client, or a hook of the user's, back to the author's session and its checkout.
_OF_THE_AUTHOR = re.compile(
    r"OLDPWD|CLAUDECODE|CLAUDE_(CODE_(SESSION_ID|ENTRYPOINT)|PROJECT_DIR|PID|PLUGIN_\w+|ENV_FILE)"
    r"|CODEX_(SESSION|THREAD)_ID|GEMINI_(CLI|CWD|PROJECT_DIR|SESSION_ID|PLANS_DIR)|GIT_(DIR|WORK_TREE|INDEX_FILE)"
    r"|RALPH_CHECK_(?!TAG_|MANAGED_SETTINGS)\w+"
)
_OF_A_MODEL = re.compile(r"ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|OPENCODE|OPENROUTER|MISTRAL|DEEPSEEK|GROQ|XAI")


def _without(words: Sequence[str], flags: Mapping[str, int]) -> Iterator[str]:
    remaining = iter(words)
    for word in remaining:
        flag, has_value, _ = word.partition("=")
        if flag not in flags:
            yield word
        elif flags[flag] and not has_value:
            next(remaining, None)


def programs_in(line: str) -> list[str]:
    """The words of a command line that may name its program, or the script that this runs."""
    return [word for word in shlex.split(line) if "=" not in word and not word.startswith("-")][:2]


def missing_reviewer(root: Path, line: str) -> str | None:
    """The program or the script that a command line needs, if that is not there."""
    words = map(os.path.expanduser, programs_in(line))
    program, script = next(words, ""), next(words, "")
    if "/" in program and "$" not in program:
        is_found = os.access(root / program, os.X_OK)
    elif _PLAIN_WORD.fullmatch(program):
        # The shell knows its own commands and keywords too.
        is_found = not run_process(shell(f"command -v {program}"), root, 10).exit_code
    else:
        is_found = True
    if not is_found:
        return program
    return script if script.endswith(_SCRIPTS) and "$" not in script and not (root / script).exists() else None


def _reaching_back(line: str, root: Path, copy: Path) -> str:
    """A command line whose program is found from the copy, though it lies beside the project or git ignores it."""
    line = Workspace(copy, copy, originals=[root]).reaching_out(line)
    for word in programs_in(line):
        is_a_script = os.access(root / word, os.X_OK) or word.endswith(_SCRIPTS)
        if is_a_script and (root / word).is_file() and not (copy / word).exists():
            line = line.replace(word, shlex.quote(str(root / word)), 1)
    return line


def read_only(line: str, root: Path, copy: Path) -> Agent:
    """The reviewer of this command line, to be started in a `copy` of the project at `root`. Raises RalphError."""
    agent = Agent.parse(_reaching_back(line, root, copy), "reviewer")
    if agent.reader is Reader:
        return agent
    client, schema_file = _CLIENTS[agent.name], copy.with_name("reply.schema.json")
    schema_file.write_text(SCHEMA)
    ours = [str(schema_file) if word == _SCHEMA_FILE else word for word in client.arguments]
    return agent._replace(command=[*_without(agent.command, client.overruled), *ours], variables=client.variables)


def environment_for(reviewer: Agent) -> dict[str, str]:
    """Our variables, as far as the reviewer may have them.

    A client needs its keys, and gives its model no way to read them. Any other command may, so it gets only the keys
    of the models' makers, and those that its own command line names.
    """

    def is_withheld(name: str, value: str) -> bool:
        is_needed = reviewer.reader is not Reader or _OF_A_MODEL.match(name) or name in reviewer.command[-1]
        return bool(_OF_THE_AUTHOR.fullmatch(name)) or (not is_needed and is_secret(name, value))

    return {name: value for name, value in os.environ.items() if not is_withheld(name, value)}
