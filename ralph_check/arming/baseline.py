"""The baseline of a loop that is about to be armed, and what the person should know of it."""

import time
from collections.abc import Callable, Iterable

from ralph_check.completion.drift import accepting, removed_work
from ralph_check.ledger.records import Run
from ralph_check.ledger.store import open_ledger
from ralph_check.loop.baseline import earlier_removals, launch_evidence, resumed_evidence, take_baseline
from ralph_check.loop.judging import verifier_for
from ralph_check.plans.model import Plan
from ralph_check.preflight.notes import Note, Topic
from ralph_check.system.project import Project
from ralph_check.vocabulary import Level


def _is_same_work(run: Run, earlier: Run) -> bool:
    return (run.terms.plan_path, run.terms.request) == (earlier.terms.plan_path, earlier.terms.request)


def with_baseline(
    project: Project,
    run: Run,
    plan: Plan | None,
    resumed: Run | None,
    accepts_drift: bool,
    seconds: float,
    tell: Callable[[Iterable[Note]], None],
) -> Run:
    """The run with its baseline. Unless it carries on the run `resumed`, its commands run, for `seconds` at most."""
    scope = run.terms.scope
    run = run._replace(baseline=take_baseline(project, plan, scope))
    with open_ledger(project.root) as ledger:
        if plan and accepts_drift:
            removed = removed_work(earlier_removals(project, ledger, plan, scope), plan, scope)
            tell(Note(Topic.BASELINE, Level.WARN, f"arming accepts that {text}") for text, _ in removed)
        if resumed and not accepts_drift:
            run = run._replace(baseline=resumed.baseline)
        elif resumed and plan and _is_same_work(run, resumed):
            run = run._replace(baseline=run.baseline._replace(stories=accepting(resumed.baseline, plan, scope).stories))
        if resumed and _is_same_work(run, resumed):
            return run._replace(evidence=resumed_evidence(project, run.terms, resumed, plan))
        if run.terms.verify:
            tell([Note(Topic.BASELINE, Level.OK, "the verify commands are run once, to see what fails already")])
        verifier = verifier_for(project, run.terms)._replace(deadline=time.monotonic() + seconds)
        log, warnings = launch_evidence(project, ledger, run, plan, verifier)
    if log.is_green:
        tell([Note(Topic.BASELINE, Level.OK, "they pass")])
    tell(Note(Topic.BASELINE, Level.WARN, text) for text in warnings)
    return run._replace(evidence=log)
