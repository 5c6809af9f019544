"""Hooks that answer to no known dialect."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.probe.learning.guesses import from_source, from_state
from ralph_check.probe.learning.hook_source import HookSource
from ralph_check.probe.learning.roles import roles_among
from ralph_check.probe.learning.signals import possible_signals
from ralph_check.probe.learning.trace import commands_in, paths_in
from ralph_check.state.dialect_files import dialect_table, read_dialect, save_dialect
from tests.support import outside
from tests.support.commands import cli, cli_json, stop_settings, tree, write
from tests.support.hooks import NODE, outcomes, probe_on, register, renamed_sound_hook, shell_hook

pytestmark = pytest.mark.usefixtures("jq")

CORE = ("text_turn", "promise", "cap_reached", "no_state")
STATE = ".claude/again.local.md"
OWN_STATE = "---\nround: 4\nmax_rounds: 9\nfinish_phrase: OVER\nticket: T-1234\n---\n\nMy own task.\n"
NEEDS_TICKET = "field ticket | grep -qE '^T-[0-9]{4}$' || exit 0"
BY_HAND = """`{"decision": "block", "reason": "${state.prompt}"}`"""
NOISY_REPLY = """echo Going on; echo '{"decision":"block","reason":"More."}'"""


def learnt_from_a_sound_hook():
    (hook,) = probe_on(*CORE)["hooks"]
    assert outcomes(hook) == dict.fromkeys(CORE, "pass"), hook
    return hook["learnt"]


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/sh"])
def test_a_shell_hooks_file_keys_and_signal_are_learnt(either_way, shell):
    register(shell_hook(shell=shell, state='"$CLAUDE_PROJECT_DIR/.$(echo claude)/again.local.md"'))
    learnt = learnt_from_a_sound_hook()
    assert (learnt["from"], learnt["file"], learnt["signal"]) == ("source", STATE, "<done>{phrase}</done>")
    assert learnt["keys"] == {"iteration": "round", "max_iterations": "max_rounds", "promise": "finish_phrase"}


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-B", "-I -B"])
def test_a_renamed_python_hook_is_safe_to_arm_whether_or_not_it_can_be_traced(either_way, flags):
    register(renamed_sound_hook().replace("-B", flags))
    document = cli_json("probe")
    assert document["verdict"] == "fails_closed"
    assert outcomes(document["hooks"][0])["other_session"] == "pass"


@pytest.mark.slow
def test_a_node_hook_with_a_fixed_signal_and_a_wanted_value():
    outside.program("node")
    register(f"node {write('.claude/hooks/again.mjs', NODE)}")
    learnt = learnt_from_a_sound_hook()
    assert (learnt["file"], learnt["phrase"], learnt["extra"]) == (
        ".work/.again.json",
        "WORK_COMPLETE",
        {"status": "looping"},
    )


@pytest.mark.slow
def test_a_shell_hook_behind_a_launcher_in_node(confined):
    outside.program("node")
    shell_hook()
    launcher = 'require("child_process").spawnSync("bash", [__dirname + "/again" + ".sh"], { stdio: "inherit" });'
    register(f"node {write('.claude/hooks/launch.js', launcher)}")
    assert learnt_from_a_sound_hook()["file"] == STATE


SESSION = """$(echo "$input" | jq -r .session_id)"""
TRANSCRIPT = """$(echo "$input" | jq -r .transcript_path)"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "key", "value"),
    [
        ({"state": f'"$HOME/.again/loop-{SESSION}.md"'}, "file", "~/.again/loop-{session}.md"),
        ({"before": "for state in .claude/loop-*.md; do :; done"}, "file", ".claude/loop-{session}.md"),
        ({"state": '".claude/loop.$PPID.md"'}, "file", ".claude/loop.{pid}.md"),
        ({"before": "[ -f .again/on ] || exit 0"}, "companions", {".again/on": "exporter\n"}),
        (
            {"checks": "grep -q '^- \\[ \\]' PLAN.md || exit 0"},
            "companions",
            {"PLAN.md": "- [ ] Build the CSV exporter\n"},
        ),
        ({"before": '[ -f .current ] || exit 0; state="$(cat .current)/loop.md"'}, "file", "exporter/loop.md"),
        ({"checks": f'grep -q "Loop of {SESSION}" "{TRANSCRIPT}" || exit 0'}, "announcement", "Loop of {session}"),
        ({"checks": 'mode=$(field mode)\n[ "$mode" != "auto" ] && exit 0'}, "extra", {"mode": "auto"}),
        (
            {
                "checks": 'phase=$(field phase)\ncase "$phase" in\nplan) ;;\nesac',
                "finished": '{ [ "$phase" = "ship" ] && echo "$input" | grep -qF "<done>$phrase</done>"; }',
            },
            "extra",
            {"phase": "ship"},
        ),
        ({"checks": 'name=$(field feature)\n[ -z "$name" ] && exit 0'}, "extra", {"feature": "Build the CSV exporter"}),
    ],
)
def test_what_else_a_hook_wants_is_learnt(confined, parts, key, value):
    register(shell_hook(**parts))
    assert learnt_from_a_sound_hook()[key] == value


@pytest.mark.slow
def test_a_loop_that_is_bound_to_a_transcript_is_played_as_another_sessions():
    register(shell_hook(checks=f'bound=$(field transcript_path)\n[ "$bound" = "{TRANSCRIPT}" ] || exit 0'))
    assert outcomes(probe_on("text_turn", "other_session")["hooks"][0]) == {
        "text_turn": "pass",
        "other_session": "pass",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "untried"), [({"finished": "false"}, "finishing was not tried"), ({"count": ""}, "the cap was not tried")]
)
def test_what_could_not_be_tried_is_no_pass_even_once_the_dialect_is_saved(parts, untried):
    register(shell_hook(**parts))
    for arguments in (["--save-dialects"], []):
        document = cli_json("probe", *arguments)
        assert document["verdict"] == "could_not_run"
        assert untried in document["action"]


@pytest.mark.slow
def test_the_users_armed_file_is_used_and_left_alone(project, either_way):
    register(shell_hook(checks=NEEDS_TICKET))
    assert probe_on("text_turn")["hooks"][0]["part"] == "not_judged"
    write(STATE, OWN_STATE)
    before = tree(project)
    learnt = learnt_from_a_sound_hook()
    assert (learnt["from"], learnt["extra"]) == ("armed_file", {"ticket": "T-1234"})
    assert outcomes(probe_on("foreign_state")["hooks"][0]) == {"foreign_state": "pass"}
    assert tree(project) == before


def plugin_that_writes(state, **parts):
    plugin = Path.cwd().parent / "plugin"
    shell_hook(plugin / "hooks/stop.sh", **parts)
    write(plugin / "hooks/hooks.json", stop_settings('"${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh"'))
    write(plugin / "commands/go.md", '!`"${CLAUDE_PLUGIN_ROOT}/start.sh" $ARGUMENTS`')
    write(plugin / "start.sh", f"state={STATE}; mkdir -p .claude; printf -- '{state}' >$state", 0o755)
    return plugin


@pytest.mark.slow
@pytest.mark.parametrize(
    ("state", "failing"),
    [
        (OWN_STATE, None),
        (OWN_STATE.replace("\nround:", "\niteration:"), "text_turn"),
        (OWN_STATE.replace("OVER", '"OVER"'), "promise"),
    ],
    ids=["agrees", "another_key", "quoted_promise"],
)
def test_a_guess_does_not_hide_that_a_hook_misreads_its_own_set_up(confined, state, failing):
    (hook,) = probe_on(*CORE, also=["--hook", plugin_that_writes(state)])["hooks"]
    if failing:
        assert outcomes(hook)[failing] == "fail"
    else:
        assert outcomes(hook) == dict.fromkeys(CORE, "pass")


@pytest.mark.slow
def test_the_set_up_command_gives_what_no_guess_could(confined):
    plugin = plugin_that_writes(OWN_STATE, checks=NEEDS_TICKET)
    (hook,) = probe_on(*CORE, also=["--hook", plugin])["hooks"]
    assert hook["learnt"]["from"] == "set_up"
    assert outcomes(hook) == dict.fromkeys(CORE, "pass")
    assert not Path(STATE).exists()


@pytest.mark.slow
def test_only_its_own_state_can_fail_a_hook_on_the_plain_turn():
    register(shell_hook(reply=NOISY_REPLY))
    guessed = probe_on("text_turn")
    assert guessed["verdict"] == "could_not_run"
    assert "only our guess" in guessed["action"]
    write(STATE, OWN_STATE)
    assert probe_on("text_turn")["verdict"] == "fails_open"


@pytest.mark.slow
def test_a_hook_whose_reply_breaks_on_a_second_line_is_learnt_and_failed():
    outside.program("node")
    by_hand = NODE.replace('JSON.stringify({ decision: "block", reason: state.prompt })', BY_HAND)
    register(f"node {write('.claude/hooks/again.mjs', by_hand)}")
    document = probe_on(*CORE)
    assert document["verdict"] == "fails_open"
    assert outcomes(document["hooks"][0])["text_turn"] == "fail"


@pytest.mark.slow
def test_a_key_that_must_be_null_is_kept_from_the_armed_file():
    outside.program("node")
    strict = NODE.replace("if (state.status", "if (state.held !== null || state.status")
    register(f"node {write('.claude/hooks/again.mjs', strict)}")
    write(".work/.again.json", {"status": "looping", "held": None, "cycle": 1, "maxCycles": 9, "prompt": "Go."})
    assert learnt_from_a_sound_hook()["null"] == ["held"]


@pytest.mark.slow
def test_a_block_that_comes_with_deleting_the_state_is_no_proof():
    register(shell_hook(checks="""rm "$state"; echo '{"decision":"block","reason":"Install a tool."}'; exit 0"""))
    assert probe_on("text_turn")["hooks"][0]["part"] == "not_judged"


@pytest.mark.slow
def test_a_saved_dialect_is_shown_read_back_and_never_overwritten():
    register(shell_hook())
    done = cli("probe", "--shape=text_turn", "--save-dialects", "--html=page.html")
    assert f"again.sh loops on {STATE}" in Path("page.html").read_text()
    assert (
        f"learnt: again.sh loops on {STATE} (counter round, cap max_rounds, signal <done>PHRASE</done>)" in done.stdout
    )
    (hook,) = probe_on(*CORE)["hooks"]
    assert (hook["dialects"], hook["learnt"]) == (["again"], None)
    assert outcomes(hook) == dict.fromkeys(CORE, "pass")
    os.rename(".ralph-check/dialects", "mine")
    edited = write("mine/again.toml", 'file = "edited.md"')
    assert "holds another dialect" in cli_json("probe", "--shape=text_turn", "--save-dialects", "mine")["action"]
    assert edited.read_text() == 'file = "edited.md"'


@pytest.mark.parametrize(
    ("keys", "roles"),
    [
        (
            ["taskIteration", "maxTaskIterations", "globalIteration", "maxGlobalIterations"],
            {"iteration": "globalIteration", "max_iterations": "maxGlobalIterations"},
        ),
        (["max_retries", "cycle", "loop_active"], {"iteration": "cycle", "active": "loop_active"}),
        (["name", "version", "scripts"], {}),
    ],
)
def test_roles_are_told_by_name(keys, roles):
    assert roles_among(keys, is_json=True) == roles


_SCRAPS = [
    "+ ",
    "++ ",
    "[[ ",
    "-f ",
    "find ",
    "-name",
    "'",
    '"',
    "a.md",
    "*",
    "\n",
    "grep ",
    "^round:",
    "$(",
    "<done>",
    "</done>",
    "\0",
    " != ",
    "\\",
]


@given(st.lists(st.sampled_from(_SCRAPS)).map("".join))
def test_any_trace_or_source_yields_guesses_that_can_be_written(text):
    assert all(isinstance(path, str) for command in commands_in(text) for path in paths_in(command))
    source = HookSource(text, [])
    for guess in from_source("guess", "loop.md", source):
        assert guess.read(guess.write({"iteration": 2}, "Go"), "loop.md").body == "Go"
        assert all("{phrase}" in signal for signal, _ in possible_signals(guess, "X", text, source))


_TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"))
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | _TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner),
    max_leaves=5,
)


@pytest.mark.slow
@given(st.dictionaries(_TEXT, _JSON, max_size=4))
def test_the_dialect_of_any_json_state_is_saved_and_read_back(fields):
    dialect = from_state("mine", "loop.json", json.dumps({**fields, "iteration": 1}).encode())
    Path("mine.toml").unlink(missing_ok=True)
    assert dialect_table(read_dialect(save_dialect(dialect, Path()))) == dialect_table(dialect)
