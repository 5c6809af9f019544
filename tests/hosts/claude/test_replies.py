"""The client's rules for a hook's result, played through real processes."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ralph_check.hosts.claude.handlers import hooks_in
from ralph_check.hosts.claude.replies import block_cap
from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.registry import default_host
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import replay
from ralph_check.probe.shapes import load_shapes
from ralph_check.sandbox.probe_folder import new_probe_folder
from ralph_check.state.dialect_files import load_dialects
from ralph_check.system.project import Project
from tests.support import outside
from tests.support.commands import stop_settings

BLOCK = """echo '{"decision":"block","reason":"GO"}'"""


def play(root, *handlers):
    hooks = [hook for hook in hooks_in(stop_settings(*handlers)["hooks"], Hook("", "", "")) if not hook.inactive]
    project = Project.at(root)
    shape = load_shapes(project, default_host())[0]._replace(other_hooks="at_once")
    with new_probe_folder() as probe_folder:
        setup = ProbeSetup.prepare(default_host(), root, probe_folder, hooks, {"MINE": "1"}, 20)
        return replay(setup, hooks, shape, load_dialects(project)[0]).stops[0] if hooks else None


def continues(root, *handlers):
    stop = play(root, *handlers)
    return bool(stop and stop.continued)


@pytest.mark.slow
def test_every_recorded_result(project, either_way):
    outside.program("jq")
    cases = [json.loads(line) for line in (outside.RECORDINGS / "hook-results.jsonl").read_text().splitlines()]
    with ThreadPoolExecutor(2) as pool:
        played = dict(
            zip(
                (case["case"] for case in cases),
                pool.map(lambda case: continues(project, case["hook"]), cases),
                strict=True,
            )
        )
    assert played == {case["case"]: case["continued"] for case in cases}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("handlers", "expected"),
    [
        ([BLOCK], True),
        ([f"{BLOCK}; exit 1"], True),
        ([f"{BLOCK}; kill -9 $$"], True),
        ([f"echo log; {BLOCK}"], False),
        ([f"sleep 5 & {BLOCK}"], False),
        ([f"sleep 5 >/dev/null 2>&1 & {BLOCK}"], True),
        (["sleep 5 & exit 2"], True),
        (["echo 'No such file' >&2; exit 2"], False),
        (["""echo '{"decision":"block","reason":null}'"""], False),
        (["""echo '{"hookSpecificOutput":{"hookEventName":"Stop","additionalContext":"GO"}}'"""], True),
        ([{"type": "command", "command": f"{BLOCK}; sleep 5", "timeout": 0.3}], False),
        (
            [{"type": "command", "command": "sh", "args": ["-c", '[ -d "$0" ] && exit 2', "${CLAUDE_PROJECT_DIR}"]}],
            True,
        ),
        ([{"type": "command", "command": "sh", "args": ["-c", '[ -d "$0" ] && exit 2', "$CLAUDE_PROJECT_DIR"]}], False),
        ([BLOCK, "exit 1"], True),
        ([BLOCK, """echo '{"continue":false}'"""], False),
    ],
)
def test_how_a_result_is_read(project, either_way, handlers, expected):
    assert continues(project, *handlers) == expected


@pytest.mark.slow
def test_held_pipes_lose_a_block_but_not_a_message(project):
    assert play(project, """sleep 5 & echo '{"systemMessage":"hello"}'""").replies[0].message == "hello"


def test_the_payload_and_the_environment(project, either_way, monkeypatch):
    monkeypatch.setenv("SECRET_KEY", "hidden")
    payload, *variables = play(project, "cat; env").exits[0].stdout.splitlines()
    payload, env = json.loads(payload), dict(line.split("=", 1) for line in variables)
    assert payload["hook_event_name"] == "Stop"
    assert not payload["stop_hook_active"]
    assert env["CLAUDE_PROJECT_DIR"] == payload["cwd"]
    assert env["CLAUDE_CODE_SESSION_ID"] == payload["session_id"]
    assert env["MINE"] == "1"
    assert "SECRET_KEY" not in env
    assert env["HOME"] != os.environ["HOME"]


def test_the_payload_has_the_recorded_keys_in_their_order(project):
    recorded = json.loads((outside.RECORDINGS / "stops/text.payload.json").read_text())
    assert list(json.loads(play(project, "true").payload)) == list(recorded)


@pytest.mark.parametrize(
    ("value", "cap"), [(None, 8), ("", 8), ("abc", 8), ("0", None), ("-1", None), ("2.9", 2), ("20", 20)]
)
def test_the_block_cap(value, cap):
    assert block_cap(value) == cap
