"""The runner over the real clients. Each story takes two requests, of 427 tokens each."""

import json
import os

import pytest

from ralph_check.hosts.claude.scripted_model import Answer, client_environment, saying, scripted_model, serving
from tests.support.client import Script, bash, codex_model, program
from tests.support.commands import cli_json, commit_all, marks, write, write_prd

pytestmark = pytest.mark.client

WORK = 'echo built > "$RALPH_CHECK_STORY.txt" && ralph-check mark-complete "$RALPH_CHECK_STORY"'
PATCH = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: built.txt\n+built\n*** End Patch\nEND"
CODEX_CONFIG = """
model = "mock"
model_provider = "mock"
allow_login_shell = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


@pytest.fixture(autouse=True)
def plan():
    write_prd()
    commit_all()


def one_command(tool):
    return lambda request: saying("Done.") if "tool_result" in json.dumps(request["messages"]) else bash(WORK, tool)


def run_claude(script, arguments=""):
    with scripted_model(script) as url:
        return cli_json("run", "-a", f"{program('claude')} {arguments}", env=client_environment(url))


def run_opencode(script, **config):
    with scripted_model(script) as url:
        provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": "dummy-key"}}}
        settings = {"provider": provider, "autoupdate": False, **config}
        write(f"{os.environ['HOME']}/.config/opencode/opencode.json", settings)
        agent = f"{program('opencode')} -m anthropic/claude-sonnet-4-5"
        return cli_json("run", "-a", agent, env={"OPENCODE_DISABLE_MODELS_FETCH": "1"})


def run_codex(respond, arguments="-s danger-full-access"):
    with serving(respond) as url:
        write(f"{os.environ['HOME']}/.codex/config.toml", CODEX_CONFIG.format(url=url))
        return cli_json("run", "-a", f"{program('codex')} {arguments}")


FINISHES = {
    "claude": lambda: run_claude(one_command("Bash"), "--allowedTools Bash"),
    "claude-as-json": lambda: run_claude(one_command("Bash"), "--allowedTools Bash --output-format json"),
    "opencode": lambda: run_opencode(one_command("bash")),
    "codex": lambda: run_codex(codex_model(WORK)),
}
REFUSED_KEY = {
    "claude": lambda: run_claude(Script(Answer([], status=401))),
    "opencode": lambda: run_opencode(Script(Answer([], status=401))),
    "codex": lambda: run_codex(lambda *_: (401, "{}")),
}
DENIED = {
    "claude": lambda: run_claude(one_command("Bash")),
    "opencode": lambda: run_opencode(one_command("bash"), permission={"bash": "ask"}),
    "codex": lambda: run_codex(codex_model(PATCH), ""),
}


@pytest.mark.parametrize("agent", FINISHES)
def test_a_small_prd_is_finished_with_the_models_token_counts(agent):
    document = FINISHES[agent]()
    assert document["ending"] == "complete", document
    assert marks() == [True, True], document
    assert [each["tokens"] for each in document["iterations"]] == [854, 854]


@pytest.mark.parametrize("agent", REFUSED_KEY)
def test_a_failed_login_stops_at_once(agent):
    document = REFUSED_KEY[agent]()
    assert document["ending"] == "stop_error", document
    assert document["iteration"] == 0, document
    assert "log the agent in" in document["action"], document


@pytest.mark.parametrize("agent", DENIED)
def test_denied_permissions_stop_at_once(agent):
    document = DENIED[agent]()
    assert document["ending"] == "stop_error", document
    assert document["iteration"] == 1, document
    assert "denied permission" in document["action"], document
