"""The agent is told what to do, first, and loses no iteration over a test that it was meant to change."""

import pytest

from ralph_check.loop.turn import declares_changed_tests
from ralph_check.model.conclusion import Cause, Conclusion, action_text
from ralph_check.vocabulary import Ending, LoopHook
from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, mark
from tests.support.library import (
    UNDER_REVIEW,
    WEAKENED,
    agent,
    hook_stop,
    library,
    outcome,
    prompt_of_call,
    under_hook,
    under_runner,
    write_all,
)

DECLARED = "Done.\n**Changed on purpose:** doubles are now positive."


def test_a_long_explanation_never_cuts_off_the_step_that_follows_it():
    conclusion = Conclusion(Ending.COMPLETE, Cause.STORIES_DONE)
    assert action_text(conclusion, LoopHook.OURS, "word " * 400, width=80).endswith("...; give the promise")


@pytest.mark.slow
def test_the_instruction_comes_before_the_reasons():
    library()
    under_runner(WEAKENED)
    assert "What failed last time:\nIt was not accepted; fix what follows; or, if the story" in prompt_of_call(2)


@pytest.mark.slow
def test_a_story_that_is_sent_back_is_charted_as_that_and_not_as_a_stall():
    library()
    under_hook(WEAKENED)
    assert "ralph-check: work: fix what follows; or, if the story is meant" in prompt_of_call(2)
    report = cli("report").stdout
    assert "sent back <.  1" in report
    assert "stalled" not in report


@pytest.mark.slow
@pytest.mark.parametrize("is_a_loop", [False, True])
def test_a_change_that_is_declared_goes_straight_to_a_person(is_a_loop):
    library()
    if is_a_loop:
        arm_unprobed()
        write_all(WEAKENED)
        mark(1)
        commit_all()
        hook_stop(DECLARED)
    else:
        cli("run", "-a", f"{agent(WEAKENED)}; echo '{DECLARED}'")
    status = cli_json("status")
    assert outcome(status) == UNDER_REVIEW
    assert status["iteration"] == 1


def test_an_agent_that_repeats_its_prompt_declares_nothing():
    library()
    assert not declares_changed_tests(cli("prompt").stdout + cli("story", "prompt").stdout)
    assert not declares_changed_tests('with\n"Changed on purpose:" and')
