import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.state.dialect import MARKDOWN, STANDARD_DIALECTS
from ralph_check.state.dialect_files import read_dialect
from ralph_check.state.file import RUN_KEY, State
from ralph_check.system.errors import RalphError
from ralph_check.system.files import TextFile
from ralph_check.system.project import bundled
from tests.support.commands import STATE, write

TEXT = (
    "---\nactive: true\niteration: 2\nmax_iterations: 08\ncompletion_promise: "
    '"A: B"\ntheirs: 1\n---\n\nGo.\n---\niteration: 7\n'
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_counting_changes_the_counter_alone(encoding, line_end):
    path = write(STATE, TEXT.replace("\n", line_end).encode(encoding))
    state = State(path)
    assert state.iteration == 2
    assert state.max_iterations == 8
    assert state.phrase == "A: B"
    assert state.prompt == "Go.\n---\niteration: 7"
    state.save({"iteration": 3})
    assert path.read_bytes() == TEXT.replace("iteration: 2", "iteration: 3").replace("\n", line_end).encode(encoding)


@pytest.mark.parametrize(
    ("line", "active"), [("active: False", False), ('Active: "false"', False), ("active: TRUE", True), ("", True)]
)
def test_active_as_people_type_it(line, active):
    assert State(STATE, TextFile(f"---\n{line}\niteration: 1\n---\nGo")).active == active


def test_json_keeps_keys_that_it_does_not_know():
    path = write(".ralph-loop/state.json", {"prompt": "Go", "current_iteration": 1, "theirs": None})
    State(path).save({"current_iteration": 2})
    assert json.loads(path.read_text()) == {"prompt": "Go", "current_iteration": 2, "theirs": None}


@pytest.mark.parametrize("name", STANDARD_DIALECTS)
def test_the_hooks_own_dialects_are_those_of_the_files(name):
    assert vars(STANDARD_DIALECTS[name]) == vars(read_dialect(bundled("fixtures") / f"dialects/{name}.toml"))


@given(
    st.sampled_from(list(STANDARD_DIALECTS.values())),
    st.integers(0, 10**9),
    st.from_regex(r"[A-Z]+( [A-Z]+)?", fullmatch=True),
)
def test_what_a_dialect_writes_is_read_back_in_it(dialect, iteration, phrase):
    values = {"iteration": iteration, "max_iterations": 7, "promise": phrase, "prompt": "Go"}
    state = State(dialect.file, TextFile(dialect.write(values, "Go", own={"session_id": "s", RUN_KEY: "r"})))
    assert state.dialect is dialect
    assert state.iteration == iteration
    assert state.max_iterations == 7
    assert state.owner == "s"
    assert state.phrase == phrase
    assert state.prompt == "Go"
    assert state.run_id == "r"


@given(st.text(st.characters(exclude_characters="\r")).map(lambda text: text.strip("\n")), st.integers(0, 10**9))
def test_any_prompt_comes_back_whole(prompt, iteration):
    state = State(STATE, TextFile(MARKDOWN.write({"iteration": iteration}, prompt)))
    assert state.prompt == prompt
    assert state.iteration == iteration


_PIECES = [
    "---\n",
    "iteration:",
    "max_iterations:",
    " 2",
    "²",
    "\r",
    "\n",
    '"',
    "{",
    "}",
    '"current_iteration":',
    "x",
    "-1",
    "1e9",
]


@given(st.lists(st.sampled_from(_PIECES)).map("".join), st.sampled_from(["a.md", "a.json"]))
def test_any_state_is_read_or_refused(text, name):
    with contextlib.suppress(RalphError):
        state = State(name, TextFile(text))
        state.validate()
        assert state.iteration >= 0


def test_a_role_whose_key_is_left_empty_is_one_that_the_hook_lacks():
    text = 'file = "a.md"\nformat = "front-matter"\n[keys]\niteration = ""\nmax_iterations = "cap"\n'
    assert read_dialect(write("a.toml", text)).keys == {"max_iterations": "cap"}
