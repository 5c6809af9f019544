"""Our hook and `install` under Codex and Gemini, with no client; and choosing a host."""

import json
import sys
from pathlib import Path

import pytest

from ralph_check.hosts.registry import HOSTS
from ralph_check.system.settings import HOST_KEYS
from tests.support import hosts
from tests.support.commands import (
    STATE,
    arm_unprobed,
    cli,
    cli_json,
    commit_all,
    git,
    install_hook,
    run,
    run_pytest,
    stop,
    write,
    write_prd,
    write_state,
)
from tests.support.hosts import hooks_file, install, registration, stop_under, trust_folder

PROMISE = "<promise>DONE</promise>"
either_host = pytest.mark.parametrize("host", ["codex", "gemini"])


def test_the_settings_know_every_host():
    assert tuple(HOSTS) == HOST_KEYS


@pytest.mark.slow
def test_under_gemini_a_refused_promise_does_not_count_again():
    arm_unprobed("--request", "Build it", "--completion-promise", "DONE", "--verify-command", "test -f built")
    hook = install("gemini")
    assert "was refused" in stop_under("gemini", hook, PROMISE)["reason"]
    write("built", "")
    assert "was refused" not in stop_under("gemini", hook, f"{PROMISE}\nStill at it.")["reason"]
    write("more", "")
    assert stop_under("gemini", hook, f"{PROMISE}\nStill at it.")["decision"] == "block"
    assert "decision" not in stop_under("gemini", hook, f"{PROMISE}\nStill at it.\n{PROMISE}")
    status = cli_json("status")
    assert status["verdict"] == "complete"
    assert [entry["last_words"] for entry in status["iterations"]][1] == "Still at it."


def test_under_gemini_a_new_prompt_begins_the_payload_anew():
    hook = install("gemini")
    write_state()
    stop_under("gemini", hook, "A reply that is longer than the promise will be.")
    assert "decision" not in stop_under("gemini", hook, PROMISE, prompt="Go on.")


@either_host
def test_a_promise_that_copies_the_hosts_escapes_counts(host):
    hook = install(host)
    write_state()
    assert "decision" not in stop_under(host, hook, "&lt;promise&gt;DONE&lt;/promise&gt;")
    assert not Path(STATE).exists()


def test_under_codex_a_long_prompt_is_pointed_to_and_the_reply_has_no_other_key():
    write_state(prompt="Build it.\n" * 1500)
    reply = stop_under("codex", install("codex"))
    assert reply.keys() == {"decision", "reason", "systemMessage"}
    assert STATE in reply["reason"]
    assert len(reply["reason"]) < 1000


@pytest.mark.slow
@either_host
def test_verify_commands_are_held_to_the_timeout_in_the_hosts_own_unit(host):
    arm_unprobed("--request", "Build it", "--completion-promise", "DONE", "--verify-command", "sleep $(cat nap)")
    hook = install(host)
    write(hooks_file(host), hooks_file(host).read_text().replace('"timeout": 1800', '"timeout": 3'))
    write("nap", "20")
    assert stop_under(host, hook, PROMISE)["decision"] == "block"


def test_a_copilot_stop_claims_nothing_and_a_claude_session_in_its_shell_is_served():
    hook, before = install_hook(), write_state(owner="").read_bytes()
    payload = {"hook_event_name": "Stop", "session_id": "c", "timestamp": "2026-01-01", "stop_reason": "end_turn"}
    reply = json.loads(run("sh", "-c", hook, stdin=json.dumps(payload), env={"COPILOT_CLI": "1"}).stdout)
    assert "Copilot" in reply["message"]
    assert "decision" not in reply
    assert Path(STATE).read_bytes() == before
    assert stop(env={"COPILOT_CLI": "1"})["decision"] == "block"


@either_host
@pytest.mark.parametrize("scope", ["local", "project", "user"])
def test_install_keeps_the_rest_and_uninstall_leaves_it_as_it_was(host, scope):
    commit_all()
    path = write(hooks_file(host, scope), json.dumps(registration(host, "./notify.sh"), indent=4) + "\n")
    before = path.read_bytes()
    write_state()
    assert stop_under(host, install(host, scope))["decision"] == "block"
    assert HOSTS[host].installer.install_edits(Path.cwd(), scope)[0] == []
    assert HOSTS[host].installer.installed_scopes(Path.cwd()) == [scope]
    assert (path.name in git("status", "--porcelain", "-uall")) == (scope == "project")
    assert cli_json("uninstall", "--host", host, "--scope", scope)["action"] == "removed"
    assert path.read_bytes() == before
    assert not [each for each in Path("..").rglob("*ralph*") if each.is_file() and each.name != Path(STATE).name]


@either_host
def test_a_broken_install_cannot_block(host, monkeypatch):
    monkeypatch.setattr("sys.executable", "/gone/python")
    assert run("bash", "-c", install(host), stdin="{}").returncode == 1


@either_host
def test_install_refuses_a_file_that_the_client_cannot_read(host):
    path = write(hooks_file(host), '{"hooks": {},}')
    assert str(path) in cli_json("install", "--host", host)["action"]
    assert path.read_text() == '{"hooks": {},}'


@pytest.mark.parametrize(
    "text",
    [
        '// Mine.\r\n{\r\n\t"ui": {"url": "http://a"} /* Also mine. */\r\n}\r\n',
        '{ // Mine.\n  "a": [{"hooks": 1}],\n  "hooks": {},\n  "b": 2 // Also mine.\n}',
        "// Mine.\n{/* Also mine. */}",
    ],
)
def test_geminis_comments_are_kept(text):
    path = write(hooks_file("gemini"), text)
    for edits in (HOSTS["gemini"].installer.install_edits(Path.cwd(), "local")[0], None):
        for edit in edits or HOSTS["gemini"].installer.uninstall_edits(Path.cwd(), "local"):
            edit.apply()
        assert "Mine." in path.read_text()
        assert "Also mine." in path.read_text()
        discovery = HOSTS["gemini"].hook_files.discover(Path.cwd())
        assert discovery.warnings == ()
        assert len(discovery.hooks) == (1 if edits else 0)


def test_comments_among_geminis_hooks_are_not_overwritten():
    path = write(hooks_file("gemini"), '{"hooks": { /* Mine. */ }}')
    assert "comments among its hooks" in cli_json("install", "--host", "gemini")["action"]
    assert "Mine." in path.read_text()


@pytest.mark.parametrize(
    ("host", "taken"), [("codex", ".agents/skills/ralph/SKILL.md"), ("gemini", ".gemini/commands/ralph.toml")]
)
def test_another_tools_command_is_left_alone(host, taken):
    write(taken, "theirs")
    assert "is another tool's" in cli("install", "--host", host).stdout
    assert Path(taken).read_text() == "theirs"
    assert cli("slash-command", "--host", host, stdin='{"prompt": "$ralph"}').stdout == ""


@pytest.mark.slow
def test_a_plain_probe_mentions_other_hosts_and_a_repeated_flag_probes_each():
    install_hook()
    install("gemini")
    plain = cli("probe")
    assert plain.returncode == 0
    assert "Gemini CLI has 1 hook here too (ralph-check-hook); probe with --host gemini" in plain.stdout
    both = cli_json("probe", "--host", "claude", "--host", "GEMINI", "--html", "page.html")
    assert [(each["host"], each["verdict"]) for each in both["hosts"]] == [
        ("claude", "fails_closed"),
        ("gemini", "no_hook"),
    ]
    assert [hook["host"] for hook in both["hooks"]] == ["claude", "gemini"]
    assert both["exit"] == 2
    assert "Gemini CLI: no_hook" in Path("page.html").read_text()


@pytest.mark.slow
def test_the_setting_chooses_the_hosts_of_the_gate_under_pytest_too():
    write("ralph-check.toml", 'host = ["Gemini", "claude"]')
    write_prd()
    trust_folder("gemini")
    install("gemini")
    assert cli("prompt", "--snapshot-update").returncode == 0
    assert run_pytest("--ralph-gate", "--ralph-host", "gemini").returncode == 0
    both = run_pytest("--ralph-gate")
    assert both.returncode == 2
    assert "under Claude Code, no Stop hook here" in both.stdout
    assert "run ralph-check install --host claude" in both.stdout


def test_a_host_that_we_do_not_know_is_refused():
    write("ralph-check.toml", 'host = "copilot"')
    assert "host is 'copilot', which is not a host; use one of: claude, codex, gemini" in cli("probe").stdout


@pytest.mark.slow
def test_resume_goes_back_to_the_host_that_the_loop_was_armed_for():
    trust_folder("gemini")
    hook = install("gemini")
    armed = cli_json("arm", "--yes", "--host", "gemini", "--request", "Build it", "--max-iterations", "1")
    assert "start the loop here with: gemini" in armed["action"]
    assert "max_iterations" in stop_under("gemini", hook)["systemMessage"]
    assert cli_json("resume", "--max-iterations", "5")["armed"]


@pytest.mark.slow
def test_a_prompt_that_codex_would_cut_fails_the_gate_only_under_a_hook_that_lets_it():
    write("task.md", "Export every column.\n" * 600)
    for sample, is_cut in (("long_reason", True), ("sound", False)):
        done = cli("gate", "--host", "codex", "--hook", f"sample:{sample}", "--request-file", "task.md")
        assert ("would cut the middle out of this prompt" in done.stdout) is is_cut


@pytest.mark.slow
def test_codexs_sandbox_is_judged_by_its_configuration():
    write_prd()
    commit_all()

    def warned():
        notes = cli_json("arm", "--host", "codex", "--dry-run", "--allow-unsafe-hook")["checks"]
        return " ".join(note["text"] for note in notes if note["topic"] == "permissions" and note["level"] == "warn")

    assert all(flag in warned() for flag in ("--sandbox workspace-write", "--add-dir .git", "--ask-for-approval never"))
    hosts.configure_codex('approval_policy = "never"\nsandbox_mode = "workspace-write"')
    hosts.configure_codex(f'sandbox_workspace_write.writable_roots = ["{Path.cwd()}/.git"]')
    for profile in (".profile", ".zprofile"):
        write(Path.home() / profile, "PATH=/nowhere\n")
    assert warned().endswith("does not find ralph-check; add it to PATH in your profile")
    for profile in (".profile", ".zprofile"):
        write(Path.home() / profile, f"PATH={Path(sys.executable).parent}\n")
    assert warned() == ""
