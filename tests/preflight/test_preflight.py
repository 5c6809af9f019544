from pathlib import Path

import pytest

from ralph_check.plans.model import Requirement
from ralph_check.preflight.checks import check_command_note
from ralph_check.preflight.test_command import find_test_command, missing_program
from ralph_check.system.project import Project
from tests.support.commands import STATE, cli, cli_json, commit_all, git, run, tree, write, write_prd
from tests.support.dpm import Dpm


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, "pytest"),
        ({"tests/test_a.py": "", "uv.lock": ""}, "uv run pytest"),
        ({"package.json": '{"scripts": {"test": "vitest"}}', "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": '{"scripts": {"test": "echo \\"Error: no test specified\\""}}'}, None),
        ({"composer.json": '{"require-dev": {"phpunit/phpunit": "1"}}'}, "vendor/bin/phpunit"),
        ({"Cargo.toml": "[package]"}, "cargo test"),
        ({"go.mod": "module x"}, "go test ./..."),
        ({"Makefile": "all:\ntest: all"}, "make test"),
        ({"go.mod": "module x", "ralph-check.toml": "test_command = 'just test'"}, "just test"),
    ],
)
def test_the_test_runner_is_read_from_the_files(project, files, command):
    for name, content in files.items():
        write(name, content)
    runner = find_test_command(Project.at(project))
    assert (runner and runner.command) == command


def test_the_spec_comes_before_the_files(project):
    write("go.mod", "module x")
    requirement = Requirement("r", "s", "ENV2", "The suite runs with `uv run pytest` from the root.", True, False)
    assert find_test_command(Project.at(project), [requirement]) == ("uv run pytest", "requirement ENV2")
    assert (
        find_test_command(Project.at(project), [requirement._replace(environmental=False)]).command == "go test ./..."
    )
    assert missing_program(project, "A=1 vendor/bin/pest") == "vendor/bin/pest"
    assert missing_program(project, "sh t.sh") is None


@pytest.mark.parametrize(
    ("command", "level"),
    [("ralph-check check", "ok"), ("pytest --ralph-complete", "ok"), ("true", "warn"), ("gone", "warn")],
)
def test_the_check_command_is_proved_without_running_the_verify_commands(project, command, level):
    write_prd(done=2)
    write("ralph-check.toml", "verify = 'touch ran'")
    assert check_command_note(Project.at(project), command).level == level
    assert not (project / "ran").exists()


@pytest.mark.slow
def test_the_gate_names_each_thing_that_is_not_ready_and_changes_nothing(project):
    def failures():
        before, document = tree(project.parent), cli_json("gate", "--hook", "sample:sound")
        assert tree(project.parent) == before
        assert document["exit"] == {"ready": 0, "not_ready": 3}[document["verdict"]]
        return [check["topic"] for check in document["checks"] if check["level"] == "fail"]

    write_prd(0)
    commit_all()
    assert failures() == ["work", "prompt", "ignore"]
    write_prd()
    write(".gitignore", STATE)
    cli("prompt", "--snapshot-update")
    assert failures() == []
    write("prd.json", "{")
    git("add", "-f", write(STATE, ""))
    assert failures() == ["work", "git"]


@pytest.mark.slow
def test_the_gate_takes_the_probes_verdict_and_refuses_two_hooks_on_one_file():
    write_prd()
    cli("prompt", "--snapshot-update")
    assert cli_json("gate")["exit"] == 2
    document = cli_json("gate", "--hook", "sample:twice")
    assert document["verdict"] == "not_ready"
    assert "share" in document["action"]


def prompt_failure(*arguments):
    checks = cli_json("gate", "--hook", "sample:sound", *arguments)["checks"]
    return next((each["text"] for each in checks if (each["topic"], each["level"]) == ("prompt", "fail")), None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [("spec:1", "--max-iterations", "9"), ("--request", "Fix Bob's $HOME", "--verify-command", "make a")],
)
def test_the_snapshot_command_that_is_advised_works(arguments):
    Dpm().story().save()
    run("sh", "-c", prompt_failure(*arguments).partition("accept it with ")[2], check=True)
    assert prompt_failure(*arguments) is None


@pytest.mark.slow
def test_a_snapshot_of_an_earlier_release_is_read_and_its_difference_shown():
    write_prd()
    write(".ralph-check/prompts/prd.txt", (Path(__file__).parent / "first-release-prd.txt").read_text())
    assert "\n--- snapshot\n+++ assembled" in prompt_failure()
    cli("prompt", "--snapshot-update")
    write("ralph-check.toml", "rules = 'Add no dependency.'")
    assert "differs from .ralph-check/prompts/prd.txt; accept it" in prompt_failure()


def gate_failures(*arguments):
    checks = cli_json("gate", "--hook", "sample:sound", *arguments)["checks"]
    return [each["topic"] for each in checks if each["level"] == "fail"]


@pytest.mark.slow
@pytest.mark.parametrize("runs", ["", "[runs.nightly]"])
def test_a_machine_without_the_reviewer_can_gate_the_same_snapshots(runs):
    write_prd()
    write("ralph-check.toml", f"reviewer = 'not-installed'\n{runs}")
    cli("prompt", "--snapshot-update")
    assert gate_failures("--reviewer", "") == []
    write(".ralph-check/prompts/reviewer.txt", "Approve it.")
    assert gate_failures("--reviewer", "") == ["prompt"]


def test_flags_apply_to_each_run_that_the_settings_list():
    write_prd()
    write("ralph-check.toml", "[runs.nightly]\nmax_iterations = 9")
    (prompt,) = cli_json("prompt", "--snapshot-update", "--verify-command", "make check")["prompts"]
    assert "at most 9 iterations" in prompt["text"]
    assert "make check" in prompt["text"]


@pytest.mark.slow
def test_the_gate_holds_the_clients_limit_against_the_cap_that_arm_would_choose():
    write_prd(40)
    checks = cli_json("gate", "--hook", "sample:sound")["checks"]
    assert any(" to 80 " in each["text"] for each in checks if each["topic"] == "client")
