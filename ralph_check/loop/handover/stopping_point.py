"""Noting how an agent has left a project, so that later changes are known to be the owner's."""

import contextlib

from ralph_check.ledger.records import Run
from ralph_check.ledger.saved_trees import trees_of
from ralph_check.ledger.store import Ledger
from ralph_check.loop.assessment import read_marks, with_agents_edits
from ralph_check.model.evidence import EvidenceLog
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project


def as_agent_left_it(project: Project, ledger: Ledger, run: Run) -> EvidenceLog:
    """A run's log, with the project and the plan as they stand."""
    log = run.evidence or EvidenceLog()
    if run.terms.commits:
        # Its agent was never in the checkout.
        return log
    log = with_agents_edits(run, read_marks(project, ledger, run)._replace(log=log))._replace(left_at="")
    with contextlib.suppress(RalphError, OSError):
        return log._replace(left_at=trees_of(project.root).save())
    return log
