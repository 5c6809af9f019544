import json
import sys

import pytest
import yaml
from hypothesis import given, seed
from hypothesis import strategies as st

from ralph_check.hosts.claude.front_matter import parse_front_matter
from ralph_check.hosts.claude.handlers import hooks_in
from ralph_check.hosts.hooks import Hook
from tests.support.commands import run, stop_settings, write

HOOKS = "hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: go\n"
SOUND = f"---\n{HOOKS}---\nBody.\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


def commands(text):
    front = parse_front_matter(text.encode())
    return [hook.command for hook in hooks_in(front.values.get("hooks"), Hook("", "", "")) if not hook.inactive]


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{SOUND}",
        SOUND.replace("\n", "\r\n"),
        SOUND.replace("  ", "\t").replace("\tcommand", "  command"),
        f"---\nargument-hint: [a] [b]\ndescription: use: this\n{HOOKS}---\n",
        f"---\nwhen: 2024-13-45\nx: &c go\n{HOOKS.replace(': go', ': *c')}---\n",
        SOUND + "x" * 500_000,
    ],
    ids=["bom", "crlf", "tabs", "unquoted", "alias", "long body"],
)
def test_what_the_client_forgives(text):
    assert commands(text) == ["go"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"\n{SOUND}", "first line"),
        (f"---\n{HOOKS}", "not closed"),
        (f"---\ndescription: a --- b\n{HOOKS}---\n", "ends it early"),
        (SOUND.replace(": go", ": go: on"), "invalid YAML at line 6"),
        ("---\nhooks:\n  Stop: go\n---\n", "no list"),
        (f"---\n{BOMB}{HOOKS}---\n", "fewer aliases"),
        (f"---\nx: &x [*x]\n{HOOKS}---\n", "too deep"),
        (f"---\n{HOOKS}x: {'y' * 200_000}\n---\n", "too long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_stop_hook_that_does_not_load_is_a_fault(text, said):
    assert commands(text) == []
    assert said in parse_front_matter(text.encode()).fault


@pytest.mark.parametrize(
    "text", ["---\na: [\n---\n", "---\nhooks:\n  PreToolUse: [\n---\n", f"# On hooks\n{SOUND}", ""]
)
def test_a_file_with_no_stop_hook_is_never_at_fault(text):
    assert parse_front_matter(text.encode()).fault == ""


def test_yaml_is_not_imported_for_a_skill_without_hooks():
    write(".claude/skills/s/SKILL.md", f"---\ndescription: On hooks\n---\n{HOOKS}")
    code = "import sys, pathlib, ralph_check.hosts.claude.discovery as d; "
    code += "d.discover(pathlib.Path.cwd()); print('yaml' in sys.modules)"
    assert run(sys.executable, "-c", code, env={"PYTHONPATH": ":".join(sys.path)}).stdout == "False\n"


@seed(1)
@given(st.text("ab \"'#:&*[]{}$\\\n!|>é", min_size=1), st.sampled_from([json.dumps, yaml.safe_dump]))
def test_a_command_comes_back_as_it_was_written(command, dump):
    assert commands(
        f"---\nhooks:\n  {dump(stop_settings(command)['hooks']).replace(chr(10), chr(10) + '  ')}\n---\n"
    ) == [command]


@seed(2)
@given(
    st.integers(0, len(SOUND)), st.binary(max_size=4) | st.text('-:[]{}&*!?"\\U9\t\n <', max_size=12).map(str.encode)
)
def test_damage_leaves_a_stop_list_or_no_hooks_and_raises_nothing(place, junk):
    front = parse_front_matter(SOUND.encode()[:place] + junk + SOUND.encode()[place:])
    assert "hooks" not in front.values or (isinstance(front.values["hooks"]["Stop"], list) and not front.fault)
