import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ralph_check.system.project import bundled
from tests.support.commands import cli_json, processes_with, stop_settings, tree, wait_until, write, write_state

pytestmark = pytest.mark.slow

SOUND = bundled("hook_samples") / "sound.py"


def plain_turn(*arguments):
    document = cli_json("probe", "--shape", "text_turn", *arguments)
    return document["hooks"][0]["results"][0]


@pytest.mark.parametrize(
    "folder", ['"$CLAUDE_PROJECT_DIR"/.claude', ".claude", "{project}/.claude", "~/.claude", "$HOME/.claude"]
)
def test_a_hook_is_found_from_scratch_and_leaves_the_live_loop_alone(project, config, either_way, folder):
    hooks = (config if "HOME" in folder or "~" in folder else project / ".claude") / "hooks"
    write(hooks / "loop.sh", f'# ralph\ntouch "$HOME/x" "${{0%/*}}/x"\nexec {sys.executable} -B "${{0%/*}}/sound.py"')
    shutil.copy(SOUND, hooks)
    write(".claude/settings.json", stop_settings(f"sh {folder.format(project=project)}/hooks/loop.sh"))
    write_state(owner="")
    before = tree(project.parent)
    assert plain_turn()["outcome"] == "pass"
    assert tree(project.parent) == before


def test_a_confined_hook_reaches_no_file_and_no_listener(project, config, confined):
    write(config / ".credentials.json", "secret")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection(('127.0.0.1', {listener.getsockname()[1]}))"
        script = (
            f"cat {config}/.credentials.json; touch {project}/x {config}/x; "
            f'{sys.executable} -c "{connect}" 2>/dev/null; exit 1'
        )
        result = cli_json("probe", "--shape", "command_starts", "--hook", write(project.parent / "h/h.sh", script))[
            "hooks"
        ][0]["results"][0]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "secret" not in result["stdout"]
    assert not (project / "x").exists()
    assert not (config / "x").exists()


def test_a_failure_that_confinement_caused_is_not_held_against_the_hook(project, config, confined):
    script = write(project.parent / "plugin/hooks/stop.sh", f"#!/bin/sh\ncat {config}/notes", 0o755)
    plugin = write(project.parent / "plugin/hooks/hooks.json", stop_settings(str(script))).parents[1]
    write(config / "notes", "")
    document = cli_json("probe", "--hook", plugin)
    assert document["exit"] == 1
    assert document["verdict"] == "could_not_run"
    assert "confinement got in its way" in document["action"]


def test_a_script_inside_a_python_package_finds_the_rest_of_it(project, confined):
    package = project.parent / "elsewhere/tool"
    write(package / "__init__.py", SOUND.read_text())
    write(package / "hooks/__init__.py", "")
    script = f"import sys; sys.path.append({str(package.parent)!r}); import tool; tool.SoundHook().run()"
    assert plain_turn("--hook", write(package / "hooks/stop.py", script))["outcome"] == "pass"


def test_a_file_that_was_not_brought_along_is_our_fault(config, either_way):
    write(config.parent / "notes/common.sh", "")
    write(".claude/settings.json", stop_settings("bash .claude/ralph.sh"))
    write(".claude/ralph.sh", 'set -e\n. "$HOME/notes/common.sh"')
    (hook,) = cli_json("probe")["hooks"]
    assert hook["part"] == "not_judged"
    assert "confinement got in its way" in hook["note"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sleep 741", "had not answered"),
        ("yes 741", "printed more than"),
        ("for i in $(seq 260); do sleep 741 & done; wait", "more than 200 processes"),
    ],
)
def test_a_runaway_hook_is_cut_off(either_way, script, cause):
    document = cli_json(
        "probe", "--hook", write("h.sh", script), "--hook-timeout", "1" if cause.startswith("had") else "20"
    )
    assert document["exit"] == 1
    assert cause in document["action"]
    wait_until(lambda: not processes_with("sleep 741") and not processes_with("yes 741"))


def test_a_daemon_does_not_outlive_its_replay(either_way):
    script = write("h/h.sh", f'setsid sleep 742 >/dev/null 2>&1 &\nexec {sys.executable} "${{0%/*}}/sound.py"')
    shutil.copy(SOUND, script.parent)
    assert plain_turn("--hook", script)["outcome"] == "pass"
    wait_until(lambda: not processes_with("sleep 742"))


def test_without_bubblewrap_only_loop_hooks_are_replayed(project, unconfined):
    write(".claude/settings.json", stop_settings(f"touch {project.parent}/ran", {"type": "prompt", "prompt": "Done?"}))
    document = cli_json("probe")
    assert [hook["role"] for hook in document["hooks"]] == ["not_replayed"] * 2
    assert document["confinement"] == "scratch"
    assert not (project.parent / "ran").exists()
    assert cli_json("probe", "--all-hooks")["hooks"][0]["role"] == "bystander"
    assert (project.parent / "ran").exists()


def test_limits_hold_for_children_that_clear_their_environment(either_way):
    script = "for i in $(seq 260); do env -i /bin/sleep 744 & done; wait"
    assert "more than 200 processes" in cli_json("probe", "--hook", write("h.sh", script))["action"]
    wait_until(lambda: not processes_with("sleep 744"))


def test_a_daemon_that_clears_its_environment_does_not_outlive_the_probe(either_way):
    hook = write("h.sh", "env -i /usr/bin/setsid /bin/sleep 745 >/dev/null 2>&1 &\nsleep 2")
    with ThreadPoolExecutor(1) as pool:
        probe = pool.submit(cli_json, "probe", "--shape", "no_state", "--hook", hook)
        wait_until(lambda: processes_with("/bin/sleep 745"))
        probe.result()
    wait_until(lambda: not processes_with("sleep 745"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_terminated_probe_leaves_no_process_or_folder(project, either_way, monkeypatch, number):
    temporary = project.parent / "tmp"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    seconds = f"746.{os.getpid()}"
    hook = write("h.sh", f"env -i /bin/sleep {seconds}")
    with subprocess.Popen([sys.executable, "-m", "ralph_check", "probe", "--all-hooks", "--hook", hook]) as probe:
        wait_until(lambda: processes_with(f"sleep {seconds}"))
        assert list(temporary.iterdir())
        probe.send_signal(number)
    wait_until(lambda: not processes_with(f"sleep {seconds}") and not list(temporary.iterdir()))
