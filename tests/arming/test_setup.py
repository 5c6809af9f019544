"""The first five minutes."""

import os
import pty
import subprocess
import tomllib
from pathlib import Path

import pytest

from ralph_check.arming.setup_proposals import snapshot_proposal
from ralph_check.preflight.lint_commands import find_lint_commands
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from tests.support.commands import STATE, cli, cli_json, commit_all, git, tree, write, write_prd
from tests.support.dpm import Dpm

pytestmark = pytest.mark.slow


def settings():
    return tomllib.loads(Path("ralph-check.toml").read_text())


def proposed(*arguments):
    """The settings that a dry run shows."""
    lines = cli("setup", "--dry-run", *arguments).stdout.partition("write ralph-check.toml\n")[2].partition("\n\n")[0]
    return tomllib.loads("\n".join(line.strip().removeprefix("+") for line in lines.splitlines()))


def test_it_ends_with_a_gate_that_passes_and_has_nothing_to_do_the_second_time(project):
    write("specs/001-export/tasks.md", "- [ ] T001 Write the header\n")
    write("package.json", {"scripts": {"test": "true"}})
    write(".gitignore", "node_modules\r\n")
    commit_all()
    first = cli_json("setup", "--yes", "--host", "claude")
    assert (first["verdict"], first["exit"]) == ("ready", 0)
    assert settings() == {"host": "claude", "plan": "specs/001-export/tasks.md", "verify": "npm test"}
    assert Path(".gitignore").read_bytes() == f"node_modules\r\n{STATE}\r\n".encode()
    assert ".ralph-check/prompts/prd.txt" in git("status", "--short", "-uall")
    assert cli_json("gate")["verdict"] == "ready"
    assert cli_json("setup", "--yes")["changed"] == []


@pytest.mark.parametrize(("flags", "verdict", "code"), [(["--dry-run"], "ok", 0), ([], "could_not_run", 1)])
def test_nothing_is_written_in_a_dry_run_or_with_nobody_to_ask(project, flags, verdict, code):
    write_prd()
    commit_all()
    before = tree(project.parent)
    document = cli_json("setup", *flags)
    assert (document["verdict"], document["exit"]) == (verdict, code)
    assert tree(project.parent) == before


def test_each_change_is_asked_about_on_a_terminal():
    write_prd()
    commit_all()
    ours, theirs = pty.openpty()
    os.write(ours, b"y\nno\n\nn\n")
    command = ["ralph-check", "setup", "--host", "claude", "--reviewer", ""]
    done = subprocess.run(command, stdin=theirs, capture_output=True, text=True, timeout=300)
    os.close(ours)
    os.close(theirs)
    assert done.stdout.count("Do it?") == 4
    assert sorted(git("status", "--short", "-uall").split()[1::2]) == [".gitignore", "ralph-check.toml"]
    assert done.returncode == 2


@pytest.mark.parametrize(("answer", "reviewer"), [(b"y", "claude"), (b"", None)])
def test_a_reviewer_is_offered_and_is_not_the_default(monkeypatch, answer, reviewer):
    write_prd()
    commit_all()
    monkeypatch.setenv("PATH", f"{write('../bin/claude', '#!/bin/sh', 0o755).parent}:{os.environ['PATH']}")
    ours, theirs = pty.openpty()
    os.write(ours, answer + b"\ny\nn\nn\ny\n")
    subprocess.run(["ralph-check", "setup", "--host", "claude"], stdin=theirs, capture_output=True, timeout=300)
    os.close(ours)
    os.close(theirs)
    assert settings().get("reviewer") == reviewer
    assert Path(".ralph-check/prompts/reviewer.txt").exists() == bool(reviewer)


@pytest.mark.parametrize(
    ("files", "program", "host"),
    [
        ([".codex/prompts/x.md", "CLAUDE.md"], "claude", "codex"),
        (["AGENTS.md", "GEMINI.md"], "gemini", "gemini"),
        ([], "codex", "codex"),
        ([], "other", "claude"),
    ],
)
def test_the_host_is_told_from_the_project_and_then_from_path(project, monkeypatch, files, program, host):
    write_prd()
    for file in files:
        write(file, "")
    folder = write(project.parent / "bin" / program, "#!/bin/sh\nexit 1\n", 0o755).parent
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    assert proposed()["host"] == host


def test_a_test_runner_in_the_projects_environment_is_named_by_its_path(monkeypatch):
    write_prd()
    write("tests/test_it.py", "")
    write(".venv/bin/pytest", "#!/bin/sh\n", 0o755)
    monkeypatch.setenv("PATH", str(Path("../empty").absolute()))
    assert proposed()["verify"] == ".venv/bin/pytest"


def test_a_dpm_database_is_not_named_since_ci_has_only_the_dump():
    Dpm().story().save()
    assert "plan" not in proposed()


def test_several_plans_are_named_and_a_flags_text_stays_text():
    write("specs/a/tasks.md", "- [ ] One\n")
    write('specs/"b"/tasks.md', "- [ ] Two\n")
    assert "several plans" in cli_json("setup", "--yes")["action"]
    assert not Path("ralph-check.toml").exists()
    command = "echo \"a\\b\" 'c'"
    values = proposed("--plan", 'specs/"b"/tasks.md', "--verify-command", command)
    assert (values["plan"], values["verify"]) == ('specs/"b"/tasks.md', command)


def test_settings_and_snapshots_that_are_there_stay_as_they_are():
    write_prd()
    write("Makefile", "test:\n")
    own = write("pyproject.toml", "[tool.ralph-check]\nstall_after = 5\n")
    snapshot = write(".ralph-check/prompts/prd.txt", "An earlier prompt.\n")
    done = cli("setup", "--yes")
    assert 'consider setting verify = "make test"' in done.stdout
    assert "not_ready: the prompt differs" in done.stdout
    assert not Path("ralph-check.toml").exists()
    assert own.read_text().endswith("= 5\n")
    assert snapshot.read_text() == "An earlier prompt.\n"


def test_the_check_does_not_depend_on_the_projects_own_pytest():
    write_prd()
    write("pytest.ini", "[pytest]\n")
    assert proposed()["check_command"] == "ralph-check check"


def test_the_commands_are_tried_and_the_projects_own_checks_that_pass_are_added():
    write_prd()
    write("Makefile", "test:\n\ttrue\nlint:\n\ttrue\ntypecheck:\n\t@echo 'a.py: wrong type'; false\n")
    commit_all()
    done = cli("setup", "--yes", "--host", "claude")
    assert done.returncode == 0
    assert settings()["verify"] == ["make test", "make lint"]
    assert "make typecheck exited 2, so it is left out" in done.stdout
    assert "a.py: wrong type" in done.stdout
    assert "one more paid call for each story" in done.stdout


def test_a_test_command_that_cannot_work_is_not_ready():
    write_prd()
    write("Makefile", "test:\n\tno-such-runner\n")
    commit_all()
    document = cli_json("setup", "--yes", "--host", "claude")
    assert document["verdict"] == "not_ready"
    assert "no-such-runner" in document["action"]


@pytest.mark.parametrize("flags", [["--dry-run"], []])
def test_no_command_is_run_unasked(flags):
    write_prd()
    write("Makefile", "test:\n\ttouch ran\n")
    cli("setup", *flags)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (
            {"package.json": {"scripts": {"lint": "eslint .", "check-types": "tsc"}}, "pnpm-lock.yaml": ""},
            ["pnpm run lint", "pnpm run check-types"],
        ),
        ({"package.json": {"scripts": {"lint": "eslint --fix ."}}}, []),
        ({"package.json": "{"}, []),
        (
            {"pyproject.toml": "[tool.ruff.lint]\r\n[tool.mypy]\r\nfiles = ['a']\r\n", "uv.lock": ""},
            ["uv run ruff check --no-fix .", "uv run mypy"],
        ),
        ({"setup.cfg": "[mypy]\n[flake8]\nfiles = x\n", "src/a.py": ""}, ["flake8", "mypy src"]),
        ({"go.mod": "module a"}, ["go vet ./..."]),
    ],
)
def test_which_checks_are_found(project, files, commands):
    for name, content in files.items():
        write(name, content)
    assert [each.command for each in find_lint_commands(project)] == commands


def test_an_empty_reviewer_flag_leaves_the_settings_reviewer_in_the_snapshots(project):
    write_prd()
    write("ralph-check.toml", "reviewer = 'claude'")
    edits = snapshot_proposal(Project.at(project), Work(reviewer="")).edits
    assert [edit.path.name for edit in edits] == ["prd.txt", "reviewer.txt"]
