"""Running the command in a fork of a process that has imported it, since the imports take longer than most commands.

The fork is a real process, with its own environment, folder, streams and exit code. Whatever depends on how Python
itself starts needs a new interpreter, which `commands.cli` gives it.
"""

import contextlib
import multiprocessing
import multiprocessing.forkserver
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

is_allowed = False
"""True during a test. Benchmarks time real starts, and a fork would not be in the test's network namespace."""

_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ")
_STREAMS = {"stdin": os.O_RDONLY, "stdout": os.O_WRONLY | os.O_CREAT, "stderr": os.O_WRONLY | os.O_CREAT}
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.support.preloaded"])


def start_settings(env):
    """The variables that Python reads only as it starts."""
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


def start_server(env):
    """Start the process that is forked. It finds this package through its working folder."""
    with mock.patch.dict(os.environ, env, clear=True), contextlib.chdir(Path(__file__).parents[2]):
        multiprocessing.forkserver.ensure_running()


def _be_the_command(arguments, env, cwd, umask, streams):
    from ralph_check.cli.main import main

    for number, (name, flags) in enumerate(_STREAMS.items()):
        os.dup2(os.open(streams / name, flags), number)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    os.umask(umask)
    tempfile.tempdir = None
    sys.argv = ["ralph-check", *arguments]
    main()


def run(arguments, stdin, env, cwd, timeout):
    """What `subprocess.run` gives for `ralph-check ARGUMENTS`."""
    umask = os.umask(0o022)
    os.umask(umask)
    with tempfile.TemporaryDirectory(prefix="streams-") as name:
        streams = Path(name)
        (streams / "stdin").write_text(stdin)
        process = _FORKS.Process(target=_be_the_command, args=(arguments, env, os.path.abspath(cwd), umask, streams))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"ralph-check {arguments} took over {timeout} seconds"
        finally:
            process.kill()
        output = [(streams / each).read_text() for each in ("stdout", "stderr")]
    return subprocess.CompletedProcess(arguments, process.exitcode, *output)
