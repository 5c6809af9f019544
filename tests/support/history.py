"""A ledger with a long, eventful history."""

import time

from ralph_check.ledger.records import RUNNER, Iteration, Terms
from ralph_check.ledger.store import new_run, open_ledger
from ralph_check.loop.baseline import take_baseline
from ralph_check.plans.model import Scope
from ralph_check.plans.prd.reader import read_prd
from ralph_check.system.project import Project
from ralph_check.vocabulary import ScopeMode


def write_history(root, iterations, reason="3 iterations in a row changed no count, commit or file"):
    """Two launches over the PRD at `root`, which get through three quarters of twelve stories and stall."""
    scope = Scope(ScopeMode.PRD)
    terms, baseline = (
        Terms(scope._asdict(), "prd", "prd.json"),
        take_baseline(Project.at(root), read_prd(root / "prd.json"), scope),
    )
    first = new_run(RUNNER, "", terms, baseline)
    second = new_run(RUNNER, "", terms, baseline)._replace(
        predecessor=first.id, checkpoint={"tokens": 1_250_000, "cost": 9.5}
    )
    with open_ledger(root, create=True) as ledger, ledger.transaction():
        ledger.add(first)
        ledger.add(second)
        for n in range(1, iterations + 1):
            done, before = (min(9, 11 * each // iterations) for each in (n, n - 1))
            details = {
                "story": f"US-{before + 1}",
                "passed": done > before,
                "verified": done > before,
                "refused": n % 7 == 0,
                "cost": 0.2 + n % 4 / 10,
            }
            run, tree = first if n <= iterations // 2 else second, str(min(n, iterations - 2))
            ledger.record(
                Iteration(
                    run.id,
                    n,
                    time.time(),
                    "work",
                    {"stories": 12, "stories_done": done},
                    "abc1234",
                    tree,
                    True,
                    details,
                ),
                True,
            )
        ledger.end(second.id, "stop_stalled", reason)
