"""Random repositories, agents and kills. Whatever happens, the user's work is as it was, and `complete` is true."""

import os
import random
import time
from pathlib import Path

import pytest

from tests.support.agents import start
from tests.support.commands import cli_json, git, marks, processes_with, wait_until
from tests.support.outside import MODEL_RUNS
from tests.support.random_runs import SECRET, STORIES, Agent, User

FIRST_SEED = int(os.environ.get("RALPH_TEST_MODEL_SEED", "0"))
MODES = (["--auto-commit"], ["--parallel", "2"], [], ["--parallel", "3"], ["--auto-commit"])


def kill_at_random(chance, agent, arguments):
    calls = agent.calls()
    with start(*arguments) as runner:
        wait_until(lambda: agent.calls() > calls or runner.poll() is not None)
        time.sleep(chance.uniform(0, 0.5))
        runner.kill() if chance.random() < 0.8 else runner.terminate()
    # A process has no command line while it starts a program, so one look can miss it.
    for _ in range(2):
        wait_until(lambda: not processes_with(str(agent.folder)))
        time.sleep(0.02)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + MODEL_RUNS))
def test_the_users_work_is_untouched_and_complete_is_true(project, monkeypatch, seed):
    chance, mode = random.Random(seed), MODES[seed % len(MODES)]
    user = User(chance, project)
    monkeypatch.chdir(user.root)
    agent = Agent(chance, user, in_worktrees=bool(mode))
    arguments = ["run", "-i", "0", "-a", agent.command, "--verify-command", agent.verify, "--keep-going", *mode]
    arguments += ["--stuck-threshold", "3" if agent.doomed else "9"]
    kills = chance.choice([0, 1, 3])
    with user.at_the_keyboard():
        for _ in range(kills):
            kill_at_random(chance, agent, arguments)
            user.write_between_launches()
            arguments = ["resume"]
        if cli_json("status")["verdict"] not in ("complete", "stop_blocked"):
            cli_json(*arguments)
    status = cli_json("status")
    print(agent.history(), status["action"], *(each["issues"] for each in status["iterations"]), sep="\n")

    assert user.losses(agent.has_altered()) == []
    commits = git("rev-list", "--branches", "--not", *user.commits).split()
    assert not [each for each in commits if f"+{SECRET}" in git("show", "--format=", each)]
    assert status["ending"] == ("stop_blocked" if agent.doomed else "complete")
    if mode or user.branch != "main":
        assert git("branch", "--show-current") == user.branch

    def landed(name):
        return git("show", f"{user.branch}:./{name}") if mode else Path(name).read_text().strip()

    done = [story for story, is_marked in zip(STORIES, marks(), strict=True) if is_marked]
    # What a killed call wrote in the checkout may be the user's, so it stays, and can sink the other stories.
    assert (kills and agent.doomed and not mode) or set(done) == set(STORIES) - {agent.doomed}
    for story in done:
        assert landed(f"{story}.txt") == "built"
        assert story not in agent.sharing or story in landed("shared.txt").split()
