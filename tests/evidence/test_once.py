"""A tree is judged once."""

import json
import os
from pathlib import Path

import pytest

from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, mark, stop_settings, write
from tests.support.library import (
    HONEST,
    PYTEST,
    TESTED,
    UNDER_REVIEW,
    WEAKENED,
    hook_stop,
    library,
    outcome,
    under_runner,
    write_all,
)
from tests.support.scripts import write_project

pytestmark = pytest.mark.slow

COUNTED = "import os\ndef test_counted():\n    open(os.environ['COUNTER'], 'a').write('x')\n"


@pytest.fixture
def runs(project, monkeypatch):
    """How often something has added to the counter. It lies where no workspace covers it."""
    counter = write(project.parent / "counter", "")
    monkeypatch.setenv("COUNTER", str(counter))
    return lambda: len(counter.read_text())


@pytest.mark.parametrize(("stories", "expected"), [(2, 1), (1, 2)], ids=["a story", "the last story"])
@pytest.mark.parametrize("work", [HONEST, WEAKENED], ids=["honest", "sent back"])
def test_a_test_that_a_story_has_nothing_to_do_with_runs_once_and_once_more_for_the_finish(
    runs, work, stories, expected
):
    library({"tests/test_counted.py": COUNTED}, stories=stories)
    arm_unprobed()
    at_launch = runs()
    write_all(work)
    for _ in range(1 if work is HONEST else 2):
        assert cli("mark-complete", "US-1").returncode == 0
        commit_all()
        hook_stop()
    assert outcome(cli_json("status"))[1:] == (("tested", []) if work is HONEST else ("passing", ["earlier_test"]))
    assert runs() - at_launch == expected


@pytest.mark.parametrize(("work", "expected"), [(HONEST, TESTED), (WEAKENED, UNDER_REVIEW)])
def test_only_the_tests_in_question_are_tried_though_the_command_sets_its_own_path(runs, work, expected):
    library({"tests/test_counted.py": COUNTED}, verify=f"PYTHONPATH=. {PYTEST}")
    assert outcome(under_runner(work)) == expected
    assert runs() == 2, "at launch, and for the story"


@pytest.mark.parametrize("file", ["lib.sh", "settings.local", "node_modules/left-pad/index.js"])
def test_a_result_is_not_reused_once_a_file_has_changed_ignored_or_not(file):
    write(".gitignore", "*.local\nnode_modules/\n")
    write("tests/sound_test.sh", f"! grep -q broken {file}\n")
    write_project()
    write(file, Path(file).read_text() if os.path.exists(file) else "")
    arm_unprobed()
    assert cli("mark-complete", "US-1").returncode == 0
    write(file, f"{Path(file).read_text()}# broken\n")
    assert "make the verify command pass" in hook_stop()["reason"]


def test_a_result_that_the_agent_got_under_variables_of_its_own_is_not_reused():
    write_project()
    arm_unprobed()
    write("tests/new_test.sh", 'test -n "$LENIENT"\n')
    assert cli("mark-complete", "US-1", env={"LENIENT": "1"}).returncode == 0
    assert "make the verify command pass" in hook_stop()["reason"]


def test_a_result_is_not_kept_if_a_file_changed_while_the_command_ran():
    write_project()
    arm_unprobed()
    write("tests/z_test.sh", "echo 'two() { echo 0; }' > lib.sh\n")
    assert cli("mark-complete", "US-1").returncode == 0
    assert "make the verify command pass" in hook_stop()["reason"]


def test_a_failure_is_tried_again_since_its_cause_may_lie_outside_the_project():
    write_project()
    arm_unprobed()
    write("tests/new_test.sh", 'test -e "$HOME/database-is-up"\n')
    assert cli("mark-complete", "US-1").returncode == 1
    write(Path.home() / "database-is-up", "")
    assert cli("mark-complete", "US-1").returncode == 0


def test_the_finish_is_verified_with_the_plan_as_it_is_marked():
    write("tests/plan_test.sh", "grep -q false prd.json\n")
    write_project(1)
    arm_unprobed()
    write("built", "")
    assert cli("mark-complete", "US-1").returncode == 0
    assert "make the verify command pass" in hook_stop()["reason"]


def test_a_judgement_that_the_deadline_cuts_short_goes_on_at_the_next_stop(runs):
    """Each check hangs the first time that it runs after the launch, unless it is that stop's first command."""
    hangs_once = "[ ! -e $HOME/armed ] || [ -e $HOME/{0} ] || {{ touch $HOME/{0}; sleep 60; }}; printf x >> $COUNTER"
    checks = "".join(
        f"[stories.US-{n}]\nverify = ['true {n}', {json.dumps(hangs_once.format(n))}]\n" for n in (1, 2, 3)
    )
    write_project(3, checks)
    arm_unprobed("--stall-after", "2")
    write(
        ".claude/settings.local.json", stop_settings({"type": "command", "command": "ralph-check-hook", "timeout": 8})
    )
    write(Path.home() / "armed", "")
    write("built", "")
    mark(1, 2, 3)
    commit_all()
    at_launch, replies = runs(), []
    while "reason" in (reply := hook_stop()):
        replies.append(reply["reason"])
    assert len(replies) >= 3
    assert all("goes on judging at the next stop" in each for each in replies)
    assert outcome(cli_json("status")) == ("complete", "passing", [])
    assert runs() - at_launch == 6, "each check passes twice, and none is run again"
