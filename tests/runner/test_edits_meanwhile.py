"""What the user edits in their checkout during a plain run is not lost, and passes no story."""

from pathlib import Path

import pytest

from tests.support.agents import BUILD, EDIT, issues, meanwhile, once, run
from tests.support.commands import cli, cli_json, commit_all, wait_until, write, write_prd

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def plan():
    write_prd()
    write("shared.txt", "start\n")
    commit_all()


def kept_aside(name):
    return [path.read_text() for path in Path(".ralph-check/runs").glob(f"aside-*/{name}")]


def run_with_a_wait(edit, agent, *arguments):
    """A run whose first call meets a usage limit. The user makes the edit while the runner waits."""

    def edit_in_the_wait():
        wait_until(lambda: '"limit"' in Path(".ralph-check/runs/in-hand.json").read_text())
        edit()

    with meanwhile(edit_in_the_wait):
        limit = 'touch $HOME/asked; echo "Claude AI usage limit reached|$(($(date +%s) + 2))"; exit 1'
        return run(f"{once(limit, 'US-1')}; {agent}", "--story-filter", "1", *arguments)


def test_what_is_written_during_a_wait_is_not_the_storys_work():
    document = run_with_a_wait(lambda: write("mine.txt", "mine\n"), EDIT, "--verify-command", "true")
    assert [item["kind"] for item in cli_json("report", document["id"])["review"]] == ["no_change"]


def test_what_is_written_during_a_wait_can_be_restored():
    document = run_with_a_wait(lambda: write("mine.txt", "mine\n"), f"rm mine.txt; {BUILD}")
    assert "work of yours is gone from mine.txt" in document["action"]
    cli_json("restore")
    assert Path("mine.txt").read_text() == "mine\n"


def test_what_a_later_call_discards_with_git_is_kept_aside():
    with meanwhile(lambda: write("shared.txt", "start\nmine\n")) as wait:
        document = run(f"{once(f'{wait}; exit', 'US-1')}; git checkout -q shared.txt; {BUILD}", "--story-filter", "1")
    assert kept_aside("shared.txt") == ["start\nmine\n"]
    assert "git discarded uncommitted changes to shared.txt" in issues(document)


def test_a_file_that_is_restored_for_a_finished_story_keeps_the_users_later_edit_aside():
    write("shared.txt", "start\nearly\n")
    with meanwhile(lambda: write("shared.txt", "start\nlate\n")) as wait:
        run(f"{once(f'git checkout -q shared.txt; {wait}')}; echo $RALPH_CHECK_STORY >> shared.txt; {EDIT}")
    assert kept_aside("shared.txt") == ["start\nlate\nUS-2\n"]


def test_an_edit_that_is_saved_after_the_tests_have_read_the_file_is_not_taken_as_verified():
    with meanwhile(lambda: write("shared.txt", "broken\n")) as wait:
        verify = f"grep -q start shared.txt && {{ [ ! -e US-1.txt ] || {{ {wait}; }}; }}"
        document = run(BUILD, "--story-filter", "1", "-i", "1", "--verify-command", verify)
    assert document["ending"] != "complete"


def test_the_files_that_are_put_aside_with_a_skipped_story_are_named():
    with meanwhile(lambda: write("mine.txt", "mine\n")) as wait:
        done = cli("run", "-a", wait, "--story-filter", "1", "--keep-going", "--stuck-threshold", "1")
    assert "its edits to mine.txt are put aside on the branch" in done.stdout


def test_nor_is_one_that_is_saved_while_they_are_run_again():
    edits = "if [ -e $HOME/once ]; then echo broken > shared.txt; else touch $HOME/once; echo 2 >> shared.txt; fi"
    verify = f"grep -q start shared.txt && {{ [ ! -e US-1.txt ] || {edits}; }}"
    assert run(BUILD, "--story-filter", "1", "-i", "1", "--verify-command", verify)["ending"] != "complete"


def test_a_command_that_changes_code_every_time_does_not_keep_a_run_from_ending():
    verify = "echo '# built' >> version.py"
    assert run(BUILD, "--story-filter", "1", "-i", "1", "--verify-command", verify)["ending"] == "complete"
