"""What a report knows of each story, and of earlier runs."""

import shutil
from pathlib import Path

import pytest

from tests.support import night
from tests.support.agents import BUILD, run
from tests.support.commands import arm, cli, cli_json, commit_all, git, mark, query_ledger, stop, write, write_prd
from tests.support.dpm import Dpm

pytestmark = pytest.mark.slow


def stories(*arguments):
    return {story["id"]: story for story in cli_json("report", *arguments)["stories"]}


def answer(*arguments):
    return cli("report", *arguments).stdout.splitlines()[1].removeprefix("Can I merge this? ")


def test_the_runners_stories_keep_their_rows_after_a_switch_of_branch_and_a_new_launch():
    night.write_project()
    git("switch", "-qc", "night")
    first = cli_json(*night.arguments())["id"]
    rows = stories()
    assert [(row["state"], row["grade"], row["iterations"]) for row in rows.values()] == [
        ("done", "tested", [1]),
        ("done", "passing", [2, 3]),
        ("done", "passing", [4]),
        ("open", None, [5, 6]),
        ("open", None, []),
    ]
    assert [row["commits"] for row in rows.values()][:3] == [[each] for each in git("rev-list", "main..").split()[::-1]]
    assert rows["US-1"]["files"] == [
        {"path": "slug.py", "change": "changed", "is_test": False},
        {"path": "test_case.py", "change": "added", "is_test": True},
    ]
    (item,) = cli_json("report")["review"]
    assert "1 failed" in item["output"]
    assert '-    assert slug("A B") == "a b"\n+    assert slug("A B") == "a-b"' in item["diff"]
    assert "The agent's last words\n  Which length should the limit be?" in cli("report").stdout

    git("switch", "-qf", "main")
    assert stories()["US-2"]["commits"] == rows["US-2"]["commits"]
    second = run(BUILD, "--auto-commit")["id"]
    assert [each["id"] for each in cli_json("history")["runs"]] == [second, first]
    assert stories(first[:6].upper()) == rows
    assert "stop_stalled, with 1 review item" in cli("report").stdout
    assert "Which length" in cli("log", first[:6]).stdout


def test_a_loops_iterations_and_commits_go_to_the_story_that_they_were_for(hooked):
    write_prd(4)
    commit_all()
    arm("--verify-command", "test ! -e broken", "--max-iterations", "4")
    write("one.py", "begun")
    commit_all("Begin one")
    stop()
    write("one.py", "done")
    mark(1)
    commit_all("Finish one")
    stop()
    write("two.py", "")
    mark(2, 3)
    commit_all("Two and three")
    stop()
    write("broken", "")
    mark(4)
    stop()
    rows = stories().values()
    assert [(row["state"], row["iterations"], len(row["commits"])) for row in rows] == [
        ("done", [1, 2], 2),
        ("done", [3], 1),
        ("done", [3], 1),
        ("refused", [4], 0),
    ]
    text = cli("report").stdout
    assert "Needs a person\n  US-4 is marked done, and was refused: test ! -e broken" in text
    assert text.count("1 (shared)") == 2


def test_a_dpm_story_goes_by_its_number_and_title(hooked):
    Dpm().story().save()
    commit_all()
    arm("--max-iterations", "1")
    stop()
    (story_id,) = stories()
    assert story_id not in cli("report", "-v").stdout


@pytest.mark.parametrize(
    ("agent", "arguments", "why"),
    [
        (BUILD, [], "US-1 Story 1: no test confirms it"),
        (BUILD, ["--verify-command", "true"], "US-1 Story 1: no test shows that it was built"),
        ("ralph-check mark-complete US-1", ["--verify-command", "true"], "US-1 Story 1: it has 1 review item"),
        ("true", ["-i", "1"], "Can I merge this? No: the run ended before"),
    ],
)
def test_the_answer_claims_no_more_than_is_known(agent, arguments, why):
    write_prd(1)
    commit_all()
    run(agent, *arguments)
    assert not answer().startswith("Yes")
    assert why in cli("report").stdout


def test_a_yes_is_taken_back_once_the_plan_is_open_again():
    write_prd(1)
    write("ralph-check.toml", '[stories.US-1]\nverify = "test -e US-1.txt"\n')
    commit_all()
    run(BUILD)
    cli("accept", "US-1")
    assert answer().startswith("Yes")
    write_prd(1)
    assert "no longer shows" in answer()


def test_a_report_opens_without_the_trees_that_were_kept():
    write_prd(1)
    run(BUILD)
    shutil.rmtree(".ralph-check/runs/trees.git")
    assert stories()["US-1"]["files"] is None


def test_a_resumed_run_is_one_run_under_either_id():
    write_prd()
    first = run(BUILD, "-i", "1")["id"]
    second = cli_json("resume", "-i", "5")["id"]
    assert [(each["id"], each["iteration"]) for each in cli_json("history")["runs"]] == [(second, 2)]
    assert cli_json("report", first)["id"] == second


def test_a_run_that_is_not_there_or_not_the_only_one_is_refused():
    assert cli_json("history")["verdict"] == "no_run"
    write_prd()
    for name in ("aa1", "aa2"):
        query_ledger("UPDATE runs SET id = ? WHERE id = ?", name, run("true", "-i", "1")["id"])
    assert "2 runs have an id that begins with 'aa'" in cli_json("report", "aa")["action"]
    for name in ("%", "a_", "", "b\x1b[0m"):
        assert "no run has an id" in cli_json("report", name, "--html", "r.html")["action"]
    assert not Path("r.html").exists()
