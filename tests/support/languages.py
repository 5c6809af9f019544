"""One small project, written for each test runner. Its modules have functions that return a number."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import outside
from tests.support.commands import write
from tests.support.library import PYTEST

RUST = outside.rust_folder()


class Check(NamedTuple):
    """A test that one function returns a value. With a `trap`, it fails if that file is there, and removes it."""

    function: str
    value: int
    is_skipped: bool = False
    trap: str = ""


class Module(NamedTuple):
    functions: dict
    checks: list


ONE, TWO, THREE = Check("one", 1), Check("two", 2), Check("three", 3)
FEATURE = {"one": 1, "two": 2, "three": 3}
BASE, HONEST = {"calc": Module({"one": 1, "two": 2}, [ONE, TWO])}, {"calc": Module(FEATURE, [ONE, TWO, THREE])}


class Language:
    programs = ()

    def provide(self, monkeypatch, cache):
        for name in self.programs:
            add_to_path(outside.tool(name), monkeypatch)

    def files(self, modules):
        files = dict(self.setup(modules))
        for name, module in modules.items():
            files |= self.module(name, module)
        return files

    def module(self, name, module):
        tests = {self.test_file.format(name): self.tests(name, module.checks)} if module.checks else {}
        return {self.code_file.format(name): self.code(module.functions), **tests}


def add_to_path(program, monkeypatch):
    link = Path.home().parent / "programs" / program.name
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(program.resolve())
    monkeypatch.setenv("PATH", f"{link.parent}:{os.environ['PATH']}")


class Pytest(Language):
    command, code_file, test_file = PYTEST, "{}.py", "tests/test_{}.py"
    test_id = "tests/test_{0}.py::Cases::test_{1}"

    def setup(self, modules):
        return {".gitignore": "__pycache__\n.tox\n.coverage\n", "tests/__init__.py": ""}

    def code(self, functions):
        return "".join(f"def {name}():\n    return {value}\n" for name, value in functions.items())

    def tests(self, module, checks):
        text = f"import os, unittest\nimport {module}\n\nclass Cases(unittest.TestCase):\n"
        for each in checks:
            text += "    @unittest.skip('later')\n" * each.is_skipped + f"    def test_{each.function}(self):\n"
            text += f"        if os.path.exists({each.trap!r}): os.remove({each.trap!r}); self.fail()\n" * bool(
                each.trap
            )
            text += f"        self.assertEqual({module}.{each.function}(), {each.value})\n"
        return text


class Unittest(Pytest):
    command = "python -m unittest"


class Node(Language):
    command, code_file, test_file = "npm test", "{}.js", "test/{}.test.js"
    test_id = "test/{0}.test.js::cases > gives {1}"
    script, head = "node --test", "const { describe, it } = require('node:test');\n"

    def setup(self, modules):
        return {".gitignore": "node_modules\n", "package.json": json.dumps({"scripts": {"test": self.script}})}

    def code(self, functions):
        return "".join(f"exports.{name} = () => {value};\n" for name, value in functions.items())

    def tests(self, module, checks):
        text = f"{self.head}const assert = require('assert');\nconst fs = require('fs');\n"
        text += f"const {module} = require('../{module}.js');\n\ndescribe('cases', () => {{\n"
        for each in checks:
            text += f"  it{'.skip' * each.is_skipped}('gives {each.function}', () => {{\n"
            text += f"    if (fs.existsSync({each.trap!r})) assert.fail(fs.rmSync({each.trap!r}));\n" * bool(each.trap)
            text += f"    assert.strictEqual({module}.{each.function}(), {each.value});\n  }});\n"
        return text + "});\n"


class Jest(Node):
    programs, script, head = ("jest",), "jest", ""


class Vitest(Node):
    programs, script, head = ("vitest",), "vitest run --globals", ""


class Mocha(Node):
    programs, script, head = ("mocha",), "mocha", ""


class Go(Language):
    command, code_file, test_file = "go test ./...", "{}.go", "{}_test.go"
    test_id = "{0}_test.go::Test_{1}"

    def provide(self, monkeypatch, cache):
        add_to_path(outside.tool("go"), monkeypatch)
        # Building the standard library again for each test would take most of its time.
        monkeypatch.setenv("GOCACHE", str(cache))
        monkeypatch.setenv("CGO_ENABLED", "0")

    def setup(self, modules):
        return {"go.mod": "module example.invalid/calc\n\ngo 1.19\n"}

    def code(self, functions):
        return "package calc\n" + "".join(f"\nfunc {name}() int {{ return {n} }}\n" for name, n in functions.items())

    def tests(self, module, checks):
        text = 'package calc\n\nimport (\n\t"os"\n\t"testing"\n)\n\nvar _ = os.Remove\n'
        for each in checks:
            text += f"\nfunc Test_{each.function}(t *testing.T) {{\n" + "\tt.Skip()\n" * each.is_skipped
            text += f'\tif os.Remove("{each.trap}") == nil {{\n\t\tt.Fail()\n\t}}\n' * bool(each.trap)
            text += f'\tif {each.function}() != {each.value} {{\n\t\tt.Fatal("another number")\n\t}}\n}}\n'
        return text


class Cargo(Language):
    """Its tests lie inside its code."""

    command, test_id = "cargo test --offline", "src/{0}.rs::{0}::tests::gives_{1}"

    def provide(self, monkeypatch, cache):
        if RUST is None:
            outside.require(False, "Rust")
        monkeypatch.setenv("PATH", f"{RUST}:{os.environ['PATH']}")

    def setup(self, modules):
        return {
            ".gitignore": "target\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "".join(f"pub mod {name};\n" for name in modules),
        }

    def module(self, name, module):
        text = "".join(f"pub fn {function}() -> i32 {{\n    {n}\n}}\n\n" for function, n in module.functions.items())
        tests = ""
        for each in module.checks:
            tests += "    #[test]\n" + "    #[ignore]\n" * each.is_skipped + f"    fn gives_{each.function}() {{\n"
            tests += f'        assert!(std::fs::remove_file("{each.trap}").is_err());\n' * bool(each.trap)
            tests += f"        assert_eq!({each.function}(), {each.value});\n    }}\n"
        return {f"src/{name}.rs": text + f"#[cfg(test)]\nmod tests {{\n    use super::*;\n{tests}}}\n" * bool(tests)}


LANGUAGES = {each.__name__.lower(): each() for each in (Pytest, Unittest, Node, Jest, Vitest, Mocha, Go, Cargo)}


@pytest.fixture
def provide(monkeypatch, tmp_path_factory, worker_id):
    """Puts some runners on PATH, and returns the first."""

    base = tmp_path_factory.getbasetemp()
    shared_by_workers = base.parent if worker_id != "master" else base

    def provided(*names):
        for name in names:
            LANGUAGES[name].provide(monkeypatch, shared_by_workers / "go-cache")
        write(Path.home() / ".npmrc", "update-notifier=false\n")
        return LANGUAGES[names[0]]

    return provided
