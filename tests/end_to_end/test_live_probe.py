import socket

import pytest

from tests.support.client import program
from tests.support.commands import STATE, cli, cli_json, run_pytest, write
from tests.support.hooks import renamed_sound_hook

pytestmark = [pytest.mark.client, pytest.mark.usefixtures("confined")]


def test_our_hook_passes_strictly_under_the_real_client(hooked):
    document = cli_json("probe", "--strict", "--client", program("claude"))
    live = [each for each in document["hooks"][0]["results"] if each.get("live") == "pass"]
    assert document["exit"] == 0
    assert document["client_version"] == "2.1.358"
    assert len(live) > 45


@pytest.mark.parametrize(
    ("sample", "shape"),
    [
        ("textless_ending", "tool_use_last"),
        ("cwd_drift", "cwd_drift"),
        ("unreadable_transcript", "transcript_missing"),
        ("any_promise", "promise"),
        ("bad_neighbour", "together_text"),
        ("holds_pipe", "text_turn"),
        ("sound", "block_cap"),
    ],
)
def test_the_real_client_fails_what_the_replay_fails(sample, shape):
    document = cli_json("probe", "--hook", f"sample:{sample}", "--shape", shape, "--client", program("claude"))
    result = document["hooks"][-1]["results"][0]
    assert result["replay"] == "fail"
    assert result["live"] == "fail"


@pytest.mark.parametrize(
    ("host", "sample", "shape"),
    [
        ("codex", "unknown_key", "text_turn"),
        ("codex", "long_reason", "codex_long_reason"),
        ("gemini", "earlier_text", "gemini_earlier_text"),
        ("gemini", "timeout_in_seconds", "gemini_timeout_unit"),
    ],
)
def test_another_hosts_client_fails_what_the_replay_fails(host, sample, shape):
    arguments = ("--host", host, "--shape", shape, "--client", program(host))
    for hook, outcome in ((sample, "fail"), ("sound", "pass")):
        result = cli_json("probe", "--hook", f"sample:{hook}", *arguments)["hooks"][0]["results"][0]
        assert (result["replay"], result["live"]) == (outcome, outcome)


def test_a_disagreement_is_shown_and_the_worse_result_decides():
    picky = write("picky.sh", f'[ "$CLAUDE_CODE_ENTRYPOINT" = cli ] || exit 0\n{renamed_sound_hook(STATE)}')
    done = run_pytest("--ralph-probe", "--ralph-hook", picky, "--ralph-client", program("claude"), "-k", "text_turn")
    assert done.returncode == 3
    assert "DISAGREE" in done.stdout
    assert "Please report" in done.stdout


@pytest.mark.parametrize("sandbox", ["confined", "unconfined"])
def test_the_users_settings_cannot_lead_it_to_another_model(request, sandbox):
    request.getfixturevalue(sandbox)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        theirs = f"http://127.0.0.1:{listener.getsockname()[1]}"
        env = {"ANTHROPIC_BASE_URL": theirs, "HTTP_PROXY": theirs, "CLAUDE_CODE_USE_BEDROCK": "1"}
        write(".claude/settings.json", {"env": env})
        document = cli_json(
            "probe", "--hook", "sample:sound", "--shape", "text_turn", "--client", program("claude"), env=env
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert document["hooks"][0]["results"][0]["live"] == "pass"


@pytest.mark.parametrize("script", ["exit 1", '[ "$1" = --version ] && echo 1.2.3'])
def test_a_client_that_will_not_start_is_could_not_run(script):
    client = write("bin/claude", f"#!/bin/sh\n{script}", 0o755)
    done = cli("probe", "--hook", "sample:sound", "--client", client)
    assert done.returncode == 1
    assert "could_not_run" in done.stdout
