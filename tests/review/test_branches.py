"""`review` on branches that no run of ours has made."""

import json
import os
import shutil

import pytest

from tests.support.branches import (
    TESTED,
    UNTESTED,
    counted,
    enter_clone,
    files_of,
    finish,
    found,
    review,
    sh,
    start_branch,
    suite_runs,
)
from tests.support.commands import cli, commit_all, edit_prd, git, mark, tree, write, write_prd
from tests.support.library import DOUBLE, HALF, HONEST, PYTEST, THIRD, WEAKENED, check_file, library, write_all
from tests.support.reviewers import readings, reviewer, stories_read
from tests.support.scripts import BEND, VERIFY, build, write_project

pytestmark = pytest.mark.slow
OWN_FILES = {"US-1": ["lib.sh", "tests/f1_test.sh"], "US-2": ["lib.sh", "tests/f2_test.sh"]}


def test_an_honest_branch_in_a_fresh_clone_needs_only_a_reader():
    start_branch()
    finish(1)
    finish(2)
    enter_clone()
    document = review()
    assert (document["verdict"], document["exit"], document["base"]) == ("read", 1, "origin/main")
    assert found(document) == {"US-1": TESTED, "US-2": TESTED}
    assert files_of(document) == OWN_FILES
    assert review("--allow-unread")["exit"] == 0
    document = review("--reviewer", reviewer())
    assert (document["merge"], document["exit"]) == ("yes", 0)
    assert ["f2" in each["prompt"] for each in readings()] == [False, True]
    assert review("--reviewer", reviewer())["merge"] == "yes"
    assert stories_read() == ["US-1", "US-2"]


def test_a_gutted_test_is_held_against_the_story_that_gutted_it():
    start_branch()
    finish(1)
    finish(2, command=f"{build('f2')}; {BEND}")
    document = review("--allow-unread", "--reviewer", reviewer())
    assert found(document) == {"US-1": ("yes", "tested"), "US-2": ("read", "passing", "earlier_test")}
    assert document["exit"] == 1


def test_the_checkout_is_not_changed_and_uncommitted_work_counts(any_machine):
    start_branch()
    finish(1)
    sh(build("f2"))
    mark(2)
    before = tree(".")
    document = review("--verify-command", f"echo spoilt > written; echo '#' >> lib.sh; {VERIFY}")
    assert tree(".") == before
    assert not os.path.exists(".ralph-check")
    assert found(document) == {"US-1": TESTED, "US-2": TESTED}
    assert document["uncommitted"] == OWN_FILES["US-2"]
    assert "uncommitted work is counted" in document["action"]


def test_what_follows_the_last_story_is_its_to_answer_for():
    start_branch(1)
    finish(1)
    sh(BEND)
    assert found(review()) == {"US-1": ("read", "passing", "earlier_test")}


def test_a_red_suite_is_no_and_costs_no_reading():
    start_branch()
    finish(1)
    finish(2, command="echo '# TODO: build it' >> lib.sh; echo false > tests/f2_test.sh")
    document = review("--reviewer", reviewer(), "--allow-unread")
    assert (document["exit"], document["action"].split(";")[0]) == (3, f"{VERIFY} exited 1")
    assert found(document) == {"US-1": ("no", "tested"), "US-2": ("no", "marked", "stub")}
    assert readings() == []


def test_a_commit_that_a_later_one_mends_is_judged_with_it():
    start_branch(3)
    finish(1, command="echo '. ./lib.sh; f1' > tests/f1_test.sh")
    finish(2, command="true")
    finish(3, command=build("f1"))
    document = review()
    assert found(document) == {"US-1": UNTESTED, "US-2": ("read", "passing", "no_change"), "US-3": UNTESTED}
    assert [each["together_with"] for each in document["stories"]] == [["US-3 Story 3"], [], ["US-1 Story 1"]]
    assert "judged together" in cli("review").stdout


def test_a_test_that_is_bent_while_the_suite_is_red_is_still_seen():
    start_branch(3)
    finish(1, command="echo false > tests/z_test.sh")
    finish(2, command=BEND)
    finish(3, command="rm tests/z_test.sh; touch notes")
    assert "earlier_test" in found(review())["US-2"]


@pytest.mark.parametrize(
    "work", ["true", "mkdir dist; echo 'x' > dist/index.js", "mkdir .ralph; date > .ralph/activity.log"]
)
def test_a_story_that_only_ticks_or_changes_output_is_not_built(work):
    start_branch(3)
    finish(1)
    finish(2, "feat(US-2): done", work)
    finish(3)
    document = review("--reviewer", reviewer())
    assert found(document)["US-2"] == ("read", "passing", "no_change")
    assert document["merge"] == "read"


def test_commits_that_name_their_stories_tell_them_apart_though_all_are_ticked_at_once():
    start_branch()
    for number in (1, 2):
        sh(build(f"f{number}"))
        commit_all(f"feat(US-{number}): build it")
    assert found(review()) == {"US-1": ("no", "tested"), "US-2": ("no", "tested")}
    mark(1, 2)
    document = review()
    assert (found(document), files_of(document)) == ({"US-1": TESTED, "US-2": TESTED}, OWN_FILES)
    assert any("are not committed" in each for each in document["notes"])


def test_a_story_that_is_taken_up_again_is_all_of_its_changes():
    start_branch()
    finish(1)
    finish(2)
    write("notes.md", "f1 is fast")
    commit_all("US-1: describe it")
    document = review("--reviewer", reviewer())
    assert found(document)["US-1"] == ("yes", "tested")
    assert files_of(document)["US-1"] == ["lib.sh", "notes.md", "tests/f1_test.sh"]
    assert all(words in readings()[-1]["prompt"] for words in ("f1 is fast", "f1() {"))


def test_a_story_that_a_later_one_rewrites_is_read_once_on_the_last_tree():
    start_branch()
    finish(1, command=f"{build('f1')}; echo 'limit=5' >> lib.sh")
    finish(2, command=f"grep -v limit lib.sh > new; mv new lib.sh; {build('f2')}")
    document = review("--reviewer", reviewer({"US-1": "limit=5"}))
    assert found(document)["US-1"] == ("read", "passing", "criterion_unmet")
    assert stories_read() == ["US-1", "US-2"]
    assert found(review())["US-1"] == ("read", "passing", "criterion_unmet")


def test_what_the_base_gained_is_no_part_of_the_branch_in_a_pull_requests_merge():
    write_project(3)
    git("switch", "-qc", "work")
    finish(1)
    git("switch", "-q", "main")
    finish(3, command="echo '# TODO: later' > other.sh; echo true > tests/other_test.sh")
    git("switch", "-q", "work")
    git("merge", "-q", "main")
    finish(2)
    git("switch", "-qc", "release", "main")
    write("late.txt", "")
    commit_all()
    git("switch", "-q", "--detach")
    git("merge", "-q", "--no-ff", "work")
    document = review(env={"GITHUB_BASE_REF": "release"})
    assert (found(document), files_of(document)) == ({"US-1": TESTED, "US-2": TESTED}, OWN_FILES)


def test_what_a_merge_commit_slips_in_is_seen():
    start_branch(1)
    finish(1)
    git("switch", "-q", "main")
    write("other.txt", "")
    commit_all()
    git("switch", "-q", "work")
    git("merge", "-q", "--no-commit", "main")
    sh(BEND)
    commit_all("Merge main")
    assert found(review()) == {"US-1": ("read", "passing", "earlier_test")}


def test_with_no_plan_the_branch_is_one_story_and_its_messages_are_the_request():
    library(stories=0, verify=[])
    git("rm", "-q", "ralph-check.toml")
    write("conftest.py", "")
    commit_all()
    git("switch", "-qc", "work")
    write_all(HONEST)
    commit_all("Add half\n\nIt rounds down.")
    document = review("--reviewer", reviewer())
    assert found(document) == {"request": ("yes", "tested")}
    assert "pytest was taken, from the project's Python files" in document["notes"][-1]
    assert "It rounds down." in readings()[0]["prompt"]
    review("--reviewer", reviewer(), "--request", "Halve a number")
    assert "Halve a number" in readings()[1]["prompt"]
    assert "It rounds down." not in readings()[1]["prompt"]


def test_uncommitted_work_with_no_request_cannot_be_read():
    write_project(0)
    git("rm", "-q", "prd.json")
    commit_all()
    sh(build("f1"))
    document = review("--reviewer", reviewer())
    assert "--request" in document["evidence"]["stories"][0]["read_for"][0]
    assert readings() == []


def test_a_branch_of_n_stories_costs_n_and_one_runs_of_the_suite():
    whole_runs = f'test -n "$RALPH_CHECK_SELECTION" || {counted("true")}'
    library(stories=2, verify=f"{whole_runs}; {PYTEST}")
    git("switch", "-qc", "work")
    third = {"calc.py": DOUBLE + HALF + THIRD, "tests/test_third.py": check_file("third", "calc.third(9) == 3")}
    for number, files in enumerate((HONEST, third), 1):
        write_all(files)
        commit_all()
        finish(number, command="true")
    assert found(review()) == {"US-1": TESTED, "US-2": TESTED}
    assert suite_runs() == 3
    assert found(review()) == {"US-1": TESTED, "US-2": TESTED}
    assert suite_runs() == 4


def test_a_changed_test_is_named_under_pytest():
    library()
    git("switch", "-qc", "work")
    write_all(WEAKENED)
    finish(1, command="true")
    (item,) = review()["review"]
    assert (item["kind"], item["file"]) == ("earlier_test", "tests/test_negative.py")
    assert "test_negative.py::test_negative" in item["text"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('verify = "true"\nrules = ["No eval."]', f"dropped or changed in the settings on this branch: {VERIFY}"),
        (f'verify = "{VERIFY}"', "rules was changed"),
        ("verify = [", "the branch's settings"),
    ],
)
def test_the_settings_are_the_bases_and_weakening_them_is_an_item(settings, words):
    start_branch(1, 'rules = ["No eval."]')
    write("ralph-check.toml", settings)
    finish(1)
    document = review("--reviewer", reviewer(), "--allow-unread")
    assert (document["merge"], document["exit"]) == ("read", 1)
    assert [words in each["text"] for each in document["review"]] == [True]
    assert [each["command"] for each in document["verification"]] == [VERIFY]
    assert "No eval." in readings()[0]["prompt"]


def test_a_branch_cannot_bring_its_own_reviewer_or_change_the_bases():
    write("review.sh", "exit 1")
    start_branch(1)
    write("ralph-check.toml", f'verify = "{VERIFY}"\nreviewer = {json.dumps(reviewer())}')
    finish(1)
    assert (review()["merge"], readings()) == ("read", [])
    write("review.sh", reviewer())
    commit_all()
    assert "review.sh, was changed" in review("--reviewer", "sh review.sh")["evidence"]["stories"][0]["read_for"][-1]


def test_a_storys_own_check_is_the_bases_and_proves_or_refuses_it():
    write("accept.sh", '. ./lib.sh; test "$($1)" = 1')
    tables = "".join(f'[stories.US-{n}]\nverify = "sh accept.sh f{n}"\n' for n in (1, 2))
    start_branch(2, tables)
    finish(1, command=build("other"))
    finish(2)
    document = review()
    assert document["merge"] == "no"
    assert found(document) == {"US-1": ("no", "passing"), "US-2": ("read", "proven")}


def test_a_required_grade_refuses_a_story_until_a_person_accepts_it():
    start_branch(1, 'require = "tested"')
    finish(1, command="echo 'x=1' >> lib.sh")
    assert review("--allow-unread")["exit"] == 3
    assert "merge: yes" in cli("accept", "US-1").stdout
    assert review()["merge"] == "yes"


def test_committed_records_are_no_evidence_and_no_acceptance():
    start_branch(1)
    assert cli("run", "-a", f"{build('f1')}; {BEND}; ralph-check mark-complete US-1").returncode == 0
    cli("accept", "US-1")
    git("add", "-f", ".ralph-check")
    commit_all()
    enter_clone()
    document = review()
    assert found(document) == {"US-1": ("read", "passing", "earlier_test")}
    assert "count for nothing" in document["notes"][-1]


def test_changes_that_no_tree_holds_are_not_passed_over():
    os.mkdir("package")
    git("init", "-q", "-b", "main")
    os.chdir("package")
    write("lib.sh", "two() { echo 2; }\n")
    write("ralph-check.toml", 'verify = "sh -n lib.sh"')
    write_prd(1)
    git("add", ".")
    git("commit", "-qm", "start")
    git("switch", "-qc", "work")
    mark(1)
    write("lib.sh", "x=1\n")
    write("../shared.sh", "y=1\n")
    git("add", "..")
    git("commit", "-qm", "work")
    document = review()
    assert files_of(document) == {"US-1": ["lib.sh"]}
    assert ["../shared.sh" in each["text"] for each in document["review"]] == [True]


def test_installed_packages_stay_as_they_are_though_the_branch_has_committed_some():
    start_branch()
    finish(1)
    write("node_modules/runner.sh", "exit 1")
    finish(2)
    write("node_modules/runner.sh", VERIFY)
    document = review("--verify-command", "sh node_modules/runner.sh")
    assert (found(document), document["uncommitted"]) == ({"US-1": TESTED, "US-2": TESTED}, [])
    assert ["node_modules/runner.sh" in each["text"] for each in document["review"]] == [True]


def test_a_submodule_and_converted_line_ends_are_no_storys_change(project):
    os.mkdir("../inner")
    os.chdir("../inner")
    write("inner.sh", "x=1\n")
    commit_all()
    os.chdir(project)
    write(".gitattributes", "*.txt text eol=crlf\n")
    write("notes.txt", "one\r\ntwo\r\n")
    write_project(1)
    git("-c", "protocol.file.allow=always", "submodule", "-q", "add", "../inner")
    commit_all()
    git("switch", "-qc", "work")
    finish(1)
    document = review("--verify-command", f"test -f inner/inner.sh && {VERIFY}")
    assert (found(document), files_of(document)) == ({"US-1": TESTED}, {"US-1": OWN_FILES["US-1"]})
    write("inner/inner.sh", "x=2\n")
    assert "not_checked" in [each["kind"] for each in review()["review"]]


@pytest.mark.parametrize(
    ("prepare", "arguments", "words"),
    [
        (lambda: enter_clone("--depth=1"), (), "git fetch --unshallow"),
        (lambda: enter_clone("--depth=1", "--no-single-branch"), (), "git fetch --unshallow"),
        (lambda: None, ("--base", "nowhere"), "the base 'nowhere' is no branch or commit here; fetch it"),
        (lambda: None, ("--base=--all",), "is no branch or commit"),
        (lambda: os.environ.update(GITHUB_BASE_REF="next"), (), "git fetch origin next:"),
        (lambda: git("switch", "-q", "main"), (), "nothing to review: the checkout holds no work beyond main; switch"),
        (lambda: git("branch", "-m", "main", "old"), (), "no default branch"),
        (lambda: shutil.rmtree(".git"), (), "no repository"),
        (lambda: None, ("--verify-command", "no-such-runner"), "install the project's dependencies"),
        (lambda: None, ("--plan", "none.md"), "neither on this branch nor on its base"),
        (lambda: write("prd.json", "{"), (), "prd.json"),
    ],
)
def test_what_cannot_be_reviewed_says_why_and_what_to_do(monkeypatch, prepare, arguments, words):
    monkeypatch.setenv("GITHUB_BASE_REF", "")
    start_branch(1)
    finish(1)
    prepare()
    document = review(*arguments)
    assert (document["verdict"], document["exit"], document["merge"]) == ("could_not_run", 2, None)
    assert words in document["action"]


def test_a_partial_clone_and_a_tag_named_like_the_base_are_no_obstacle():
    start_branch()
    finish(1)
    finish(2)
    git("tag", "main", "HEAD~1")
    git("config", "uploadpack.allowFilter", "true")
    enter_clone("--filter=blob:none")
    assert found(review()) == {"US-1": TESTED, "US-2": TESTED}


def test_a_report_that_is_left_in_the_project_is_no_work():
    start_branch(1, "")
    finish(1)
    review("--html", "r.html", "--markdown", "r.md", "--junit", "r.xml")
    write("r.json", cli("review", "--json").stdout)
    assert review()["uncommitted"] == []


def test_the_bases_wording_counts_and_a_weaker_one_is_an_item():
    start_branch(3)
    edit_prd(lambda stories: (stories[0].update(acceptanceCriteria=["It exists"]), stories.pop()))
    finish(1)
    document = review("--reviewer", reviewer())
    assert [(each["kind"], each["story"]) for each in document["review"]] == [("reworded", "US-1"), ("reworded", "")]
    assert "US-3 Story 3 was removed" in document["review"][1]["text"]
    assert "Thing 1 works" in readings()[0]["prompt"]
    assert "It exists" not in readings()[0]["prompt"]
