"""What is typed after a slash command, and what the first turn then holds."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.arming.slash_arguments import split_arguments
from ralph_check.state.file import State
from ralph_check.system.errors import UsageError
from tests.support.commands import SESSION, STATE, cli, write_prd

FLAGS = {"--completion-promise": True, "--max-iterations": True, "--resume": False}


def slash(name, typed):
    event = {"command_name": name, "command_source": "projectSettings", "session_id": SESSION, "command_args": typed}
    return json.loads(cli("slash-command", stdin=json.dumps(event)).stdout)


@pytest.mark.parametrize(
    ("typed", "text", "flags"),
    [
        (
            '"Build it" --completion-promise DONE --max-iterations=5',
            "Build it",
            ["--completion-promise=DONE", "--max-iterations=5"],
        ),
        (
            "--completion-promise 'ALL DONE' Fix Bob's $HOME `ls`\nnow",
            "Fix Bob's $HOME `ls`\nnow",
            ["--completion-promise=ALL DONE"],
        ),
        ('"Explain --max-iterations 3" --resume', "Explain --max-iterations 3", ["--resume"]),
        ('"Say \\"hi\\" to C:\\temp"', 'Say "hi" to C:\\temp', []),
        ('"Say "hi" to it"', 'Say "hi" to it', []),
        ('"a" or "b"', '"a" or "b"', []),
        ("Make --resume work again", "Make --resume work again", []),
        ("Add --max-items 3 and --iterate to it", "Add --max-items 3 and --iterate to it", []),
        ('"Refuse --max-iteration 3"', "Refuse --max-iteration 3", []),
        ("Run it with --force", "Run it with --force", []),
    ],
)
def test_slash_arguments(typed, text, flags):
    assert split_arguments(typed, FLAGS) == (text, flags)


@given(st.text(st.sampled_from("ab \n'\"$`-=;(")))
def test_any_quoted_prompt_stays_as_typed(prompt):
    quoted = prompt.replace('"', '\\"')
    assert split_arguments(f'"{quoted}" --max-iterations 3', FLAGS) == (prompt, ["--max-iterations=3"])


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("Tidy it --max-iteration 3", "type --max-iterations"),
        ("Tidy it --max_iterations=3 --resume", "type --max-iterations"),
        ("Tidy it \u2014max-iterations 3", "type --max-iterations"),
        ("Tidy it --iterations 3", "type --max-iterations"),
        ("--completion-promis DONE Tidy it", "type --completion-promise"),
        ('"Tidy it" --forever', "see ralph-check arm --help"),
        ("/ralph-loop Tidy it", "type the name once"),
        ("/ralph-loop:ralph-loop Tidy it", "type the name once"),
    ],
)
def test_a_mistyped_command_is_refused(hooked, typed, remedy):
    reply = slash("ralph-loop", typed)
    assert reply["decision"] == "block"
    assert remedy in reply["reason"]
    assert not os.path.exists(STATE)


@given(st.sampled_from(["--completion-promise", "--max-iterations"]), st.integers(2, 14), st.sampled_from(["", "q"]))
def test_no_flag_that_is_one_letter_off_becomes_text(flag, place, letter):
    with pytest.raises(UsageError, match=flag):
        split_arguments(f"Tidy it {flag[:place]}{letter}{flag[place + 1 :]} 3", FLAGS)


@pytest.mark.slow
def test_the_scope_is_shown_and_the_first_turn_has_its_verdict(hooked):
    write_prd(3)
    reply = slash("ralph", "--story-filter 2-3 --max-iterations 7")
    assert "in prd.json; stories 2-3 only; at most 7 iterations" in reply["systemMessage"]
    assert "work on US-2" in reply["hookSpecificOutput"]["additionalContext"]


@pytest.mark.slow
def test_a_long_first_turn_keeps_its_instructions(hooked):
    request = "Mind every detail. " * 700 + "The end."
    first_turn = slash("ralph-loop", request)["hookSpecificOutput"]["additionalContext"]
    assert len(first_turn) <= 10_000
    assert f"read all of it in {STATE}" in first_turn
    assert "give the promise" in first_turn
    assert State(STATE).prompt.startswith(request)
