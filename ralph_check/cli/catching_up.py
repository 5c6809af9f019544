"""Opening the lifecycle for a command, which is when a run that has died in silence is found."""

import contextlib
from collections.abc import Iterator

from ralph_check.loop.foreign_runs import latest_status
from ralph_check.loop.lifecycle import Lifecycle, open_lifecycle
from ralph_check.loop.status import Status
from ralph_check.reports.terminal import Terminal
from ralph_check.system.project import Project


@contextlib.contextmanager
def caught_up(project: Project) -> Iterator[Lifecycle]:
    """The lifecycle, with whatever has happened on record. Its warnings go to stderr, which leaves JSON whole."""
    with open_lifecycle(project) as lifecycle:
        Terminal(to_stderr=True).say("\n".join(f"warning: {warning}" for warning in lifecycle.warnings))
        yield lifecycle


def caught_up_status(project: Project) -> Status | None:
    """The latest run; None if nothing has run."""
    with caught_up(project) as lifecycle:
        return latest_status(project, lifecycle.ledger)
