"""The step function: go on, or end and why. The check, the hook and the runner all decide here."""

import math
import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ralph_check.completion.drift import with_plan_drift
from ralph_check.completion.reading import MARKS_ONLY, Reading, with_verification
from ralph_check.completion.traversal import traverse
from ralph_check.evidence.fingerprint import fingerprint
from ralph_check.evidence.project_drift import project_drift
from ralph_check.evidence.verify import Verification, run_verify
from ralph_check.ledger.records import Iteration, Run, Terms
from ralph_check.ledger.store import Ledger
from ralph_check.plans.format import PlanFile
from ralph_check.plans.locate import launched_plan
from ralph_check.plans.model import Scope
from ralph_check.system.errors import RalphError
from ralph_check.system.process import run_process, shell
from ralph_check.system.project import Project
from ralph_check.system.text import counted, last_lines
from ralph_check.vocabulary import ScopeMode

FAILED_CHECKS = 3
ON_END_SECONDS = 30.0
_MOST_DRIFT_KEPT = 20


class Turn(NamedTuple):
    """What the caller knows about the iteration that is being stepped."""

    number: int
    closing: bool = False
    """The iteration is over. The check, which runs inside one, leaves this false."""
    cap: int = 0
    promised: bool = False
    waiting: bool = False
    deadline: float = math.inf
    verification: Sequence[Verification] | None = None
    """Results for the tree as it stands, if the caller has them already."""
    details: dict[str, Any] | None = None
    checkpoint: dict[str, Any] | None = None
    """The runner's own record, saved in one transaction with the iteration."""
    limit: tuple[str, str] | None = None
    """An ending of the caller's own and its reason, which applies unless the plan ends the run first."""


class Step(NamedTuple):
    reading: Reading
    ending: str | None
    reason: str
    refused: bool = False
    complaint: str = ""
    """What went wrong with the `on_end` command."""


def plan_file(project: Project, terms: Terms) -> PlanFile:
    return launched_plan(project.root, terms.plan_kind, terms.plan_path)


def read_marks(project: Project, ledger: Ledger, run: Run) -> Reading:
    """What the plan says now, within the scope fixed at launch. Nothing is run or recorded."""
    scope = scope_of(run.terms)
    if scope.mode == "request":
        reading = Reading(
            "work", "carry on, and give the promise once the request is met", scope, {"stories": 0, "stories_done": 0}
        )
    else:
        try:
            plan = plan_file(project, run.terms).read()
        except RalphError as error:
            reading = Reading("could_not_run", f"mend the plan: {error}", scope, {})
        else:
            reading = with_plan_drift(traverse(plan, scope, ledger.skips(run.id)), run.baseline)
    drift = (*reading.drift, *project_drift(project, run.baseline))
    return reading._replace(drift=drift, verify_commands=tuple(run.terms.verify))


def assess(project: Project, ledger: Ledger, run: Run, turn: Turn) -> Reading:
    """The marks, and once they say complete, the verify commands."""
    reading, terms = read_marks(project, ledger, run), run.terms
    is_request = reading.scope.mode == "request"
    if is_request and turn.promised:
        claim = MARKS_ONLY if terms.verify else "it is marked, not verified, since no verify command is set"
        reading = reading._replace(verdict="complete", action=f"the request is said to be met; {claim}")
    # A request has no marks, so its check runs the verify commands at once.
    if reading.verdict != "complete" and (turn.closing or not is_request):
        return reading
    results = turn.verification
    if results is None:
        results = run_verify(terms.verify, project.root, terms.verify_timeout, turn.deadline)
    return with_verification(reading, results)


def is_stalled(entries: Sequence[Iteration], stall_after: int) -> bool:
    """Whether the last entries are alike in counts, commit and tree.

    One iteration's end and the next one's start are alike by nature, so they must also be of one kind.
    """
    window = entries[-stall_after:] if stall_after else []
    return len(window) == stall_after > 0 and all(
        (each.counts, each.commit, each.tree, each.closing)
        == (window[0].counts, window[0].commit, window[0].tree, window[0].closing)
        and not each.details.get("waiting")
        and each.verdict != "could_not_run"
        for each in window
    )


def _ending(reading: Reading, entries: Sequence[Iteration], terms: Terms, turn: Turn) -> tuple[str, str] | None:
    if reading.is_ending:
        return reading.verdict, reading.action
    if turn.limit:
        return turn.limit
    # The check stops the third time running. A failure found at an iteration's end is fed back three times.
    failures = FAILED_CHECKS + turn.closing
    if [(each.verdict, each.closing) for each in entries[-failures:]] == [("could_not_run", turn.closing)] * failures:
        return "stop_error", f"stop; the check could not run {failures} times running: {reading.action}"
    if is_stalled(entries, terms.stall_after):
        return (
            "stop_stalled",
            f"stop; {counted(terms.stall_after, 'iteration')} in a row changed no count, commit or file",
        )
    if turn.closing and 0 < turn.cap <= turn.number:
        return (
            "max_iterations",
            f"the cap of {counted(turn.cap, 'iteration')} was reached; next was to {reading.action}",
        )
    return None


def step(project: Project, ledger: Ledger, run: Run, turn: Turn) -> Step:
    """Measure an iteration, record it, and end the run if it is over."""
    # Before the verify commands, so that the first reading of an iteration is not of their output.
    commit, tree = fingerprint(project.root, (run.terms.runner or {}).get("progress", project.settings.progress))
    reading = assess(project, ledger, run, turn)
    refused = turn.promised and reading.verdict != "complete"
    details = {"refused": refused, "waiting": turn.waiting, "verified": reading.verified}
    entry = Iteration(
        run.id,
        turn.number,
        time.time(),
        reading.verdict,
        reading.counts,
        commit,
        tree,
        turn.closing,
        {**details, "drift": reading.drift[:_MOST_DRIFT_KEPT], **(turn.details or {})},
    )
    with ledger.transaction():
        ledger.record(entry, replace=turn.closing or reading.is_ending)
        if turn.checkpoint is not None:
            ledger.set_checkpoint(run.id, turn.checkpoint)
        entries = ledger.recent(run.id, max(run.terms.stall_after, FAILED_CHECKS + 1))
        # A later check in the same iteration may find that things have moved on.
        decided = _ending(reading, [*entries[:-1], entry], run.terms, turn)
        is_news = decided is not None and ledger.end(run.id, *decided)
    if decided is None:
        return Step(reading, None, reading.action, refused)
    complaint = run_on_end(project, run.terms.on_end, *decided, turn.deadline) if is_news else ""
    return Step(reading, *decided, refused, complaint)


def step_or_repeat(project: Project, ledger: Ledger, run: Run, turn: Turn) -> Step:
    """Step a run, or repeat its ending. A `complete` that has stopped being true is withdrawn."""
    if not run.ending:
        return step(project, ledger, run, turn)
    # The verify commands run again only at the stop, which is the last chance to refuse.
    confirming = turn.closing and run.ending == "complete"
    reading = (
        assess(project, ledger, run, turn._replace(promised=True)) if confirming else read_marks(project, ledger, run)
    )
    if run.ending != "complete" or reading.verdict == "complete":
        return Step(reading, run.ending, run.reason)
    ledger.reopen(run.id)
    return step(project, ledger, run, turn._replace(verification=reading.verification or None))


def end_run(project: Project, ledger: Ledger, run: Run, ending: str, reason: str) -> str:
    """End a run between steps. Returns a complaint if the user's `on_end` command failed."""
    return run_on_end(project, run.terms.on_end, ending, reason) if ledger.end(run.id, ending, reason) else ""


def run_on_end(project: Project, command: str | None, ending: str, reason: str, deadline: float = math.inf) -> str:
    if not command:
        return ""
    # The reason holds text from the plan, so it travels in a variable and never in the command.
    variables = {"RALPH_CHECK_ENDING": ending, "RALPH_CHECK_REASON": last_lines(reason, 20, 2000)}
    allowed = max(1, min(ON_END_SECONDS, deadline - time.monotonic()))
    done = run_process(shell(command), project.root, allowed, env=os.environ | variables, merge_output=True)
    how = "timed out" if done.timed_out else f"exited {done.exit_code}"
    return f"the on_end command {how}: {last_lines(done.stdout, 2, 200)}" if done.exit_code else ""


def scope_of(terms: Terms) -> Scope:
    return Scope(**terms.scope | {"mode": ScopeMode(terms.scope["mode"])})
