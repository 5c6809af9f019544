"""The `ralph_replay` fixture: the one public Python interface."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from ralph_check.probe.results import Finding, worst
from ralph_check.probe.suite import ProbeOptions, probe
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.vocabulary import Outcome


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

    def __bool__(self) -> bool:
        return self.passed


def replayer(root: Path) -> Callable[..., Replay]:
    """The function that the fixture gives. A hook's path is relative to `root`."""

    def replay(hook: str | os.PathLike[str], shape: str, host: str | None = None) -> Replay:
        name = os.fspath(hook)
        try:
            named = str(root / name) if (root / name).exists() else name
            options = ProbeOptions(hooks=(named,), shapes=(shape,), host=host)
            report = probe(Project.around(root), options)
        except RalphError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        findings = [result.finding for each in report.hooks for result in each.results]
        found = Finding(Outcome.ERROR, "it answers to no known state file; play command_starts and text_turn")
        if findings:
            found = worst(findings)
        return Replay(found.outcome.value, found.happened, found.stdout, found.stderr)

    return replay
