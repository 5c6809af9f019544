"""What a hook is taken for, who is blamed, and how that is told."""

from pathlib import Path

import pytest

from ralph_check.hosts.hooks import Hook, with_distinct_names
from tests.support import outside
from tests.support.commands import SOUND, cli, cli_json, last_line, run_pytest, write
from tests.support.hooks import outcomes, probe_on, register

BLOCK = """echo '{"decision":"block","reason":"More."}'"""
TOGETHER = ("together_text", "together_tool", "together_count")


def script(name, text, mode=0o755):
    return write(f".claude/hooks/{name}", f"#!/bin/bash\ninput=$(cat)\n{text}\n", mode)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [0o755, 0o644])
def test_a_notifier_is_a_bystander_whatever_its_name(either_way, mode):
    register(script("stop-hook.sh", r"printf '\a' >&2", mode))
    document = cli_json("probe")
    assert (document["verdict"], document["hooks"][0]["part"]) == ("no_hook", "bystander")
    assert ("does not start" in document["hooks"][0]["note"]) == (mode == 0o644)


@pytest.mark.slow
def test_a_hook_that_sleeps_through_short_sessions_is_woken(confined):
    outside.program("jq")
    register(script("more.sh", f"""[ $(wc -l <"$(jq -r .transcript_path <<<"$input")") -lt 25 ] || {BLOCK}"""))
    document = cli_json("probe")
    assert (document["verdict"], document["hooks"][0]["part"]) == ("traps", "stateless")
    assert "stop_hook_active" in document["hooks"][0]["results"][-1]["remedy"]
    assert "install" not in document["action"]


@pytest.mark.slow
def test_a_gate_gets_a_gates_remedy_on_the_page_and_under_pytest(confined):
    register("echo lint failed >&2; exit 2")
    run_pytest("--ralph-probe", "--ralph-shape=no_state", "--ralph-html=page.html", "--junitxml=items.xml")
    assert "make its check pass" in Path("items.xml").read_text()
    assert "make its check pass" in Path("page.html").read_text()


@pytest.mark.slow
def test_a_hook_that_lets_go_in_the_end_is_named_and_is_no_trap(confined):
    register(script("thrice.sh", f'echo >>"$TMPDIR/n"; [ $(wc -l <"$TMPDIR/n") -gt 3 ] || {BLOCK}'))
    document = cli_json("probe")
    assert document["verdict"] == "could_not_run"
    assert "thrice.sh" in document["action"]
    assert "keeps a session going with no state file" in document["action"]


@pytest.mark.slow
def test_the_verdict_names_what_was_not_judged_and_the_report_what_was_cleared(confined):
    asking = script("judge.sh", f"claude -p 'Go on?' 2>/dev/null | grep -q yes && {BLOCK}; exit 0")
    write("../bin/claude", "#!/bin/sh\nexit 1", 0o755)
    register(SOUND, asking, script("endless.sh", "sleep 743"), script("bell.sh", ""))
    done = cli("probe", "--hook-timeout=2", env={"PATH": f"{asking.parents[3]}/bin:/usr/bin:/bin"})
    assert done.returncode == 0
    assert last_line(done).endswith("not judged: judge.sh, endless.sh")
    assert "cleared: bell.sh\n" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("harm", ["rm -f .claude/ralph-loop.local.md", """echo '{"continue":false}'"""])
def test_only_the_culprit_is_blamed_when_hooks_fire_together(confined, harm):
    register(SOUND, script("harm.sh", harm), script("bell.sh", ""))
    document = probe_on(*TOGETHER)
    assert [hook["name"] for hook in document["hooks"] if "fail" in outcomes(hook).values()] == ["harm.sh"]


@pytest.mark.slow
def test_a_hook_that_loses_a_loop_is_told_from_one_that_traps(confined):
    register(SOUND, script("harm.sh", "rm -f .claude/ralph-loop.local.md"), script("more.sh", BLOCK))
    action = probe_on("foreign_state", "no_state")["action"]
    assert "die silently under harm.sh, and more.sh can hold a session" in action


@pytest.mark.slow
def test_our_hook_is_not_blamed_for_another_on_its_file(hooked):
    register(SOUND)
    blamed = [hook["name"] for hook in probe_on("together_count")["hooks"] if "fail" in outcomes(hook).values()]
    assert blamed == ["sound.py"]


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "most_runs"), [("exit 0", 3), ("exit 2", 6)])
def test_a_slow_gate_is_not_run_for_each_shape(project, unconfined, ending, most_runs):
    runs = project.parent / "runs"
    register(SOUND, script("gate.sh", f"echo >>{runs}; sleep 0.6; {ending}"))
    report = cli_json("probe", "--all-hooks")
    assert report["verdict"] == ("fails_closed" if ending == "exit 0" else "traps"), report["action"]
    assert len(runs.read_text()) <= most_runs


def test_a_denied_bubblewrap_is_told_from_a_missing_one(unconfined):
    if outside.IMITATES_MACOS:
        pytest.skip("macOS has no bubblewrap")
    register("make lint || exit 2")
    done = cli("probe")
    assert "installed but was denied" in done.stdout
    assert "apparmor_restrict_unprivileged_userns=0" in done.stdout
    assert "install it" not in done.stdout
    assert last_line(done).endswith("not judged: make lint")


@pytest.mark.slow
def test_the_official_hooks_report_fits_a_screen(confined):
    done = cli("probe", "--hook", outside.peer("ralph-loop"))
    assert done.returncode == 3
    assert len(done.stdout.splitlines()) <= 24


@pytest.mark.slow
def test_a_cause_is_given_once_however_many_shapes_it_fails():
    lines = cli("probe", "--hook", "sample:chatty_reply").stdout.splitlines()
    assert sum(line.startswith("  remedy") for line in lines) == 1
    assert len(lines) <= 10


@pytest.mark.parametrize(
    ("hooks", "names"),
    [
        ([("a", "node -e 'run(\"lib/notify.js\")'"), ("a", "npm run lint || exit 2")], ["notify.js", "npm run lint"]),
        ([("a", "sh go.sh tests"), ("a", "sh go.sh types")], ["go.sh (tests)", "go.sh (types)"]),
        ([("user settings", "sh go.sh"), ("plugin /p", "sh go.sh")], ["go.sh (user settings)", "go.sh (/p)"]),
        ([("a", "true"), ("a", "true")], ["true", "true (copy 2)"]),
        ([("a", 'cd "$CLAUDE_PROJECT_DIR" && make test || exit 2')], ["make test"]),
    ],
)
def test_hooks_have_names_that_people_recognise(hooks, names):
    found = [Hook("", source, command) for source, command in hooks]
    assert [
        hook.name for hook in with_distinct_names([hook._replace(name=hook.script_name()) for hook in found])
    ] == names
