"""What Codex and Gemini make of a hook's result, and what they send it, against recordings of the real clients."""

import html
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.hosts.detection import read_stop_event
from ralph_check.hosts.hooks import Hook
from ralph_check.hosts.registry import HOSTS
from ralph_check.hosts.turns import Block
from ralph_check.probe.play.probe_setup import ProbeSetup
from ralph_check.probe.play.replay import replay
from ralph_check.probe.shapes import load_shapes
from ralph_check.sandbox.hook_process import HookExit
from ralph_check.sandbox.probe_folder import new_probe_folder
from ralph_check.state.dialect import MARKDOWN
from ralph_check.system.project import Project
from tests.support import outside
from tests.support.hosts import shell

OTHERS = ("codex", "gemini")
BLOCK = """echo '{"decision":"block","reason":"AGAIN"}'"""
LONG = """printf '{"decision":"block","reason":"AGAIN%s END"}' "$(printf ' word%.0s' $(seq 12000))\""""


def play(root, host, *commands, timeout=20):
    hooks = [Hook(str(number), "", command, timeout=timeout) for number, command in enumerate(commands)]
    shape = load_shapes(Project.at(root), HOSTS[host])[0]._replace(other_hooks="at_once")
    with new_probe_folder() as probe_folder:
        setup = ProbeSetup.prepare(HOSTS[host], root, probe_folder, hooks, {}, 20)
        return replay(setup, hooks, shape, MARKDOWN).stops[0]


@pytest.mark.slow
@pytest.mark.parametrize("host", OTHERS)
def test_every_recorded_result(project, host):
    recorded = outside.shared(f"data/hosts/{host}/hook-results.jsonl").read_text().splitlines()
    cases = {case["case"]: case for case in map(json.loads, recorded)}

    def stop_of(case):
        command = LONG if case["case"] == "long_reason" else case["hook"]
        return play(project, host, command, timeout=1 if "timeout_seconds" in case else 20)

    with ThreadPoolExecutor(3) as pool:
        stops = dict(zip(cases, pool.map(stop_of, cases.values()), strict=True))
    assert {name: stop.continued for name, stop in stops.items()} == {
        name: case["continued"] for name, case in cases.items()
    }
    for name in cases.keys() - {"long_reason", "command_not_found"}:
        got = re.sub(r"</?hook_prompt[^>]*>", "", cases[name]["model_got"] or "")
        assert stops[name].fed_back == html.unescape(got), name
    assert (len(stops["long_reason"].fed_back) == 60_009) == (host == "gemini")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("commands", "under_codex", "under_gemini"),
    [
        ([BLOCK], True, True),
        (["""echo '{"decision":"deny","reason":"AGAIN"}'"""], False, True),
        (["""echo '{"decision":"block","reason":"AGAIN","extra":1}'"""], False, True),
        (["""echo '{"decision":"block"}'"""], False, True),
        ([f"{BLOCK} >&2"], False, True),
        ([f"{BLOCK}; exit 1"], False, True),
        ([f"echo log; {BLOCK}"], False, False),
        (["echo AGAIN >&2; exit 2"], True, True),
        (["exit 2"], False, False),
        (["./gone.sh"], False, True),
        (["./gone.sh || exit 1"], False, False),
        ([f"sleep 1 & {BLOCK}"], True, True),
        ([f"sleep 9 & {BLOCK}"], False, False),
        ([BLOCK, "exit 1"], True, True),
        ([BLOCK, """echo '{"continue":false}'"""], False, False),
        (['test -n "${CLAUDE_PROJECT_DIR}" && echo AGAIN >&2 && exit 2'], False, True),
    ],
)
def test_results_that_the_hosts_read_differently(project, commands, under_codex, under_gemini):
    assert play(project, "codex", *commands, timeout=3).continued is under_codex
    assert play(project, "gemini", *commands, timeout=3).continued is under_gemini


@pytest.mark.parametrize(("reason", "is_whole"), [("a" * 10_000, True), ("a" * 10_001, False), ("é" * 5001, False)])
def test_codex_cuts_a_reason_by_its_bytes(reason, is_whole):
    result = HookExit(0, json.dumps({"decision": "block", "reason": reason}))
    assert (HOSTS["codex"].rules.read_reply(result, Hook("", "", "")).reason == reason) is is_whole


def imitated(host, project, *turns):
    """The payload at each stop of a conversation."""
    conversation = HOSTS[host].rules.conversation("s", HOSTS[host].folders.places(project), str)
    conversation.prompt("go")
    for turn in turns:
        conversation.turn(turn)
        conversation.write("whole")
        yield json.loads(conversation.payload({}))
        conversation.feedback("AGAIN", "")


@pytest.mark.parametrize(
    ("host", "names"),
    [
        ("codex", ["stop-first", "stop-after-block"]),
        ("gemini", ["after-agent-first", "after-agent-second-with-tool", "after-agent-third-text"]),
    ],
)
def test_the_imitated_payloads_are_the_recorded_ones(project, host, names):
    turns = [
        [Block("text", "before"), *shell("pwd"), Block("text", "one 2")],
        [*shell("pwd"), Block("text", "two 4")],
        [Block("text", "three 5")],
    ]
    for name, ours in zip(names, imitated(host, project, *turns), strict=False):
        recorded = json.loads(outside.shared(f"data/hosts/{host}/{name}.json").read_text())
        assert list(ours) == list(recorded)
        for key in recorded.keys() - {"session_id", "turn_id", "transcript_path", "cwd", "timestamp", "model"}:
            assert ours[key] == recorded[key]


@pytest.mark.parametrize("host", OTHERS)
def test_our_hook_reads_the_last_turn_of_a_recorded_transcript(host):
    transcript = str(outside.shared(f"data/hosts/{host}/transcript-excerpt.jsonl"))
    name = "stop-tool-then-empty" if host == "codex" else "after-agent-third-text"
    payload = json.loads(outside.shared(f"data/hosts/{host}/{name}.json").read_text())
    event = read_stop_event(json.dumps(payload | {"transcript_path": transcript}).encode())
    assert event.gives_promise("three 5", bare_counts=True)
    assert not event.gives_promise("two 4", bare_counts=True)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["block", "deny", "", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["decision", "reason", "continue", "systemMessage", "stopReason"]), inner)
    ),
)


@pytest.mark.parametrize("host", OTHERS)
@given(code=st.sampled_from([0, 1, 2, 127, 137]), stdout=_VALUES.map(json.dumps) | st.text(), stderr=st.text())
def test_any_result_is_read_and_a_block_always_has_a_reason(host, code, stdout, stderr):
    reply = HOSTS[host].rules.read_reply(HookExit(code, stdout, stderr), Hook("", "", ""))
    assert reply.blocks == bool(reply.reason)
    assert not (reply.blocks and reply.prevents)
