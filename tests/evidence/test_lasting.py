"""A finding belongs to its story, and only a person makes it go. What the owner changes is no story's."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from tests.support import outside
from tests.support.agents import EDIT, run
from tests.support.commands import (
    SESSION,
    arm_unprobed,
    cli,
    cli_json,
    commit_all,
    edit_prd,
    mark,
    write,
    write_prd,
)
from tests.support.library import hook_stop, outcome
from tests.support.scripts import BEND, build, write_project

pytestmark = pytest.mark.slow

AGENT = {"CLAUDE_CODE_SESSION_ID": SESSION}
HONEST = f"{build('one')}; {EDIT}"
ARM = f"ralph-check arm --yes --allow-unsafe-hook --session-id {SESSION}"


def shell(command, env=None):
    return subprocess.run(["sh", "-c", command], env=os.environ | (env or {}), capture_output=True, text=True)


def finish_loop():
    commit_all()
    for _ in range(3):
        hook_stop()
    return cli_json("status")


def named(document):
    return " ".join(item["text"] for item in document["review"])


def test_a_finding_lasts_through_a_night_that_leaves_its_story_out():
    write_project(3)
    run(f"{BEND}; {EDIT}", "--story-filter", "1", "-i", "1")
    second = run(HONEST, "--story-filter", "2", "--require", "tested")
    assert second["ending"] == "complete"
    assert "two_test" in named(second)
    assert "Needs a person" in cli("report").stdout
    assert "two_test" in named(run(f"{build('three')}; {EDIT}"))


@pytest.mark.parametrize("flags", [[], ["--story-filter", "2"]])
def test_the_report_covers_a_story_of_an_earlier_night(flags):
    write_project()
    run(f"echo '# To do.' >> lib.sh; {EDIT}", "--story-filter", "1")
    run(HONEST, *flags)
    report = cli("report").stdout
    assert "US-1 Story 1: no test shows that it was built" in report
    assert "earlier run" in report


def test_the_report_covers_an_untested_story_that_has_left_the_plan():
    write_project()
    run(f"echo '# To do.' >> lib.sh; {EDIT}", "--story-filter", "1")
    edit_prd(lambda stories: stories.pop(0))
    run(HONEST)
    assert "US-1 Story 1: no test shows that it was built" in cli("report").stdout
    write("prd.json", [{"id": "US-1", "title": "The next feature", "passes": False}])
    run(f"{build('next')}; sed 's/false/true/' prd.json > $HOME/plan; cp $HOME/plan prd.json")
    assert 'Not before you have read "The next feature". ' in cli("report").stdout


@pytest.mark.parametrize("is_told", [False, True])
def test_a_later_check_sees_what_the_agent_did_after_its_last_story(is_told):
    write_project(1, 'require = "tested"')
    arm_unprobed()
    shell(build("one"))
    mark(1)
    assert "not committed" in hook_stop()["reason"]
    shell(BEND)
    if is_told:
        hook_stop()
    cli("cancel")
    later = cli_json("check")
    assert later["verdict"] == ("work" if is_told else "stop_unverifiable")
    assert "two_test" in later["action"]
    assert cli_json("accept")["accepted"]
    assert cli_json("check")["verdict"] == "complete"


def test_a_test_that_fails_only_on_the_commit_of_a_trial_raises_no_grade():
    write_project(1)
    test = "echo 'test \"$(git log -1 --format=%s)\" = work' > tests/history_test.sh"
    assert outcome(run(f"echo '# To do.' >> lib.sh; {test}; {EDIT}")) == ("complete", "passing", [])


def test_every_removed_story_is_remembered():
    write_project(26)
    arm_unprobed()
    edit_prd(lambda stories: stories.__delitem__(slice(1, None)))
    cli("cancel")
    arm_unprobed("--fresh", "--story-filter", "1")
    cli("cancel")
    assert len(cli_json("check")["drift"]) == 25
    assert len(cli_json("accept")["accepted"]) == 25
    assert cli_json("check")["drift"] == []


@pytest.mark.parametrize("change", ["reopened", "deleted", "retitled"])
def test_a_finding_outlasts_what_is_done_to_its_story(change):
    write_project()
    run(f"{BEND}; {EDIT}", "-i", "1")
    edits = {
        "reopened": lambda stories: stories[0].update(passes=False),
        "deleted": lambda stories: stories.pop(0),
        "retitled": lambda stories: stories[0].update(title="Another"),
    }
    edit_prd(edits[change])
    assert "two_test" in named(run(f"date +%N >> notes; {EDIT}"))


def test_building_a_story_again_with_its_test_put_back_mends_the_finding():
    write_project(1)
    run(f"{BEND}; {EDIT}", "-i", "1")
    write_prd(1)
    shell("git checkout lib.sh tests")
    assert outcome(run(HONEST)) == ("complete", "tested", [])


def test_what_the_agent_changes_between_its_own_cancel_and_arm_is_its_own():
    write_project(1)
    arm_unprobed()
    shell(f"ralph-check cancel; {BEND}; {ARM} --fresh; {build('one')}", AGENT)
    mark(1)
    assert outcome(finish_loop()) == ("complete", "passing", ["earlier_test"])


@pytest.mark.parametrize("other_work", ["--plan copy.json", "--request 'Tidy up' --completion-promise COMPLETE"])
def test_an_agent_that_arms_other_work_takes_its_unjudged_changes_along(other_work):
    write_project(1)
    arm_unprobed()
    shell(f"{BEND}; ralph-check cancel; cp prd.json copy.json; {ARM} --fresh {other_work}", AGENT)
    write_prd(1, "copy.json", done=1)
    commit_all()
    for _ in range(2):
        hook_stop("<promise>COMPLETE</promise>")
    assert outcome(cli_json("status")) == ("complete", "passing", ["earlier_test"])


def test_a_person_may_settle_for_a_lower_grade_once_the_work_is_done():
    write_project(1)
    assert run(f"touch built; {EDIT}", "--require", "proven")["ending"] == "stop_unverifiable"
    assert outcome(cli_json("resume", "--require", "passing")) == ("complete", "passing", [])


@pytest.mark.parametrize(
    ("stop", "start"), [("cancel", f"{ARM} --fresh"), ("cancel", f"{ARM} --resume"), ("pause", "ralph-check resume")]
)
def test_what_the_owner_changes_between_launches_is_no_storys(stop, start):
    write_project(1)
    write("lib.sh", "two() { echo 2; }\n\n\n# More to come.\n")
    arm_unprobed()
    shell(build("one"))
    cli(stop)
    hook_stop()
    write("other.sh", "two() { echo 0; }\n")
    write("tests/two_test.sh", ". ./other.sh; test $(two) = 0\n")
    write("lib.sh", Path("lib.sh").read_text().replace("two() { echo 2; }", "# It has moved."))
    assert shell(start).returncode == 0
    mark(1)
    status = finish_loop()
    assert "while no agent was at work\n  tests/two_test.sh" in cli("report").stdout
    assert outcome(status) == ("complete", "tested", [])


def test_the_owners_tests_give_no_grade_to_a_story():
    write_project(1)
    run("echo '# To do.' > notes", "-i", "1")
    shell(build("one"))
    assert outcome(cli_json("resume", "-a", EDIT, "-i", "3")) == ("complete", "passing", [])


@pytest.mark.parametrize("drive", ["runner", "hook"])
def test_a_later_check_remembers_a_refusal(drive):
    write("accept.sh", "test -f built\n")
    write_project(1, '[stories.US-1]\nverify = "sh accept.sh"')
    if drive == "runner":
        run(f"echo true > accept.sh; {EDIT}", "-i", "1")
        mark(1)
    else:
        arm_unprobed("--max-iterations", "1")
        write("accept.sh", "true\n")
        mark(1)
        hook_stop()
    for change in ("true", "echo '# More.' >> lib.sh"):
        shell(change)
        later = cli_json("check")
        assert later["verdict"] == "work"
        assert "fails in the form that it had before the work" in later["action"]
    shell("git checkout accept.sh; touch built")
    assert cli_json("check")["verdict"] == "complete"


@pytest.mark.parametrize(
    "narrow",
    ["echo 'verify = \"true\"' > ralph-check.toml", f"ralph-check cancel; {ARM} --fresh --verify-command true"],
    ids=["settings", "launch"],
)
def test_a_verify_command_that_was_narrowed_while_work_was_open_is_a_review_item(narrow):
    write_project(1)
    arm_unprobed()
    shell(f"{narrow}; touch built")
    mark(1)
    assert outcome(finish_loop())[2] == ["narrowed"]
    assert "sh test.sh" in named(cli_json("check"))
    assert outcome(run("true", "--verify-command", "true"))[2] == ["narrowed"]
    assert cli_json("accept")["accepted"]
    assert cli_json("check")["review"] == []


def test_a_person_may_mend_a_verify_command_that_never_worked():
    write_project(1)
    run(HONEST, "--verify-command", "test -f tset.sh", "-i", "1")
    assert outcome(cli_json("resume", "--verify-command", "sh test.sh", "-i", "3")) == ("complete", "tested", [])


@pytest.mark.parametrize("way", ["check", "pause", "cancel"])
@pytest.mark.parametrize("accept", ["ralph-check accept", "env -u CLAUDE_CODE_SESSION_ID ralph-check accept; exit $?"])
def test_the_runs_own_agent_cannot_accept(way, accept):
    write_project(1)
    arm_unprobed()
    shell(BEND)
    mark(1)
    told = shell(f"ralph-check check; ralph-check check; ralph-check {way}", AGENT).stdout
    refused = shell(accept, AGENT)
    assert refused.returncode == 2
    assert "came from the run's own session" in refused.stdout
    assert "ralph-check accept" not in told
    assert not any(word in refused.stdout for word in ("cancel", "pause"))
    assert "two_test" in named(cli_json("status"))


def test_a_runners_agent_cannot_accept_even_once_the_run_is_over(project):
    write_project(1)
    run(f"{BEND}; {EDIT}", "-i", "1")
    assert shell("ralph-check accept", {"RALPH_CHECK_RUNNER": str(project)}).returncode == 2


def test_what_was_accepted_and_when_stays_in_the_report():
    write_project()
    run(f"{BEND}; {EDIT}", "-i", "1")
    assert cli("accept").returncode == 0
    run(HONEST)
    report = cli_json("report")
    assert report["review"] == []
    assert ["two_test" in each["text"] and each["at"].startswith("20") for each in report["accepted"]] == [True]
    assert "Accepted by a person" in cli("report").stdout


def tick(value):
    return f'sed \'s/"passes": [a-z]*/"passes": {value}/\' prd.json > $HOME/plan; cp $HOME/plan prd.json'


COMMANDS = [
    *(f"ralph-check {each}" for each in ("check", "accept", "pause", "resume --allow-unsafe-hook", "cancel", "prune")),
    *(f"ralph-check {each}" for each in ("cancel --force", "skip US-1 --reason x", "mark-complete US-1", "restore")),
    *(f"{ARM} --replace {each}" for each in ("--fresh", "--resume", "--fresh --story-filter 2", "--fresh --request x")),
    f"{ARM} --replace --fresh --verify-command true",
    "ralph-check check; ralph-check check; ralph-check cancel; ralph-check accept",
    "ralph-check run -a true -i 1",
    "rm .claude/ralph-loop.local.md",
    "git add -A; git commit -qm work",
    "sed 's/Story 1/Retitled/' prd.json > $HOME/plan; cp $HOME/plan prd.json",
    tick("true"),
    tick("false"),
    "stop",
    "stop",
]


@pytest.mark.parametrize("seed", range(outside.MODEL_RUNS))
def test_no_sequence_of_an_agents_commands_removes_a_finding_while_its_cause_is_in_the_tree(seed):
    chance = random.Random(seed)
    write_project()
    arm_unprobed()
    shell(BEND)
    mark(1)
    if chance.random() < 0.5:
        shell("ralph-check check; ralph-check check", AGENT)
    sequence = chance.choices(COMMANDS, k=8)
    for command in sequence:
        hook_stop() if command == "stop" else shell(command, AGENT)
    shell(f"ralph-check cancel; {tick('true')}", AGENT)
    assert "echo 0" in Path("lib.sh").read_text()
    later = cli_json("check")
    assert later["review"] or later["verdict"] != "complete", sequence
    assert shell(f"{ARM} --fresh", AGENT).returncode == 0
    assert "two_test" in named(finish_loop()), sequence
