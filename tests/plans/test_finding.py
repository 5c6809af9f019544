"""Finding a plan, telling its format, and the plans that people have published."""

import json
from pathlib import Path

import pytest

from ralph_check.plans.locate import locate_plan
from ralph_check.system.errors import RalphError
from ralph_check.system.project import Project
from ralph_check.system.settings import Work
from tests.support import outside
from tests.support.commands import cli, cli_json, write, write_prd
from tests.support.plans import reading_of, saved

OPEN = "### Task 1: Export\n- [ ] Quote commas\n"
READ_BY_THE_RULES = {
    # A fence holds all of its boxes, so it is refused.
    "agrimsingh": None,
    # A subtask of a task that is marked done.
    "AcidicSoil": "Implement Command Builder Logic",
    # A parent that is not ticked is open.
    "4792373": "1. 扩展类型定义",
}
NOT_READ = {"beads": "beads", "yaml": "YAML", "cpm_epic": "CPM", "cpm_coverage": "CPM"}


def found():
    project = Project.at(Path.cwd())
    return project.shown(locate_plan(project, Work()).path)


@pytest.mark.parametrize(
    "place",
    [
        *(".ralph/fix_plan.md", "@fix_plan.md", "FIX_PLAN.md", "implementation_plan.md", "RALPH_TASK.md"),
        *(".ralph/ralph-tasks.md", "docs/plans/export.md", "specs/001-export/tasks.md"),
        *(".kiro/specs/export/tasks.md", "openspec/changes/export/tasks.md", "feature_list.json"),
    ],
)
def test_a_plan_is_found_in_its_tools_place_unless_there_is_a_prd(place):
    for other in ("docs/plans/completed/old.md", "openspec/changes/archive/2026-01-01-old/tasks.md", "TODO.md"):
        write(other, OPEN)
    write("docs/plans/design.md", "- [ ] a thought\n")
    write("specs/001-export/checklists/tasks.md", OPEN)
    write(place, OPEN)
    assert found() == place
    write_prd()
    assert found() == "prd.json"


@pytest.mark.parametrize("name", ["TODO.md", "prd.md"])
def test_a_bare_list_is_suggested_and_never_adopted(name):
    write(name, OPEN)
    with pytest.raises(RalphError, match=f"to use {name}, name it with --plan"):
        found()
    write("ralph-check.toml", f'plan = "{name}"')
    assert found() == name


def test_several_plans_are_listed_and_refused():
    for place in ("specs/001-a/tasks.md", "specs/002-b/tasks.md", ".taskmaster/tasks/tasks.json"):
        write(place, OPEN)
    with pytest.raises(RalphError, match=r"plans: \.taskmaster/tasks/tasks\.json, specs/001-a/tasks\.md, specs/002-b"):
        found()


@pytest.mark.parametrize(
    ("name", "content", "source"),
    [("TODO", OPEN, "checklist"), ("PLAN.MD", OPEN, "checklist"), ("prd.md", {"tasks": [{"id": 1}]}, "prd")],
)
@pytest.mark.parametrize("flag", ["--plan", "--prd"])
def test_a_named_file_is_read_by_what_it_holds(name, content, source, flag):
    assert cli_json("check", flag, write(name, content))["source"] == source


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("tasks.yaml", "tasks:\n  - title: a\n    notes: |\n      - [x] b\n", "YAML"),
        ("tasks", "tasks:\n  - title: a\n", "YAML"),
        ("issues.jsonl", '{"id": "a-1", "issue_type": "task"}\n', "an export of beads"),
        ("epic.md", "# E\n## S\n**Story**: 1\n**Status**: Pending\n**Blocked by**: none\n- [x] a\n", "an epic of CPM"),
    ],
)
def test_a_format_that_we_do_not_read_is_named_with_those_that_we_do(name, content, what):
    with pytest.raises(RalphError, match=f"is {what}, a format that ralph-check does not read; use a markdown"):
        reading_of(content, name)


@pytest.mark.parametrize("command", [["arm", "--dry-run", "--request"], ["run", "-a", "true", "--dry-run"]])
def test_a_request_that_names_a_checklist_is_told_about_the_flag(command):
    write(".ralph/fix_plan.md", OPEN)
    write("README.md", "No boxes.")
    said = cli(*command, "Read README.md, and work through @fix_plan.md.", "--verify-command", "true").stdout
    assert "give --plan .ralph/fix_plan.md" in said
    assert "names README.md" not in said


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_public_files(encoding, newline):
    folder = outside.shared("data/plans")
    for name, label in json.loads((folder / "expected.json").read_text()).items():
        content = (folder / name).read_text().replace("\n", newline).encode(encoding)
        first_open = READ_BY_THE_RULES.get(name.partition("__")[0], label["first_open"])
        if label["format"] in NOT_READ or (first_open is None and label["tasks"] == 30):
            with pytest.raises(RalphError, match=NOT_READ.get(label["format"], "has no task")):
                reading_of(content, name)
            continue
        reading = reading_of(content, name)
        assert reading.verdict == ("work" if first_open else "complete"), name
        assert not first_open or first_open in reading.next.label, name
        # The labels count boxes, and one plan has only tables.
        if reading.plan.source == "checklist" and label["tasks"]:
            assert len(reading.plan.stories) == label["tasks"], name
            assert len(reading.done) == label["done"], name
        for story in reading.ready if reading.plan.source == "checklist" else ():
            file = saved(content, name)
            file.mark([story])
            changed = sum(old != new for old, new in zip(content, file.path.read_bytes(), strict=True))
            assert changed == 1 or 1 <= changed <= len(story.criteria), name
            assert file.read().stories[story.id].status == "complete", name
