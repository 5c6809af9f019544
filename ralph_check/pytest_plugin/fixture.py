"""The fixtures `ralph_replay` and `ralph_shape`, with which a hook's author writes tests."""

import fnmatch
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from ralph_check.hosts.registry import chosen_host
from ralph_check.probe.probe_report import ShapeFinding, worst
from ralph_check.probe.shapes import load_shapes
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.vocabulary import Outcome


class ShapeCase(NamedTuple):
    """The shape that one run of a test is about."""

    name: str
    required: bool
    rule: str
    remedy: str
    host: str


def _chosen_shapes(root: Path, *names: str, required: bool | None = None, host: str | None = None) -> list[ShapeCase]:
    project = Project.around(root)
    chosen = chosen_host(project, host)
    shapes = load_shapes(project, chosen)
    for name in names:
        if not fnmatch.filter((shape.name for shape in shapes), name):
            raise RalphError(f"{chosen.name} has no shape named {name!r}", "see docs/shapes.md for their names")
    return [
        ShapeCase(shape.name, shape.required, shape.rule, shape.remedy, chosen.key)
        for shape in shapes
        if required in (None, shape.required) and any(fnmatch.fnmatchcase(shape.name, name) for name in names or ["*"])
    ]


def parametrise_over_shapes(metafunc: pytest.Metafunc) -> None:
    """Have a test run for each shape that its `ralph_shapes` marker picks, or for all."""
    marker = metafunc.definition.get_closest_marker("ralph_shapes") or pytest.mark.ralph_shapes.mark
    try:
        if stray := marker.kwargs.keys() - {"required", "host"}:
            raise RalphError(f"the marker ralph_shapes has no argument {min(stray)!r}", "use required or host")
        shapes = _chosen_shapes(metafunc.config.rootpath, *marker.args, **marker.kwargs)
    except RalphError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    metafunc.parametrize("ralph_shape", shapes, indirect=True, ids=[shape.name for shape in shapes])


class Replay(NamedTuple):
    """How a hook did on a shape. It is true only if the hook passed."""

    outcome: str
    """`pass`, `fail`, `skip` or `error`."""
    happened: str
    stdout: str
    stderr: str

    @property
    def passed(self) -> bool:
        """Whether the hook passed. A shape that was skipped, or could not be played, has not."""
        return self.outcome == "pass"

    def assert_passed(self) -> None:
        """Fail the test unless the hook passed, or skip it if the shape does not apply."""
        if self.outcome == "skip":
            pytest.skip(self.happened)
        if not self.passed:
            pytest.fail(f"{self.outcome}: {self.happened}", pytrace=False)

    def __bool__(self) -> bool:
        return self.passed


def replayer(root: Path) -> Callable[..., Replay]:
    """The function that the fixture gives. A hook's path is relative to `root`."""

    def replay(hook: str | os.PathLike[str], shape: str | ShapeCase, host: str | None = None) -> Replay:
        name = os.fspath(hook)
        if isinstance(shape, ShapeCase):
            host, shape = host or shape.host, shape.name
        try:
            named = str(root / name) if (root / name).exists() else name
            # A test that names a hook is its author's consent to run it.
            options = ProbeOptions(hooks=(named,), shapes=(shape,), host=host, all_hooks=True)
            report = probe(Project.around(root), options)
        except RalphError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        findings = [result.finding for each in report.hooks for result in each.results]
        found = ShapeFinding(
            Outcome.ERROR,
            "the hook reacts to no known state file; play the shapes command_starts and text_turn to see why",
        )
        if findings:
            found = worst(findings)
        return Replay(found.outcome.value, found.happened, found.stdout, found.stderr)

    return replay
