"""One history, played under our hook, under the check with another hook, and under the runner, has one ending."""

import os
import random

import pytest

from tests.support.agents import run
from tests.support.commands import (
    SOUND,
    announce_endings,
    announced,
    arm_unprobed,
    cli,
    cli_json,
    commit_all,
    stop,
    write,
    write_prd,
)
from tests.support.commands import run as execute

pytestmark = pytest.mark.slow

HISTORIES = int(os.environ.get("RALPH_TEST_HISTORIES", "16"))
NEXT = "$(ralph-check story next | head -n 1 | cut -d ' ' -f 1)"
TURNS = {
    "idle": ":",
    "edit": "echo more >> code.txt",
    "commit": "echo more >> code.txt; git commit -qm more code.txt",
    "notes": "echo note >> progress.txt",
    "story": f"ralph-check mark-complete {NEXT}",
    "skip": f"ralph-check skip {NEXT} --reason vague",
}


def under_our_hook(agent, limits):
    arm_unprobed(*limits)
    while True:
        execute("sh", "-c", agent)
        if "decision" not in stop(command="ralph-check-hook"):
            return


def under_the_check(agent, limits):
    arm_unprobed(*limits)
    while True:
        execute("sh", "-c", agent)
        if cli("check").returncode != 1 or "decision" not in stop(command=SOUND, transcript_path="/none"):
            return


def under_the_runner(agent, limits):
    run(agent, "--stuck-threshold", "0", *limits)


def play(project, turns, cap, stall_after):
    """The ending, its iteration and what on_end was told, under each of the three."""
    results = []
    for driver in (under_our_hook, under_the_check, under_the_runner):
        root = project.parent / driver.__name__ / "project"
        root.mkdir(parents=True)
        os.chdir(root)
        write_prd()
        write("code.txt", "")
        announce_endings("verify = 'true'")
        commit_all()
        for number, turn in enumerate(turns, 1):
            write(f"../turn-{number}", TURNS[turn])
        agent = "echo >> ../turns; . ../turn-$(($(wc -l < ../turns)))"
        driver(agent, ["--max-iterations", str(cap), "--stall-after", str(stall_after)])
        status = cli_json("status")
        results.append({"ending": status["ending"], "iteration": status["iteration"], "announced": announced()})
    return results


@pytest.mark.parametrize(
    ("turns", "ending"),
    [
        (["idle", "idle", "idle"], "stop_stalled"),
        (["edit", "edit", "idle"], "max_iterations"),
        (["idle", "story", "story"], "complete"),
        (["story", "idle", "skip"], "stop_blocked"),
    ],
)
def test_what_happens_at_the_cap(project, turns, ending):
    assert play(project, turns, cap=3, stall_after=3) == [{"ending": ending, "iteration": 3, "announced": [ending]}] * 3


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_any_history_has_one_ending(project, seed):
    chance = random.Random(seed)
    turns = chance.choices(list(TURNS), weights=[4, 2, 1, 2, 3, 1], k=chance.randint(2, 7))
    hook, check, runner = play(project, turns, cap=len(turns), stall_after=chance.choice([0, 2, 3]))
    assert hook["announced"] == [hook["ending"]]
    assert check == hook, turns
    assert runner == hook, turns
