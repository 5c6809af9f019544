"""Hooks that other people wrote."""

import csv

import pytest

from tests.support import outside
from tests.support.commands import cli_json, write

pytestmark = pytest.mark.slow


def outcomes(document):
    return {
        result["shape"]: result for hook in document["hooks"] if hook["role"] == "loop" for result in hook["results"]
    }


def required_failures(document):
    return {shape for shape, result in outcomes(document).items() if result["required"] and result["outcome"] == "fail"}


def test_oh_my_claudecode(confined):
    document = cli_json("probe", "--hook", outside.npm("oh-my-claude-sisyphus").resolve())
    assert document["exit"] == 3
    assert document["confinement"] == "bubblewrap"
    assert [hook["dialects"] for hook in document["hooks"]] == [[], [], ["omc"], []]
    assert required_failures(document) == {"cap_reached", "cwd_drift", "run_to_cap", "run_tool_only", "second_stop"}


@pytest.mark.parametrize(("folder", "label"), outside.PLUGINS.items())
def test_the_published_plugins_agree_with_the_measured_matrix(folder, label):
    with outside.shared("data/hooks/matrix.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["hook"] == label]
    # A blank owner is the legacy form, which has to run.
    expected = {row["shape"]: {"ok": "pass", "n/a": "skip"}.get(row["verdict"], "fail") for row in rows} | {
        "blank_session": "pass"
    }
    document = cli_json("probe", "--hook", outside.peer(folder))
    assert document["exit"] == 3
    assert {shape: outcomes(document)[shape]["outcome"] for shape in expected} == expected


def test_the_ninthspace_fork_needs_only_the_pin():
    assert required_failures(cli_json("probe", "--hook", outside.peer("ninthspace"))) == {"cwd_drift"}
    write(".claude/settings.local.json", {"env": {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"}})
    assert cli_json("probe", "--hook", outside.peer("ninthspace"))["exit"] == 0


@pytest.mark.parametrize(
    ("host", "folder", "shape"),
    [
        ("codex", "ralph-loop", "promise"),
        ("gemini", "gemini-cli-ralph-wiggum", "gemini_earlier_text"),
        ("gemini", "gemini-ralph", "gemini_expanded_command"),
    ],
)
def test_a_published_hook_fails_under_another_host_where_it_was_seen_to(confined, host, folder, shape):
    document = cli_json("probe", "--host", host, "--hook", outside.peer(folder))
    assert document["verdict"] == "fails_open"
    assert shape in required_failures(document)
