"""What a person does while a run is stopped is theirs, and what an agent calls sees the run's terms."""

import os
from pathlib import Path

import pytest

from tests.support.agents import BUILD, EDIT, run, start
from tests.support.commands import after_launch, cli, cli_json, commit_all, git, marks, wait_until, write, write_prd
from tests.support.commands import run as execute

WAIT_ONCE = "[ -f {0}/up ] || {{ touch {0}/up; sleep 771; }}"


def interrupted(project, *arguments, kill=False):
    with start("run", *(each.replace("WAIT", WAIT_ONCE.format(project.parent)) for each in arguments)) as runner:
        wait_until(lambda: os.path.exists("../up"))
        runner.kill() if kill else runner.terminate()


@pytest.mark.slow
def test_a_persons_edits_marks_and_files_survive_a_resume(project):
    write_prd(3)
    commit_all()
    interrupted(project, "-a", f"{BUILD}; WAIT", "--auto-commit")
    assert marks() == [False] * 3
    cli("mark-complete", "US-3")
    write("mine.env", "secret")
    whole = Path("prd.json").read_text()
    write("prd.json", whole + ",")
    assert "invalid JSON" in cli_json("resume")["action"]
    assert Path("prd.json").read_text() == whole + ","
    write("prd.json", whole)
    assert [each["story"] for each in cli_json("resume")["iterations"]] == ["US-1", "US-2"]
    assert git("ls-files").split() == ["US-1.txt", "US-2.txt", "prd.json"]


@pytest.mark.slow
@pytest.mark.parametrize("kill", [False, True])
def test_nothing_lands_before_it_is_verified(project, kill):
    write_prd(1)
    commit_all()
    verify = after_launch("WAIT; false")
    interrupted(project, "-a", BUILD, "--parallel", "2", "-i", "1", "--verify-command", verify, kill=kill)
    assert not os.path.exists("US-1.txt")
    git("add", write("mine.txt", ""))
    git("commit", "-qm", "mine")
    cli("resume")
    assert git("log", "--format=%s").split() == ["mine", "work"]
    assert marks() == [False]


@pytest.mark.parametrize(("agent", "ending"), [("/no/such.sh", "stop_error"), ("exit 1", "stop_stalled")])
def test_a_request_is_not_met_by_an_agent_that_failed(agent, ending):
    assert run(agent, "Add a feature", "--verify-command", "true")["ending"] == ending


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["exit 1", "sleep 30"])
def test_a_request_is_not_met_by_a_call_that_broke_off_after_an_edit(ending):
    arguments = ("Add a feature", "--verify-command", "true", "--timeout", "3", "-i", "1")
    assert run(f"echo half >feature.py; {ending}", *arguments)["ending"] == "max_iterations"


def test_the_call_after_one_that_broke_off_may_meet_the_request_with_no_further_edit():
    agent = "[ -f feature.py ] || { echo whole >feature.py; exit 1; }"
    document = run(agent, "Add a feature", "--verify-command", "true", "-i", "2")
    assert (document["ending"], len(document["iterations"])) == ("complete", 2)


@pytest.mark.parametrize("said", ["GET /login returned 500", "FAILED test_rate_limiter"])
def test_ordinary_output_is_no_login_or_rate_limit_fault(said):
    write_prd()
    assert run(f"echo {said}; exit 1", "-i", "1")["ending"] == "max_iterations"


@pytest.mark.slow
def test_commands_inside_a_run_see_its_scope_and_verify_commands():
    write_prd()
    agent = (
        "ralph-check story next > ../next; ralph-check mark-complete 2 > ../mark; "
        + EDIT
        + "; ralph-check check > ../check"
    )
    run(agent, "--story-filter", "2", "-i", "1", "--verify-command", "false")
    said = [Path("..", name).read_text().splitlines()[-1] for name in ("next", "mark", "check")]
    assert "work on US-2" in said[0]
    assert "was not marked" in said[1]
    assert "verify command pass" in said[2]


def test_stories_with_no_id_are_followed_by_their_titles():
    a, b = {"title": "A", "passes": True}, {"title": "B", "passes": False}
    write("prd.json", [a, b])
    shifted = write("../shifted.json", [{"title": "New", "passes": False}, a, b])
    assert not run(f"cp {shifted} prd.json", "-i", "1")["iterations"][0]["passed"]
    write("prd.json", [a, b | {"title": "Bb"}])
    reworded = write("../reworded.json", [a, b | {"passes": True}])
    document = run(f"cp {reworded} prd.json")
    assert document["ending"] == "complete"
    assert "was reworded" in document["action"]


@pytest.mark.slow
def test_our_own_log_cannot_hide_a_stall_and_work_in_a_worktree_is_none():
    write_prd()
    commit_all()
    assert execute("sh", "-c", "ralph-check run -a true > run.log").returncode == 3
    assert cli_json("status")["iteration"] == 3
    assert run("echo x >> churn", "--parallel", "2")["ending"] == "stop_stuck"


@pytest.mark.slow
def test_the_last_line_and_the_report_say_what_was_tampered_with_and_what_failed():
    write_prd(1)
    run(f"sed -i.old s/works/exists/ prd.json; {EDIT}", "--verify-command", "echo boom; false")
    action = cli_json("status")["action"]
    assert "was reworded" in action
    assert "exited 1" in action
    assert "  boom\n" in cli("report", "-v").stdout
