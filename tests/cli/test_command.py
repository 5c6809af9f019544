import os
import pty
import subprocess
import sys

import click
import pytest

from ralph_check.cli.main import commands
from tests.support import outside
from tests.support.commands import (
    SOUND,
    arm,
    cli,
    cli_json,
    commit_all,
    install_hook,
    run,
    stop,
    stop_settings,
    write,
    write_prd,
)

NAMES = [*commands.list_commands(click.Context(commands)), "story next", "story prompt"]


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help_with_an_example(name, capsys):
    commands.main([*name.split(), "--help"], "ralph-check", standalone_mode=False)
    assert f"ralph-check {name}" in capsys.readouterr().out.partition("Example:")[2]


def test_shell_completion():
    env = {"_RALPH_CHECK_COMPLETE": "bash_complete", "COMP_WORDS": "ralph-check probe --st", "COMP_CWORD": "2"}
    assert run("ralph-check", env=env).stdout == "plain,--strict\n"


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal_unless_it_is_declined(env, coloured):
    ours, theirs = pty.openpty()
    subprocess.run(["ralph-check", "status"], stdout=theirs, env=os.environ | env, check=True)
    assert (b"\x1b[" in os.read(ours, 9999)) == coloured
    os.close(ours)
    os.close(theirs)


@pytest.mark.slow
def test_a_closed_pipe_and_an_ascii_terminal():
    write("prd.json", [{"title": "café" * 40}] * 3000)
    assert run("sh", "-c", "ralph-check check -v | head -n 1").stderr == ""
    assert "caf?" in cli("check", env={"PYTHONIOENCODING": "ascii"}).stdout


@pytest.mark.slow
def test_the_demo_touches_nothing_catches_a_weakened_test_and_ends_in_a_proven_finish(project):
    done = cli("demo")
    assert done.returncode == 0
    assert done.stdout.count("promise refused") == 4
    assert "Its reviewer is scripted" in done.stdout
    assert "criterion 2 (header=False leaves that row out) not met" in done.stdout
    assert "test_fields.py::test_an_empty_field_is_kept" in done.stdout
    assert "merge: yes; grade: proven\n" in done.stdout
    assert [path for path in project.parent.rglob("*") if path.is_file()] == []


@pytest.mark.slow
def test_spaces_and_accents_in_paths(project, monkeypatch):
    write_prd(1, "my café's $app/prd.json")
    monkeypatch.chdir(project / "my café's $app")
    commit_all()
    install_hook()
    arm()
    assert stop()["decision"] == "block"
    cli("cancel")
    commit_all()
    assert cli_json("run", "--parallel", "2", "-a", "touch é; ralph-check mark-complete US-1")["ending"] == "complete"


@pytest.mark.slow
def test_without_git(hooked, monkeypatch):
    write_prd(1, branchName="x")
    commit_all()
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    arm()
    assert ["decision" in stop() for _ in range(3)] == [True, True, False]
    assert cli_json("run", "-a", "ralph-check mark-complete US-1")["ending"] == "complete"


@pytest.mark.slow
@pytest.mark.parametrize("mount", ["read-only", "full"])
def test_a_project_that_cannot_be_written(project, hooked, confined, mount):
    write_prd()
    arm()
    saved = project.parent / "saved"
    run("cp", "-a", project, saved)
    setup = {
        "read-only": (["--ro-bind", project, project], ":"),
        "full": (["--size", "1048576", "--tmpfs", project], f"cp -a {saved}/. .; cat /dev/zero > filler 2>/dev/null"),
    }[mount]
    script = (
        f'{setup[1]}; echo \'{{"session_id": "session-1"}}\' | {hooked}; '
        f"ralph-check mark-complete US-1; ralph-check status; diff prd.json {saved}"
    )
    done = run(outside.program("bwrap"), "--dev-bind", "/", "/", *setup[0], "--chdir", project, "sh", "-c", script)
    assert done.returncode == 0
    assert '"decision"' not in done.stdout
    assert all(
        text in done.stdout for text in ("its state is kept", "could_not_run: cannot write", "ralph-check: running")
    )


@pytest.mark.slow
def test_twenty_hooks(confined):
    write(
        ".claude/settings.json",
        stop_settings(SOUND, *(f"echo {n}" for n in range(19))),
    )
    document = cli_json("probe")
    assert document["exit"] == 0
    assert len({hook["name"] for hook in document["hooks"]}) == 20


@pytest.mark.parametrize("name", commands.list_commands(None))
def test_a_command_with_many_options_opens_its_help_with_a_few_and_loses_none(name, capsys):
    commands.main([name, "--help"], "ralph-check", standalone_mode=False)
    shown = capsys.readouterr().out
    options = [each for each in commands.get_command(None, name).params if each.opts[-1].startswith("--")]
    assert [each.name for each in options if not each.hidden and each.opts[-1] not in shown] == []
    everyday = shown.partition("Everyday options:")[2].partition("More options:")[0]
    assert (0 < everyday.count("\n  -") <= 6) == (len(options) > 6)
