"""Open work is never complete, however it is written, and plans with no boxes are read and marked."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.plans.checklist.marks import with_marks, with_note
from ralph_check.plans.checklist.reader import parse_checklist
from ralph_check.plans.known_tasks import known_again
from ralph_check.plans.model import Selection
from ralph_check.system.errors import RalphError
from tests.support.commands import arm_unprobed, cli, cli_json, commit_all, git, write
from tests.support.library import hook_stop
from tests.support.plans import reading_of, saved, titles

PLAN = Path("plan.md")
TICKED = "# Shop\n\n## Totals\n\n- [x] Add the prices up\n"


def open_ids(text):
    stories = parse_checklist(text, PLAN, Selection()).plan.stories.values()
    return [story.id for story in stories if story.status == "pending"]


def marked(text, title, done=True):
    story = next(each for each in parse_checklist(text, PLAN, Selection()).plan.stories.values() if title in each.title)
    return with_marks(text, PLAN, Selection(), [story.id], done)


@pytest.mark.parametrize(
    "rest",
    [
        *(
            f"- {box} Add tax\n"
            for box in ("[WIP]", "[TODO]", "[in progress]", "☐", "⬜", "🔲", "\\[ \\]", "( )", "**[ ]**")
        ),
        *(f"\n{bullet}[ ] Add tax\n" for bullet in ("", "• ", "\u2013 ", "-", "\\- ")),
        "\n☐ Add tax\n",
        "-\xa0[\xa0]\xa0Add tax\n",
        "\xa0\xa0- [ ]\u200bAdd tax\n",
        "  - [WIP] Add tax\n",
        "- TODO: Add tax\n",
        "- 🚧 Add tax\n",
        "\n| [ ] | Add tax |\n",
        "\n| Task | Status |\n|--|--|\n| Add tax | Not started |\n",
        *(
            f"\n## {name}\n\n- Add tax\n"
            for name in ("Remaining Work", "TODO", "Next steps", "🐛 Known bugs", "Backlog")
        ),
        "\n## Remaining work\n\n### Add tax\n\nAt the usual rate.\n",
        "\n## What's left\n\n### High priority\n\n1. Add tax\n",
        "\n## Remaining\n\n- [x] Round them\n- Add tax\n",
        "\n**Remaining:**\n- Add tax\n",
        "\n## Add tax\n\nAt the usual rate.\n",
        "\n## TODO: Add tax\n",
        "\n## Task 1: Round\n\n- [x] Do it\n\n## Task 2: Add tax\n",
        "\n## Phase 1: Round\n\n- [x] Do it\n\n## Phase 2: Add tax\n\n- Look the rate up\n",
        "\n## 1. Round\n\n- [x] Do it\n\n## 2. Add tax\n\n## 3. Notes\n",
        "\n## Task 1: Add tax\n\n- [ ] Do it\n\n## Task 2: Tidy\n\n### Task 2a: Scripts\n\n- [x] Delete them\n",
        "\n### Task 1: Add tax\n\n**Status:** in progress\n\n- [x] Do it\n",
        "\n### Task 1: Round\n\n- [x] Do it\n\n## Afterwards\n\n- [ ] Add tax\n",
    ],
)
def test_open_work_beside_ticked_boxes_is_counted_and_can_be_finished(rest):
    reading = reading_of(TICKED + rest)
    assert "Add tax" in reading.next.title
    assert reading_of(marked(TICKED + rest, "Add tax")).verdict == "complete"


@pytest.mark.parametrize(
    "rest",
    [
        "- It is slow for large carts\n  - See the profile\n",
        "\nWe still have to think about tax one day. TODO lists are kept elsewhere.\n",
        *(
            f"\n## {name}\n\n- Add a test before each fix\n- ❌ Do not mock the cart\n"
            for name in (
                "Lessons learned",
                "Key Learnings",
                "Notes",
                "Out of scope",
                "Future enhancements",
                "Current status",
            )
        ),
        *(f"\n## Remaining work\n\n{words}\n" for words in ("", "None.", "- Nothing left!", "All tasks are complete.")),
        "\n## Completed\n\n- Set the project up\n",
        "\n## Checks\n\n| Check | Status |\n|--|--|\n| Lint | Pending |\n",
        "\n| Task | Status |\n|--|--|\n| Add the prices up | Not started |\n",
        "\n## Architecture\n\n### Cart\n\n- Holds items[]\n- Calls total()\n",
        "\n## Phase 1: Round\n\n- [x] Do it\n\n## Details\n\n### Phase 1: Round\n\nHalf up.\n",
    ],
)
def test_prose_and_notes_stay_quiet(rest):
    reading = reading_of(TICKED + rest)
    assert reading.verdict == "complete"
    assert reading.warnings == ()


def test_the_user_can_say_that_a_section_is_no_work():
    text = f"{TICKED}\n## Next steps\n\n- Deploy it\n"
    assert "line 9; if a section is no work, name its heading in optional_headings" in reading_of(text).warnings[0]
    write("ralph-check.toml", 'optional_headings = ["Next steps"]')
    assert reading_of(text).verdict == "complete"


# Each is a plan in which totals are done and tax is open, and the words that marking tax changes.
STYLES = [
    ("## Totals ✅\n\n## Tax\n", "## Tax\n", "## Tax ✅\n"),
    ("## ✅ Totals\n\n## Tax\n", "## Tax", "## ✅ Tax"),
    ("### Step 1: Totals [DONE]\n### Step 2: Tax\n", "Tax", "Tax [DONE]"),
    ("## 1. Totals (complete)\n## 2. Tax (pending)\n", "pending", "complete"),
    ("## Phase 1 \u2014 Totals \u2014 DONE\n## Phase 2 \u2014 Tax \u2014 TODO\n", "TODO", "DONE"),
    ("## [DONE] Totals\n## [TODO] Tax\n", "[TODO]", "[DONE]"),
    ("## Totals\n**Status:** Complete\n\n## Tax\n**Status:** Not started\n", "Not started", "Complete"),
    ("## Totals\n- Status: ✅ Done\n## Tax\n- Status: ⏳ Pending\n", "⏳ Pending", "✅ Done"),
    ("## Totals\n\n**Done**\n\n## Tax\n\n**Pending**\n", "Pending", "Done"),
    ("| ID | Task | Status |\n|-|-|-|\n| 1 | Totals | ✅ |\n| 2 | Tax | ⬜ |\n", "⬜", "✅"),
    ("Story | Status\n--- | ---\nTotals | **DONE** - v2\nTax | **TODO** - needs rates\n", "TODO", "DONE"),
    ("## Completed\n\n- Totals\n\n## Remaining\n\n- Tax\n", "- Tax", "- ✅ Tax"),
    (
        "## Done\n\n| Feature | Tag |\n|-|-|\n| Totals | 1 |\n\n## To do\n\n### Tax\n\n- Rates\n",
        "### Tax",
        "### Tax ✅",
    ),
    ("## Work\n\n- ☑ Totals\n- ☐ Tax\n", "☐", "☑"),
    ("## Work\n\n- ✅ Totals\n- Tax\n", "- Tax", "- ✅ Tax"),
]


@pytest.mark.parametrize(("text", "old", "new"), STYLES)
def test_each_style_is_read_and_is_marked_in_its_own_way(text, old, new):
    text = f"# Shop\n\n{text}\n## Notes\n\n- Fix the cause, and not the test\n"
    reading = reading_of(text)
    assert [story.title.rpartition(" ")[2] for story in reading.stories] == ["Totals", "Tax"]
    assert reading.ready == reading.stories[1:]
    finished = marked(text, "Tax")
    assert finished == text.replace(old, new)
    assert reading_of(finished).verdict == "complete"
    assert reading_of(marked(finished, "Tax", done=False)).next.id == reading.next.id


@pytest.mark.parametrize("text", ["## Task 1: Tax\n\n## Task 2: Tips\n", "## To do\n\n- Tax\n- Tips\n"])
def test_a_mark_that_is_taken_back_leaves_no_trace(text):
    assert marked(marked(text, "Tax"), "Tax", done=False) == text


@pytest.mark.parametrize(
    "open_task",
    [
        "## Complete the checkout",
        "## Mark an order as DONE",
        "## Show ✅ beside each item",
        "## Checkout (90% complete)",
        "## Checkout ✅ (tests pending)",
        "## Checkout\nStatus: Done, except for refunds",
        "## Checkout\nStatus: Not done",
        "## Checkout ✅\n\nRemaining:\n- Refunds",
        "## Checkout ✅\n\n- [TODO] Refunds",
        "## Gap analysis\n\n| Feature | Status |\n|-|-|\n| Refunds | Missing |",
        "## Improvements\n\n- Add refunds\n- Fix the rounding",
        "## Remaining work\n\nRefunds still have to be built.",
        "## Phase 1\n### Task 1: Write tests ✅\n## Phase 2\n### Task 1: Write tests",
        "## Task 2: Refunds\n\nAcceptance criteria:\n- ✅ Money goes back",
    ],
)
def test_nothing_that_only_looks_done_is(open_task):
    assert reading_of(f"# Shop\n\n## Totals ✅\n\n{open_task}\n").verdict == "work"


def test_blocked_and_cancelled_rows():
    reading = reading_of("| Task | Status |\n|-|-|\n| Tax | Blocked by law |\n| Tips | Won't do |\n")
    assert reading.verdict == "stop_blocked"
    assert reading.counts["stories_retired"] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("| Task | Status |\n|-|-|\n| Totals | Done |\n| Tax | Amber |\n", "neither done nor open, on line 4: Amber"),
        ("## Task 1: Totals ✅\n## Task 2: Tax\nStatus: Amber\n", "on line 3: Amber"),
        ("Current step: 2\n\n## Step 1: Totals\n## Step 2: Tax\n", "except in prose on line 1"),
        ("# Shop\n\nIt sells things.\n\n## Usage\n\n- Run it\n", "has no task"),
    ],
)
def test_a_state_that_cannot_be_told_is_refused_with_its_line(text, cause):
    with pytest.raises(RalphError, match=cause):
        reading_of(text)


def test_a_summary_table_holds_the_status_of_the_headings_that_it_lists():
    table = "| Task | Status |\n|-|-|\n| 1A | Done |\n| 1B | Pending |\n\n"
    reading = reading_of(f"{table}### Task 1A: Totals\n\n### Task 1B: Tax\n\nAt 20%.\n")
    assert [story.id for story in reading.stories] == ["1A", "1B"]
    assert "At 20%." in reading.next.description


def test_a_box_that_its_table_calls_done_is_in_doubt_and_both_are_marked_together():
    table = "| Phase | Status |\n|-|-|\n| 1. Totals | Done |\n| 2. Tax | Open |\n"
    text = f"- [ ] Phase 1: Totals\n- [ ] Phase 2: Tax\n\n{table}"
    reading = reading_of(text)
    assert titles(reading.ready) == ["Phase 2: Tax"]
    assert "line 1 has it open, and line 6 done" in reading.stories[0].flagged
    assert marked(text, "Tax") == text.replace("[ ] Phase 2", "[x] Phase 2").replace("Open", "Done")


def test_a_story_with_boxes_for_its_criteria_is_one_story():
    story = "### US-00{0}: Part {0}\n**Status:** todo\n\n**Acceptance Criteria:**\n- [ ] It works\n- [ ] It builds\n\n"
    text = "# PRD: Shop\n\n## User Stories\n\n" + story.format(1) + story.format(2)
    reading = reading_of(text)
    assert [(each.label, len(each.criteria)) for each in reading.stories] == [
        ("US-001 Part 1", 2),
        ("US-002 Part 2", 2),
    ]
    assert marked(text, "Part 1") == text.replace("[ ]", "[x]", 2).replace("todo", "done", 1)


def test_a_task_with_steps_waits_for_its_own_tasks():
    text = "## Task 1: Tidy\n- [ ] Commit\n### Task 1a: Scripts\n- [ ] Delete them\n"
    assert titles(reading_of(text).ready) == ["Scripts"]


def test_a_change_with_open_tasks_in_a_subfolder_is_refused_until_they_are_done():
    part = write("openspec/changes/search/web/api/tasks.md", "- [x] 1.1 Route\n- [ ] 1.2 Endpoint\n")
    with pytest.raises(RalphError, match=r"web/api/tasks.md has open tasks of this change too, from line 2"):
        reading_of("- [x] 1.1 Agree\n", "openspec/changes/search/tasks.md")
    write(part, "- [x] 1.1 Route\n")
    assert reading_of("- [x] 1.1 Agree\n", "openspec/changes/search/tasks.md").verdict == "complete"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content", "old", "new"),
    [
        ("plan.md", b"- [ ] Caf\xe9 \xe2\x98\x95\n", b"[ ]", b"[x]"),
        ("prd.json", b'[{"id": "1", "title": "Caf\xe9", "passes": false}]', b"false", b"true"),
    ],
)
def test_a_byte_that_is_not_utf_8_survives_a_run(name, content, old, new):
    write(name, content)
    commit_all()
    agent = 'touch built; ralph-check mark-complete "$RALPH_CHECK_STORY"'
    assert cli_json("run", "--plan", name, "--auto-commit", "-a", agent)["ending"] == "complete"
    assert Path(name).read_bytes() == content.replace(old, new)
    assert cli("report", "--html", "../page.html", "--markdown", "../page.md").returncode == 0


@pytest.mark.parametrize(
    ("state", "title"), [({"currentTag": "api"}, "api"), ({"currentTag": "gone"}, None), ("{", None)]
)
def test_taskmasters_current_tag_is_used(state, title):
    write(".taskmaster/state.json", state)
    tags = {tag: {"tasks": [{"id": 1, "title": tag, "status": "pending"}]} for tag in ("master", "api")}
    file = saved(json.dumps(tags), ".taskmaster/tasks/tasks.json")
    if title is None:
        with pytest.raises(RalphError, match="several plans"):
            file.read()
    else:
        assert titles(file.read().stories.values()) == [title]
        assert file.read().selection.tag == title


@pytest.mark.parametrize("text", [STYLES[number][0] for number in (0, 6, 9, 11)])
def test_a_note_reaches_its_task(text):
    story = reading_of(text).next
    assert reading_of(with_note(text, PLAN, Selection(), story.id, "Sent back: use 20%")).next.sent_back_for == [
        "use 20%"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--parallel", "2"]])
@pytest.mark.parametrize(
    "text",
    [
        "## Step 1: Tax\n\n## Step 2: Tips\n",
        "| Task | Status |\n|-|-|\n| Tax | Pending |\n| Tips | |\n",
        f"{TICKED}- 🚧 Tax\n\n## Remaining work\n\n- Tips\n",
    ],
)
def test_the_runner_finishes_such_a_plan_and_a_review_knows_its_stories(text, flags):
    write("IMPLEMENTATION_PLAN.md", text)
    commit_all()
    git("switch", "-q", "-c", "work")
    agent = 'touch "$RALPH_CHECK_STORY.py"; ralph-check mark-complete "$RALPH_CHECK_STORY"'
    document = cli_json("run", "-a", agent, *flags)
    assert document["ending"] == "complete"
    assert document["iteration"] == 2
    commit_all()
    assert cli_json("check")["verdict"] == "complete"
    assert cli_json("review")["merge"] == "read"


@pytest.mark.slow
def test_in_a_loop_an_agent_may_move_a_task_to_the_completed_ones():
    write("IMPLEMENTATION_PLAN.md", f"{TICKED}\n## Remaining work\n\n- Add tax\n\n## Completed\n")
    arm_unprobed()
    write("tax.py", "")
    write("IMPLEMENTATION_PLAN.md", f"{TICKED}\n## Remaining work\n\n## Completed\n\n- Add tax (20%)\n")
    assert "complete: the loop has ended" in hook_stop()["systemMessage"]
    assert cli_json("check")["verdict"] == "complete"


_TITLES = st.sampled_from(["Tax", "Task 1: Tax", "Phase 2", "US-3: Tips", "4. Add it", "Remaining", "Done", "Notes"])
_STATUSES = st.sampled_from(["", "", " ✅", " [TODO]", " (done)", " - WIP", " ⬜"])
_LINES = st.one_of(
    st.tuples(st.sampled_from(["# ", "## ", "### ", "- ", "  - ", "- [ ] ", "- ☐ ", "\t- "]), _TITLES, _STATUSES).map(
        "".join
    ),
    st.sampled_from(
        ["", "Status: Pending", "Status: Done", "| Task | Status |\n|-|-|", "| Tips | Open |", "| Fee | |", "text"]
    ),
)


@pytest.mark.parametrize(
    "text",
    [
        "## Totals ✅\n\n## Release notes [TODO]\n",
        "## Totals ✅\n- Rounding ⬜\n",
        "- [x] Totals\n  - ⬜ Rounding\n",
    ],
)
def test_a_task_that_reads_as_a_remark_once_it_is_done_is_not_lost(text):
    plan = parse_checklist(text, PLAN, Selection()).plan
    (left,) = [each for each in plan.stories.values() if each.status == "pending"]
    finished = parse_checklist(with_marks(text, PLAN, Selection(), [left.id], True), PLAN, Selection()).plan
    after = known_again(finished, {story.id: story.title for story in plan.stories.values()})
    assert after.stories[left.id].status == "complete"


def test_a_later_phase_is_not_done_with_the_one_that_its_heading_lies_under():
    reading = reading_of("# Shop\n\n## Phase 1: Totals (COMPLETE)\n### Phase 1.1: Sums\n### Phase 2: Tax\n")
    assert titles(reading.ready) == ["Phase 2: Tax"]


def test_a_heading_whose_first_line_has_its_status_is_one_story_in_either_state():
    text = "## 1. Totals\n- **Task:** Add up. **[DONE]**\n\n## 2. Tax\n- **Task:** Add 20%. **[TODO]**\n"
    assert open_ids(text) == ["2"]
    assert open_ids(marked(text, "Totals", done=False)) == ["1", "2"]


def test_a_dated_blocker_is_open_work_and_can_be_marked():
    text = f"{TICKED}\n## BLOCKER 2026-01-19: The handlers do not compile\n"
    assert reading_of(text).verdict == "work"
    assert reading_of(marked(text, "handlers")).verdict == "complete"


@pytest.mark.slow
@given(st.lists(st.lists(_LINES, max_size=8), min_size=5, max_size=5))
def test_marking_what_is_open_finishes_any_plan_and_adds_no_line(documents):
    for text in map("\n".join, documents):
        try:
            left = open_ids(text)
        except RalphError:
            continue
        finished = text
        # A heading that says it is open becomes a task once those under it are done.
        for _ in range(6):
            finished = with_marks(finished, PLAN, Selection(), left, True)
            left = open_ids(finished)
        assert not left, text
        assert len(finished.splitlines()) == len(text.splitlines())
