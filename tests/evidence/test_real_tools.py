"""Package managers work in a workspace as they do by hand, and leave the user's own installation working."""

import json
import os
import shlex
from pathlib import Path

import pytest

from tests.support import outside
from tests.support.commands import commit_all, run, write
from tests.support.library import TESTED, library, outcome, under_runner

pytestmark = pytest.mark.slow
RUST = outside.rust_folder()

# A build backend of our own, so that nothing has to be downloaded.
BACKEND = """
import os, zipfile
def build(folder, files):
    info = {"METADATA": "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n", "RECORD": "",
            "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"}
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        for name, text in {**files, **{f"calc-1.dist-info/{name}": text for name, text in info.items()}}.items():
            wheel.writestr(name, text)
    return "calc-1-py3-none-any.whl"
def build_wheel(wheel_directory, *_, **__):
    return build(wheel_directory, {"calc/__init__.py": open("src/calc/__init__.py").read()})
def build_editable(wheel_directory, *_, **__):
    return build(wheel_directory, {"calc.pth": os.path.abspath("src")})
"""
PYPROJECT = """
[project]
name = "calc"
version = "1"
requires-python = ">=3.9"
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
UNITTEST = "python -m unittest discover -s tests"


def python_test(name, value):
    return f"import calc, unittest\nclass A(unittest.TestCase):\n  def test(self): assert calc.{name} == {value}\n"


PYTHON = {
    ".gitignore": "__pycache__\n.venv\n.tox\n",
    "backend.py": BACKEND,
    "pyproject.toml": PYPROJECT,
    "src/calc/__init__.py": "one = 1\n",
    "tests/test_one.py": python_test("one", 1),
}
PYTHON_STORY = {"src/calc/__init__.py": "one = 1\ntwo = 2\n", "tests/test_two.py": python_test("two", 2)}


def node_test(name, value):
    return f"require('node:assert').equal(require('calc').{name}, {value});\n"


def node_workspace(version):
    return {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"private": True, "workspaces": ["calc"], "dependencies": {"calc": version}}),
        "pnpm-workspace.yaml": "packages: [calc]\n",
        "calc/package.json": '{"name": "calc", "version": "1.0.0"}',
        "calc/index.js": "exports.one = 1;\n",
        "tests/one.js": node_test("one", 1),
    }


NODE_STORY = {"calc/index.js": "exports.one = 1;\nexports.two = 2;\n", "tests/two.js": node_test("two", 2)}
NODE_TESTS = "for each in tests/*.js; do node $each || exit; done"
CARGO = {
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "src/lib.rs": "pub const N: i32 = 1;\n",
    "tests/a.rs": "#[test]\nfn a() { assert!(calc::N > 0) }\n",
}
CARGO_STORY = {"src/lib.rs": "pub const N: i32 = 2;\n", "tests/b.rs": "#[test]\nfn b() { assert_eq!(calc::N, 2) }\n"}
MAKEFILE = f"""test:
\tpython -m venv --without-pip .venv
\tpip --python .venv/bin/python install -q --no-index -e .
\t.venv/bin/{UNITTEST}
"""
TOX = f"[testenv]\npackage = wheel\ncommands = {UNITTEST}\n"

# The files, the story, the verify command, and a command that installs nothing and must work in the morning.
PROJECTS = {
    "uv": (PYTHON, PYTHON_STORY, f"uv sync -q && uv run {UNITTEST}", f".venv/bin/{UNITTEST}"),
    "poetry": (PYTHON, PYTHON_STORY, f"poetry install -q && poetry run {UNITTEST}", f"poetry run {UNITTEST}"),
    "tox": (PYTHON | {"tox.ini": TOX}, PYTHON_STORY, "tox -q", "tox -q"),
    "make": (PYTHON | {"Makefile": MAKEFILE}, PYTHON_STORY, "make test", f".venv/bin/{UNITTEST}"),
    "npm": (node_workspace("*"), NODE_STORY, f"npm install --offline --no-audit && {NODE_TESTS}", NODE_TESTS),
    "pnpm": (node_workspace("workspace:*"), NODE_STORY, f"pnpm install --offline && {NODE_TESTS}", NODE_TESTS),
    "cargo": (CARGO, CARGO_STORY, "cargo test --offline", "cargo test --offline"),
}


def provide(tool, monkeypatch):
    folder = Path.home() / "tools"
    if tool == "cargo":
        if RUST is None:
            pytest.skip("needs Rust")
        folder = RUST
        write(Path.home() / ".cargo/config.toml", f'[build]\ntarget-dir = "{Path.home().parent}/target"\n')
    elif tool in ("make", "npm"):
        outside.program(tool)
    else:
        write(folder / tool, f'#!/bin/sh\nexec {shlex.quote(str(outside.tool(tool)))} "$@"\n', 0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("UV_OFFLINE", "1")


@pytest.mark.parametrize("tool", PROJECTS)
def test_a_night_that_commits_is_tested_and_the_users_own_tests_still_work(any_machine, tool, monkeypatch):
    files, story, verify, by_hand = PROJECTS[tool]
    provide(tool, monkeypatch)
    library(base=files, verify=verify)
    by_itself = run("sh", "-c", verify)
    assert by_itself.returncode == 0, by_itself.stdout + by_itself.stderr
    commit_all()
    environments = list(Path.home().rglob("pyvenv.cfg"))
    status = under_runner(story, flags=["--auto-commit"], most=1)
    assert outcome(status) == TESTED, status
    assert list(Path.home().rglob("pyvenv.cfg")) == environments
    assert all(Path(path).read_text() == text for path, text in story.items())
    run("sh", "-c", by_hand, check=True)


@pytest.mark.parametrize("tool", ["uv", "poetry", "pnpm", "cargo"])
def test_and_so_after_trials_of_the_checkout_itself(any_machine, tool, monkeypatch):
    files, story, verify, by_hand = PROJECTS[tool]
    provide(tool, monkeypatch)
    library(base=files, verify=verify)
    status = under_runner(story, most=1)
    assert outcome(status) == TESTED, status
    run("sh", "-c", by_hand, check=True)
