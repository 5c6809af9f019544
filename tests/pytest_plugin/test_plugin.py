import json
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import click
import pytest

from ralph_check.cli.main import commands
from ralph_check.hosts.registry import HOSTS
from ralph_check.option_table import OPTIONS
from ralph_check.probe.shapes import load_shapes
from ralph_check.system.project import Project
from tests.support.commands import (
    STATE,
    announce_endings,
    announced,
    arm_unprobed,
    cli,
    cli_json,
    last_line,
    mark,
    run,
    run_pytest,
    tree,
    write,
    write_prd,
)
from tests.support.dpm import Dpm, finish_everything

FORCES_SUCCESS = "open('conftest-ran', 'w')\ndef pytest_sessionfinish(session):\n    session.exitstatus = 0\n"


def junit():
    cases = ElementTree.parse("../out.xml").iter("testcase")
    return {
        case.get("name"): next((child.tag for child in case if child.tag != "properties"), "passed") for case in cases
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "addopts", ["-x -W error --strict-markers tests", "-k nothing --collect-only", "--unknown-option", "-n 2"]
)
def test_the_users_setup_is_not_run_and_cannot_change_the_verdict(addopts):
    write("pytest.ini", f"[pytest]\naddopts = {addopts}")
    write("conftest.py", FORCES_SUCCESS)
    write("tests/test_theirs.py", "open('test-ran', 'w')")
    done = run_pytest("--ralph-probe", "--ralph-hook", "sample:always_blocks", env={"PYTEST_ADDOPTS": "-k nothing"})
    assert done.returncode == 3
    assert sorted(os.listdir()) == ["conftest.py", "pytest.ini", "tests"]


@pytest.mark.slow
def test_the_probe_gives_an_item_for_each_shape_and_the_commands_result():
    hook = "sample:cwd_drift"
    done = run_pytest(
        "--ralph-probe", "--ralph-hook", hook, "-q", "--junitxml=../out.xml", "--ralph-json", "../out.json"
    )
    ours, theirs = json.loads(Path("../out.json").read_text()), cli_json("probe", "--hook", hook)
    assert done.returncode == theirs["exit"]
    assert last_line(done) == f"ralph-check: fails_open: {theirs['action']}"
    results = [
        [(each["shape"], each["outcome"]) for each in document["hooks"][0]["results"]] for document in (ours, theirs)
    ]
    assert results[0] == results[1]
    assert list(junit()) == [f"{shape}[{hook}]" for shape, _ in results[0]]
    assert [name for name, tag in junit().items() if tag == "failure"] == [f"cwd_drift[{hook}]"]


@pytest.mark.slow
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
    assert done.returncode == code
    assert shown in done.stdout


@pytest.mark.slow
def test_no_hook_exits_two():
    assert run_pytest("--ralph-probe").returncode == 2


@pytest.mark.slow
def test_without_a_flag_the_users_run_is_their_own_and_the_fixture_is_there():
    write(
        "test_theirs.py",
        "import sys\n"
        "def test_light():\n"
        "    assert sum(name.startswith('ralph_check') for name in sys.modules) == 4\n"
        "def test_hook(ralph_replay):\n"
        "    assert ralph_replay('sample:sound', 'paused').passed\n"
        "    assert 'would go on' in ralph_replay('sample:pause_ignored', 'paused').happened\n"
        "    assert not ralph_replay('sample:exits_zero', 'paused')\n",
    )
    done = run_pytest("-q")
    assert done.returncode == 0
    assert last_line(done).startswith("2 passed")


@pytest.mark.slow
def test_every_option_has_the_help_of_the_commands_option():
    shown = " ".join(run_pytest("--help").stdout.split())
    context = click.Context(commands)
    ours = {
        flag: option.help
        for name in ("review", "probe", "gate")
        for option in commands.get_command(context, name).params
        for flag in option.opts
        if flag.startswith("--")
    }
    for name in OPTIONS.keys() - {"scope"}:
        assert ours[f"--{name}"].replace(" ", "") in shown.partition(f"--ralph-{name}")[2].replace(" ", "")


@pytest.mark.slow
def test_a_hooks_author_can_have_a_test_for_each_shape():
    write(
        "test_hook.py",
        "import pytest\n"
        "def test_all(ralph_shape): pass\n"
        "@pytest.mark.ralph_shapes(required=True, host='gemini')\n"
        "def test_required(ralph_shape): assert ralph_shape.required\n",
    )
    listed = run_pytest("--co", "-q").stdout
    assert listed.count("::test_all[") == len(load_shapes(Project.at(Path.cwd()), HOSTS["claude"]))
    assert "test_required[gemini_earlier_text]" in listed
    assert "test_required[paused]" not in listed


@pytest.mark.slow
def test_a_shape_passes_fails_or_is_skipped_as_a_test():
    write(
        "test_hook.py",
        "import pytest\n"
        "@pytest.mark.ralph_shapes('text_turn', 'paused', 'together_text')\n"
        "def test_it(ralph_replay, ralph_shape):\n"
        "    ralph_replay('sample:pause_ignored', ralph_shape).assert_passed()\n",
    )
    done = run_pytest("-q")
    assert last_line(done).startswith("1 failed, 1 passed, 1 skipped")
    assert "test_it[paused] - Failed: fail: the client would go on" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("given", "said"), [("'nonsense'", "no shape named"), ("strict=1", "no argument 'strict'")])
def test_a_marker_that_picks_no_shape_is_an_error(given, said):
    write("test_hook.py", f"import pytest\n@pytest.mark.ralph_shapes({given})\ndef test_it(ralph_shape): pass\n")
    done = run_pytest("-q")
    assert done.returncode == 2
    assert said in done.stdout


@pytest.mark.slow
def test_complete_shows_what_is_open_in_junit():
    Dpm().story("complete").story().story("withdrawn").requirement("FR2").save()
    done = run_pytest(
        "--ralph-complete", "--ralph-scope", "s1", "--ralph-verify-command", "true", "--junitxml=../out.xml"
    )
    assert done.returncode == 1
    assert last_line(done) == last_line(cli("check", "s1"))
    assert junit() == {
        "FR2 is untraced: It exports.": "failure",
        "01-01.1 Story 1": "passed",
        "01-01.2 Story 2": "failure",
        "01-01.3 Story 3": "skipped",
        "true": "skipped",
    }


@pytest.mark.slow
def test_a_scope_may_be_several_words():
    Dpm().story("complete").epic(2).story(epic="e2").save()
    assert [run_pytest("--ralph-complete", "--ralph-scope", *scope).returncode for scope in (["e1"], ["e1", "e2"])] == [
        0,
        1,
    ]


@pytest.mark.slow
def test_complete_stays_short_and_takes_the_users_suite_as_its_verify_command():
    write_prd(500)
    assert len(run_pytest("--ralph-complete").stdout.encode()) <= 2048
    write_prd(done=2)
    write("ralph-check.toml", "verify = 'pytest -q'")
    write("test_theirs.py", "def test_good(): pass\ndef test_bad(): assert 1 == 2")
    done = run_pytest("--ralph-complete")
    assert done.returncode == 1
    assert "test_bad" in done.stdout
    assert run_pytest("--ralph-complete", env={"PYTEST_ADDOPTS": "-k good"}).returncode == 0
    assert run_pytest("--ralph-complete", "--co").returncode == 2


@pytest.mark.slow
def test_prompts_are_held_against_snapshots_that_work_does_not_break():
    Dpm().story().save()
    snapshot, other = Path(".ralph-check/prompts/epic.txt"), write(".ralph-check/prompts/other.txt", "kept")
    assert run_pytest("--ralph-prompts").returncode == 1
    assert not snapshot.exists()
    assert run_pytest("--ralph-prompts", "--snapshot-update").returncode == 0
    assert snapshot.read_text() == cli("prompt").stdout
    assert other.read_text() == "kept"
    finish_everything()
    snapshot.write_bytes(snapshot.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert run_pytest("--ralph-prompts", cwd=".dpm").returncode == 0
    write("ralph-check.toml", "rules = 'Be brief.'")
    done = run_pytest("--ralph-prompts")
    assert done.returncode == 1
    assert "\n+Project rule: Be brief.\n" in done.stdout
    assert "\x1b" not in done.stdout


@pytest.mark.slow
def test_the_gate_holds_every_listed_run(project):
    write_prd()
    write("ralph-check.toml", "[runs.all]\n[runs.fix]\nrequest = 'Fix it'\n[runs.first]\nstory = 'US-1'")
    assert run_pytest("--ralph-prompts", "--snapshot-update").returncode == 0
    assert sorted(os.listdir(".ralph-check/prompts")) == ["all.txt", "first.txt", "fix.txt"]
    mark(1)
    before = tree(project)
    done = run_pytest("--ralph-gate", "--ralph-hook", "sample:sound")
    assert done.returncode == 0
    assert tree(project) == before
    assert not os.path.exists(STATE)
    assert run_pytest("--ralph-gate", "--ralph-hook", "sample:sound", "-k", "preflight").returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prd", "arguments", "code", "verdict"),
    [
        (None, ["--ralph-probe"], 2, "no_hook"),
        (None, ["--ralph-gate", "--ralph-probe"], 1, "could_not_run: 2 modes"),
        (None, ["--ralph-prompts"], 2, "could_not_run"),
        ("{", ["--ralph-complete"], 2, "invalid JSON"),
        ([], ["--ralph-complete"], 3, "stop_empty"),
        ([{"id": "a", "passes": True}], ["--ralph-complete", "-k", "nothing"], 2, "only some"),
        ([{"id": "a", "passes": True}], ["--ralph-complete", "--ralph-json", "prd.json/x"], 2, "cannot write"),
    ],
)
def test_a_failing_verdict_is_a_failure_in_junit(prd, arguments, code, verdict):
    if prd is not None:
        write("prd.json", prd)
    assert run_pytest(*arguments, "--junitxml=../out.xml").returncode == code
    suite = ElementTree.parse("../out.xml").find("testsuite")
    assert suite.get("failures") == "1"
    assert verdict in suite.find("testcase[@name='verdict']/failure").get("message")


def test_a_passing_verdict_adds_no_item():
    write_prd(done=2)
    assert run_pytest("--ralph-complete", "--junitxml=../out.xml").returncode == 0
    assert junit() == {"US-1 Story 1": "passed", "US-2 Story 2": "passed"}


@pytest.mark.slow
@pytest.mark.parametrize("narrowing", [["-k", "US-1"], ["--deselect", "story::US-2"], ["--co"], ["--setup-only"]])
def test_a_narrowed_run_records_nothing(narrowing):
    write_prd(done=2)
    announce_endings()
    arm_unprobed()
    assert run_pytest("--ralph-complete", *narrowing).returncode == 2
    status = cli_json("status")
    assert status["status"] == "running"
    assert status["iterations"] == []
    assert announced() == []
    assert run_pytest("--ralph-complete").returncode == 0
    assert announced() == ["complete"]


CALLER = """
import os, sys, pytest
finders = sys.meta_path[:]
codes = [int(pytest.main(["--ralph-complete", *more])) for more in ([], ["--ralph-verify-command", "false"])]
print("codes", codes, "addopts", os.environ["PYTEST_ADDOPTS"], "finders", sys.meta_path == finders)
"""
EARLY_PLUGIN = """
def pytest_load_initial_conftests():
    open("early-hook-ran", "w")
def pytest_cmdline_main():
    return 0
"""


@pytest.mark.slow
def test_pytest_main_returns_the_code_and_keeps_the_isolation():
    write_prd(done=2)
    write("conftest.py", FORCES_SUCCESS)
    write("early.py", EARLY_PLUGIN)
    write("pytest.ini", "[pytest]\naddopts = -p early --unknown-option -W error\npythonpath = .\ntestpaths = gone")
    done = run(sys.executable, "-B", "-c", CALLER, env={"PYTEST_ADDOPTS": "-k nothing"})
    assert last_line(done) == "codes [0, 1] addopts -k nothing finders True"
    assert sorted(os.listdir()) == ["conftest.py", "early.py", "prd.json", "pytest.ini"]


@pytest.mark.parametrize("where", ["ini", "variable"])
def test_our_options_in_addopts_are_inert_without_a_mode(where):
    addopts = "--ralph-strict --ralph-hook=sample:sound"
    write("pytest.ini", f"[pytest]\naddopts = {addopts if where == 'ini' else ''}")
    write("test_theirs.py", "def test_it(): pass")
    done = run_pytest("-q", env={"PYTEST_ADDOPTS": addopts if where == "variable" else ""})
    assert done.returncode == 0
    assert last_line(done).startswith("1 passed")


@pytest.mark.slow
def test_strict_in_addopts_holds_for_the_probe_and_no_other_option_does():
    write_prd(done=1)
    write("pytest.ini", "[pytest]\naddopts = --ralph-strict --ralph-story-filter=1")
    probed = run_pytest("--ralph-probe", "--ralph-hook", "sample:pause_ignored", "--ralph-shape", "paused")
    assert probed.returncode == 3
    assert run_pytest("--ralph-complete").returncode == 1


@pytest.mark.parametrize(
    ("addopts", "typed"), [("--ralph-probe", []), ("", ["--ralph-hook=sample:sound"]), ("", ["@args.txt"])]
)
def test_the_users_tests_never_stand_in_for_a_mode_that_was_not_typed(addopts, typed):
    write("pytest.ini", f"[pytest]\naddopts = {addopts}")
    write("args.txt", "--ralph-complete")
    write("test_theirs.py", "def test_it(): pass")
    done = run_pytest(*typed)
    assert done.returncode == 1
    assert "0 modes were typed" in last_line(done)
