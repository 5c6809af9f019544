"""Running git where it may call the user's hooks, filters or signing program, any of which can hang."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.git import GitError
from ralph_check.system.process import signal_group
from ralph_check.system.text import last_lines, one_line

# A command that is merely under way gets to finish, since half a checkout is worse than a late stop.
_LEAST_SECONDS = 2
_SECONDS_TO_TIDY_UP = 2
_TRIES_AT_THE_LOCK = 15


class StoppedError(Exception):
    """A signal or the time budget has cut a command short."""


class GitRefusedError(GitError):
    """git exited with an error. `output` is the end of what it and its hooks printed."""

    def __init__(self, command: str, output: str) -> None:
        cause, remedy = one_line(last_lines(output, 4, 400), 400), "fix what git reports"
        if lock := re.search(r"'(/[^\n]*\.lock)'", output):
            cause, remedy = f"{lock[1]} is in the way", "if no git is at work there, remove that file"
        super().__init__(f"git {command} failed: {cause}", remedy)
        self.output = output


class GitStatus(NamedTuple):
    """A checkout at one moment. Paths are relative to its top."""

    head: str
    """Empty before the first commit."""
    branch: str
    """Empty on a detached HEAD."""
    changed: dict[str, str]
    """Each changed or untracked path, with git's two letters for the index and the file."""
    ignored: list[str]


def _end(process: subprocess.Popen[bytes]) -> None:
    # As Ctrl-C would: git then frees its locks, and hook managers put back what they have stashed.
    signal_group(process.pid, signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_TIDY_UP)
    signal_group(process.pid)


class Git(NamedTuple):
    """git at the top of one checkout. A call raises GitError if git refuses, and StoppedError on `must_stop`."""

    top: Path
    must_stop: Callable[[], bool] = bool
    env: Mapping[str, str] = {}

    def __call__(self, *arguments: str, stdin: bytes = b"") -> str:
        """Run a command, and return its stdout."""
        for _ in range(_TRIES_AT_THE_LOCK):
            try:
                return self._run(arguments, stdin)
            except GitRefusedError as error:
                # An editor's own git takes the lock for a moment, each time that a file changes.
                if "index.lock" not in error.output or self.must_stop():
                    raise
            time.sleep(0.2)
        return self._run(arguments, stdin)

    def _run(self, arguments: Sequence[str], stdin: bytes) -> str:
        # Files and not pipes: git then finishes though we are killed, and a hook's background job delays nothing.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            began = time.monotonic()
            with subprocess.Popen(
                # Each commit and merge would start another process, only to ask whether it is time to repack.
                ["git", "-c", "maintenance.auto=false", *arguments],
                cwd=self.top,
                env={**os.environ, **self.env},
                stdin=given,
                stdout=out,
                stderr=errors,
                start_new_session=True,
            ) as process:
                while process.poll() is None:
                    seconds = time.monotonic() - began
                    if seconds > _LEAST_SECONDS and self.must_stop():
                        _end(process)
                        raise StoppedError
                    time.sleep(min(0.05, 0.0003 + seconds / 20))
            out.seek(0)
            errors.seek(0)
            if process.returncode:
                command = next(word for word in arguments if not word.startswith("-") and "=" not in word)
                raise GitRefusedError(
                    command, last_lines((out.read() + errors.read()).decode(errors="replace"), 40, 3000)
                )
            return os.fsdecode(out.read())

    def with_env(self, **variables: object) -> "Git":
        """The same, with these variables too."""
        return self._replace(env={**self.env, **{name: str(value) for name, value in variables.items()}})

    def answer(self, *arguments: str) -> str | None:
        """A query's output without its line end; None if git says no."""
        try:
            return self(*arguments).removesuffix("\n")
        except GitRefusedError:
            return None

    def commit_of(self, name: str = "HEAD") -> str:
        """The commit that a name stands for; empty if there is none."""
        return self.answer("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") or ""

    def holds(self, later: str, earlier: str) -> bool:
        """Whether one commit is in the history of another. Every history holds the empty one."""
        return earlier in ("", later) or self.answer("merge-base", "--is-ancestor", earlier, later) is not None

    def differing(self, one: str, other: str) -> list[str]:
        """The paths that differ between two commits. `one` may be empty, for the time before the first."""
        if one == other:
            return []
        if not one:
            return self("ls-tree", "-r", "-z", "--name-only", other).split("\0")[:-1]
        return self("diff-tree", "-r", "-z", "--name-only", one, other).split("\0")[:-1]

    def status(self) -> GitStatus:
        """The checkout as it stands. Not even the index is written."""
        options = ("--branch", "--no-ahead-behind", "--untracked-files=all", "--ignored=matching", "--no-renames")
        output = self("--no-optional-locks", "status", "--porcelain=v2", "-z", "--ignore-submodules=none", *options)
        headers, changed, ignored = {}, {}, []
        for entry in output.split("\0")[:-1]:
            kind, _, rest = entry.partition(" ")
            if kind == "#":
                name, _, value = rest.partition(" ")
                headers[name] = value
            elif kind == "!":
                ignored.append(rest.rstrip("/"))
            elif kind == "?":
                changed[rest.rstrip("/")] = "??"
            else:
                changed[rest.split(" ", 9 if kind == "u" else 7)[-1]] = rest[:2]
        head, branch = headers["branch.oid"], headers["branch.head"]
        return GitStatus(
            "" if head == "(initial)" else head, "" if branch == "(detached)" else branch, changed, ignored
        )
