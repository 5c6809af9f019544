"""Whether Codex's sandbox and approval policy let a loop's steps through."""

import os
import pwd
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph_check.hosts.codex.client_settings import Config
from ralph_check.hosts.steps import AgentStep, StepKind
from ralph_check.system.documents import sequence
from ralph_check.system.errors import RalphError
from ralph_check.system.git import Git
from ralph_check.system.process import run_process

_SHELL_SECONDS = 5


def _git_folder(root: Path) -> Path | None:
    found = Git(root).answer("rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(found.strip()) if found else None


def _is_lost_in_login_shell(root: Path, program: str) -> bool:
    """Codex runs commands in a login shell, whose profile may set PATH anew, as Debian's does."""
    try:
        login_shell = pwd.getpwuid(os.getuid()).pw_shell
        return run_process([login_shell, "-lc", f"command -v {program}"], root, _SHELL_SECONDS).exit_code == 1
    except (KeyError, OSError, RalphError):
        return False


def obstacles(root: Path, steps: Sequence[AgentStep]) -> Iterator[str]:
    """What the configuration lacks. The flags that a session is started with cannot be seen from here."""
    config, git_folder = Config.load(root), _git_folder(root)
    sandbox = config.value("sandbox_mode") or ("workspace-write" if config.trusts_folder else "read-only")
    commits = any(step.kind is StepKind.RUN and step.target == "git commit" for step in steps)
    writable = sequence(config.value("sandbox_workspace_write", "writable_roots"))
    if config.value("default_permissions"):
        yield "Codex's permission profiles are not judged; see that yours lets the agent write the project and .git"
    elif sandbox != "danger-full-access":
        if sandbox == "read-only":
            yield "the agent can change no file, unless codex is started with --sandbox workspace-write"
        if commits and git_folder and str(git_folder) not in writable:
            shown = ".git" if git_folder == root / ".git" else shlex.quote(str(git_folder))
            yield f"the sandbox keeps the agent from committing, unless codex is started with --add-dir {shown}"
    if config.value("approval_policy") != "never" and config.value("approvals_reviewer") in (None, "user"):
        yield "the loop would hang at a request for approval; start codex with --ask-for-approval never, or as exec"
    calls_us = any(step.kind is StepKind.RUN and step.target.startswith("ralph-check ") for step in steps)
    if calls_us and config.value("allow_login_shell") is not False and _is_lost_in_login_shell(root, "ralph-check"):
        yield "Codex runs commands in a login shell, which does not find ralph-check; add it to PATH in your profile"
