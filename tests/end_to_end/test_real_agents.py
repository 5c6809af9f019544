"""The runner over the real clients. Each story takes two requests, of 427 tokens each."""

import json
import os
import time

import pytest

from ralph_check.hosts.claude.scripted_model import Answer, client_environment, saying, scripted_model
from ralph_check.hosts.live.server import serving
from tests.support.client import Script, bash, calling, codex_model, program
from tests.support.commands import cli_json, commit_all, marks, write, write_prd

pytestmark = pytest.mark.client

WORK = 'echo built > "$RALPH_CHECK_STORY.txt" && ralph-check mark-complete "$RALPH_CHECK_STORY"'
TOOLS = "--allowedTools Bash"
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


@pytest.mark.parametrize("is_trusted", [True, False])
def test_claude_takes_the_projects_allow_rules_in_a_worktree_as_far_as_in_the_checkout(project, config, is_trusted):
    write(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    commit_all()
    write(config / ".claude.json", {"projects": {str(project): {"hasTrustDialogAccepted": is_trusted}}})
    with scripted_model(one_command("Bash")) as url:
        agent = f"{program('claude')} --allowedTools Read"
        document = cli_json("run", "--auto-commit", "-a", agent, env=client_environment(url))
    assert document["ending"] == ("complete" if is_trusted else "stop_error"), document


def test_codex_works_in_its_own_sandbox_in_a_worktree_under_the_projects_settings(project):
    write(".codex/config.toml", 'sandbox_mode = "workspace-write"\n')
    commit_all()
    with serving(codex_model(WORK)) as url:
        trust = f'[projects."{project}"]\ntrust_level = "trusted"\n'
        write(f"{os.environ['HOME']}/.codex/config.toml", CODEX_CONFIG.format(url=url) + trust)
        document = cli_json("run", "--auto-commit", "-a", program("codex"))
    assert document["ending"] == "complete", document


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


def failing_first(failure, then):
    """A model that gives this answer to the first request."""
    pending = [failure]
    return lambda *request: pending.pop() if pending else then(*request)


def api_error(status, **error):
    return status, json.dumps({"type": "error", "error": error})


def claude_against(respond, arguments=""):
    with serving(respond) as url:
        return cli_json("run", "-a", f"{program('claude')} {arguments}", env=client_environment(url))


PASSING_TROUBLE = {
    "claude-overloaded": lambda: run_claude(failing_first(Answer([], status=529), one_command("Bash")), TOOLS),
    "claude-limited": lambda: run_claude(failing_first(Answer([], status=429), one_command("Bash")), TOOLS),
    "claude-in-a-pipe": lambda: run_claude(
        failing_first(Answer([], status=500), one_command("Bash")), f"-p {TOOLS} | cat"
    ),
    "codex-down": lambda: run_codex(failing_first((500, "{}"), codex_model(WORK))),
    "codex-overloaded": lambda: run_codex(
        failing_first(api_error(503, code="server_is_overloaded"), codex_model(WORK))
    ),
}
NO_CREDIT = {
    "claude": lambda: claude_against(
        lambda *_: api_error(400, type="invalid_request_error", message="Your credit balance is too low")
    ),
    "opencode": lambda: run_opencode(Script(Answer([], status=402))),
    "codex": lambda: run_codex(lambda *_: api_error(429, type="insufficient_quota", code="insufficient_quota")),
}


@pytest.mark.parametrize("trouble", PASSING_TROUBLE)
def test_an_outage_or_a_limit_costs_no_iteration(trouble):
    write("ralph-check.toml", "rate_limit_wait = 0.5")
    document = PASSING_TROUBLE[trouble]()
    assert [each["passed"] for each in document["iterations"]] == [True, True], document


@pytest.mark.parametrize("agent", NO_CREDIT)
def test_a_billing_error_stops_at_once(agent):
    write("ralph-check.toml", "rate_limit_wait = 0")
    document = NO_CREDIT[agent]()
    assert document["iteration"] == 0, document
    assert "add credit" in document["reason"], document


def test_the_reset_time_that_codex_prints_is_read():
    write("ralph-check.toml", "rate_limit_wait = 60")
    lifts = time.time() + 3 * 86400
    document = run_codex(lambda *_: api_error(429, type="usage_limit_reached", resets_at=int(lifts)))
    assert f"lifts at {time.strftime('%Y-%m-%d %H:%M', time.localtime(lifts))}" in document["action"], document


@pytest.mark.parametrize(("agent", "flag"), [("claude", "--no-such"), ("codex", "--full-auto")])
def test_a_refused_command_line_shows_its_error(agent, flag):
    document = cli_json("run", "-a", f"{program(agent)} {flag}")
    assert document["iteration"] == 0, document
    assert f"'{flag}'" in document["action"], document
    assert "Usage" not in document["action"], document


def test_claude_is_let_finish_its_background_command_and_its_dev_server_is_not_waited_for():
    write_prd(1)
    server = calling("Bash", command="sleep 794; npm run dev", run_in_background=True)
    tests = calling("Bash", command="sleep 12", run_in_background=True)
    document = run_claude(Script(server, tests, "Waiting for the tests.", bash(WORK), "Done."), TOOLS)
    assert [each["passed"] for each in document["iterations"]] == [True], document


@pytest.mark.parametrize("in_background", [False, True])
def test_a_subagents_tokens_and_work_count(in_background):
    requests = []

    def model(request):
        requests.append(request)
        is_subagent = "SUBTASK" in json.dumps(request["messages"][0])
        if len(request["messages"]) > 2 or "tool_result" in json.dumps(request["messages"]):
            return saying("Done.")
        if is_subagent:
            # Longer than the grace that an agent gets after its result.
            return bash(f"sleep {12 if in_background else 0}; {WORK}")
        return calling("Agent", description="work", prompt="SUBTASK", run_in_background=in_background)

    write_prd(1)
    document = run_claude(model, TOOLS)
    assert [each["passed"] for each in document["iterations"]] == [True], document
    assert document["tokens"] == 427 * len(requests)
