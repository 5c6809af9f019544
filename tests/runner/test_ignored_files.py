"""Ignored files of the user's that an agent discards can be brought back."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from ralph_check.ledger.saved_trees import trees_of
from ralph_check.loop.handover import ignored_copies
from ralph_check.loop.handover.ignored_copies import IgnoredFiles
from ralph_check.tree.rules import FileRules
from ralph_check.vocabulary import LoopHook
from tests.support.agents import BUILD, run
from tests.support.commands import arm_unprobed, cli_json, commit_all, git, query_ledger, write, write_prd
from tests.support.library import hook_stop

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


def test_no_copy_outlasts_a_restore():
    run(f"rm .env; {BUILD}")
    cli_json("restore")
    assert saved_copies() == []


def test_a_program_that_was_built_is_not_missed():
    write(".git/info/exclude", "/app\n/bin/\n.svelte-kit/\n")
    for program in ("app", "bin/tool"):
        write(program, b"\x7fELF\2\1\1\0", 0o755)
    write("bin/deploy", "#!/bin/sh\n", 0o755)
    write(".svelte-kit/types.ts", "")
    run(f"rm -r app bin .svelte-kit; {BUILD}")
    assert cli_json("report")["discarded"] == ["bin/deploy"]


def test_many_small_files_take_bounded_space_and_are_not_read_again(monkeypatch):
    monkeypatch.setattr(ignored_copies, "_MOST_BYTES_COPIED", 2500)
    for number in range(10):
        write(f"data/{number}.png", str(number) * 1000)
    copies = IgnoredFiles(trees_of(Path.cwd()), "run")
    copies.save(FileRules(Path.cwd()))
    (folder,) = saved_copies()
    assert len(list(folder.glob("data/*.png"))) == 10
    assert sum(each.stat().st_nlink == 1 for each in folder.glob("data/*.png")) == 2
    assert (folder / ".env").stat().st_nlink == 1
    monkeypatch.delattr(ignored_copies, "content_digest")
    assert copies.discarded() == []


def test_half_a_copy_is_not_kept(monkeypatch):
    def fill_the_disk(_file, copy, **_):
        write(copy, ENV[:3])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copy2", fill_the_disk)
    copies = IgnoredFiles(trees_of(Path.cwd()), "run")
    copies.save(FileRules(Path.cwd()))
    assert copies.changed() == []


def arm_under_our_hook():
    """Installing our hook would have it probed, which is slow."""
    arm_unprobed()
    query_ledger("UPDATE runs SET terms = json_set(terms, '$.hook', ?)", LoopHook.OURS.value)


def end_by_a_check():
    write_prd(1, done=1)
    assert cli_json("check")["verdict"] == "complete"


@pytest.mark.parametrize("end", [end_by_a_check, lambda: cli_json("cancel")])
@pytest.mark.parametrize("lost", [[".env"], []])
def test_they_last_until_the_end_of_the_turn_in_which_the_loop_ends(end, lost):
    arm_under_our_hook()
    end()
    for path in lost:
        os.unlink(path)
    hook_stop("Tidied up.")
    assert bool(saved_copies()) == bool(lost)
    assert cli_json("restore")["restored"] == lost


def test_a_cancel_between_turns_leaves_no_copy():
    arm_under_our_hook()
    cli_json("cancel", "--typed")
    assert saved_copies() == []
