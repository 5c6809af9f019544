import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.system.errors import RalphError
from ralph_check.system.project import find_root
from ralph_check.system.settings import Settings, load_settings
from tests.support.commands import write


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ralph-check.toml", b'verify = "make test"\nstall_after = 4'),
        ("ralph-check.toml", b'\xef\xbb\xbfVerify = ["make test"]\r\nstall-after = 4\r\n'),
        ("ralph-check.toml", 'verify = "make test"\nstall_after = 4'.encode("utf-16")),
        ("ralph-check.toml", b'[tool.ralph-check]\nverify = "make test"\nstall_after = 4'),
        ("pyproject.toml", b'[tool.ralph-check]\nverify = "make test"\nstall_after = 4'),
    ],
)
def test_settings_as_people_save_them(project, name, content):
    write(name, content)
    assert load_settings(project) == Settings(verify=("make test",), stall_after=4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('verfy = "x"', "unknown key verfy; did you mean verify"),
        ("verify = 3", "verify must be a string or a list"),
        ("stall_after = -1", "stall_after must be a whole number"),
        ("stall_after = 1", "stall_after is 1"),
        ("verify_timeout = nan", "verify_timeout must be a number"),
        ("verify = ", "invalid TOML"),
        ('verify = "a\\u0000b"', "NUL"),
        ("[runs.x]\nscop = 1", "runs.x. has the unknown key scop"),
    ],
)
def test_bad_settings_name_the_file_and_the_cause(project, content, message):
    write("ralph-check.toml", content)
    with pytest.raises(RalphError, match=f"ralph-check.toml.*{message}"):
        load_settings(project)


_VALUES = st.recursive(st.booleans() | st.integers() | st.floats() | st.text(max_size=5), st.lists, max_leaves=3)


@given(st.dictionaries(st.sampled_from(Settings._fields), _VALUES, max_size=3))
def test_any_settings_are_read_or_refused(project, values):
    write("ralph-check.toml", "\n".join(f"{key} = {json.dumps(value)}" for key, value in values.items()))
    with contextlib.suppress(RalphError):
        settings = load_settings(project)
        assert settings.stall_after >= 0
        assert all(isinstance(command, str) for command in settings.verify)


@pytest.mark.parametrize(
    ("mark", "start"),
    [
        (".git/HEAD", "a/b"),
        ("ralph-check.toml", "a"),
        ("prd.json", "a"),
        ("tasks/prd.json", "tasks"),
        ("scripts/ralph/prd.json", "scripts/ralph"),
    ],
)
def test_the_root_is_found_from_a_subfolder(project, mark, start):
    write(mark, "")
    Path(start).mkdir(parents=True, exist_ok=True)
    assert find_root(project / start) == project


def test_the_home_folder_is_not_taken_for_a_project(config):
    (config.parent / "notes").mkdir()
    assert find_root(config.parent / "notes") == config.parent / "notes"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '[tool."ralph-check"]\nverify = "make test"',
        "[ tool . 'ralph-check' ]\r\nverify = 'make test'",
        '[tool]\nralph-check.verify = "make test"',
        '[tool]\nralph-check = { verify = "make test" }',
        'tool = { "ralph-check" = { verify = "make test" } }',
        '[tool.ralph_check]\nverify = "make test"',
        '[tool.Ralph-Check]\nverify = "make test"',
        '[tool.ralph-check]\n[tool.ralph_check]\nverify = "make test"',
    ],
)
def test_pyproject_is_read_as_toml_and_marks_the_root(project, text, encoding):
    write("pyproject.toml", text.encode(encoding))
    write("inner/package.json", {})
    assert find_root(project / "inner") == project
    assert load_settings(project).verify == ("make test",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[ralph-check]\nverify = "a"', "outside its tool table"),
        ('[tool.ralph-check]\nverify = "a"\n[tool.ralph_check]\nverify = "b"', "sets verify twice"),
        ('[tool]\nralph-check = "a"', "must be a table"),
        ('[tool."ralph-check"]\nverify = ', "invalid TOML"),
        ("[tool]\nralph-check.verify = ", "invalid TOML"),
    ],
)
def test_settings_in_pyproject_are_never_passed_over_in_silence(project, text, message):
    write("pyproject.toml", text)
    with pytest.raises(RalphError, match=f"pyproject.toml.*{message}"):
        load_settings(project)


@pytest.mark.parametrize(
    "content",
    [
        b'[project]\ndependencies = ["ralph-check"]\n# see [tool.ralph-check]',
        b"not TOML \xff",
        b'[project]\nauthors = [{\n  name = "Ralph",\n}]\ndependencies = [\n  "ralph-check"]',
    ],
)
def test_a_pyproject_that_holds_no_settings_of_ours_is_no_root_and_no_error(project, content):
    write("inner/pyproject.toml", content)
    write("ralph-check.toml", "")
    assert find_root(project / "inner") == project
    assert load_settings(project / "inner") == Settings()


def test_our_own_file_loses_no_key_beside_a_tool_table(project):
    write("ralph-check.toml", 'verify = "make test"\n[tool.ralph-check]\nstall_after = 4\n[tool.ruff]\nfix = true')
    assert load_settings(project) == Settings(verify=("make test",), stall_after=4)
