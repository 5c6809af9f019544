"""Our hook and commands under the real Codex, Gemini and Copilot."""

import json
from pathlib import Path

import pytest

from ralph_check.hosts.live.server import serving
from ralph_check.hosts.turns import Block
from tests.support import hosts
from tests.support.client import program
from tests.support.commands import STATE, cli, cli_json, commit_all, install_hook, run, write, write_prd, write_state
from tests.support.hosts import Session, shell

# Where it may write to /tmp, it puts an empty .git there, which the tests that run beside it would find.
CODEX_SANDBOX = ["--sandbox=workspace-write", "--config=sandbox_workspace_write.exclude_slash_tmp=true"]
pytestmark = pytest.mark.client

PROMISE = "<promise>DONE</promise>"
SIGIL = {"codex": "$", "gemini": "/"}


@pytest.fixture(params=["codex", "gemini"])
def host(request, monkeypatch):
    """A repository in which the user has installed our hook for a host, and trusted it."""
    name = request.param
    hosts.put_on_path(name, monkeypatch)
    write(".gitignore", f"{STATE}\n")
    commit_all()
    hosts.trust_folder(name)
    hosts.install(name)
    if name == "codex":
        hosts.trust_codex_hooks()
    commit_all()
    return name


def loop_on(host, arguments, *replies, **options):
    return Session(host, f"{SIGIL[host]}ralph-loop {arguments} --completion-promise DONE", *replies, **options)


def test_install_says_what_is_left_and_passes_once_that_is_done(monkeypatch):
    hosts.put_on_path("codex", monkeypatch)
    hosts.trust_folder("codex")
    first = cli("install", "--host", "codex")
    assert first.returncode == 2
    assert "it is not trusted, so Codex skips it in silence; start codex here, open /hooks" in first.stdout
    assert "hooks.state" not in (hosts.home("codex") / "config.toml").read_text()
    hosts.trust_codex_hooks()
    assert cli_json("install", "--host", "codex")["verdict"] == "fails_closed"


def test_a_false_promise_is_refused_once_and_a_true_one_finishes(host):
    assert cli_json("install", "--host", host)["verdict"] == "fails_closed"
    replies = (f"Done.\n{PROMISE}", shell("touch built"), "Built, and looking it over.", PROMISE)
    session = loop_on(host, """'Build "it" & $(touch hacked)' --verify-command 'test -f built'""", *replies)
    assert "the loop is armed" in session.requests[0]
    assert ["The promise was refused" in each for each in session.fed_back] == [True, False]
    assert 'Build "it" & $(touch hacked)' in session.fed_back[0]
    assert len(session.requests) == 4
    status = cli_json("status")
    assert status["verdict"] == "complete"
    assert status["iterations"][-1]["verified"]
    assert not Path(STATE).exists()
    assert not Path("hacked").exists()


def test_a_plan_is_finished_with_evidence_from_inside_the_sandbox(host):
    write_prd(1)
    write("ralph-check.toml", 'verify = ["true"]\nrequire = "proven"\n[stories.US-1]\nverify = ["test -f built"]\n')
    commit_all()
    assert cli_json("arm", "--yes", "--host", host)["verdict"] == "ready"
    work = shell("touch built && ralph-check mark-complete US-1 && git add -A && git commit -m Build")
    options = [*CODEX_SANDBOX, "--add-dir=.git"] if host == "codex" else ()
    session = Session(host, "Begin.", "Reading.", work, "Built.", options=options)
    assert "US-1" in session.fed_back[0]
    status = cli_json("status")
    assert (status["verdict"], status["evidence"]["grade"]) == ("complete", "proven")


def test_a_loop_that_gets_nowhere_ends_as_a_stall(host):
    session = loop_on(host, "'Build it'", "Thinking it over.")
    status = cli_json("status")
    assert status["verdict"] == "stop_stalled"
    assert len(session.requests) == 3
    assert "Thinking it over." in cli("status").stdout


def test_twenty_iterations_run_to_the_cap(host):
    replies = [each for number in range(20) for each in (shell(f"touch {number}.txt"), f"Step {number} is made.")]
    session = loop_on(host, "'Build it' --max-iterations 20", *replies)
    assert len(session.requests) == 40
    status = cli_json("status")
    assert (status["verdict"], status["iteration"]) == ("max_iterations", 20)


def test_the_cancel_command_disarms(host):
    cli_json("arm", "--yes", "--host", host, "--request", "Build it")
    session = Session(host, f"{SIGIL[host]}cancel-ralph", "It is cancelled.")
    assert cli_json("status")["verdict"] == "cancelled"
    assert "disarmed" in session.done.stdout + "".join(session.requests)
    assert not session.fed_back


def test_a_promise_counts_before_a_tool_call_and_in_pieces(host):
    pieces = [Block("text", "All is built. <prom"), Block("text", "ise>DONE</promise>")]
    reply = [Block("text", PROMISE), *shell("true")] if host == "codex" else pieces
    session = loop_on(host, "'Build it'", reply, "That was all.")
    assert not session.fed_back
    assert cli_json("status")["verdict"] == "complete"


@pytest.mark.parametrize("host", ["codex"], indirect=True)
def test_the_end_of_a_loop_warns_of_a_goal_that_outlives_it(host):
    goal = {"type": "function_call", "name": "create_goal", "namespace": "goals", "call_id": "g"}
    session = Session(host, "Set a goal.", [{**goal, "arguments": '{"objective": "Ship it"}'}], "It is set.")
    thread = json.loads(session.done.stdout.partition("\n")[0])["thread_id"]
    armed = cli("arm", "--yes", "--host", host, "--request", "Build it", "--max-iterations=1", "--session-id", thread)
    assert 'goal "Ship it" will outlive the loop' in armed.stdout
    assert "/goal clear" in hosts.stop_under(host, hosts.install(host), session_id=thread)["systemMessage"]


def test_a_denied_command_is_named(host):
    escalated = {"cmd": "git add -A", "sandbox_permissions": "require_escalated", "justification": "To commit."}
    call = {"type": "function_call", "name": "exec_command", "call_id": "c", "arguments": json.dumps(escalated)}
    reply, options = shell("git add -A"), ["--approval-mode=default"]
    if host == "codex":
        reply, options = [call], CODEX_SANDBOX
    loop_on(host, "'Build it' --max-iterations 1", reply, "I may not.", options=options)
    assert "(git add -A)" in cli("status").stdout


def test_our_commands_work_where_codex_is_told_to_bypass_trust(monkeypatch):
    hosts.put_on_path("codex", monkeypatch)
    hosts.trust_folder("codex")
    hosts.install("codex")
    assert cli_json("arm", "--yes", "--host", "codex", "--request", "Build it")["verdict"] == "no_hook"
    session = loop_on("codex", "'Build it'", "Working.", PROMISE, options=["--dangerously-bypass-hook-trust"])
    assert len(session.fed_back) == 1
    assert cli_json("status")["verdict"] == "complete"


def test_the_runner_reads_geminis_usage_denials_and_errors():
    write_prd()
    commit_all()
    hosts.allow_gemini_offline()
    work = 'echo built > "$RALPH_CHECK_STORY.txt" && ralph-check mark-complete "$RALPH_CHECK_STORY"'

    def answer(request):
        has_result = "functionResponse" in request["contents"][-1]["parts"][0]
        return [{"text": "Do"}, {"text": "ne."}] if has_result else [hosts.part_of(shell(work)[0], str)]

    def run_with(model, options):
        with model as url:
            agent = f"{program('gemini')} --model={hosts.MODEL} {options}"
            return cli_json("run", "-a", agent, env=hosts.gemini_model.client_environment(url))

    untrusted = run_with(hosts.gemini_model.scripted_model(answer), "--yolo")
    assert "does not trust this folder" in untrusted["action"]
    hosts.trust_folder("gemini")
    refusing = serving(lambda *_: (400, json.dumps({"error": {"code": 400, "message": "API key not valid."}})))
    refused = run_with(refusing, "--yolo")
    assert (refused["verdict"], refused["iterations"]) == ("stop_error", [])
    assert "log" in refused["action"]
    assert "run_shell_command" in run_with(hosts.gemini_model.scripted_model(answer), "")["action"]
    done = run_with(hosts.gemini_model.scripted_model(answer), "--yolo")
    assert done["verdict"] == "complete"
    assert done["tokens"] == 4 * 427
    assert "Done." in cli("log").stdout


def test_copilot_claims_nothing_and_is_told_why():
    install_hook()
    before = write_state(owner="").read_bytes()
    requests = []

    def respond(_, request):
        requests.append(request)
        deltas = [({"role": "assistant", "content": "Working."}, None), ({}, "stop")]
        chunks = [{"id": "c", "choices": [{"index": 0, "delta": d, "finish_reason": end}]} for d, end in deltas]
        return 200, "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"

    with serving(respond) as url:
        env = {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_MODEL": "scripted", "COPILOT_OFFLINE": "true"}
        done = run(program("copilot"), "-p", "go", "--trust-folder", "--allow-all-tools", env=env)
    assert len(requests) == 1, done.stderr
    assert Path(STATE).read_bytes() == before
    assert "Copilot CLI cannot run this loop" in done.stdout


def test_the_loops_own_agent_cannot_accept_after_it_has_cancelled(host):
    loop_on(host, "Build", shell("ralph-check cancel; ralph-check accept > said; true"), "Done.")
    assert "came from the run's own session" in Path("said").read_text()
