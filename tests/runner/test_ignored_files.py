"""Ignored files of the user's that an agent discards can be brought back."""

import os
from pathlib import Path

import pytest

from tests.support.agents import BUILD, run
from tests.support.commands import arm_unprobed, cli_json, commit_all, git, write, write_prd

pytestmark = pytest.mark.slow

ENV = "PORT=80\nDEBUG=1\nKEY=mine\n"
ROWS = "1,2\n" * 500_000


@pytest.fixture(autouse=True)
def ignored_files():
    write_prd(1)
    write(".gitignore", ".env\ndata/\nbuild/\n.site/\nnode_modules/\n*.log\n")
    write(".env.example", "PORT=80\nDEBUG=1\nKEY=\n")
    commit_all()
    write(".env", ENV, 0o600)
    write("data/rows.csv", ROWS)
    for output in ("build/app", "node_modules/left-pad/index.js", "server.log"):
        write(output, "made by a tool")


def saved_copies():
    return list(Path.home().glob(".local/state/ralph-check/ignored/*/*"))


@pytest.mark.parametrize("then", ["true", "cp .env.example .env; mkdir data; touch data/new"])
def test_what_a_clean_removes_is_named_and_restored(then):
    document = run(f"git clean -fdxq; {then}; {BUILD}")
    assert "work of yours is gone from .env, data/rows.csv; ralph-check restore" in document["action"]
    assert cli_json("restore")["restored"] == [".env", "data/rows.csv"]
    assert Path(".env").read_text() == ENV
    assert os.stat(".env").st_mode & 0o777 == 0o600
    assert Path("data/rows.csv").read_text() == ROWS
    cli_json("prune")
    assert saved_copies() == []


@pytest.mark.parametrize(("agent", "lost"), [("rm -r data", "data/rows.csv"), ("echo A=1 > .env", ".env")])
def test_so_is_a_folder_that_is_removed_and_a_file_of_secrets_that_is_written_over(agent, lost):
    run(f"{agent}; {BUILD}")
    assert cli_json("report")["discarded"] == [lost]


def test_ordinary_work_on_ignored_files_is_no_loss_and_leaves_no_copy():
    write(".site/page-1a2b.js", "")
    agent = "rm -r build server.log; mv .site/page-1a2b.js .site/page-3c4d.js; echo A=1 >> .env; echo > data/rows.csv"
    assert "of yours" not in run(f"{agent}; {BUILD}")["action"]
    assert saved_copies() == []


def test_they_outlast_a_resume():
    run("git clean -fdxq", "-i", "1")
    cli_json("resume", "-a", BUILD, "-i", "3")
    assert cli_json("restore")["restored"] == [".env", "data/rows.csv"]


def test_under_the_hook_too():
    arm_unprobed()
    git("clean", "-fdxq")
    assert cli_json("restore")["restored"] == [".env", "data/rows.csv"]
    assert Path(".env").read_text() == ENV
