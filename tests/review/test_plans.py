"""Which plan a branch works on, and which of its stories are the branch's."""

import pytest

from tests.support.branches import TESTED, finish, found, review, sh, start_branch
from tests.support.commands import cli, commit_all, edit_prd, git, mark, write, write_prd
from tests.support.reviewers import readings, reviewer
from tests.support.scripts import VERIFY, build, write_project

pytestmark = pytest.mark.slow


def without_a_plan(files=None):
    write_project(1)
    git("rm", "-q", "prd.json")
    for path, text in (files or {}).items():
        write(path, text)
    commit_all()
    git("switch", "-qc", "work")


def titles(document):
    return [(each["title"], each["merge"], each["grade"]) for each in document["stories"]]


def test_the_bases_other_open_stories_are_named_and_left_out():
    start_branch(3)
    finish(2)
    document = review("--reviewer", reviewer())
    assert (document["merge"], document["left_open"]) == ("yes", ["US-1 Story 1", "US-3 Story 3"])
    assert "leaves out 2 open stories" in document["action"]
    assert review("--story-filter", "1,2")["merge"] == "no"


def taskmaster_list(title, status):
    return {"tasks": [{"id": 1, "title": title, "status": status}]}


def test_a_branch_is_judged_on_taskmasters_current_tag():
    plan, master = ".taskmaster/tasks/tasks.json", taskmaster_list("Old work", "pending")
    without_a_plan({plan: {"master": master, "api": taskmaster_list("Add the API", "pending")}})
    write(".taskmaster/state.json", {"currentTag": "api"})
    write(plan, {"master": master, "api": taskmaster_list("Add the API", "done")})
    build(1)
    commit_all()
    assert [each["title"] for each in review()["stories"]] == ["Add the API"]


def test_a_change_with_open_tasks_in_a_subfolder_gets_no_answer():
    folder = "openspec/changes/search"
    without_a_plan({f"{folder}/tasks.md": "- [ ] 1.1 Agree\n", f"{folder}/web/tasks.md": "- [ ] 1.1 Route\n"})
    write(f"{folder}/tasks.md", "- [x] 1.1 Agree\n")
    build(1)
    commit_all()
    assert "web/tasks.md has open tasks of this change too" in review()["action"]


def test_a_plan_that_names_the_branch_is_its_own_to_finish():
    write_project(2)
    write_prd(2, branchName="work")
    commit_all()
    git("switch", "-qc", "work")
    finish(1)
    assert found(review()) == {"US-1": TESTED, "US-2": ("no", "marked")}
    assert review("--story-filter", "US-1")["merge"] == "read"
    write_prd(2, done=1, branchName="another")
    commit_all()
    git("switch", "-q", "--detach")
    assert review()["merge"] == "no"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("- [ ] T1 One\n  - [ ] T2 Part\n", "- [x] T1 One\n  - [ ] T2 Part\n"),
        ("- [ ] T1 One\n- [ ] T2 Two\n", "- [!] T1 One\n- [ ] T2 Two\n"),
        ("- [ ] T1 One\n- [ ] T2 Two\n", "- [~] T1 One\n- [ ] T2 Two\n"),
        ("### Task 1: One\n- [ ] write\n- [ ] test\n", "### Task 1: One\n- [x] write\n- [ ] test\n"),
    ],
)
def test_a_story_that_is_half_marked_or_given_up_is_open_work_on_the_branch(before, after):
    without_a_plan({"fix_plan.md": before})
    sh(build("f1"))
    write("fix_plan.md", after)
    commit_all()
    assert [each["state"] for each in review("--reviewer", reviewer())["stories"]] == ["open"]


def test_a_story_that_is_reverted_is_no_longer_the_branchs():
    start_branch()
    finish(1)
    finish(2, "US-2: build it")
    git("revert", "--no-edit", "HEAD")
    document = review()
    assert (found(document), document["left_open"]) == ({"US-1": TESTED}, ["US-2 Story 2"])


def test_a_plan_that_the_branch_brought_is_taken_as_it_was_first_committed():
    without_a_plan()
    write_prd(2)
    commit_all("Plan it")
    assert found(review()) == {"request": ("read", "passing")}
    edit_prd(lambda stories: stories[0].update(acceptanceCriteria=[]))
    finish(1)
    document = review("--reviewer", reviewer())
    assert found(document) == {"US-1": ("read", "passing", "reworded"), "US-2": ("no", "marked")}
    assert "Thing 1 works" in readings()[0]["prompt"]


def test_the_next_features_plan_may_take_the_last_ones_place_and_its_ids():
    start_branch(1)
    finish(1)
    write("prd.json", {"userStories": [{"id": "US-1", "title": "Another", "passes": False}]})
    finish(1, command=build("other"))
    document = review()
    assert (titles(document), document["review"]) == ([("Story 1", *TESTED), ("Another", *TESTED)], [])


def test_a_plan_is_followed_to_where_its_tool_moves_it():
    plan = "# Export\n\n### Task 1: Write rows\n\n- [{}] write them\n\n### Task 2: Quote\n\n- [{}] quote commas\n"
    without_a_plan({"docs/plans/old.md": plan.format(" ", " "), "docs/plans/new.md": plan.format(" ", " ")})
    for name, marks in (("f1", "x "), ("f2", "xx")):
        sh(build(name))
        write("docs/plans/new.md", plan.format(*marks))
        commit_all()
    sh("mkdir docs/plans/completed; git mv docs/plans/new.md docs/plans/completed/")
    commit_all()
    for arguments in ((), ("--plan", "docs/plans/completed/new.md")):
        document = review(*arguments)
        assert (found(document), document["review"]) == ({"1": TESTED, "2": TESTED}, [])
    write("docs/plans/old.md", plan.format("x", " "))
    assert "several plans" in review()["action"]


def test_a_working_list_may_grow_lose_done_tasks_and_be_saved_another_way():
    without_a_plan({"fix_plan.md": "- [ ] Add one\n- [ ] Add another\n"})
    sh(build("f1"))
    write("fix_plan.md", "\ufeff- [x] Add one (done, 1 test)\r\n- [ ] Add another\r\n- [ ] Tidy up\r\n")
    commit_all()
    write("fix_plan.md", "# broken\n")
    commit_all()
    sh(build("f2"))
    write("fix_plan.md", "- [x] Add another (skipped the edge cases)\n- [ ] Tidy up\n")
    commit_all()
    document = review()
    assert titles(document) == [("Add one", *TESTED), ("Add another", "read", "passing")]
    assert [each["kind"] for each in document["review"]] == ["left_undone", "left_undone"]
    assert document["left_open"] == ["Tidy up"]


def test_a_task_that_the_branch_added_and_left_open_is_for_a_person_to_judge():
    start_branch(2)
    finish(1)
    edit_prd(lambda stories: stories.append({"id": "US-3", "title": "Handle the errors", "passes": False}))
    commit_all()
    document = review("--reviewer", reviewer())
    assert document["merge"] == "read"
    assert [each["text"] for each in document["review"]] == [
        "the branch added 1 task to the plan, and left it open: US-3 Handle the errors"
    ]
    assert review("--story-filter", "1")["merge"] == "yes"
    assert review()["merge"] == "read"
    assert cli("accept").returncode == 0
    assert review()["merge"] == "yes"


@pytest.mark.parametrize(
    "path", ["prd.md", "docs/plans/completed/x.md", "openspec/changes/archive/2026-01-01-x/tasks.md"]
)
def test_a_plan_is_found_where_the_branch_ticks_it(path):
    without_a_plan({"TODO.md": "- [ ] Some day\n"})
    sh(build("f1"))
    write(path, "### Task 1: Write rows\n\n- [x] write them\n")
    commit_all()
    document = review()
    assert (document["plan"], found(document)) == (path, {"1": TESTED})


def test_and_so_is_one_without_task_headings_that_is_put_away_once_it_is_done():
    without_a_plan({})
    write("docs/plans/x.md", "- [ ] Write rows\n")
    commit_all()
    sh(f"{build('f1')}; rm docs/plans/x.md")
    write("docs/plans/completed/x.md", "- [x] Write rows\n")
    commit_all()
    document = review()
    assert (document["plan"], list(found(document).values())) == ("docs/plans/completed/x.md", [TESTED])


def test_a_plan_that_git_ignores_is_taken_as_it_stands():
    without_a_plan({".gitignore": "prd.json\n"})
    write_prd(1)
    finish(1)
    document = review()
    assert found(document) == {"US-1": TESTED}
    assert "is in no commit" in document["notes"][0]


def test_a_branch_cannot_point_the_settings_at_a_plan_of_its_own():
    start_branch(1, 'plan = "prd.json"')
    write("easy.json", {"userStories": [{"id": "US-1", "title": "Anything", "passes": True}]})
    write("ralph-check.toml", f'verify = "{VERIFY}"\nplan = "easy.json"')
    commit_all()
    document = review("--reviewer", reviewer())
    assert (document["merge"], [each["kind"] for each in document["review"]]) == ("read", ["narrowed"])


def test_deleting_a_plan_is_an_item_only_for_what_was_open():
    start_branch(2)
    finish(1)
    git("rm", "-q", "prd.json")
    commit_all()
    assert [each["text"] for each in review()["review"]] == ["story US-2 Story 2 was removed"]


def test_a_fix_beside_a_finished_plan_is_one_story():
    write_project(1)
    mark(1)
    commit_all()
    git("switch", "-qc", "work")
    sh(build("fix"))
    commit_all("Mend US-1")
    assert found(review()) == {"request": TESTED}
