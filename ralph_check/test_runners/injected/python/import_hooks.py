"""Giving pytest and unittest their reporters, in a process that imports them. `sitecustomize.py` runs this.

`pytest -p` would fail wherever a Makefile replaces PYTHONPATH. This file is then merely not loaded.
"""

from __future__ import annotations

import os
import sys

# Importing typing would slow every Python down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(globals().get("_SITE_FILE", "")))
_PLUGIN = "ralph_check_reporter"


def _run(name: str, namespace: dict[str, Any]) -> None:
    with open(os.path.join(_HERE, name + ".py"), encoding="utf-8") as file:
        exec(compile(file.read(), "<ralph-check>", "exec"), namespace)


class _Plugin:
    """A loader whose module has no file."""

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, module: object) -> None:
        _run(_PLUGIN, vars(module))


class _OnImport:
    def _name_plugin(self) -> None:
        """Only in a process that imports pytest, so that no other passes the name on."""
        # The reporter takes the place of the JUnit report, which would displace one that the user asks for.
        options = os.environ.get("PYTEST_ADDOPTS", "")
        os.environ["PYTEST_ADDOPTS"] = options.replace(os.environ.get("RALPH_CHECK_JUNIT_OPTIONS", ""), "")
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS", ""), _PLUGIN]))

    def _with_reporter(self, spec: Any) -> Any:
        load = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            load(module)
            namespace: dict[str, Any] = {"__name__": "ralph_check_unittest"}
            _run("unittest_reporter", namespace)
            namespace["report_from"](module.TextTestRunner)

        spec.loader.exec_module = exec_module
        return spec

    def find_spec(self, name: str, path: Any = None, target: object = None) -> Any:
        if name not in ("_pytest", _PLUGIN, "unittest.runner"):
            return None
        from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

        loader: Any = _Plugin()
        if name == _PLUGIN:
            return ModuleSpec(name, loader)
        if "PYTEST_CURRENT_TEST" in os.environ or "RALPH_CHECK_IN_TEST" in os.environ:
            return None
        if name == "_pytest":
            self._name_plugin()
            return None
        spec = PathFinder.find_spec(name, path)
        return self._with_reporter(spec) if spec and isinstance(spec.loader, SourceFileLoader) else None


def _import_from_copy(original: str, copy: str) -> None:
    """An editable install leads to the original project, whose code is not the copy's."""

    def moved(path: str) -> str:
        real = os.path.realpath(path)
        is_inside = real == original or real.startswith(original + os.sep)
        return copy + real[len(original) :] if is_inside and "site-packages" not in real else path

    # The standard library may lie inside the project too.
    sys.path[:] = [path if path.startswith(sys.base_prefix + "/lib") else moved(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: moved(path) for package, path in mapping.items()})


def _load_the_one_that_ours_hides() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


if __name__ == "sitecustomize":
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _HERE]
    _load_the_one_that_ours_hides()
    if "RALPH_CHECK_COPY" in os.environ:
        for _original in os.environ["RALPH_CHECK_ORIGINAL"].split(os.pathsep):
            _import_from_copy(_original, os.environ["RALPH_CHECK_COPY"])
    if "RALPH_CHECK_REPORTS" in os.environ:
        sys.meta_path.insert(0, _OnImport())
