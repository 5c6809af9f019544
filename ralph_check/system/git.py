"""Running git."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ralph_check.system.errors import RalphError
from ralph_check.system.files import read_tail
from ralph_check.system.process import signal_group
from ralph_check.system.text import last_lines, one_line

OUR_AUTHOR = ("-c", "user.name=ralph-check", "-c", "user.email=ralph-check@localhost")
"""For commits that are ours, and no story's."""
STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=none"),
)

# A command that is merely under way gets to finish, since half a checkout is worse than a late stop.
_LEAST_SECONDS = 2
_SECONDS_TO_TIDY_UP = 2
_TRIES_AT_THE_LOCK = 15
# These only read objects, and call no hook or filter. A wrapper would take several times as long as they do.
_NEED_NO_WRAPPER = ("cat-file", "diff-tree", "ls-tree", "merge-base", "rev-parse")


class GitError(RalphError):
    """git is missing, or refused."""


class GitRefusedError(GitError):
    """git exited with an error. `output` is the end of what it and its hooks printed."""

    def __init__(self, command: str, output: str) -> None:
        cause, remedy = one_line(last_lines(output, 4, 400), 400), "fix what git reports"
        if lock := re.search(r"'(/[^\n]*\.lock)'", output):
            cause, remedy = f"{lock[1]} is in the way", "if no git command is running there, remove that file"
        super().__init__(f"git {command} failed: {cause}", remedy)
        self.output = output


class StoppedError(Exception):
    """A signal or the time budget has cut a command short."""


def repository_top(folder: Path) -> Path | None:
    """The top of the repository that holds a folder, found without running git; None if there is none."""
    # A folder of that name may be no repository: Codex's sandbox makes an empty one in /tmp.
    tops = (
        each
        for each in (folder, *folder.parents)
        if os.path.isfile(each / ".git") or os.path.exists(each / ".git/HEAD")
    )
    return next(tops, None)


def own_git_folder(folder: Path) -> Path | None:
    """Where git keeps the HEAD and the index of the checkout that holds a folder; None if there is none."""
    top = repository_top(folder)
    if top is None:
        return None
    # In a linked worktree and in a submodule, `.git` is a file that names it.
    link = os.fsdecode(read_tail(top / ".git", 4096)).strip().removeprefix("gitdir: ")
    return Path(os.path.realpath(top / (link or ".git")))


def main_checkout(folder: Path) -> Path | None:
    """The checkout that a linked worktree belongs to; None if the folder lies in no such worktree."""
    own = own_git_folder(folder)
    return own.parents[2] if own and own.parts[-3:-1] == (".git", "worktrees") else None


def terminated(entries: Iterable[str]) -> str:
    """A list as git reads it under `-z`."""
    return "".join(f"{each}\0" for each in entries)


class Commit(NamedTuple):
    """One commit, by its full and its short id."""

    id: str
    short_id: str
    subject: str

    def __str__(self) -> str:
        return f"{self.short_id} {self.subject}"


class GitStatus(NamedTuple):
    """A checkout at one moment. Paths are relative to its top."""

    head: str
    """Empty before the first commit."""
    branch: str
    """Empty on a detached HEAD."""
    changed: dict[str, str]
    """Each changed or untracked path, with git's two letters for the index and the file."""
    ignored: list[str]

    @classmethod
    def parse(cls, output: str) -> "GitStatus":
        """Read the output of `STATUS`."""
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
        return cls("" if head == "(initial)" else head, "" if branch == "(detached)" else branch, changed, ignored)


def _result(arguments: Sequence[str], exit_code: int, stdout: bytes, stderr: bytes) -> str:
    if exit_code:
        command = next(word for word in arguments if not word.startswith("-") and "=" not in word)
        raise GitRefusedError(command, last_lines((stdout + stderr).decode(errors="replace"), 40, 3000))
    return os.fsdecode(stdout)


def _interrupt(process: subprocess.Popen[bytes]) -> None:
    # As Ctrl-C would: git then frees its locks, and hook managers put back what they have stashed.
    signal_group(process.pid, signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_TIDY_UP)
    signal_group(process.pid)


class Git(NamedTuple):
    """git in one folder. A call raises GitError if git is missing or refuses, and StoppedError on `must_stop`."""

    folder: Path
    env: Mapping[str, str] | None = None
    """The whole environment; None for our own."""
    must_stop: Callable[[], bool] | None = None
    """Give it where git may call the user's hooks, filters or signing program, any of which can hang."""
    wrapper: Sequence[str] = ()
    """The words that go before the command."""

    @classmethod
    def unconfigured(cls, folder: Path) -> "Git":
        """git without the user's settings, so that none of their hooks, filters or monitors runs."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        return cls(folder, env).with_env(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM=1, GIT_LITERAL_PATHSPECS=1)

    def with_env(self, **variables: object) -> "Git":
        """The same, with these variables too."""
        inherited = os.environ if self.env is None else self.env
        return self._replace(env={**inherited, **{name: str(value) for name, value in variables.items()}})

    def at(self, folder: Path) -> "Git":
        """The same, in another folder."""
        return self._replace(folder=folder)

    def _spawn(self, arguments: Sequence[str], stdin: int, stdout: int, stderr: int) -> subprocess.Popen[bytes]:
        wrapper = () if arguments[0] in _NEED_NO_WRAPPER else self.wrapper
        # Each commit and merge would start another process, only to ask whether it is time to repack.
        command = [*wrapper, "git", "--no-optional-locks", "-c", "maintenance.auto=false", *arguments]
        try:
            # In a session of its own, git finishes and frees its locks even if our group is killed.
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=self.env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"cannot run git in {self.folder}: {error.strerror}", "install git") from error

    def start(self, *arguments: str, stdin: str = "") -> Callable[[], str]:
        """Begin a command, so that several can run side by side. Call the result to wait for its stdout."""
        process = self._spawn(arguments, subprocess.PIPE, subprocess.PIPE, subprocess.PIPE)

        def output() -> str:
            stdout, stderr = process.communicate(os.fsencode(stdin))
            return _result(arguments, process.returncode, stdout, stderr)

        return output

    def _run(self, arguments: Sequence[str], stdin: str) -> str:
        if self.must_stop is None:
            return self.start(*arguments, stdin=stdin)()
        import tempfile  # Slow to import, and the Stop hook never gets here.

        # Files and not pipes: git then finishes though we are killed, and a hook's background job delays nothing.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            given.write(os.fsencode(stdin))
            given.seek(0)
            began = time.monotonic()
            with self._spawn(arguments, given.fileno(), out.fileno(), errors.fileno()) as process:
                while process.poll() is None:
                    seconds = time.monotonic() - began
                    if seconds > _LEAST_SECONDS and self.must_stop():
                        _interrupt(process)
                        raise StoppedError
                    time.sleep(min(0.05, 0.0003 + seconds / 20))
            out.seek(0)
            errors.seek(0)
            return _result(arguments, process.returncode, out.read(), errors.read())

    def __call__(self, *arguments: str, stdin: str = "") -> str:
        """Run a command, and return its stdout."""
        for _ in range(_TRIES_AT_THE_LOCK):
            try:
                return self._run(arguments, stdin)
            except GitRefusedError as error:
                # An editor's own git takes the lock for a moment, each time that a file changes.
                if "index.lock" not in error.output or (self.must_stop and self.must_stop()):
                    raise
            time.sleep(0.2)
        return self._run(arguments, stdin)

    def answer(self, *arguments: str) -> str | None:
        """A query's output without its line end; None if git is missing or says no."""
        try:
            return self(*arguments).removesuffix("\n")
        except GitError:
            return None

    def entries(self, command: str, *arguments: str) -> list[str]:
        """What a command lists under `-z`."""
        return self(command, "-z", *arguments).split("\0")[:-1]

    def commit_of(self, name: str = "HEAD") -> str:
        """The commit that a name stands for; empty if there is none."""
        return self.answer("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}") or ""

    def holds(self, later: str, earlier: str) -> bool:
        """Whether one commit is in the history of another. Every history holds the empty one."""
        return earlier in ("", later) or self.answer("merge-base", "--is-ancestor", earlier, later) is not None

    def has_objects(self, names: Iterable[str]) -> list[str]:
        """Those of these objects that the repository holds."""
        found = self("cat-file", "--batch-check=%(objectname)", stdin="".join(f"{name}\n" for name in names))
        return [line for line in found.splitlines() if " " not in line]

    def differing(self, one: str, other: str) -> list[str]:
        """The paths that differ between two commits. Either may be empty, for the time before the first."""
        if one == other:
            return []
        if not one or not other:
            return self.entries("ls-tree", "-r", "--name-only", one or other)
        return self.entries("diff-tree", "-r", "--name-only", one, other)

    def status(self) -> GitStatus:
        """The checkout as it stands. Not even the index is written."""
        return GitStatus.parse(self(*STATUS, "--ignored=matching"))


def checkout_top(root: Path) -> Path | None:
    """The top of the checkout that a project is part of; None if there is none, or it ignores the whole project."""
    top, git = repository_top(root), Git(root)
    if top is None or git.answer("rev-parse", "--git-dir") is None:
        return None
    return top if top == root or git.answer("check-ignore", "--quiet", ".") is None else None


def is_tracked(folder: Path, file: str) -> bool:
    """Whether a file is in git's index."""
    return bool(repository_top(folder) and Git(folder).answer("ls-files", "--", file))


def would_stage(folder: Path, file: str) -> bool:
    """Whether `git add -A` would take a file that git does not track yet."""
    git = Git(folder)
    if not repository_top(folder) or git.answer("ls-files", "--", file) != "":
        return False
    return git.answer("check-ignore", "--quiet", "--", file) is None
