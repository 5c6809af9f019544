"""Shell agents for the runner, and ways to start it."""

import contextlib
import os
import subprocess
import sys
import threading
from pathlib import Path

from tests.support.commands import cli_json, wait_until

CLAIM = "ralph-check mark-complete $RALPH_CHECK_STORY"
# It marks by editing the file, so that only the runner's own verification stands behind the claim.
# Its scratch file is outside the tree, where one that a kill left would be taken for the story's work.
EDIT = (
    r"""sed "/\"$RALPH_CHECK_STORY\",/,/passes/s/false/true/" "$RALPH_CHECK_PRD" > "$HOME/prd.$$"; """
    'mv "$HOME/prd.$$" "$RALPH_CHECK_PRD"'
)
BUILD = f"echo built > $RALPH_CHECK_STORY.txt; {EDIT}"


def run(agent, *arguments):
    return cli_json("run", "-a", agent, *arguments)


def story_log(document):
    return [(each["story"], each["passed"]) for each in document["iterations"]]


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "ralph_check", *arguments], stdout=subprocess.DEVNULL, start_new_session=True
    )


@contextlib.contextmanager
def live_runner(agent, *arguments):
    """A runner whose agent has made the file `up` beside the project. It is killed afterwards."""
    with start("run", "-a", agent, *arguments) as runner:
        try:
            wait_until(lambda: os.path.exists("../up"))
            yield runner
        finally:
            runner.kill()


def kill_runner_at_work(agent, *arguments):
    with live_runner(agent, *arguments):
        pass


def once(command, story="US-2"):
    """Part of an agent that runs `command` the first time that it is given this story."""
    done = '"$HOME/done-once"'
    return f"if [ $RALPH_CHECK_STORY = {story} ] && [ ! -e {done} ]; then touch {done}; {command}; fi"


def issues(document):
    return "\n".join(issue for each in document["iterations"] for issue in each["issues"])


def worktrees():
    return sorted(Path.home().glob(".local/state/ralph-check/worktrees/*/*/copy/project"))


@contextlib.contextmanager
def meanwhile(action):
    """Part of an agent or a command, which waits while the user does something once, from outside the run."""
    asked, answered, is_over = Path.home() / "asked", Path.home() / "answered", threading.Event()

    def act():
        while not is_over.wait(0.01):
            if asked.exists():
                action()
                answered.touch()
                return

    user = threading.Thread(target=act)
    user.start()
    try:
        yield f"touch {asked}; for _ in $(seq 3000); do [ -e {answered} ] && break; sleep 0.01; done"
    finally:
        is_over.set()
        user.join()
    assert answered.exists()
