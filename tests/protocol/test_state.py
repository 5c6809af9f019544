import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.probe.dialects import load_dialects
from ralph_check.protocol.state import LAYOUTS, State, render_state, update_state
from ralph_check.system.errors import RalphError
from ralph_check.system.files import TextFile
from ralph_check.system.project import Project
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
    assert (state.iteration, state.max_iterations, state.phrase, state.prompt) == (
        2,
        8,
        "A: B",
        "Go.\n---\niteration: 7",
    )
    update_state(path, {"iteration": 3})
    assert path.read_bytes() == TEXT.replace("iteration: 2", "iteration: 3").replace("\n", line_end).encode(encoding)


@pytest.mark.parametrize(
    ("line", "active"), [("active: False", False), ('Active: "false"', False), ("active: TRUE", True), ("", True)]
)
def test_active_as_people_type_it(line, active):
    assert State(STATE, TextFile(f"---\n{line}\niteration: 1\n---\nGo")).active == active


def test_json_keeps_keys_that_it_does_not_know():
    path = write(".ralph-loop/state.json", {"prompt": "Go", "current_iteration": 1, "theirs": None})
    update_state(path, {"current_iteration": 2})
    assert json.loads(path.read_text()) == {"prompt": "Go", "current_iteration": 2, "theirs": None}


def test_the_layouts_repeat_the_dialect_files(project):
    dialects = {
        dialect.name: (dialect.file, dialect.keys["iteration"]) for dialect in load_dialects(Project.at(project))
    }
    assert {name: (layout.file, layout.counter) for name, layout in LAYOUTS.items()}.items() <= dialects.items()


@given(st.text(st.characters(exclude_characters="\r")).map(lambda text: text.strip("\n")), st.integers(0, 10**9))
def test_any_prompt_comes_back_whole(prompt, iteration):
    state = State(STATE, TextFile(render_state({"iteration": iteration}, prompt)))
    assert (state.prompt, state.iteration) == (prompt, iteration)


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
