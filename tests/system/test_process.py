import os
import subprocess
import sys
from pathlib import Path

import pytest

from ralph_check.system.descendants import kill_tagged, new_tag, tagged_processes
from ralph_check.system.process import Pipes, run_process, shell, signal_group
from tests.support.commands import processes_with, wait_until


@pytest.mark.slow
def test_a_timeout_ends_the_whole_group(project):
    done = run_process(shell("echo begun; sleep 731 & sleep 731"), project, 0.5)
    assert done.timed_out
    assert done.stdout == "begun\n"
    wait_until(lambda: not processes_with("sleep 731"))


def test_a_child_that_holds_the_pipes_is_not_waited_for(project):
    done = run_process(shell("sleep 732 & cat; echo oops >&2; exit 3"), project, 60, stdin="x" * 200_000, keep=10)
    assert done.exit_code == 3
    assert done.stdout == "x" * 10
    assert done.stderr == "oops\n"
    assert not done.timed_out


def test_a_child_dies_with_a_parent_that_is_killed_outright():
    code = "from ralph_check.system.process import *; run_process(shell('touch up; sleep 7''33'), Path(), 600)"
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        wait_until(lambda: processes_with("sleep 733") and processes_with("read -r _") and os.path.exists("up"))
        parent.kill()
    wait_until(lambda: not processes_with("sleep 733"))
    assert parent.returncode == -9


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_tag_finds_a_process_that_left_its_session(project):
    tag = new_tag()
    run_process(
        shell("setsid sh -c 'touch up; sleep 734' & until [ -f up ]; do sleep 0.01; done"),
        project,
        60,
        env=os.environ | {tag: "1"},
    )
    assert tagged_processes(tag)
    kill_tagged(tag)
    assert not tagged_processes(tag)


def test_groups_zero_and_one_are_never_signalled(monkeypatch):
    signalled = []
    monkeypatch.setattr(os, "killpg", lambda group, _: signalled.append(group))
    for group in (-1, 0, 1, 2):
        signal_group(group)
    assert signalled == [2]


def test_the_end_of_a_named_pipe_is_seen():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with Pipes([reader], 100, named=True) as pipes:
        Path("pipe").write_text("last words")
        pipes.drain()
        assert (pipes.text(0), pipes.open) == ("last words", set())
    os.close(reader)
