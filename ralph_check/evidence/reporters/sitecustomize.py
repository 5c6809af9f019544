"""Loaded by every Python that a verify command starts, since this folder is on its PYTHONPATH.

`pytest -p` would fail wherever a Makefile or tox replaces PYTHONPATH. This file is then merely not loaded.
It runs under the user's Python, so it keeps to what Python 3.7 has.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))


class _OnPytestImport:
    """Names our reporter to pytest only in a process that imports pytest, so that no other passes the name on."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name != "_pytest" or "PYTEST_CURRENT_TEST" in os.environ:
            return
        # The reporter takes the place of the JUnit report, which would displace one that the user asks for.
        options = os.environ.get("PYTEST_ADDOPTS", "")
        os.environ["PYTEST_ADDOPTS"] = options.replace(os.environ["RALPH_CHECK_JUNIT_OPTIONS"], "")
        plugins = [os.environ.get("PYTEST_PLUGINS", ""), "ralph_check_reporter"]
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
        sys.path.append(_HERE)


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


def _load_the_one_that_this_hides() -> None:
    ours = sys.modules.pop("sitecustomize")
    with contextlib.suppress(ImportError):
        importlib.import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _HERE]
    _load_the_one_that_this_hides()
    if "RALPH_CHECK_COPY" in os.environ:
        for _original in os.environ["RALPH_CHECK_ORIGINAL"].split(os.pathsep):
            _import_from_copy(_original, os.environ["RALPH_CHECK_COPY"])
    if "RALPH_CHECK_REPORTS" in os.environ:
        sys.meta_path.insert(0, _OnPytestImport())
