"""The dress rehearsal, and our review of permissions held against the real client."""

import json
import os
import shutil
from pathlib import Path

import pytest

from ralph_check.hosts.registry import default_host
from ralph_check.probe.rehearsal import rehearse
from ralph_check.probe.suite import ProbeOptions
from ralph_check.system.project import Project
from tests.support.client import install_dpm, program
from tests.support.commands import STATE, cli, cli_json, commit_all, tree, write, write_prd
from tests.support.dpm import Dpm
from tests.support.permissions import CASES, LOCAL, STEPS, set_up

pytestmark = pytest.mark.client


@pytest.mark.parametrize("name", CASES)
def test_the_client_refuses_what_our_review_says_it_will(project, name):
    refused = set_up(name)
    options = ProbeOptions(live=True, client=program("claude"))
    denials = rehearse(default_host(), Project.at(project), list(STEPS.values()), options).denials
    assert {denial.step for denial in denials} == {STEPS[key] for key in refused}


def rehearsal(*arguments, command=("arm", "--yes", "--allow-unsafe-hook")):
    document = cli_json(*command, "--live", "--client", program("claude"), *arguments)
    notes = [each for each in document["checks"] if each["topic"] == "rehearsal"]
    return document["verdict"], "\n".join(f"{each['level']}: {each['text']}" for each in notes)


def test_a_denial_names_its_rule_and_the_grant_mends_it(project, either_way):
    write_prd()
    write("ralph-check.toml", f"verify = 'touch {project.parent}/ran'")
    commit_all()
    before = tree(project.parent)
    verdict, notes = rehearsal()
    assert verdict == "not_ready"
    assert 'fail: the client denied "create a file", "edit a file"; the missing rule is Edit(/**)' in notes
    assert "the missing rule is Bash(ralph-check stop:*)" in notes
    write("ralph-check.toml", "verify = 'make check'")
    assert "and denied none" in rehearsal("--grant-permissions", "--dry-run")[1]
    assert tree(project.parent).keys() == before.keys()


def test_the_gate_rehearses(hooked):
    write_prd()
    write(".gitignore", STATE)
    commit_all()
    cli("prompt", "--snapshot-update")
    verdict, notes = rehearsal(command=["gate"])
    assert verdict == "not_ready"
    assert "Bash(git commit:*)" in notes


def test_a_hook_that_refuses_a_step_fails_the_rehearsal(confined):
    write_prd()
    guard = {"type": "command", "command": "if grep -q 'git commit'; then echo No commits today >&2; exit 2; fi"}
    write(LOCAL, {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [guard]}]}})
    verdict, notes = rehearsal("--grant-permissions")
    assert verdict == "not_ready"
    assert "No commits today" in notes
    assert "permissions" not in json.loads(Path(LOCAL).read_text())


def test_a_client_that_takes_no_step_does_not_pass():
    write_prd()
    verdict, notes = rehearsal("--grant-permissions", "--client", shutil.which("true"))
    assert verdict == "not_ready"
    assert "the rehearsal could not be run" in notes
    assert not os.path.exists(STATE)


def test_dpms_tools_and_files_are_rehearsed(monkeypatch, confined):
    install_dpm(monkeypatch)
    Dpm().story().save(".dpm/dpm.sql")
    notes = rehearsal("--dry-run")[1]
    assert "the missing rule is mcp__plugin_dpm_dpm" in notes
    assert "/shared/**)" in notes
