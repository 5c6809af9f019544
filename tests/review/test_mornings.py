"""Accepting a story, sending one back, and what a night's run hands to a review."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.plans.checklist import marks as checklist
from ralph_check.plans.checklist.reader import parse_checklist
from ralph_check.plans.model import Selection
from ralph_check.plans.prd import marks as prd
from tests.support.agents import EDIT, run
from tests.support.branches import TESTED, counted, enter_clone, finish, found, review, sh, start_branch, suite_runs
from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, edit_prd, git, marks, write
from tests.support.reviewers import readings, reviewer, stories_read
from tests.support.scripts import BEND, VERIFY, build, write_project

AGENT = (
    "name=f${RALPH_CHECK_STORY#US-}; "
    'echo "$name() { echo 1; }" > $name.sh; '
    'echo ". ./$name.sh; test \\$($name) = 1 || exit 1" > tests/${name}_test.sh; '
) + EDIT
ACCEPTED = ("yes", "tested")
slow = pytest.mark.slow


@slow
def test_an_acceptance_after_a_review_lasts_through_a_rebase_and_lapses_with_a_rewrite():
    start_branch()
    finish(1, command=f"{build('f1')}; echo '# TODO: tidy' >> lib.sh")
    finish(2)
    assert "no run here has a story" in cli("accept", "US-1").stdout
    assert found(review())["US-1"] == ("read", "passing", "stub")
    assert cli("accept", "US-1", env={"CLAUDE_CODE_SESSION_ID": "any"}).returncode == 2
    assert "name one of: US-1 Story 1" in cli("accept", "US-9").stdout
    assert 'merge: read "Story 2" first' in cli("accept", "1").stdout
    assert "merge: yes" in cli("accept", "story 2").stdout
    git("switch", "-q", "main")
    write("lib.sh", "# The library.\n\n\n\n" + Path("lib.sh").read_text())
    commit_all()
    git("rebase", "-q", "main", "work")
    assert found(review()) == {"US-1": ACCEPTED, "US-2": ACCEPTED}
    sh("echo 'extra=1' >> lib.sh; git commit -qa --amend --no-edit")
    document = review()
    assert found(document) == {"US-1": ACCEPTED, "US-2": TESTED}
    assert document["evidence"]["stories"][1]["read_for"] == ["later work changed it after it was read"]


@slow
def test_work_that_is_no_storys_lapses_the_acceptance_of_the_story_that_it_rewrites():
    start_branch()
    finish(1, command=f"{build('f1')}; printf 'a=1\\nb=2\\nc=3\\n' > values.sh")
    finish(2)
    review()
    cli("accept", "US-1", "US-2")
    write("values.sh", "a=1\nb=0\nc=3\n")
    assert found(review()) == {"US-1": TESTED, "US-2": TESTED}


@slow
def test_a_bare_accept_clears_a_reviews_items_and_makes_nothing_read():
    start_branch(2)
    edit_prd(list.pop)
    finish(1, command=f"{build('f1')}; {BEND}")
    assert len(review()["review"]) == len(cli_json("accept")["accepted"]) == 2
    document = review("--allow-unread")
    assert (found(document), document["exit"]) == ({"US-1": TESTED}, 0)


@slow
@pytest.mark.parametrize("flags", [(), ("--auto-commit",), ("--parallel", "2")])
def test_after_a_night_a_review_costs_only_the_reading(flags):
    start_branch()
    verify = ("--verify-command", counted(VERIFY))
    assert run(AGENT, *verify, *flags)["ending"] == "complete"
    runs = suite_runs()
    document = review(*verify, "--reviewer", reviewer())
    assert found(document) == {"US-1": ACCEPTED, "US-2": ACCEPTED}
    assert (suite_runs(), sorted(stories_read())) == (runs, ["US-1", "US-2"])
    sh(BEND)
    assert review(*verify)["merge"] == "read"


@slow
def test_a_runs_readings_are_reused_and_its_weaker_commands_are_not():
    start_branch(1)
    assert run(f"{AGENT}; {BEND}", "--verify-command", "true", "--reviewer", reviewer())["ending"] == "complete"
    assert found(review("--reviewer", reviewer())) == {"US-1": ("read", "passing", "earlier_test")}
    assert stories_read() == ["US-1"]


@slow
@pytest.mark.parametrize("flags", [(), ("--auto-commit",)])
def test_a_morning(flags):
    start_branch()
    run(AGENT, *flags)
    cli("accept", "US-2")
    assert "is open again in prd.json" in cli("redo", "US-1", "--note", "Say why it is not implemented").stdout
    assert marks() == [False, True]
    report = cli_json("report")
    assert (report["merge"], [each["state"] for each in report["stories"]]) == ("no", ["open", "done"])
    assert review()["merge"] == ("no" if flags else "read")
    assert cli("accept", "US-1").returncode == 2
    document = run(f"cat > $HOME/prompt; echo why > why.md; {EDIT}", "--reviewer", reviewer(), *flags)
    assert "Sent back: Say why it is not implemented" in (Path.home() / "prompt").read_text()
    assert "heeded: Say why" in readings()[0]["prompt"]
    assert (document["merge"], document["review"]) == ("yes", [])
    story = cli_json("report", "--story", "US-1")["stories"]
    assert [(each["grade"], "+why" in each["diff"], "+f1() {" in each["diff"]) for each in story] == [
        ("tested", True, True)
    ]
    assert found(review()) == {"US-1": ACCEPTED, "US-2": ACCEPTED}
    assert len(readings()) == 1
    assert ("prd.json" in git("status", "--porcelain"), "commit them yourself" in document["action"]) == (
        not flags,
        False,
    )


@slow
@pytest.mark.parametrize("commits", [True, False])
def test_a_story_that_is_sent_back_and_only_ticked_again_is_not_built(commits):
    start_branch()
    finish(1)
    finish(2)
    review("--reviewer", reviewer())
    cli("redo", "US-2", "--note", "Say zebra")
    assert "US-2 is open: it was sent back" in cli("report").stdout
    if commits:
        commit_all()
        enter_clone()
    finish(2, command="true")
    assert found(review("--reviewer", reviewer()))["US-2"] == ("read", "passing", "no_change")
    assert "Say zebra" in readings()[-1]["prompt"]
    assert "Sent back: Say zebra" in cli("report", "--story", "US-2").stdout
    finish(2, "US-2: say zebra", "echo zebra > notes.md")
    assert found(review("--reviewer", reviewer()))["US-2"] == ACCEPTED


@slow
def test_the_last_review_speaks_only_of_the_branch_as_it_was():
    start_branch(1)
    finish(1)
    review("--reviewer", reviewer())
    assert cli_json("report", "--html", "r.html")["verdict"] == cli_json("report")["verdict"] == "yes"
    write("lib.sh", "exit 1")
    assert "lib.sh changed after the last review" in cli("report").stdout
    git("update-index", "--assume-unchanged", "lib.sh")
    assert review()["uncommitted"] == ["lib.sh"]
    git("switch", "-qc", "other")
    assert cli("accept", "US-1").returncode == cli("report").returncode == 2


@slow
def test_a_runs_acceptance_lapses_when_its_owner_rewrites_the_story():
    start_branch()
    run(AGENT)
    cli("accept", "US-1")
    write("f1.sh", "f1() { expr 1; }\n")
    cli("accept", "US-2")
    for document in (cli_json("report"), run(AGENT)):
        assert [each["merge"] for each in document["evidence"]["stories"]] == ["read", "yes"]
    assert "merge: yes" in cli("accept", "US-1").stdout


@slow
def test_report_shows_one_story_of_the_last_review():
    start_branch()
    finish(1)
    finish(2, "Build it\n\nThe edge case is left for later.", f"{build('f2')}; {BEND}")
    review("--reviewer", reviewer())
    text = cli("report", "--story", "2").stdout
    parts = ["US-2 Story 2", "Thing 2 works", "met: see", "earlier version", "left for later", "+f2() {", "accept US-2"]
    assert sorted(parts, key=text.index) == parts
    assert "f1_test" not in text
    assert cli("report", "--story", "US-9").returncode == 2


@slow
def test_a_task_with_no_id_is_sent_back_by_its_title_and_the_loop_hears_the_note():
    write("fix_plan.md", "- [x] Join the\r\n  words\r\n- [x] Quote them\r\n")
    assert cli("redo", "join the", "--note", "Use\ndashes").returncode == 0
    assert (
        Path("fix_plan.md").read_bytes()
        == b"- [ ] Join the\r\n  words\r\n  - Sent back: Use dashes\r\n- [x] Quote them\r\n"
    )
    arm_unprobed()
    assert "Sent back: Use dashes" in cli("check").stdout
    assert "a run is in progress" in cli("redo", "Quote them").stdout


NOTES = st.text(st.characters(categories=("L", "N", "P", "S", "Zs")), min_size=1).map(
    lambda text: f"Sent back: {text}".strip()
)
CHECKLISTS = [
    "- [x] One\n- [x] Two",
    "1. [x] One\n   more\n   - [x] Part\n2. [x] Two\n",
    "> - [x] One\n> - [x] Two\n",
    "## [x] One\ntext\n## [x] Two\n",
    "### Task 1: One\n\n- [x] step\n\n### Task 2: Two\n- [x] step\n",
]


@given(st.sampled_from(CHECKLISTS), st.sampled_from([0, -1]), NOTES)
def test_a_note_belongs_to_its_task_and_changes_no_other(text, position, note):
    before = parse_checklist(text, Path("plan.md"), Selection()).plan.stories
    story = list(before.values())[position]
    noted = checklist.with_note(text, Path("plan.md"), Selection(), story.id, note)
    after = parse_checklist(noted, Path("plan.md"), Selection()).plan.stories
    assert "Sent back:" in after[story.id].description
    assert [(each.id, each.title, each.criteria) for each in after.values()] == [
        (each.id, each.title, each.criteria) for each in before.values()
    ]
    assert [key for key, each in after.items() if each.description != before[key].description] == [story.id]


@given(st.sampled_from([{}, {"notes": ""}, {"Notes": "old"}, {"notes": ["old"]}, {"notes": None}]), NOTES)
def test_a_note_goes_before_a_storys_others(fields, note):
    text = json.dumps({"userStories": [{"id": "A", "title": "One", **fields}, {"id": "B", "title": "Two"}]}, indent=1)
    first, second = json.loads(prd.with_note(text, Path("prd.json"), "A", note))["userStories"]
    notes = first.get("notes", first.get("Notes"))
    assert (notes if isinstance(notes, list) else notes.split("\n")) == [note, *["old"] * ("old" in str(fields))]
    assert second == {"id": "B", "title": "Two"}


@slow
def test_a_cherry_picked_story_brings_its_mark_and_its_name():
    write_project(3, 'commit_message = "feat: more"')
    git("switch", "-qc", "work")
    run(AGENT, "--auto-commit")
    assert git("log", "-1", "--format=%B") == "feat: more\n\nStory: US-3"
    assert git("status", "--porcelain") == "?? progress.txt"
    git("switch", "-qc", "picked", "main")
    git("cherry-pick", "work~1")
    enter_clone()
    assert marks() == [False, True, False]
    assert found(review()) == {"US-2": TESTED}


@slow
def test_a_commit_has_the_agents_edits_to_the_plan_and_none_of_the_users():
    write_project(3)
    edit_prd(lambda stories: stories[2].update(title="Staged"))
    git("add", "prd.json")
    edit_prd(lambda stories: stories[2].update(title="Private"))
    remark = 'sed "s/Exporter/Exporter 2/" "$RALPH_CHECK_PRD" > ~/plan; cp ~/plan "$RALPH_CHECK_PRD"'
    run(f"{EDIT}; touch built", "--auto-commit", "--story-filter", "2")
    run(f"{remark}; {EDIT}", "--auto-commit", "--story-filter", "1")
    for text, title in (
        (git("show", "HEAD:prd.json"), "Story 3"),
        (git("show", ":prd.json"), "Staged"),
        (Path("prd.json").read_text(), "Private"),
    ):
        document = json.loads(text)
        assert [each["passes"] for each in document["userStories"]] == [True, True, False]
        assert (document["project"], document["userStories"][2]["title"]) == ("Exporter 2", title)
    assert git("log", "-2", "--format=%s").splitlines() == ["US-1 Story 1", "US-2 Story 2"]
