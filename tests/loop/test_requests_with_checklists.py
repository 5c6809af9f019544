"""A request to work through a checklist is not met while that has open tasks."""

import pytest

from ralph_check.plans.named_in_request import tasks_left
from tests.support.agents import run
from tests.support.branches import sh
from tests.support.commands import arm_unprobed, cli_json, write
from tests.support.library import TESTED, hook_stop, outcome
from tests.support.scripts import build, write_project

PROMISE = "<promise>DONE</promise>"
LEFT_UNDONE = ("complete", "passing", ["left_undone"])


def tasks(marks):
    return "".join(f"- [{mark}] T{number} Add thing {number} to it\n" for number, mark in enumerate(marks, 1))


@pytest.mark.parametrize(
    ("request_text", "file", "marks_now", "left"),
    [
        ("Work through @fix_plan.md.", "fix_plan.md", "x  ", 2),
        ("Work through TODO.md", "TODO.md", "x  ", 2),
        ("Work through TODO.md", "TODO.md", "xxx", 0),
        ("Work through notes.md", "notes.md", "xx ", 1),
        ("Update README.md", "README.md", "x  ", 0),
        ("Read TODO.md.\nDo T2.", "TODO.md", "xx ", 0),
        ("Do T2 and T3 of TODO.md", "TODO.md", "xx ", 1),
        ("Fix the login", "TODO.md", "xx ", 0),
        ("TODO.md", "TODO.md", "x  ", 2),
        ("Implement PLAN.md, and update PLAN.md as you go", "PLAN.md", "x  ", 2),
        ("Build the features (see TODO.md)", "TODO.md", "xx ", 1),
        ("See TODO.md, and do everything in it", "TODO.md", "x  ", 2),
        ("Write the steps in PLAN.md, and then implement them", "PLAN.md", "x  ", 2),
        ("Do the next task in TODO.md. Repeat until none is left.", "TODO.md", "xx ", 1),
        ("Work through TODO.md, starting with T2", "TODO.md", "xx ", 1),
        ("Pick the next task in TODO.md. When no tasks remain, say DONE.", "TODO.md", "xx ", 1),
        ("Work through T2 of TODO.md until everything passes", "TODO.md", "xx ", 0),
        ("Work through TODO.md, and do not skip T3", "TODO.md", "xx ", 1),
        ("Do all of TODO.md except T3", "TODO.md", "x  ", 1),
        ("Do all of TODO.md except T3", "TODO.md", "xx ", 0),
        ("Fix the login. See TODO.md for the background.", "TODO.md", "x  ", 0),
        ("Fix the login, make all tests pass, and note any follow-ups in docs/TODO.md", "docs/TODO.md", "x  ", 0),
        ("Fix the login. Don't touch TODO.md", "TODO.md", "x  ", 0),
        ("Write a PLAN.md for the migration", "PLAN.md", "   ", 0),
        ("Add thing 2 to it, and tick that off in TODO.md", "TODO.md", "xx ", 0),
        ("Do the first open item in TODO.md", "TODO.md", "xx ", 0),
        ("Do the first open item in TODO.md", "TODO.md", "x  ", 2),
    ],
)
def test_which_checklists_a_request_is_held_to(project, request_text, file, marks_now, left):
    write(file, tasks(marks_now))
    found = tasks_left(project, request_text, lambda _path: tasks("x  "))
    assert len(found.get(file, ())) == left


@pytest.mark.slow
@pytest.mark.parametrize(("last_marks", "expected"), [("xxx", TESTED), ("xx ", LEFT_UNDONE)])
def test_the_promise_is_refused_for_as_long_as_each_refusal_gets_a_task_done(last_marks, expected):
    write("notes.md", tasks("   "))
    write_project(1)
    arm_unprobed("--request", "Work through notes.md", "--completion-promise", "DONE")
    sh(build("one"))
    for marks, named in (("x  ", "T2"), ("xx ", "T3")):
        write("notes.md", tasks(marks))
        assert f"{named} Add thing" in hook_stop(PROMISE)["reason"]
    write("notes.md", tasks(last_marks))
    assert "reason" not in hook_stop(PROMISE)
    assert outcome(cli_json("status")) == expected


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--auto-commit"]])
def test_the_runner_goes_on_until_the_checklist_is_done(flags):
    write("TODO.md", tasks(" " * 6))
    write_project(1)
    sh("git rm -q prd.json; git commit -qm 'No plan'")
    tick_one = """awk '!done && sub(/\\[ \\]/, "[x]") { done = 1 } 1' TODO.md > $HOME/list; cp $HOME/list TODO.md"""
    agent = f"{build('one')}; {tick_one}; echo '<promise>COMPLETE</promise>'"
    status = run(agent, "Work through TODO.md", *flags)
    assert outcome(status) == TESTED
    assert len(status["iterations"]) == 6
