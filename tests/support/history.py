"""A ledger with a long, eventful history."""

import time

from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import Attempt, Iteration, Terms, new_run
from ralph_check.ledger.store import open_ledger
from ralph_check.ledger.writer import LedgerWriter
from ralph_check.loop.handover.takeover import first_baseline
from ralph_check.model.conclusion import Cause, Conclusion
from ralph_check.plans.model import Scope
from ralph_check.plans.prd.reader import read_prd
from ralph_check.system.project import Project
from ralph_check.vocabulary import Ending, RunKind, ScopeMode, Verdict


def _iteration(run, number, total):
    done, before = (min(9, 11 * each // total) for each in (number, number - 1))
    return Iteration(
        run.id,
        number,
        time.time(),
        Verdict.WORK,
        counts={"stories": 12, "stories_done": done},
        commit="abc1234",
        tree=str(min(number, total - 2)),
        refused=number % 7 == 0,
        verified=done > before,
        attempt=Attempt(passed=done > before, story=f"US-{before + 1}", cost=0.2 + number % 4 / 10),
    )


def write_history(root, iterations, reason="no count, commit or file changed"):
    """Two launches over the PRD at `root`, which get through three quarters of twelve stories and stall."""
    scope = Scope(ScopeMode.PRD)
    terms = Terms(scope, "prd", "prd.json")
    baseline = first_baseline(Project.at(root), terms, read_prd(root / "prd.json"))
    first = new_run(RunKind.RUNNER, terms)._replace(baseline=baseline)
    second = new_run(RunKind.RUNNER, terms)._replace(
        baseline=baseline, predecessor=first.id, checkpoint=Checkpoint(tokens=1_250_000, cost=9.5)
    )
    with open_ledger(root, create=True) as ledger, (writer := LedgerWriter(ledger)).transaction():
        writer.add(first)
        writer.end(first.id, Conclusion(Ending.ABANDONED, Cause.RESUMED, recorded_as="it was resumed"))
        writer.add(second)
        for number in range(1, iterations + 1):
            run = first if number <= iterations // 2 else second
            writer.add_iteration(_iteration(run, number, iterations), replace=True)
        writer.end(second.id, Conclusion(Ending.STOP_STALLED, Cause.STALLED_AT_STOPS, recorded_as=reason))
