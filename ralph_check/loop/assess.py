"""Reading a run's work under the terms of its launch. Nothing here is recorded."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.completion.drift import with_plan_drift
from ralph_check.completion.reading import Reading
from ralph_check.completion.traversal import traverse
from ralph_check.conclusion import Cause, Conclusion
from ralph_check.evidence.project_drift import project_drift
from ralph_check.evidence.verify import Verification, run_verify
from ralph_check.ledger.records import Run, Terms
from ralph_check.ledger.store import Ledger
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import launched_plan
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.vocabulary import Ending, ScopeMode, Verdict


class Turn(NamedTuple):
    """What a caller knows of the iteration that is being measured."""

    number: int
    closing: bool = True
    """The iteration is over. The check runs inside one."""
    promised: bool = False
    waiting: bool = False
    deadline: float = math.inf
    """When the verify commands must be over, on the monotonic clock."""
    verification: Sequence[Verification] | None = None
    """Results for the tree as it stands, if the caller has them already."""


def plan_file(project: Project, terms: Terms) -> PlanFile | None:
    """The plan that a run is over; None for a request."""
    return launched_plan(project.root, terms.plan_format, terms.plan_path) if terms.plan_format else None


def _read_plan(project: Project, ledger: Ledger, run: Run) -> Reading:
    scope = run.terms.scope
    try:
        file = plan_file(project, run.terms)
        plan = file.read() if file else None
    except RalphError as error:
        return Reading(Conclusion(Verdict.COULD_NOT_RUN, Cause.PLAN_UNREADABLE, detail=str(error)), scope, counts={})
    if plan is None:
        return Reading(Conclusion(Verdict.WORK, Cause.REQUEST_OPEN), scope, counts={"stories": 0, "stories_done": 0})
    return with_plan_drift(traverse(plan, scope, ledger.skips(run.id)), run.baseline)


def read_marks(project: Project, ledger: Ledger, run: Run) -> Reading:
    """What the plan says now, within the scope fixed at launch. No command is run."""
    reading = _read_plan(project, ledger, run)
    drift = (*reading.drift, *project_drift(project, run.baseline))
    return reading._replace(drift=drift, verify_commands=tuple(run.terms.verify))


def is_due_for_verification(reading: Reading, closing: bool) -> bool:
    """Verify commands run once the marks say complete. A request has no marks, so its check runs them at once."""
    return reading.verdict is Ending.COMPLETE or (reading.scope.mode is ScopeMode.REQUEST and not closing)


def verify_reading(project: Project, terms: Terms, marks: Reading, turn: Turn) -> Reading:
    """A reading of the marks, with a request's promise, and with the verify commands if they are due."""
    reading = marks
    if reading.scope.mode is ScopeMode.REQUEST and turn.promised:
        reading = reading._replace(conclusion=Conclusion(Ending.COMPLETE, Cause.PROMISE_GIVEN))
    if not is_due_for_verification(reading, turn.closing):
        return reading
    if turn.verification is not None:
        return reading.with_verification(turn.verification)
    return reading.with_verification(run_verify(terms.verify, project.root, terms.verify_timeout, turn.deadline))


def assess(project: Project, ledger: Ledger, run: Run, turn: Turn) -> Reading:
    """The marks, and the verify commands if they are due."""
    return verify_reading(project, run.terms, read_marks(project, ledger, run), turn)
