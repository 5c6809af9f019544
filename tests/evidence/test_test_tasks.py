"""Plans in which one task writes tests that must fail, and a later one makes them pass."""

import pytest

from ralph_check.evidence.story_checks.test_tasks import last_builder
from ralph_check.plans.model import PENDING, Story
from tests.support.commands import cli_json, commit_all, edit_prd, git, mark, write
from tests.support.library import (
    BROKEN_DOUBLE,
    DOUBLE,
    EITHER,
    HALF,
    HALF_TEST,
    agent,
    check_file,
    grades,
    library,
    outcome,
    prompt_of_call,
    under_runner,
    write_all,
)

TESTS, CODE, NOTES = {"tests/test_half.py": HALF_TEST}, {"calc.py": DOUBLE + HALF}, {"notes.py": "NOTES = 1\n"}
GUTTED = NOTES | {"tests/test_half.py": check_file("half", "True")}


def stories(*titles):
    return [Story(str(n), str(n), n, title, PENDING, priority=n) for n, title in enumerate(titles, 1)]


@pytest.mark.parametrize(
    ("titles", "due"),
    [
        (["[P] [US1] Contract test for g", "[US1] Integration test", "[US1] Model", "[US1] Endpoint", "Polish"], "4"),
        (["Write a failing test for g", "Implement g", "Write a failing test for h", "Implement h"], "2"),
        (["Step 1: Write the failing test", "Run it to make sure it fails", "Write the code"], "3"),
        (["Write tests for the parser", "Implement the parser", "Write the README"], "2"),
        (["Write tests for the parser", "Make them pass"], "2"),
        (["Add tests for the parser", "Write the README"], None),
        (["Write a failing test for g"], None),
        (["Add the parser with tests first", "Add the parser's options"], None),
        (["Fix the failing tests", "Make them pass faster"], None),
        (["Add a test runner first", "Add the runner's options"], None),
    ],
)
def test_which_story_must_make_a_tasks_tests_pass(titles, due):
    among = stories(*titles)
    builder = last_builder(among[0], among)
    assert (builder and builder.id) == due


def plan(*titles, **options):
    library(stories=len(titles), **options)
    edit_prd(lambda found: [each.update(title=title) for each, title in zip(found, titles, strict=True)])
    commit_all()


TWO = ("Write a failing test for half", "Implement half")


@pytest.mark.slow
@EITHER
def test_its_tests_prove_the_later_task(drive):
    plan(*TWO, settings="require = 'tested'")
    document = drive(TESTS, CODE)
    assert outcome(document) == ("complete", "passing", [])
    assert grades(document) == {"US-1": "passing", "US-2": "proven"}
    assert document["iteration"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("work", [NOTES, GUTTED, NOTES | {"tests/test_half.py": None}])
def test_the_later_task_is_refused_unless_they_pass_as_they_were_written(work):
    plan(*TWO)
    document = under_runner(TESTS, work, most=2)
    assert [each["passed"] for each in document["iterations"]] == [True, False]
    assert "only writes tests" in prompt_of_call(1)
    assert "tests/test_half.py::test_half" in prompt_of_call(2)


@pytest.mark.slow
def test_a_test_that_was_wrong_can_be_corrected_for_a_person_to_review():
    plan(*TWO)
    command = agent({"tests/test_half.py": check_file("half", "calc.half(4) == 3")}, CODE | TESTS)
    says = """grep -q 'if it was wrong' "$HOME/prompt-3" && echo 'Changed on purpose: half of 4 is 2'"""
    document = cli_json("run", "-a", f"{command}; {says}; true")
    assert [each["passed"] for each in document["iterations"]] == [True, False, True]
    assert set(outcome(document)[2]) == {"check_changed"}


@pytest.mark.slow
def test_they_may_stay_red_until_the_last_builder_and_prove_whichever_makes_them_pass():
    plan("[US1] Contract test for half", "[US1] Half model", "[US1] Implement it", "[US1] Add logging")
    later = {"tests/test_half.py": HALF_TEST.replace("import pytest\n", ""), "log.py": "LOG = 1\n"}
    document = under_runner(TESTS, NOTES, CODE, later, most=4)
    assert outcome(document) == ("complete", "passing", [])
    assert list(grades(document).values()) == ["passing", "passing", "proven", "passing"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("titles", "work"), [(("Add half", "Use half"), TESTS), (TWO, TESTS | {"calc.py": BROKEN_DOUBLE})]
)
def test_no_other_story_and_no_other_failure_is_excused(titles, work):
    plan(*titles)
    assert not under_runner(work, most=1)["iterations"][0]["passed"]


@pytest.mark.slow
def test_the_mark_command_and_a_command_with_no_report_let_it_finish():
    write("all.sh", 'for each in *_test.sh; do sh "$each" || exit 1; done')
    write("one_test.sh", "true")
    write("ralph-check.toml", "verify = 'sh all.sh'")
    write("TODO.md", "- [ ] T1 Write a failing test for two\n- [ ] T2 Prepare\n- [ ] T3 Make it pass\n")
    commit_all()
    work = "case $RALPH_CHECK_STORY in T1) echo 'test -f two' > two_test.sh;; T2) touch ready;; T3) touch two;; esac"
    document = cli_json("run", "--plan", "TODO.md", "-a", f"{work}; ralph-check mark-complete $RALPH_CHECK_STORY")
    assert document["ending"] == "complete"
    assert document["iteration"] == 3


@pytest.mark.slow
def test_a_review_judges_such_a_branch_story_by_story():
    plan(*TWO)
    git("switch", "-q", "-c", "work")
    for number, files in enumerate((TESTS, CODE), 1):
        write_all(files)
        mark(number)
        commit_all()
    document = cli_json("review")
    assert document["review"] == []
    assert grades(document) == {"US-1": "passing", "US-2": "proven"}
