"""Programs and data that are not ours. A test that needs one skips, with the reason, where it is absent."""

import os
import selectors
import shutil
import subprocess
from pathlib import Path

import pytest

from ralph_check.sandbox.confinement import Confinement

REPOSITORY = Path(__file__).resolve().parents[2]
RECORDINGS = REPOSITORY / "tests/recordings"
TOOLS = Path(os.environ.get("RALPH_TEST_TOOLS", REPOSITORY / ".ci/tools"))
PEERS = Path(os.environ.get("RALPH_TEST_PEERS", REPOSITORY.parent / "peers"))
SHARED = Path(os.environ.get("RALPH_TEST_SHARED", REPOSITORY.parent / "shared"))
_NODE = os.environ.get("RALPH_TEST_NODE", "node")
PLUGINS = {"ralph-wiggum": "wiggum", "ralph-loop": "official", "ninthspace": "ninthspace"}
# Only .ci/run sets this: whatever it installs has to be there.
EVERYTHING_INSTALLED = bool(os.environ.get("RALPH_TEST_INSTALLED"))
PIP_VARIABLES = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "SSL_CERT"))}
IMITATES_MACOS = selectors.DefaultSelector.__name__ == "Kqueue"

MODEL_RUNS = int(os.environ.get("RALPH_TEST_MODEL_RUNS", "10"))


def require(present, what):
    if not present:
        (pytest.fail if EVERYTHING_INSTALLED else pytest.skip)(f"needs {what}, which .ci/run provides")


def npm(path):
    require((TOOLS / "node_modules" / path).exists(), f"npm's {path}")
    return TOOLS / "node_modules" / path


def program(name):
    require(shutil.which(name), name)
    return shutil.which(name)


def tool(name):
    """A program that .ci/run installs apart from the system's, or else as a package of Debian's."""
    places = (TOOLS / folder / name for folder in ("python/bin", "node_modules/.bin", "conda/bin", "/usr/bin"))
    path = next((each for each in places if each.exists()), None)
    require(path, name)
    return path


def rust_folder():
    """Found now, since rustup needs the real HOME to say."""
    found = shutil.which("rustc") and subprocess.run(["rustc", "--print", "sysroot"], capture_output=True, text=True)
    return Path(found.stdout.strip(), "bin") if found and not found.returncode else None


def bubblewrap():
    if IMITATES_MACOS:
        pytest.skip("macOS has no bubblewrap")
    require(Confinement.prepare(REPOSITORY, "").has_namespaces, "bubblewrap")


def _optional(path, variable):
    if not path.exists():
        pytest.skip(f"needs {path.name}, in the folder that {variable} names")
    return path


def shared(path):
    return _optional(SHARED / path, "RALPH_TEST_SHARED")


def peer(name):
    return _optional(PEERS / name, "RALPH_TEST_PEERS")


def node_for_dpm():
    if (
        not shutil.which(_NODE)
        or subprocess.run([_NODE, "-e", "require('node:sqlite')"], capture_output=True).returncode
    ):
        pytest.skip("needs Node 22.5 or later for DPM's server, as node or in RALPH_TEST_NODE")
    return _NODE
