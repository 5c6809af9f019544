"""Choosing a run's ending. It is pure, and the hook, the check and the runner all come here."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_check.ledger.records import Iteration, Terms
from ralph_check.model.conclusion import Cause, Conclusion, Remedy
from ralph_check.vocabulary import AgentFault, Ending, Verdict

# The check gives up the third time in a row that it cannot run. The hook tells the agent three times, and gives
# up if the turn after that has not mended it.
_FAILED_CHECKS = 3
_FAILED_STOPS = 4
_FULL_CONTEXT = 0.75

FATAL_FAULTS = {
    AgentFault.MISSING: Remedy.INSTALL_AGENT,
    AgentFault.LOGIN: Remedy.LOG_IN,
    AgentFault.RATE_LIMIT: Remedy.WAIT_FOR_RATE_LIMIT,
    AgentFault.OUTAGE: Remedy.WAIT_FOR_PROVIDER,
    AgentFault.BILLING: Remedy.ADD_CREDIT,
    AgentFault.COMMAND_LINE: Remedy.CORRECT_AGENT,
    AgentFault.DENIED: Remedy.GRANT_PERMISSION,
}
"""The faults that another iteration would only repeat, each with its remedy."""


class Fault(NamedTuple):
    """How the runner's agent failed. `denied` names the tools, if it was refused any."""

    kind: AgentFault
    message: str = ""
    denied: tuple[str, ...] = ()


class Usage(NamedTuple):
    """What a run has spent so far, and how full the agent's context was in its last request."""

    tokens: int = 0
    cost: float = 0
    seconds: float = 0
    context_used: int = 0
    context_size: int = 0


class Measurement(NamedTuple):
    """All that is known of a run at one moment. A caller leaves out what it cannot know."""

    iteration: int
    closing: bool = True
    """The iteration is over. The check runs inside one."""
    work: Conclusion | None = None
    """What the plan and the verify commands say."""
    failed_checks: int = 0
    """How many checks in a row could not run, where the ledger could not be used to count them."""
    error: str = ""
    """A failure of our own, after which the run cannot go on."""
    fault: Fault | None = None
    story: str = ""
    story_failures: int = 0
    usage: Usage = Usage()
    left: Cause | None = None
    """Why nothing is left to carry the run on, if that is so."""


class Limits(NamedTuple):
    """What a run is held to. 0 is no limit."""

    max_iterations: int = 0
    stall_after: int = 0
    stuck_after: int = 0
    max_tokens: int = 0
    max_cost: float = 0
    max_time: float = 0
    context_size: int = 0
    """In place of the size that the agent reports."""

    @classmethod
    def of(cls, terms: Terms) -> "Limits":
        """The limits that a run was launched with."""
        limits = cls(max_iterations=terms.max_iterations, stall_after=terms.stall_after)
        if terms.runner is None:
            return limits
        options = terms.runner
        return limits._replace(
            stuck_after=0 if options.keep_going else options.stuck_threshold,
            max_tokens=options.max_tokens,
            max_cost=options.max_cost,
            max_time=options.max_time,
            context_size=options.context_size,
        )

    @property
    def history_needed(self) -> int:
        """How many of the last iterations `decide` looks at."""
        return max(self.stall_after, _FAILED_STOPS)


def _reached(amount: float, limit: float) -> bool:
    return 0 < limit <= amount


def _is_at_cap(measurement: Measurement, limits: Limits) -> bool:
    return measurement.closing and _reached(measurement.iteration, limits.max_iterations)


def are_alike(entries: Sequence[Iteration]) -> bool:
    """Whether these entries show no progress from the first to the last.

    One iteration's end and the next one's start are alike by nature, so they must also be of one kind.
    """
    if any(each.waiting or each.verdict is Verdict.COULD_NOT_RUN for each in entries):
        return False
    readings = [(each.progress, each.closing) for each in entries]
    return all(reading == readings[0] for reading in readings)


def _plan_ending(measurement: Measurement) -> Conclusion | None:
    if measurement.work and measurement.work.ending:
        return measurement.work
    return None


def _fault(measurement: Measurement) -> Conclusion | None:
    if measurement.error:
        return Conclusion(Ending.STOP_ERROR, Cause.ERROR, detail=measurement.error)
    fault = measurement.fault
    if fault is None or fault.kind not in FATAL_FAULTS:
        return None
    cause = Cause.PERMISSION_DENIED if fault.kind is AgentFault.DENIED else Cause.AGENT_FAILED
    return Conclusion(Ending.STOP_ERROR, cause, FATAL_FAULTS[fault.kind], detail=fault.message, names=fault.denied)


def _failures_in_a_row(history: Sequence[Iteration]) -> int:
    count = 0
    for entry in reversed(history):
        if entry.verdict is not Verdict.COULD_NOT_RUN or entry.closing != history[-1].closing:
            break
        count += 1
    return count


def _failing_check(measurement: Measurement, history: Sequence[Iteration], limits: Limits) -> Conclusion | None:
    failures = measurement.failed_checks or _failures_in_a_row(history)
    if not failures:
        return None
    most = _FAILED_STOPS if measurement.closing else _FAILED_CHECKS
    # At the cap, no iteration is left in which to mend it.
    if failures >= most or _is_at_cap(measurement, limits):
        return Conclusion(Ending.STOP_ERROR, Cause.CHECK_FAILING, amount=failures, pending=measurement.work)
    return None


def _stuck(measurement: Measurement, limits: Limits) -> Conclusion | None:
    story, failures = measurement.story, measurement.story_failures
    if story and _reached(failures, limits.stuck_after):
        return Conclusion(Ending.STOP_STUCK, Cause.STUCK, Remedy.MEND_OR_SKIP_STORY, subject=story, amount=failures)
    return None


def _stall(history: Sequence[Iteration], limits: Limits) -> Conclusion | None:
    if not _reached(len(history), limits.stall_after):
        return None
    window = history[-limits.stall_after :]
    if not are_alike(window):
        return None
    cause = Cause.STALLED_AT_STOPS if window[0].closing else Cause.STALLED_AT_CHECKS
    return Conclusion(Ending.STOP_STALLED, cause, iterations=tuple(each.number for each in window))


def _budget(usage: Usage, limits: Limits) -> Conclusion | None:
    budgets = (
        (usage.tokens, limits.max_tokens, Ending.MAX_TOKENS, Cause.TOKENS_SPENT, Remedy.RAISE_TOKENS),
        (usage.cost, limits.max_cost, Ending.MAX_COST, Cause.MONEY_SPENT, Remedy.RAISE_COST),
        (usage.seconds, limits.max_time, Ending.MAX_TIME, Cause.TIME_SPENT, Remedy.RAISE_TIME),
    )
    for spent, limit, ending, cause, remedy in budgets:
        if _reached(spent, limit):
            return Conclusion(ending, cause, remedy, amount=spent, limit=limit)
    size = limits.context_size or usage.context_size
    if size and usage.context_used > _FULL_CONTEXT * size:
        return Conclusion(
            Ending.CONTEXT_FULL, Cause.CONTEXT_FILLED, Remedy.SPLIT_STORY, amount=usage.context_used, limit=size
        )
    return None


def _cap(measurement: Measurement, limits: Limits) -> Conclusion | None:
    if not _is_at_cap(measurement, limits):
        return None
    return Conclusion(
        Ending.MAX_ITERATIONS,
        Cause.CAP_REACHED,
        Remedy.RAISE_ITERATIONS,
        limit=limits.max_iterations,
        pending=measurement.work,
    )


def _abandoned(measurement: Measurement) -> Conclusion | None:
    return Conclusion(Ending.ABANDONED, measurement.left) if measurement.left else None


def decide(measurement: Measurement, history: Sequence[Iteration], limits: Limits) -> Conclusion | None:
    """The run's ending, or None if it goes on. The first rule that applies decides.

    `history` holds the run's last iterations, oldest first, with the one that has just been measured at the end.
    """
    return (
        _plan_ending(measurement)
        or _fault(measurement)
        or _failing_check(measurement, history, limits)
        or _stuck(measurement, limits)
        or _stall(history, limits)
        or _budget(measurement.usage, limits)
        or _cap(measurement, limits)
        or _abandoned(measurement)
    )
