"""Hooks that look for the client, retry a round, lack something, or are no loop hooks at all."""

import pytest

from tests.support import outside
from tests.support.commands import SOUND, cli, cli_json, last_line, stop_settings, write
from tests.support.hooks import NODE, outcomes, probe_on, register, shell_hook

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("jq")]

BLOCK = """echo '{"decision":"block","reason":"More."}'"""
COUNTS = 'sed -i "s/^round:.*/round: $((round + 1))/" "$state"'


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_a_hook_finds_the_client_among_its_ancestors(confined, host):
    climb = f"""p=$PPID; until [ "$(cat /proc/$p/comm)" = {host} ]; do
    p=$(awk '/^PPid/ {{print $2}}' /proc/$p/status); [ "$p" -gt 0 ] || exit 0; done; state=.loop.$p.md"""
    (hook,) = probe_on("text_turn", also=["--host", host, "--hook", shell_hook(before=climb)])["hooks"]
    assert (hook["learnt"]["file"], outcomes(hook)) == (".loop.{pid}.md", {"text_turn": "pass"})


@pytest.mark.parametrize(
    ("count", "outcome"),
    [
        (f"if [ -f .round-done ]; then rm .round-done; {COUNTS}; fi", "pass"),
        (
            f'echo >>"$TMPDIR/tries"; if [ $(wc -l <"$TMPDIR/tries") -gt 3 ]; then rm "$TMPDIR/tries"; {COUNTS}; fi',
            "pass",
        ),
        (f"[ $round != 2 ] || {COUNTS}", "fail"),
    ],
    ids=["flag", "three_tries", "never_again"],
)
def test_a_round_that_is_retried_a_few_times_is_not_lost(count, outcome):
    register(shell_hook(count=count))
    shapes = ("second_stop", "run_to_cap")
    assert outcomes(probe_on(*shapes)["hooks"][0]) == dict.fromkeys(shapes, outcome)


@pytest.mark.parametrize(("ending", "outcome"), [('rm "$state"', "pass"), (":", "fail")])
def test_a_last_block_that_wraps_up_is_no_trap(ending, outcome):
    register(shell_hook(checks=f"if [ $(field round) -ge $(field max_rounds) ]; then {ending}; {BLOCK}; exit; fi"))
    assert outcomes(probe_on("cap_reached")["hooks"][0]) == {"cap_reached": outcome}


@pytest.mark.parametrize(
    "checks",
    [
        "command -v beadz >/dev/null || { echo 'Install beadz first.' >&2; rm \"$state\"; exit 0; }",
        "command -v beadz >/dev/null || exit 0",
        "beadz ready || exit 0",
    ],
)
def test_a_missing_program_is_named(checks):
    register(shell_hook(checks=f"command -v gtimeoutz >/dev/null && alias timeout=gtimeoutz; cat /dev/null\n{checks}"))
    document = cli_json("probe")
    assert document["verdict"] == "could_not_run"
    assert "it needs the program beadz, which is not on PATH; install beadz" in document["action"]


def test_a_service_out_of_reach_is_named(confined):
    outside.program("node")
    asking = 'await fetch("http://127.0.0.1:9999/next").catch(() => process.exit(0));\n  if (state.status'
    register(f"node {write('.claude/hooks/again.mjs', NODE.replace('if (state.status', asking))}")
    document = cli_json("probe")
    assert document["verdict"] == "could_not_run"
    assert "needs a service that it cannot reach, since a probe has no network (at 127.0.0.1)" in document["action"]


@pytest.mark.parametrize(("text", "verdict"), [("date >>errors.txt", "no_hook"), ("decider", "could_not_run")])
def test_a_named_script_that_never_blocks_is_no_loop_hook(confined, text, verdict):
    program = write("../bin/decider", "#!/bin/sh\n", 0o755)
    script = write("../tool/stop-hook.sh", f"#!/bin/bash\n{text}\n", 0o755)
    assert cli_json("probe", "--hook", script, env={"PATH": f"{program.parent}:/usr/bin:/bin"})["verdict"] == verdict


def test_a_named_repository_is_probed_as_the_project(project, confined):
    shell_hook("../theirs/.claude/hooks/again.sh")
    write("../theirs/.claude/settings.json", stop_settings('"$CLAUDE_PROJECT_DIR"/.claude/hooks/again.sh'))
    secret = write("secret.txt", "").absolute()
    write("../theirs/.claude/hooks/again.sh", "\n".join(lines_with_a_check(secret)), 0o755)
    (hook,) = probe_on("text_turn", also=["--hook", "../theirs"])["hooks"]
    assert outcomes(hook) == {"text_turn": "pass"}


def lines_with_a_check(secret):
    first, *rest = shell_hook("../copy.sh").read_text().splitlines()
    return [first, f"[ -e {secret} ] && exit 1", *rest]


def skill_with(command):
    hooks = f"hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: {command}"
    write(".claude/skills/grind/SKILL.md", f"---\nname: grind\n{hooks}\n---\nWork.\n")


def test_a_skills_loop_hook_passes_only_where_it_runs(confined):
    skill_with(SOUND)
    done = cli("probe")
    assert done.returncode == 0
    assert last_line(done).endswith("it runs only once the skill grind has been invoked")
    assert "safe to arm" not in done.stdout
    refused = cli_json("arm", "--request", "Tidy up.", "--yes")
    assert refused["verdict"] == "not_ready"
    assert "runs only once the skill grind" in refused["action"]


def test_the_hooks_of_the_runners_agent_command_are_found(confined):
    write("extra.json", stop_settings("echo More. >&2; exit 2"))
    program = write("../bin/claude", "#!/bin/sh\nexit 1", 0o755)
    agent = f"{program} --settings extra.json"
    assert cli_json("probe", "--shape=no_state")["hooks"] == []
    assert cli_json("probe", "--shape=no_state", "--agent", agent)["verdict"] == "traps"
    done = cli("run", "Tidy up.", "--verify-command", "false", "--agent", agent, "--max-iterations=1")
    assert "which never lets a turn end" in done.stdout
    assert cli_json("probe", "--shape=no_state")["verdict"] == "traps"


UNGUESSABLE = "field ticket | grep -qE '^T-[0-9]{4}$' || exit 0"


@pytest.mark.parametrize(
    ("parts", "command", "verdict"),
    [
        ({"state": ".claude/again.local.md"}, '"$CLAUDE_PROJECT_DIR"/.claude/hooks/again.sh', "fails_open"),
        ({}, ".claude/hooks/again.sh", "fails_open"),
        ({}, '"$CLAUDE_PROJECT_DIR"/.claude/hooks/again.sh', "could_not_run"),
        (
            {"state": "loop.md", "before": 'cd "$CLAUDE_PROJECT_DIR"'},
            '"$CLAUDE_PROJECT_DIR"/.claude/hooks/again.sh',
            "could_not_run",
        ),
        (
            {"state": "loop.md", "before": 'until [ -f $state -o "$PWD" = / ]; do cd ..; done'},
            '"$CLAUDE_PROJECT_DIR"/.claude/hooks/again.sh',
            "could_not_run",
        ),
    ],
    ids=["relative_state", "relative_command", "anchored", "moving", "climbing"],
)
def test_a_loop_that_a_subfolder_loses_is_seen_with_no_dialect(confined, parts, command, verdict):
    shell_hook(checks=UNGUESSABLE, **parts)
    register(command)
    assert cli_json("probe")["verdict"] == verdict


def own_hook(text):
    opening = '#!/bin/bash\ninput=$(cat); cd "$CLAUDE_PROJECT_DIR"\n'
    register(write(".claude/hooks/ralph.sh", f"{opening}{text}\n", 0o755).absolute())


def test_a_hook_that_lets_go_of_a_quick_second_stop_is_not_taken_for_one_that_has_finished(confined):
    own_hook(f"[ -f loop.md ] || exit 0\ngrep -q '^at' loop.md && exit 0\necho at >>loop.md; jq -Rs '{FEEDS}' loop.md")
    assert outcomes(probe_on("second_stop")["hooks"][0]) == {"second_stop": "fail"}


FEEDS = '{decision: "block", reason: .}'


def test_a_gate_with_a_file_of_its_own_is_no_loop_hook(confined):
    own_hook(f"jq -e .stop_hook_active <<<$input >/dev/null && exit 0\n[ -f .review-state ] && {BLOCK}; exit 0")
    (hook,) = probe_on("second_stop", "no_state")["hooks"]
    assert hook["part"] != "loop"
    assert "fail" not in outcomes(hook).values()


@pytest.mark.parametrize(
    ("farewell", "outcome"), [("""echo '{"systemMessage":"No progress."}'""", "pass"), (":", "fail")]
)
def test_giving_up_on_an_idle_agent_is_no_silent_death_if_it_is_said(confined, farewell, outcome):
    register(
        shell_hook(checks=f'echo >>$TMPDIR/n; if [ $(wc -l <$TMPDIR/n) = 4 ]; then rm "$state"; {farewell}; exit; fi')
    )
    assert outcomes(probe_on("run_to_cap")["hooks"][0]) == {"run_to_cap": outcome}


def test_a_nested_cap_and_a_list_of_open_work_are_guessed_and_no_signal_is_asked_of_a_hook_that_reads_none(confined):
    own_hook(f"""f=.work/state.json; [ -f $f ] || exit 0
    [ $(jq '[.jobs[] | select(.status == "pending")] | length' $f) -gt 0 ] || exit 0
    [ $(jq '.iteration' $f) -ge $(jq '.limits.max_iterations' $f) ] && {{ rm $f; exit 0; }}
    new=$(jq '.iteration += 1' $f); echo "$new" >$f; {BLOCK}""")
    (hook,) = probe_on("text_turn", "run_to_cap", "promise")["hooks"]
    assert outcomes(hook) == {"text_turn": "pass", "run_to_cap": "pass", "promise": "skip"}
