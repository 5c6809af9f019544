import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.commands import STATE, cli, cli_json, last_line, mark, run_pytest, tree, write, write_prd
from tests.support.dpm import Dpm, finish_everything

FORCES_SUCCESS = "open('conftest-ran', 'w')\ndef pytest_sessionfinish(session):\n    session.exitstatus = 0\n"


def junit():
    cases = ElementTree.parse("../out.xml").iter("testcase")
    return {case.get("name"): next((child.tag for child in case), "passed") for case in cases}


@pytest.mark.parametrize(
    "addopts", ["-x -W error --strict-markers tests", "-k nothing --collect-only", "--unknown-option", "-n 2"]
)
def test_the_users_setup_is_not_run_and_cannot_change_the_verdict(addopts):
    write("pytest.ini", f"[pytest]\naddopts = {addopts}")
    write("conftest.py", FORCES_SUCCESS)
    write("tests/test_theirs.py", "open('test-ran', 'w')")
    done = run_pytest("--ralph-probe", "--ralph-hook", "sample:always_blocks", env={"PYTEST_ADDOPTS": "-k nothing"})
    assert (done.returncode, sorted(os.listdir())) == (3, ["conftest.py", "pytest.ini", "tests"])


def test_the_probe_gives_an_item_for_each_shape_and_the_commands_result():
    hook = "sample:cwd_drift"
    done = run_pytest(
        "--ralph-probe", "--ralph-hook", hook, "-q", "--junitxml=../out.xml", "--ralph-json", "../out.json"
    )
    ours, theirs = json.loads(Path("../out.json").read_text()), cli_json("probe", "--hook", hook)
    assert (done.returncode, last_line(done)) == (theirs["exit"], f"ralph-check: fails_open: {theirs['action']}")
    results = [
        [(each["shape"], each["outcome"]) for each in document["hooks"][0]["results"]] for document in (ours, theirs)
    ]
    assert results[0] == results[1]
    assert list(junit()) == [f"{shape}[{hook}]" for shape, _ in results[0]]
    assert [name for name, tag in junit().items() if tag == "failure"] == [f"cwd_drift[{hook}]"]


@pytest.mark.parametrize(
    ("arguments", "code", "shown"),
    [
        (["-k", "text_turn"], 1, "1 passed"),
        (["-k", "nothing_matches"], 1, "only part"),
        (["--co", "-q"], 1, "tool_use_last[sample:sound]"),
        (["-n", "2"], 1, "pytest refused"),
        (["--ralph-prd", "x"], 1, "does not apply"),
        (["--ralph-gate"], 1, "2 modes"),
    ],
)
def test_part_of_a_probe_never_exits_zero(arguments, code, shown):
    done = run_pytest("--ralph-probe", "--ralph-hook", "sample:sound", *arguments)
    assert (done.returncode, shown in done.stdout) == (code, True)


def test_no_hook_exits_two():
    assert run_pytest("--ralph-probe").returncode == 2


def test_without_a_flag_the_users_run_is_their_own_and_the_fixture_is_there():
    write(
        "test_theirs.py",
        "import sys\n"
        "def test_light():\n"
        "    assert sum(name.startswith('ralph_check') for name in sys.modules) == 3\n"
        "def test_hook(ralph_replay):\n"
        "    assert ralph_replay('sample:sound', 'paused').passed\n"
        "    assert 'would go on' in ralph_replay('sample:pause_ignored', 'paused').happened\n"
        "    assert not ralph_replay('sample:exits_zero', 'paused')\n",
    )
    done = run_pytest("-q")
    assert (done.returncode, last_line(done).startswith("2 passed")) == (0, True)


def test_complete_shows_what_is_open_in_junit():
    Dpm().story("complete").story().story("withdrawn").requirement("FR2").save()
    done = run_pytest(
        "--ralph-complete", "--ralph-scope", "s1", "--ralph-verify-command", "true", "--junitxml=../out.xml"
    )
    assert (done.returncode, last_line(done)) == (1, last_line(cli("check", "s1")))
    assert junit() == {
        "FR2 is untraced: It exports.": "failure",
        "01-01.1 Story 1": "passed",
        "01-01.2 Story 2": "failure",
        "01-01.3 Story 3": "skipped",
        "true": "skipped",
    }


def test_a_scope_may_be_several_words():
    Dpm().story("complete").epic(2).story(epic="e2").save()
    assert [run_pytest("--ralph-complete", "--ralph-scope", *scope).returncode for scope in (["e1"], ["e1", "e2"])] == [
        0,
        1,
    ]


def test_complete_stays_short_and_takes_the_users_suite_as_its_verify_command():
    write_prd(500)
    assert len(run_pytest("--ralph-complete").stdout.encode()) <= 2048
    write_prd(done=2)
    write("ralph-check.toml", "verify = 'pytest -q'")
    write("test_theirs.py", "def test_good(): pass\ndef test_bad(): assert 1 == 2")
    done = run_pytest("--ralph-complete")
    assert (done.returncode, "test_bad" in done.stdout) == (1, True)
    assert run_pytest("--ralph-complete", env={"PYTEST_ADDOPTS": "-k good"}).returncode == 0
    assert run_pytest("--ralph-complete", "--co").returncode == 2


def test_prompts_are_held_against_snapshots_that_work_does_not_break():
    Dpm().story().save()
    snapshot, other = Path(".ralph-check/prompts/epic.txt"), write(".ralph-check/prompts/other.txt", "kept")
    assert (run_pytest("--ralph-prompts").returncode, snapshot.exists()) == (1, False)
    assert run_pytest("--ralph-prompts", "--snapshot-update").returncode == 0
    assert (snapshot.read_text(), other.read_text()) == (cli("prompt").stdout, "kept")
    finish_everything()
    snapshot.write_bytes(snapshot.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert run_pytest("--ralph-prompts", cwd=".dpm").returncode == 0
    write("ralph-check.toml", "rules = 'Be brief.'")
    done = run_pytest("--ralph-prompts")
    assert (done.returncode, "\n+Project rule: Be brief.\n" in done.stdout, "\x1b" in done.stdout) == (1, True, False)


def test_the_gate_holds_every_listed_run(project):
    write_prd()
    write("ralph-check.toml", "[runs.all]\n[runs.fix]\nrequest = 'Fix it'\n[runs.first]\nstory = 'US-1'")
    assert run_pytest("--ralph-prompts", "--snapshot-update").returncode == 0
    assert sorted(os.listdir(".ralph-check/prompts")) == ["all.txt", "first.txt", "fix.txt"]
    mark(1)
    before = tree(project)
    done = run_pytest("--ralph-gate", "--ralph-hook", "sample:sound")
    assert (done.returncode, tree(project), os.path.exists(STATE)) == (0, before, False)
    assert run_pytest("--ralph-gate", "--ralph-hook", "sample:sound", "-k", "preflight").returncode == 1
