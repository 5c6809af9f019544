import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.ledger.records import Iteration
from ralph_check.loop.decide import Fault, Limits, Measurement, Usage, decide
from ralph_check.model.conclusion import Cause, Conclusion, Remedy, reason_text
from ralph_check.vocabulary import AgentFault, Ending, Verdict

WORK = Conclusion(Verdict.WORK, Cause.STORY_READY, subject="US-1")
BROKEN = Conclusion(Verdict.COULD_NOT_RUN, Cause.PLAN_UNREADABLE)


def entries(trees, verdict=Verdict.WORK, **fields):
    return [Iteration("run", n, 0, verdict, tree=tree, **fields) for n, tree in enumerate(trees, 1)]


def ending(measurement, history=(), **limits):
    conclusion = decide(measurement, history, Limits(**limits))
    return conclusion and conclusion.ending


def test_the_order_is_plan_fault_stuck_stall_budgets_cap():
    everything = Measurement(
        iteration=3,
        work=Conclusion(Ending.COMPLETE, Cause.STORIES_DONE),
        fault=Fault(AgentFault.LOGIN),
        story="US-1",
        story_failures=3,
        usage=Usage(tokens=1, cost=1, seconds=1, context_used=1),
        left=Cause.STATE_GONE,
    )
    limits = dict.fromkeys(
        ["stuck_after", "stall_after", "max_tokens", "max_cost", "max_time", "context_size", "max_iterations"], 1
    )
    limits["stall_after"] = 3
    history = entries("aaa")
    order = [ending(everything, history, **limits), ending(everything._replace(work=WORK), history, **limits)]
    rest = everything._replace(work=WORK, fault=None)
    for name in list(limits):
        order.append(ending(rest, history, **limits))
        del limits[name]
    order += [ending(rest, history), ending(rest._replace(left=None), history)]
    assert order == [
        "complete",
        "stop_error",
        "stop_stuck",
        "stop_stalled",
        "max_tokens",
        "max_cost",
        "max_time",
        "context_full",
        "max_iterations",
        "abandoned",
        None,
    ]


@pytest.mark.parametrize(
    ("history", "stalls"),
    [
        (entries("abbb"), True),
        (entries("aaa", closing=False), True),
        (entries("aa"), False),
        (entries("aab"), False),
        (entries("aba"), False),
        (entries("aaa", waiting=True), False),
        (entries("aa") + entries("a", closing=False), False),
    ],
)
def test_a_stall_is_three_readings_of_one_kind_that_are_alike(history, stalls):
    assert (ending(Measurement(4, work=WORK), history, stall_after=3) is Ending.STOP_STALLED) is stalls


@pytest.mark.parametrize(
    ("failures", "closing", "cap", "expected"),
    [
        (2, False, 0, None),
        (3, False, 0, "stop_error"),
        (3, True, 0, None),
        (4, True, 0, "stop_error"),
        (1, True, 1, "stop_error"),
        (1, False, 1, None),
    ],
)
def test_a_check_that_cannot_run_is_counted_alike_in_the_ledger_and_outside_it(failures, closing, cap, expected):
    measurement = Measurement(failures, closing, BROKEN)
    history = entries("a" * failures, Verdict.COULD_NOT_RUN, closing=closing)
    assert ending(measurement, history, max_iterations=cap, stall_after=2) == expected
    assert ending(measurement._replace(failed_checks=failures), max_iterations=cap) == expected


@pytest.mark.parametrize("kind", [AgentFault.TIMEOUT, AgentFault.ERROR])
def test_a_fault_that_may_pass_ends_nothing(kind):
    assert ending(Measurement(1, work=WORK, fault=Fault(kind))) is None


@given(st.text("ab", max_size=12), st.sampled_from(Verdict), st.sampled_from([0, 2, 3, 6]), st.integers(0, 12))
def test_only_the_history_that_the_limits_ask_for_decides(trees, verdict, stall_after, cap):
    history, limits = entries(trees, verdict), Limits(max_iterations=cap, stall_after=stall_after)
    measurement = Measurement(len(trees), work=WORK)
    whole, recent = (decide(measurement, each, limits) for each in (history, history[-limits.history_needed :]))
    assert (whole and whole.ending) == (recent and recent.ending)


@pytest.mark.parametrize("cause", Cause)
def test_every_cause_has_words(cause):
    conclusion = Conclusion(Ending.ABANDONED, cause, detail="detail", iterations=(1, 2), limit=1)
    assert reason_text(conclusion).strip()


@pytest.mark.parametrize("remedy", Remedy)
def test_every_remedy_follows_its_cause(remedy):
    assert re.fullmatch(r"why; \w.+", reason_text(Conclusion(Ending.STOP_ERROR, Cause.ERROR, remedy, detail="why")))
