"""Faults that real agents cannot be made to have on demand."""

import contextlib
import json
import threading
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.hosts import opencode
from ralph_check.hosts.agents import agent as agents
from ralph_check.hosts.agents.agent import Agent
from ralph_check.ledger.records import RunOptions
from ralph_check.loop.judgement import run_judge
from ralph_check.loop.runs.status import status_reason
from ralph_check.runner import cleanup, drive, run_commands
from ralph_check.runner.attempts import waits
from ralph_check.runner.observer import Observer
from ralph_check.runner.preparation import new_terms
from ralph_check.system import process
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from tests.support import outside
from tests.support.commands import write, write_prd


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def result(**fields):
    usage = {"input_tokens": 900, "output_tokens": 100}
    return {
        "type": "result",
        "subtype": "success",
        "usage": usage,
        "total_cost_usd": 0.5,
        "modelUsage": {"m": {"contextWindow": 1000}},
        **fields,
    }


def request(tokens):
    return {"type": "assistant", "message": {"id": str(tokens), "model": "m", "usage": {"input_tokens": tokens}}}


LIMITED = (lines(result(is_error=True, api_error_status=429, usage={}, total_cost_usd=0)), 1)


@pytest.fixture
def run(project, fp, monkeypatch):
    """Run against a fake `claude` that gives these (output, exit code) pairs in turn, and then the last again."""
    # The fake's process ids count up from 1, so nothing may signal them.
    monkeypatch.setattr(process, "signal_group", lambda *_: None)
    monkeypatch.setattr(agents, "tagged_processes", lambda *_, **__: [])
    for module in (process, drive, cleanup, run_judge):
        monkeypatch.setattr(module, "watched", lambda **_: contextlib.nullcontext())
    monkeypatch.setattr(Agent, "require_installed", lambda *_: None)
    monkeypatch.setattr(waits, "_FIRST_PAUSE", 0.01)
    write_prd()

    def go(*replies, **options):
        for output, code in replies:
            fp.register(["claude", fp.any()], stdout=output, returncode=code)
        fp.register(["claude", fp.any()], stdout=output, returncode=code, occurrences=20)
        fp.register(["git", fp.any()], returncode=128, occurrences=1000)
        here = Project.at(project)
        return run_commands.start(
            here, new_terms(here, Work(), RunOptions(**options)), mock.Mock(Observer), threading.Event()
        )

    return go


def test_a_rate_limit_waits_and_costs_no_iteration(run, fp):
    status = run(LIMITED, LIMITED, (lines(result()), 0), max_iterations=1)
    assert status.ending == "max_iterations"
    assert status.iteration == 1
    assert fp.call_count(["claude", fp.any()]) == 3


def test_the_wait_has_a_bound(run):
    write("ralph-check.toml", "rate_limit_wait = 0.05")
    status = run(LIMITED)
    assert status.ending == "stop_error"
    assert status.iteration == 0
    assert "rate_limit_wait" in status_reason(status)


@pytest.mark.parametrize(
    ("reply", "issue"),
    [
        (('{"type": "res\n\x00[[', 0), "gave no result"),
        (("", -11), "exited -11"),
        ((lines(result(is_error=True, result="boom")), 0), "boom"),
    ],
)
def test_garbled_output_and_crashes_are_failed_iterations(run, reply, issue):
    status = run(reply, max_iterations=1)
    assert issue in status.iterations[0].attempt.issues[0]


@pytest.mark.parametrize(
    ("events", "options", "ending", "iterations"),
    [
        ([result()], {"max_tokens": 1500}, "max_tokens", 2),
        ([result()], {"max_cost": 0.5}, "max_cost", 1),
        ([request(751), result()], {}, "context_full", 1),
        ([request(700), request(750), result()], {}, "stop_stalled", 3),
        ([request(700), result()], {"context_size": 900}, "context_full", 1),
        ([result(is_error=True, api_error_status=401)], {}, "stop_error", 0),
        ([result(permission_denials=[{"tool_name": "Edit"}])], {}, "stop_error", 1),
    ],
)
def test_usage_and_errors_end_the_run(run, events, options, ending, iterations):
    status = run((lines(*events), 0), **options)
    assert status.ending == ending
    assert status.iteration == iterations


def read(agent, output):
    reader = Agent.parse(agent).reader(lambda _: None)
    reader.feed(output)
    return reader.result(process.Finished(0, "", "", False, 0))


@pytest.mark.parametrize(("agent", "name"), [("codex", "codex-0.177.3.jsonl"), ("opencode", "opencode-1.19.5.jsonl")])
def test_the_recorded_output(agent, name):
    outcome = read(agent, (outside.RECORDINGS / f"headless/{name}").read_bytes())
    assert outcome.text == "reply 1"
    assert outcome.tokens == 427
    assert outcome.fault is None


@pytest.mark.parametrize(("last_event", "fault"), [("step_finish", "outage"), ("step_start", "timeout")])
def test_opencode_that_times_out_between_steps_has_been_waiting_for_its_provider(monkeypatch, last_event, fault):
    monkeypatch.setattr(opencode, "GRACE_SECONDS", 0)
    reader = Agent.parse("opencode").reader(lambda _: None)
    reader.feed(lines({"type": last_event}).encode())
    assert reader.result(process.Finished(-15, "", "", True, 0)).fault == fault


_KEYS = st.sampled_from(
    [
        "type",
        "message",
        "usage",
        "content",
        "part",
        "tokens",
        "cache",
        "item",
        "error",
        "input_tokens",
        "modelUsage",
        "cost",
    ]
)
_LEAVES = (
    st.sampled_from(["result", "assistant", "step_finish", "turn.completed", "error", None])
    | st.integers()
    | st.floats()
)
_JSON = st.recursive(
    _LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=5), max_leaves=10
)


@given(st.sampled_from(["claude", "codex", "opencode"]), st.lists(_JSON, max_size=3))
def test_any_output_gives_an_outcome(agent, events):
    assert (read(agent, lines(*events).encode()).tokens or 0) >= 0
