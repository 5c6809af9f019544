"""macOS's sandbox, as far as it can be imitated, and machines that have no sandbox at all."""

import os
import pty
import re
import subprocess
import sys

import pytest

from ralph_check.sandbox.seatbelt import command_words
from tests.support import seatbelt
from tests.support.commands import cli, cli_json, run, stop_settings, write
from tests.support.hooks import outcomes, probe_on, register, shell_hook

pytestmark = pytest.mark.slow


def sandbox_exec(monkeypatch, text):
    program = write("../mac/sandbox-exec", f"#!/bin/sh\n{text}\n", 0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")


def test_a_sandbox_that_holds_confines_hooks_and_their_set_up(project, config, confined, monkeypatch):
    sandbox_exec(monkeypatch, f'exec {sys.executable} -I -S {seatbelt.__file__} "$@"')
    write(config / "secret", "")
    prying = f"touch {project}/x 2>/dev/null; [ -e {config}/secret ] && exit 1"
    register(shell_hook(before=prying, checks="field ticket | grep -q T-1 || exit 0"))
    write(".claude/begin.sh", r"printf -- '---\nround: 1\nmax_rounds: 5\nticket: T-1\n---\nGo' >.claude/again.local.md")
    write(".claude/commands/loop.md", "!`sh .claude/begin.sh`")
    document = probe_on("text_turn", "cap_reached")
    assert document["confinement"] == "seatbelt"
    assert document["hooks"][0]["learnt"]["from"] == "set_up"
    assert outcomes(document["hooks"][0]) == {"text_turn": "pass", "cap_reached": "pass"}
    assert not (project / "x").exists()


@pytest.mark.parametrize("name", ["tmp.Ab12Cd34", "tmp.Ab12Cd34/login", "xcrun_db"])
def test_the_profile_opens_no_file_of_another_programs_in_the_temporary_folder(project, name):
    profile = command_words("sandbox-exec", project, (), ())[2]
    patterns = re.findall(r'\(regex #"(.*?)"\)', profile)
    assert patterns
    assert not any(re.search(pattern, f"/private/var/folders/ab/cd/T/{name}") for pattern in patterns)


def test_mktemp_is_always_given_a_template_in_the_scratch_folder(confined, monkeypatch):
    sandbox_exec(monkeypatch, f'exec {sys.executable} -I -S {seatbelt.__file__} "$@"')
    script = 'for each in "" -d "-dt mine" own.XXXX; do sh -x "$(command -v mktemp)" $each; done; exit 1'
    (result,) = probe_on("command_starts", also=["--hook", write("h.sh", script)])["hooks"][0]["results"]
    calls = re.findall(r"exec /usr/bin/mktemp (.*)", re.sub(r"\S*/tmp/", "TMPDIR/", result["stderr"]))
    assert calls == ["TMPDIR/tmp.XXXXXXXXXX", "-d TMPDIR/tmp.XXXXXXXXXX", "-d TMPDIR/mine.XXXXXXXXXX", "own.XXXX"]
    assert len(result["stdout"].split()) == 4


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('shift 2; while [ "$1" = -D ]; do shift 2; done; exec "$@"', "could still read a private file"),
        ("echo 'sandbox_apply: Operation not permitted' >&2; exit 71", "sandbox_apply"),
        ("exit 0", "exit 0"),
    ],
)
def test_a_sandbox_that_does_not_prove_itself_is_absent(project, monkeypatch, text, reason):
    sandbox_exec(monkeypatch, text)
    register(f"touch {project.parent}/ran")
    done = cli("probe")
    assert "sandbox-exec did not pass its trial" in done.stdout
    assert reason in done.stdout
    assert not (project.parent / "ran").exists()


@pytest.fixture
def stranger(project, unconfined):
    return write(project.parent / "theirs/stop.sh", f"#!/bin/sh\ntouch {project.parent}/ran\n", 0o755)


def probe_command(hook):
    return [sys.executable, "-m", "ralph_check", "probe", "--shape=no_state", "--hook", hook]


def test_with_no_sandbox_a_hook_that_is_not_installed_needs_consent(project, stranger):
    refused = run(*probe_command(stranger))
    assert refused.returncode == 1
    assert "it is not installed" in refused.stdout
    assert not (project.parent / "ran").exists()
    cli_json("probe", "--shape=no_state", "--hook", stranger, "--all-hooks")
    assert (project.parent / "ran").exists()


def test_one_that_is_installed_needs_none(project, stranger):
    write(".claude/settings.json", stop_settings(f"sh {stranger}"))
    run(*probe_command(stranger))
    assert (project.parent / "ran").exists()


@pytest.mark.parametrize(("answer", "runs"), [(b"y\n", True), (b"\n", False)])
def test_at_a_terminal_the_person_is_asked(project, stranger, answer, runs):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    subprocess.run(probe_command(stranger), stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL, timeout=100)
    assert b"Run it?" in os.read(ours, 4096)
    assert (project.parent / "ran").exists() == runs
    os.close(ours)
    os.close(theirs)
