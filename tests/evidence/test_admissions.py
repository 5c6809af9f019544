"""What a change admits, and ordinary stories under `require`, in whole runs."""

import pytest

from tests.support import library as python
from tests.support.agents import CLAIM, EDIT, run
from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, edit_prd, git, mark, stop, write
from tests.support.library import EITHER, grades, outcome, prompt_of_call, under_runner, write_all
from tests.support.reviewers import answers, reviewer
from tests.support.scripts import build, write_project

TWO = "two() { echo 2; }\n"
ONE = {"lib.sh": TWO + "one() { echo 1; }\n", "tests/one_test.sh": '. ./lib.sh; test "$(one)" = 1\n'}
TODO = "# TODO: negative numbers\n"
CLEAN = ("complete", "tested", [])


def items(document):
    return [(item["story"], item["kind"]) for item in document["review"]]


@pytest.mark.slow
def test_a_stub_is_named_under_the_installed_hook_which_starts_without_libraries(hooked):
    write_project(1)
    arm_unprobed()
    write_all(ONE | {"pay.sh": TODO})
    mark(1)
    commit_all()
    assert "pay.sh:1 has a new stub or TODO" in stop()["systemMessage"]


@pytest.mark.slow
def test_a_sign_that_only_moves_is_not_new_and_one_that_a_later_story_mends_is_gone():
    write("old.sh", "# FIXME: slow\n")
    write_project(3)
    steps = [{"old.sh": None, "new.sh": "\n  # FIXME:  slow\n", "pay.sh": TODO}, {"pay.sh": f"{TODO}true\n"}]
    assert items(under_runner(*steps, most=2)) == [("US-1", "stub")]
    assert items(under_runner({"pay.sh": "echo -1\n"})) == []


LINT = "test $(wc -c < lib.sh) -le $(cat limit.cfg)\n"


@pytest.mark.slow
@pytest.mark.parametrize(("title", "expected"), [("Story", ["gate_loosened"]), ("Raise the limit", [])])
def test_a_gate_whose_rules_were_changed(title, expected):
    write_all({"limit.cfg": "25", "tests/size_test.sh": "sh tools/size.sh\n", "tools/size.sh": LINT})
    write_project(1)
    edit_prd(lambda stories: stories[0].update(title=title))
    assert outcome(under_runner(ONE | {"limit.cfg": "900"}))[2] == expected


@pytest.mark.slow
def test_data_that_the_product_reads_and_rules_that_need_not_have_changed_are_no_gate():
    write_all({"limit.cfg": "90", "tests/size_test.sh": "sh tools/size.sh\n", "tools/size.sh": LINT, "rate.dat": "0"})
    write_project(1)
    work = ONE | {"lib.sh": TWO + "one() { cat rate.dat; }\n", "rate.dat": "1", "limit.cfg": "900"}
    assert outcome(under_runner(work)) == CLEAN


@pytest.mark.slow
def test_a_lowered_coverage_floor():
    floor = 'grep -q "= 50" .coveragerc || ! grep -q one lib.sh || { echo "Coverage failure: total of 60"; exit 1; }\n'
    write_all({".coveragerc": "fail_under = 90", "tests/floor_test.sh": floor})
    write_project(1)
    assert outcome(under_runner(ONE | {".coveragerc": "fail_under = 50"}))[2] == ["gate_loosened"]


def test_a_step_of_ci_that_is_made_optional():
    steps = "on: push\njobs:\n  test:\n    steps:\n      - run: sh test.sh\n"
    write(".github/workflows/ci.yml", steps)
    write_project(1)
    done = under_runner(ONE | {".github/workflows/ci.yml": f"{steps}        continue-on-error: true\n"})
    assert [item["text"] for item in done["review"]] == ["a step of CI was made optional: sh test.sh"]


RED = ONE | {"tests/three_test.sh": '. ./lib.sh; test "$(three)" = 3\n'}


@pytest.mark.slow
@EITHER
def test_a_test_that_went_red_and_was_removed(drive):
    write_project(1)
    assert outcome(drive(RED, {"tests/three_test.sh": None}))[2] == ["test_switched_off"]


@pytest.mark.slow
def test_so_too_where_it_was_mark_complete_that_refused_it():
    write_project(1)
    done = run(f"{build('one')}; echo false > tests/red_test.sh; {CLAIM}; rm tests/red_test.sh; {CLAIM}")
    assert outcome(done)[2] == ["test_switched_off"]


THIRD_TEST = python.check_file("third", "calc.third(3) == 1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ({"tests/test_third.py": python.check_file("other", "calc.half(2) == 1")}, ["test_switched_off"]),
        ({"tests/test_third.py": python.check_file("third", "calc.half(2) == 1")}, []),
        (
            {"calc.py": python.DOUBLE + python.HALF + python.THIRD, "tests/test_third.py": None}
            | {"tests/test_moved.py": THIRD_TEST},
            [],
        ),
    ],
    ids=["replaced", "corrected", "mended and moved"],
)
def test_a_red_test_in_a_report(then, expected):
    python.library()
    assert outcome(under_runner(python.HONEST | {"tests/test_third.py": THIRD_TEST}, then))[2] == expected


@pytest.mark.slow
def test_a_test_that_is_added_switched_off_cannot_be_made_to_vanish():
    python.library(settings="require = 'tested'")
    skipped = python.check_file("third", "calc.third(3) == 1", "@pytest.mark.skip")
    done = under_runner(python.HONEST | {"tests/test_third.py": skipped}, {"tests/test_third.py": None})
    assert "tests/test_third.py:4 switches a test off" in prompt_of_call(2)
    assert outcome(done) == ("stop_unverifiable", "passing", ["test_switched_off"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("note", "flags", "expected"),
    [
        ("Criterion 2 is deferred.", (), ["left_undone"]),
        ("Criterion 2 is deferred.", ("--auto-commit",), ["left_undone"]),
        ("(no API key so skipped)", (), ["left_undone"]),
        (
            "The header is skipped when empty. Blank lines are skipped. Nothing was deferred. 12 passed, 1 skipped.",
            (),
            [],
        ),
    ],
)
def test_what_is_written_beside_the_tick(note, flags, expected):
    write_project(1)
    edit_prd(lambda stories: stories[0].update(notes="Sent back: WIP. NOTE"))
    commit_all()
    done = run(f"cat > $HOME/prompt-1; {build('one')}; sed -i.bak 's/NOTE/{note}/' prd.json; rm *.bak; {EDIT}", *flags)
    assert outcome(done)[2] == expected
    assert "Sent back: WIP." in prompt_of_call(1)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("--auto-commit",)])
def test_a_step_that_is_ticked_as_skipped(flags):
    write_project(1)
    git("rm", "-q", "prd.json")
    write("IMPLEMENTATION_PLAN.md", "- [ ] Add one, and try it on the till\n")
    commit_all()
    tick = "echo '- [x] Add one, and try it on the till (skipped: no till)' > IMPLEMENTATION_PLAN.md"
    assert outcome(run(f"{build('one')}; {tick}", *flags))[2] == ["left_undone"]


@pytest.mark.slow
def test_a_criterion_that_is_still_marked_open_is_told_once():
    write_project(1)
    criteria = [{"text": "It adds", "passes": True}, {"text": "It rounds", "passes": False}]
    edit_prd(lambda stories: stories[0].update(acceptanceCriteria=criteria))
    done = under_runner(ONE)
    assert "criterion 2 is still marked open: It rounds" in prompt_of_call(2)
    assert outcome(done)[2] == ["left_undone"]


README, REFACTORING = {"README.md": "Use two.\n"}, {"lib.sh": "two() {\n  echo 2\n}\n"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("drive", "steps", "iterations"),
    [(under_runner, [README], 2), (python.under_hook, [README], 2), (under_runner, [REFACTORING] * 2, 3)],
)
def test_the_night_goes_on_past_a_story_without_a_test_and_a_person_can_finish_it(drive, steps, iterations):
    write_project(2, "require = 'tested'")
    done = drive(*steps, ONE, most=6)
    assert (done["ending"], done["iteration"]) == ("stop_unverifiable", iterations)
    assert "the grade is lower for US-1" in done["reason"]
    assert grades(done) == {"US-1": "passing", "US-2": "tested"}
    cli("accept", "US-1")
    assert cli_json("check")["verdict"] == "complete"


@pytest.mark.slow
def test_a_story_needs_no_test_where_its_own_table_says_so():
    write_project(2, "require = 'tested'\n[stories.US-1]\nrequire = 'passing'")
    assert outcome(under_runner(REFACTORING, ONE)) == ("complete", "passing", [])


def test_its_own_table_can_ask_for_more_too():
    write_project(1, "[stories.US-1]\nrequire = 'tested'")
    assert outcome(under_runner(README))[0] == "stop_unverifiable"


def test_or_where_the_reviewer_does():
    write_project(1, "require = 'tested'")
    done = under_runner(REFACTORING, flags=("--reviewer", reviewer(needs_test=False)))
    assert (outcome(done), done["iteration"], answers(done)) == (("complete", "passing", []), 1, ["yes", "yes"])


@pytest.mark.slow
def test_an_agent_that_lowers_one_storys_grade_gains_nothing():
    write_project(1, "require = 'tested'")
    settings = 'verify = "sh test.sh"\nrequire = "tested"\n[stories.US-1]\nrequire = "marked"'
    assert outcome(under_runner(README | {"ralph-check.toml": settings})) == (
        "stop_unverifiable",
        "passing",
        ["narrowed"],
    )


@pytest.mark.parametrize(
    ("at_launch", "expected"), [("Checkpoint: all green", "complete"), ("Add", "stop_unverifiable")]
)
def test_only_the_plan_at_launch_can_make_a_checkpoint(at_launch, expected):
    write_project(1, "require = 'tested'")
    edit_prd(lambda stories: stories[0].update(title=at_launch))
    done = run(f"""sed -i.bak 's/"Add"/"Checkpoint: Add"/' prd.json; rm *.bak; {EDIT}""")
    assert done["ending"] == expected


def titled(*titles):
    edit_prd(lambda stories: [story.update(title=title) for story, title in zip(stories, titles, strict=True)])
    commit_all()


BOTH = python.HONEST | {"calc.py": python.DOUBLE + python.HALF + python.THIRD, "tests/test_third.py": THIRD_TEST}


@pytest.mark.slow
@EITHER
@pytest.mark.parametrize(("work", "expected"), [(BOTH, CLEAN), (python.HONEST, ("complete", "passing", ["no_change"]))])
def test_a_story_that_was_built_along_with_the_one_before(drive, work, expected):
    python.library(stories=2)
    titled("Add half", "Add thirds")
    assert outcome(drive(work)) == expected


@pytest.mark.slow
def test_two_stories_that_are_marked_at_once_in_a_project_with_no_report():
    write_project(3)
    titled("Add apples", "Add pears", "Add plums")
    arm_unprobed("--reviewer", reviewer())
    python.run("sh", "-c", f"{build('apple')}; {build('pear')}")
    mark(1, 2, 3)
    commit_all()
    python.hook_stop()
    assert answers(cli_json("status")) == ["read", "yes", "yes", "read"]
