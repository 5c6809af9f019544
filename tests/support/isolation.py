"""Keeping every test and benchmark away from the machine's own configuration, credentials and network."""

import contextlib
import ctypes
import fcntl
import os
import socket
import struct
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from tests.support import forks, outside

_CLONE_NEWNET, _SET_FLAGS, _UP_AND_RUNNING = 0x40000000, 0x8914, 0x41
START_SETTINGS = {"LANG": "C.UTF-8"}
if outside.IMITATES_MACOS:
    START_SETTINGS["PYTHONPATH"] = str(Path(__file__).parent / "macos")


def clean_environment(folder):
    """The whole environment of a test: nothing is inherited but the search path."""
    (folder / "home/.claude").mkdir(parents=True)
    (folder / "home/.codex").mkdir()
    # Version managers' shims take a tenth of a second each, and need the real HOME.
    inherited = [each for each in os.environ["PATH"].split(os.pathsep) if not each.endswith("/shims")]
    return {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), *inherited]),
        **START_SETTINGS,
        "HOME": str(folder / "home"),
        "CLAUDE_CONFIG_DIR": str(folder / "home/.claude"),
        "RALPH_CHECK_MANAGED_SETTINGS": str(folder / "managed"),
        "CODEX_HOME": str(folder / "home/.codex"),
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(folder / "managed/gemini.json"),
        "GIT_CONFIG_NOSYSTEM": "1",
        **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "test"),
        **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "test@example.invalid"),
    }


@contextlib.contextmanager
def isolated_project():
    """A new project as the working folder, under a clean environment."""
    with tempfile.TemporaryDirectory(prefix="trial-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "project").mkdir()
        with mock.patch.dict(os.environ, clean_environment(folder), clear=True), contextlib.chdir(folder / "project"):
            yield folder / "project"


@contextlib.contextmanager
def loopback_only():
    """Move this thread, and all that it starts, to a network namespace with nothing but loopback."""
    if outside.IMITATES_MACOS:
        pytest.skip("macOS has no network namespaces")
    outside.require(sys.platform == "linux", "Linux's network namespaces")
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        outside.require(libc.unshare(_CLONE_NEWNET) == 0, "the right to make a network namespace")
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP_AND_RUNNING))
            assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
            with mock.patch.object(forks, "is_allowed", False):
                yield
        finally:
            assert libc.setns(original.fileno(), _CLONE_NEWNET) == 0
