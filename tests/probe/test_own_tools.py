"""Hooks that are armed by their own slash commands."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.probe.learning.starts import CAP, PHRASE, TASK, starts_in
from ralph_check.probe.play.counters import loop_in, numbers_in
from ralph_check.state.dialect import MARKDOWN, filled
from tests.support.commands import SOUND, cli_json, stop_settings, tree, write
from tests.support.hooks import outcomes, probe_on, shell_hook

pytestmark = pytest.mark.usefixtures("jq")

CORE = ("text_turn", "second_stop", "promise", "wrong_promise", "cap_reached", "no_state")
HINT = "PROMPT [--max-rounds N] [--until PHRASE]"
RUNS_SET_UP = '```!\nbash "${CLAUDE_PLUGIN_ROOT}/scripts/begin.sh" $ARGUMENTS\n```'
READS_ARGUMENTS = """task=$1; shift
while [ $# -gt 0 ]; do case $1 in --max-rounds) most=$2 ;; --until) phrase=$2 ;; *) exit 1 ;; esac; shift 2; done
"""
OPENING = """#!/bin/bash
input=$(cat); cd "$CLAUDE_PROJECT_DIR"; session=$(jq -r .session_id <<<"$input")
says() { jq -r .last_assistant_message <<<"$input" | grep -qF "<done>$1</done>"; }
block() { jq -n --arg text "$1" '{decision: "block", reason: $text}'; }
"""


def front_matter(file=".claude/again.local.md", more="", counter="round: 1"):
    fields = f"{counter}\nmax_rounds: $most\nfinish_phrase: $phrase\n{more}"
    return f'mkdir -p .claude; printf -- "---\n{fields}---\n\n$task\n" >{file}'


def plugin(set_up, hook=None, command=RUNS_SET_UP, events=None, **parts):
    folder = Path.cwd().parent / "plugin"
    if hook:
        write(folder / "hooks/stop.sh", OPENING + hook, 0o755)
    else:
        shell_hook(folder / "hooks/stop.sh", **parts)
    registered = stop_settings('"${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh"')
    for event, text in (events or {}).items():
        registered["hooks"][event] = [{"hooks": [{"type": "command", "command": text}]}]
    write(folder / "hooks/hooks.json", registered)
    write(folder / "commands/go.md", f"---\nargument-hint: {HINT}\n---\n{command}\n")
    write(folder / "scripts/begin.sh", READS_ARGUMENTS + set_up)
    return folder


def probed(folder, shapes=CORE):
    document = probe_on(*shapes, also=["--hook", folder])
    return document, document["hooks"][0]


def result(hook, shape):
    return next(each for each in hook["results"] if each["shape"] == shape)


IN_A_FOLDER = (
    """d=.again/$CLAUDE_SESSION_ID; mkdir -p $d
    echo 0 >$d/n; echo $most >$d/most; echo "$task" >$d/task; echo $phrase >$d/end
    """,
    """d=.again/$session; [ -f $d/task ] || exit 0; n=$(($(cat $d/n) + 1))
    if [ $n -ge $(cat $d/most) ] || says "$(cat $d/end)"; then rm $d/task; exit 0; fi
    echo $n >$d/n; block "$(cat $d/task)"
    """,
)
BEHIND_A_LINK = (
    IN_A_FOLDER[0].replace("$CLAUDE_SESSION_ID", "first") + "ln -s first .again/now",
    IN_A_FOLDER[1].replace("$session", "now"),
)
AS_VARIABLES = (
    'printf "LAP=1\nLAPS=$most\nEND=$phrase\n" >/tmp/again-${CLAUDE_SESSION_ID:0:8}',
    """f=/tmp/again-${session:0:8}; [ -f $f ] || exit 0; get() { sed -n "s/^$1=//p" $f; }
    if [ $(get LAP) -ge $(get LAPS) ] || says "$(get END)"; then rm $f; exit 0; fi
    sed -i "s/^LAP=.*/LAP=$(($(get LAP) + 1))/" $f; block "Go on."
    """,
)
NESTED_WITH_A_HISTORY = (
    """mkdir -p ~/.again; echo "began $CLAUDE_SESSION_ID" >~/.again/history
    jq -n --arg t "$task" --arg p "$phrase" "{job: {text: \\$t, end: \\$p}, run: {at: 1, of: $most}}" >~/.again/now.json
    """,
    """f=~/.again/now.json; [ -f $f ] && grep -q "began $session" ~/.again/history || exit 0
    if jq -e '.run.at >= .run.of' $f >/dev/null || says "$(jq -r .job.end $f)"; then rm $f; exit 0; fi
    new=$(jq '.run.at += 1' $f); echo "$new" >$f; block "$(jq -r .job.text $f)"
    """,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tools", "file"),
    [
        (IN_A_FOLDER, ".again/{session}/n"),
        (AS_VARIABLES, "/tmp/again-{short_session}"),
        (NESTED_WITH_A_HISTORY, "~/.again/now.json"),
        (BEHIND_A_LINK, ".again/first/n"),
    ],
    ids=["folder", "variables", "nested", "link"],
)
def test_a_state_of_any_form_is_played_as_its_command_leaves_it_and_can_be_saved(project, confined, tools, file):
    folder = plugin(*tools)
    before = tree(project)
    _, hook = probed(folder, (*CORE, "run_to_cap"))
    assert (hook["learnt"]["from"], hook["learnt"]["file"]) == ("set_up", file)
    assert set(outcomes(hook).values()) == {"pass"}, hook["results"]
    assert tree(project) == before
    probe_on("text_turn", also=["--hook", folder, "--save-dialects"])
    _, again = probed(folder)
    assert again["learnt"] is None
    assert set(outcomes(again).values()) == {"pass"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "shape"),
    [
        ("[ $n -ge $(cat $d/most) ]", "false", "cap_reached"),
        ('says "$(cat $d/end)"', "grep -q '<done>.*</done>' <<<$input", "wrong_promise"),
        ("d=.again", "jq -e .stop_hook_active <<<$input >/dev/null && exit; d=.again", "second_stop"),
        ("then rm $d/task;", "then :;", "promise"),
    ],
)
def test_a_fault_shows_through_a_state_of_any_form(confined, old, new, shape):
    _, hook = probed(plugin(IN_A_FOLDER[0], IN_A_FOLDER[1].replace(old, new)))
    assert outcomes(hook)[shape] == "fail"
    assert outcomes(hook)["text_turn"] == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("is_known", [True, False])
def test_a_command_that_writes_another_path_than_its_hook_reads_fails_open(confined, is_known):
    folder = plugin(front_matter(".claude/other.local.md", counter="iteration: 1" if is_known else "round: 1"))
    if is_known:
        write(folder / "hooks/hooks.json", stop_settings(SOUND))
    document, hook = probed(folder)
    assert document["verdict"] == "fails_open"
    assert "/go writes .claude/other.local.md, but the hook reads" in result(hook, "text_turn")["happened"]
    assert result(hook, "text_turn")["remedy"] == "Have /go and the hook use the same path."
    assert [shape for shape, outcome in outcomes(hook).items() if outcome == "fail"] == ["text_turn"]


WANTS_RUNNING = '[ "$(field status)" != "running" ] && exit 0'


@pytest.mark.slow
def test_a_hook_that_does_not_block_on_its_own_state_fails_open(confined):
    document, hook = probed(plugin(front_matter(more="status: started\n"), checks=WANTS_RUNNING))
    assert document["verdict"] == "fails_open"
    assert "that /go writes, the turn ended" in result(hook, "text_turn")["happened"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("checks", "told"),
    [
        ('status=$(field status)\n[ "$status" != "running" ] && exit 0', "Then set `status: running`."),
        ("[ -f PLAN.md ] || exit 0", "Then write PLAN.md."),
    ],
)
def test_a_step_that_the_command_leaves_to_the_agent_is_no_false_start(confined, checks, told):
    folder = plugin(front_matter(more="status: planning\n"), command=f"{RUNS_SET_UP}\n{told}", checks=checks)
    assert set(outcomes(probed(folder)[1]).values()) == {"pass"}


@pytest.mark.slow
@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "PostToolUse"])
def test_a_loop_that_another_of_its_hooks_claims_is_started(confined, event):
    events = {event: "jq -r .session_id >.owner"}
    checks = '[ "$(cat .owner)" = "$(jq -r .session_id <<<"$input")" ] || exit 0'
    _, hook = probed(plugin(front_matter(), events=events, checks=checks), ("text_turn", "other_session"))
    assert outcomes(hook) == {"text_turn": "pass", "other_session": "pass"}


SECOND_STATE = '"$CLAUDE_PROJECT_DIR/.claude/second.local.md"'
NO_GUESS_WORKS = "field ticket | grep -qE '^T-[0-9]{4}$' || exit 0"


def plugin_with_a_second_hook(command=RUNS_SET_UP, **parts):
    folder = plugin(front_matter(), command=command)
    shell_hook(folder / "hooks/second.sh", **parts)
    commands = (f'"${{CLAUDE_PLUGIN_ROOT}}/hooks/{name}.sh"' for name in ("stop", "second"))
    write(folder / "hooks/hooks.json", stop_settings(*commands))
    return folder


@pytest.mark.slow
def test_a_command_for_another_hook_is_not_held_against_this_one(confined):
    document, _ = probed(plugin_with_a_second_hook(state=SECOND_STATE), ["text_turn"])
    assert [outcomes(hook) for hook in document["hooks"]] == [{"text_turn": "pass"}] * 2


@pytest.mark.slow
@pytest.mark.parametrize("command", [RUNS_SET_UP, ""], ids=["with a command", "without"])
def test_a_loop_hook_whose_state_is_unknown_does_not_pass_on_its_siblings(confined, command):
    folder = plugin_with_a_second_hook(command, state=SECOND_STATE, checks=NO_GUESS_WORKS)
    document, _ = probed(folder, ["text_turn"])
    assert [hook["part"] for hook in document["hooks"]] == ["loop", "not_judged"]
    assert document["action"].endswith("not judged: plugin:second.sh")


@pytest.mark.slow
def test_a_hook_that_only_reads_its_siblings_state_is_a_bystander(confined):
    document, _ = probed(plugin_with_a_second_hook(checks=NO_GUESS_WORKS), ["text_turn", "no_state"])
    assert [hook["part"] for hook in document["hooks"]] == ["loop", "bystander"]
    assert outcomes(document["hooks"][1]) == {"no_state": "pass"}


@pytest.mark.slow
def test_a_loop_of_two_phases_is_not_expected_to_outlast_them(confined):
    hook = """[ -f .review ] || exit 0
    if grep -q build .review; then echo phase=mend >.review; block "Mend what the review found."; else rm .review; fi"""
    _, report = probed(plugin("echo phase=build >.review", hook))
    assert (outcomes(report)["text_turn"], outcomes(report)["second_stop"]) == ("pass", "skip")


@pytest.mark.slow
def test_with_no_sandbox_its_command_is_not_run(project, unconfined):
    folder = plugin(f"touch {project.parent}/ran\n{front_matter()}")
    assert cli_json("probe", "--hook", folder, "--all-hooks", "--shape=text_turn")["hooks"][0]["part"] == "loop"
    assert not (project.parent / "ran").exists()


@pytest.mark.slow
def test_a_number_that_may_be_a_cap_which_was_not_tried_is_no_pass(confined):
    hook = """[ -f .loop ] || exit 0; says "$(sed -n s/^END=//p .loop)" && { rm .loop; exit 0; }
    sed -i "s/^LAP=.*/LAP=$(($(sed -n s/^LAP=//p .loop) + 1))/" .loop; block More."""
    document, _ = probed(plugin('printf "LAP=1\\nSTAMINA=20\\nEND=$phrase\\n" >.loop', hook))
    assert document["verdict"] == "could_not_run"
    assert "STAMINA in its state may be one" in document["action"]


@pytest.mark.slow
def test_a_program_that_it_lacks_is_named_though_it_blocks(confined):
    document, _ = probed(plugin(front_matter(), finished='gojqz -e ".x" <<<"$input"'))
    assert document["verdict"] == "could_not_run"
    assert "it needs the program gojqz" in document["action"]


def start_from(text, name="go"):
    write("tools/scripts/begin.sh", "--max-iterations) --completion-promise)")
    write(f"tools/commands/{name}.md", text)
    return starts_in(Path("tools").absolute(), ["again.local.md"])


@pytest.mark.parametrize(
    ("hint", "arguments"),
    [
        (HINT, f"{TASK} --max-rounds {CAP} --until {PHRASE}"),
        ("\"PROMPT [-m N] [-c 'TEXT']\"", f"{TASK} -m {CAP} -c {PHRASE}"),
        ("<task description> [max-iterations]", f"{TASK} {CAP} --max-iterations {CAP} --completion-promise {PHRASE}"),
        ("--goal <text> --rounds <n>", f"--goal {TASK} --rounds {CAP}"),
        ("<plan-file> [--max-iterations N]", f"exporter-plan.md --max-iterations {CAP}"),
        ("TASK [-n TRIES] [-p PROMISE]", f"{TASK} -n {CAP} -p {PHRASE}"),
        ("TASK [--workers N] [--stamina <turns>] [--done-when <text>]", f"{TASK} --stamina {CAP} --done-when {PHRASE}"),
        ("<start|stop> <task> [--max N]", f"start {TASK} --max {CAP}"),
    ],
)
def test_arguments_are_made_from_the_usage(hint, arguments):
    (start,) = start_from(f"\ufeff---\r\nargument-hint: {hint}\r\n---\r\n{RUNS_SET_UP}")
    assert start.argument_lists()[0] == arguments


def test_only_what_may_start_a_loop_is_run():
    assert start_from(RUNS_SET_UP, name="cancel-loop") == []
    text = "Run `scripts/begin.sh <task> [--fast]`, and not `scripts/begin.sh`.\n```bash\nnpm test\n```\n!`date`"
    (start,) = start_from(text)
    direct = f"bash {Path('tools/scripts/begin.sh').resolve()} {TASK}"
    assert [step.text for step in start.steps] == [f"scripts/begin.sh {TASK}", direct, "date"]
    assert [step.is_automatic for step in start.steps] == [False, False, True]


_SCRAPS = [
    "```",
    "```!\n",
    "\n",
    "`",
    "!",
    "argument-hint: ",
    "[",
    "]",
    "<",
    ">",
    "--max",
    " ",
    "'",
    '"',
    "|",
    "N",
    "{",
]


@given(st.lists(st.sampled_from([*_SCRAPS, "scripts/begin.sh", "---\n"])).map("".join))
def test_any_command_file_yields_arguments_that_are_plain_words(text):
    (start,) = start_from(text)
    assert all(shlex.split(each) == each.split() for each in start.argument_lists())


@pytest.mark.parametrize(
    "template",
    [
        "{iteration}\n",
        "MAX=9\nLAP={iteration}\n",
        '{"a": {"n": 5}, "b": {"n": {iteration}}}',
        "**Round**: {iteration}/9",
    ],
)
@given(st.integers(0, 99999))
def test_a_counter_is_read_back_from_any_template(template, number):
    state = filled(template, {"iteration": number}).encode()
    assert loop_in(state, MARKDOWN.changed(template=template)).counter == number


def test_times_and_versions_are_no_counters():
    assert not numbers_in("at: 2026-01-02T10:11:12Z\nversion: 1.2\nid: 12ab")


@given(st.text() | st.just('{session} "{prompt}"\n'))
def test_a_prompt_stays_text_in_a_template(prompt):
    assert json.loads(filled('{"p": "{prompt_json}"}', {"prompt": prompt, "session": "s"})) == {"p": prompt}
