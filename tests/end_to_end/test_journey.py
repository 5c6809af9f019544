"""Our hook and slash commands under the real client."""

import contextlib
import json
import os
import pty
import select
import subprocess
import time
from pathlib import Path

import pytest

from ralph_check.hosts.claude.scripted_model import Answer, client_environment, scripted_model
from ralph_check.state.file import State
from ralph_check.system.process import signal_group
from tests.support.client import Script, bash, converse, program, skip_onboarding
from tests.support.commands import STATE, cli, cli_json, commit_all, wait_until, write, write_prd

pytestmark = pytest.mark.client

PROMISE = "<promise>COMPLETE</promise>"
INTERACTIVE_RUNS = int(os.environ.get("RALPH_TEST_INTERACTIVE_RUNS", "1"))


def test_from_install_to_a_real_finish():
    write_prd()
    write("ralph-check.toml", "verify = 'test -f built'")
    commit_all()
    assert cli("install").returncode == 0
    finish = "mkdir sub && touch built && cd sub && ralph-check mark-complete US-1 && ralph-check mark-complete US-2"
    script = Script(bash("ralph-check check"), PROMISE, bash(finish), PROMISE)
    output = converse("/ralph", script).stdout
    assert "Build the stories of the PRD" in script.news(0)
    assert "work on US-1" in script.news(1)
    assert "The promise was refused" in script.news(2)
    assert len(script.requests) == 4
    assert "the verify command passes; merge: read" in output
    assert cli_json("status")["ending"] == "complete"


def test_a_stall_and_a_resume_under_a_new_session(hooked):
    write_prd(1)
    converse("/ralph", Script("Thinking about it."))
    stalled = cli_json("status")
    assert stalled["ending"] == "stop_stalled"
    assert stalled["iteration"] == 3
    converse("/ralph --resume", Script(bash("ralph-check mark-complete US-1"), PROMISE))
    resumed = cli_json("status")
    assert resumed["ending"] == "complete"
    assert resumed["iteration"] == 4
    assert resumed["session_id"] not in (None, stalled["session_id"])


def test_an_api_error_leaves_an_interrupted_run_with_its_prompt_as_typed(hooked):
    typed = 'Fix Bob\'s "quoted" $HOME `touch a` !`touch b` $(touch c)\n```!\ntouch d\n```\nthen stop'
    converse(
        f'/ralph-loop "{typed}" --completion-promise="ALL DONE" --max-iterations=7',
        Script("Working.", Answer([], status=429)),
    )
    wait_until(lambda: cli_json("status")["status"] == "interrupted")
    state = State(STATE)
    assert state.prompt.startswith(f"{typed}\n\n")
    assert state.phrase == "ALL DONE"
    assert state.max_iterations == 7
    assert sorted(os.listdir()) == [".claude", ".ralph-check"]
    script = Script("Never asked.")
    converse("/cancel-ralph", script)
    assert cli_json("status")["ending"] == "cancelled"
    assert script.requests == []


def test_fifty_text_only_iterations(hooked):
    script = Script("Still working.")
    converse('/ralph-loop "Keep at it" --max-iterations 50 --stall-after 0', script)
    assert len(script.requests) == 50
    assert cli_json("status")["ending"] == "max_iterations"


@pytest.mark.parametrize("attempt", range(INTERACTIVE_RUNS))
def test_the_interactive_client_with_slow_replies(project, hooked, attempt):
    script = Script("One.", "Two.", "<promise>DONE</promise>", "One too many.")

    def slowly(request):
        time.sleep(0.5)
        return script(request)

    skip_onboarding(project)
    ours, theirs = pty.openpty()
    screen, deadline = b"", time.monotonic() + 90
    with scripted_model(slowly) as url:
        command = [program("claude"), '/ralph-loop "Count" --completion-promise DONE --max-iterations 6']
        env = os.environ | client_environment(url) | {"TERM": "xterm"}
        with subprocess.Popen(
            command, stdin=theirs, stdout=theirs, stderr=theirs, env=env, start_new_session=True
        ) as client:
            try:
                while not (script.requests and not os.path.exists(STATE)):
                    assert time.monotonic() < deadline, screen.decode(errors="replace")
                    with contextlib.suppress(OSError):
                        screen += os.read(ours, 65536) if select.select([ours], [], [], 0.1)[0] else b""
            finally:
                signal_group(client.pid)
    os.close(ours)
    os.close(theirs)
    status = cli_json("status")
    assert status["ending"] == "complete"
    assert status["iteration"] == 3
    assert len(script.requests) == 3
    transcript = next(Path(os.environ["CLAUDE_CONFIG_DIR"]).glob("projects/*/*.jsonl")).read_text()
    assert json.dumps({"entrypoint": "cli"}, separators=(",", ":"))[1:-1] in transcript
