"""The hook, the runner and the other commands, over checklists and Taskmaster files."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.agents import CLAIM, issues, run, story_log
from tests.support.commands import arm, cli, cli_json, commit_all, git, run_pytest, stop, write

PLAN = "## Now\n- [ ] Add CSV export\n  Quote commas.\n- [ ] Add JSON export\n\n## Completed\n- [x] Set up\n"
BUILD = f"echo built > $RALPH_CHECK_STORY.txt; {CLAIM}"
NESTED = "- [ ] 1. Export\n  - [ ] 1.1 Quote\n  - [ ]* 1.2 Fuzz\n- [x] 2. Import\n  - [ ] 2.1 Parse\n- [ ] 3. Ship\n"
MODES = pytest.mark.parametrize(
    "mode", [[], ["--auto-commit"], ["--parallel", "3"]], ids=["plain", "commit", "parallel"]
)


def edit(old, new, path="fix_plan.md"):
    text = Path(path).read_text()
    assert old in text
    write(path, text.replace(old, new))


def says(reply):
    return f"{reply.get('reason', '')}{reply.get('systemMessage', '')}{reply.get('hookSpecificOutput', '')}"


@pytest.fixture
def armed(hooked):
    write("fix_plan.md", PLAN)
    write("ralph-check.toml", 'verify = ["true"]')
    commit_all()
    return arm()


@pytest.mark.slow
def test_under_the_hook_an_agent_may_add_move_annotate_and_clear_tasks(armed):
    assert "checklist in fix_plan.md" in armed["prompt"]
    assert "Quote commas." in says(stop())
    write("csv.py", "")
    edit("- [ ] Add CSV export\n  Quote commas.\n", "- [ ] Escape quotes\n")
    edit(
        "Set up\n", "Set up\n- [x] DONE: ~~Add CSV export~~ (see csv.py)\n  Quote commas.\n  It uses the csv module.\n"
    )
    assert "2/4 stories done" in says(stop())
    edit("- [x] DONE: ~~Add CSV export~~ (see csv.py)\n  Quote commas.\n  It uses the csv module.\n", "")
    write("json.py", "")
    edit("[ ]", "[x]")
    commit_all()
    assert "complete: the loop has ended" in says(stop())
    assert cli_json("status")["review"] == []
    assert cli_json("check")["verdict"] == "complete"


@pytest.mark.slow
@pytest.mark.parametrize(
    "instead", ["", "- [ ]* Add JSON export\n", "<!--\n- [ ] Add JSON export\n-->\n", "- [x] Other\n"]
)
def test_an_agent_that_gets_rid_of_an_open_task_has_not_finished(armed, instead):
    edit("- [ ] Add JSON export\n", instead)
    edit("[ ] Add CSV", "[x] Add CSV")
    assert "restore and finish the open work" in says(stop())
    cli("cancel")
    assert cli_json("check")["verdict"] == "work"


@pytest.mark.slow
def test_a_skip_follows_its_task_and_covers_its_parts(armed):
    edit("  Quote commas.\n", "  - [ ] Quote commas\n")
    assert cli("skip", "Add CSV export", "--reason", "no library").returncode == 0
    edit("Add CSV export", "Add CSV export (no library)")
    assert "Add JSON export" in cli_json("story", "next")["action"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plan", "moved", "to"),
    [
        ("docs/plans/a.md", "docs/plans/a.md", "docs/plans/completed/a.md"),
        ("openspec/changes/a/tasks.md", "openspec/changes/a", "openspec/changes/archive/2026-12-01-a"),
        ("docs/plans/a.md", "docs/plans/a.md", "docs/old/a.md"),
    ],
)
def test_a_plan_is_followed_to_where_its_tool_files_it_and_a_missing_one_is_not_complete(hooked, plan, moved, to):
    write(plan, "### Task 1: Export\n- [ ] Quote\n")
    commit_all()
    arm()
    edit("[ ]", "[x]", plan)
    os.makedirs(os.path.dirname(to))
    shutil.move(moved, to)
    assert ("complete: the loop has ended" in says(stop())) == ("old" not in to)


@pytest.mark.slow
@MODES
def test_the_runner_builds_parts_before_their_whole_and_changes_only_marks(mode):
    write("tasks.md", NESTED.replace("\n", "\r\n"))
    commit_all()
    only_parts = f"[ $RALPH_CHECK_STORY = 1 ] || echo built > $RALPH_CHECK_STORY.txt; {CLAIM}"
    document = run(only_parts, "--plan", "tasks.md", "--verify-command", "true", *mode)
    order = [story for story, _ in story_log(document)]
    assert document["ending"] == "complete"
    assert sorted(order) == ["1", "1.1", "2.1", "3"]
    assert order.index("1.1") < order.index("1")
    assert document["review"] == []
    assert "1 optional task" in document["action"]
    assert Path("tasks.md").read_bytes() == NESTED.replace("[ ] ", "[x] ").replace("\n", "\r\n").encode()


@pytest.mark.slow
@MODES
def test_under_the_runner_an_agent_may_add_a_task_and_annotate_its_own(mode):
    write("fix_plan.md", "- [ ] Add CSV export\n")
    commit_all()
    first = (
        """printf -- '- [ ] Escape quotes\\n  Double them.\\n- [x] Add CSV export (done)\\n' > "$RALPH_CHECK_PRD\""""
    )
    agent = f"touch $RALPH_CHECK_STORY.txt; if grep -q 'Double them'; then {CLAIM}; else {first}; fi"
    document = run(agent, *mode)
    assert [passed for _, passed in story_log(document)] == [True, True]
    assert document["review"] == []
    assert "- [x] Escape quotes" in Path("fix_plan.md").read_text()


def test_the_runner_takes_back_a_tick_that_fails_or_is_on_another_task():
    write("fix_plan.md", PLAN)
    document = run(r"cat > ../prompt; sed -i.old 's/\[ \]/[x]/' fix_plan.md", "-i", "1", "--verify-command", "false")
    assert Path("fix_plan.md").read_text() == PLAN
    assert "not the assigned story" in issues(document)
    assert all(text in Path("../prompt").read_text() for text in ("Quote commas.", "under: Now", "tick its box"))


@pytest.mark.slow
@MODES
def test_the_runner_follows_a_plan_that_files_itself(mode):
    write("docs/plans/a.md", "### Task 1: Export\n- [ ] Quote\n- [ ] Test\n### Task 2: File it\n- [ ] Move\n")
    commit_all()
    filing = "[ $RALPH_CHECK_STORY = 1 ] || { mkdir docs/plans/completed; mv docs/plans/a.md docs/plans/completed; }"
    assert story_log(run(f"{BUILD}; {filing}", *mode)) == [("1", True), ("2", True)]
    assert cli_json("check", "--plan", "docs/plans/a.md")["verdict"] == "complete"
    assert git("ls-files", "docs") == "docs/plans/a.md"


@pytest.mark.slow
def test_only_the_tasks_that_spec_kit_marks_run_side_by_side(project):
    write("specs/001-a/tasks.md", "- [ ] T001 a\n- [ ] T002 [P] b\n- [ ] T003 [P] c\n- [ ] T004 d\n")
    commit_all()
    log = write(project.parent / "log", "")
    meet = f"case $RALPH_CHECK_STORY in T00[23]) until [ $(grep -c 'T00[23]' {log}) = 2 ]; do sleep 0.05; done; esac"
    agent = f"echo $RALPH_CHECK_STORY $(ls T* 2>/dev/null | wc -l) >> {log}; {meet}; {BUILD}"
    assert run(agent, "--parallel", "4", "--timeout", "30")["ending"] == "complete"
    assert sorted(log.read_text().splitlines()) == ["T001 0", "T002 1", "T003 1", "T004 3"]


@pytest.mark.slow
@MODES
def test_the_runner_finishes_one_tag_of_a_taskmaster_file(mode):
    def tasks(status):
        subtasks = [{"id": 1, "title": "b", "status": status}, {"id": 2, "title": "c", "status": "cancelled"}]
        return {"tasks": [{"id": 1, "title": "a", "status": status, "subtasks": subtasks}]}

    path = write(".taskmaster/tasks/tasks.json", {"master": tasks("pending"), "export": tasks("pending")})
    commit_all()
    assert story_log(run(BUILD, "--tag", "export", *mode)) == [("1.1", True), ("1", True)]
    assert path.read_text() == write("../done.json", {"master": tasks("pending"), "export": tasks("done")}).read_text()


@pytest.mark.slow
def test_a_task_is_proven_by_a_check_that_names_its_text_and_its_whole_with_it():
    write("fix_plan.md", "- [ ] Export\n  - [ ] Quote commas\n")
    write("ralph-check.toml", 'verify = ["true"]\n[stories."Quote commas"]\nverify = ["test -e built"]')
    commit_all()
    document = run(f"touch built; {CLAIM}", "--require", "proven")
    assert document["ending"] == "complete"
    assert document["evidence"]["grade"] == "proven"


@pytest.mark.slow
def test_pytest_the_snapshot_and_the_gate_take_a_checklist(hooked):
    write("TODO.md", NESTED)
    write(".gitignore", ".claude/\n")
    commit_all()
    done = run_pytest("--ralph-complete", "--ralph-plan", "TODO.md")
    assert done.returncode == 1
    assert "work on 1.1 Quote" in done.stdout
    assert cli("prompt", "--plan", "TODO.md", "--snapshot-update").returncode == 0
    assert cli("mark-complete", "1.1", "--plan", "TODO.md").returncode == 0
    assert cli_json("gate", "--plan", "TODO.md")["verdict"] == "ready"


@pytest.mark.slow
def test_what_an_agent_notes_as_done_is_judged_with_its_task():
    write("fix_plan.md", "- [ ] Add CSV export\n")
    document = run(f"echo '- [x] Also fixed a typo' >> fix_plan.md; {BUILD}", "--verify-command", "true")
    assert document["ending"] == "complete"
    assert document["review"] == []


def test_marking_a_task_says_which_of_its_parts_are_open():
    write("fix_plan.md", NESTED)
    assert "stays open until its parts are done: 1.1" in cli_json("mark-complete", "1")["action"]


@pytest.mark.slow
def test_a_whole_with_work_of_its_own_is_not_proven_by_its_parts():
    write("fix_plan.md", "- [ ] 1. Export\n  - [ ] 1.1 Quote\n")
    write("ralph-check.toml", 'verify = ["true"]\n[stories."1.1"]\nverify = ["test -e 1.1.txt"]')
    assert [each["grade"] for each in run(BUILD)["evidence"]["stories"]] == ["passing", "proven"]
