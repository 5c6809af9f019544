import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ralph_check.model.conclusion import reason_text
from ralph_check.plans.checklist.markdown import Outline
from ralph_check.plans.checklist.marks import with_marks
from ralph_check.plans.checklist.reader import parse_checklist
from ralph_check.plans.model import Selection
from ralph_check.system.errors import RalphError
from tests.support.commands import write
from tests.support.plans import reading_of, saved, titles

RALPHEX = """# Export
- [ ] a criterion outside the tasks

### Task 1: Quote
Files: csv.py
- [x] write it
#### Then
- [ ] test it
- [ ] keep the form [ ] in the plan

### Task 2: Notes only

### Task 3: Ship
- [ ] tag it
- [ ] publish it

## After
- [ ] celebrate
"""


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        *((f"- [{mark}] b", "complete") for mark in ("x", "X", " x")),
        *((f"- [{mark}] b", "work") for mark in (" ", "", "~", "/", "?", "o", "✓", "\xa0")),
        *((f"- [{mark}] b", "stop_blocked") for mark in "!-"),
        *((line, "work") for line in ("* [ ] b", "+ [ ] b", "7. [ ] b", "> - [ ] b", "- [ ]b", "-\t[ ] b", "## [ ] b")),
        *((line, "work") for line in ("\n\n        - [ ] b", "<details>\n- [ ] b", "- [ ] **b**", "- [ ]**b**")),
        *((line, "complete") for line in ("- [P] tasks differ", "- [a](url) b", "- [2026-01-02] b", "- [1] b")),
        *((line, "complete") for line in ("- [ ]* b", "- [ ]\\* b", "<!--\n- [ ] b\n-->", "<!-- - [ ] b -->", "- [ ]")),
    ],
)
def test_only_an_x_is_done_and_only_a_box_is_a_task(line, verdict):
    assert reading_of(f"- [x] a\n{line}\n").verdict == verdict


@pytest.mark.parametrize(
    ("name", "more"),
    [(".kiro/specs/a/tasks.md", ""), ("tasks.md", "  - _Requirements: 1.1_\n"), ("tasks.md", "  - [ ]* 2.1 Test\n")],
)
def test_a_dash_is_in_progress_in_kiro(name, more):
    assert reading_of(f"- [x] 1. Model\n- [-] 2. View\n{more}", name).next.id == "2"


def test_in_kiro_only_the_parts_of_one_task_may_be_built_side_by_side():
    text = "- [ ] 1. a\n  - [ ] 1.1 b\n  - [ ] 1.2 c\n- [ ] 2. Checkpoint\n"
    first, second, checkpoint = (story.batch for story in reading_of(text, ".kiro/specs/a/tasks.md").ready)
    assert first == second != checkpoint


def test_elsewhere_a_dash_is_named_and_stops_the_loop_once_nothing_else_is_left():
    assert reading_of("- [-] T001 Later\n- [ ] T002 Now\n").next.id == "T002"
    assert "T001 is flagged as blocked: it is marked [-]" in reason_text(reading_of("- [-] T001 Later\n").conclusion)


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("- [ ]* b\n  - [ ] c\n", "2 optional tasks"),
        ("````\n```\n- [ ] b\n````\n", "1 open box in a code fence, from line 4"),
    ],
)
def test_what_is_open_and_not_counted_is_named_with_the_verdict(rest, said):
    reading = reading_of(f"- [x] a\n{rest}")
    assert reading.verdict == "complete"
    assert said in reason_text(reading.conclusion)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no task"),
        ("# Plan\n| Step | ✅ |\n", "has no task"),
        ("```\n- [ ] a\n- [ ] b\n```\n", "only 2 open boxes in a code fence, from line 2"),
        ("- [x] a\n<!-- never closed\n- [ ] b\n", "a comment that is never closed, from line 3"),
        ("- [x] a\n```\n- [ ] b\n", "a fence or a comment that is never closed, from line 3"),
        ("- " * 101 + "[ ] a", "deeper than the limit of 100"),
        ("- [ ] a\n" * 1_100_000, "limit of 8 MB"),
    ],
    ids=range(7),
)
def test_what_cannot_be_a_plan_is_refused(text, cause):
    with pytest.raises(RalphError, match=cause):
        reading_of(text)


def test_parts_come_before_their_whole_and_keep_it_open():
    reading = reading_of("- [x] a\n  - [ ] b\n- [ ] c\n  - [x] d\n  - [ ]* e\n- [ ] f\n  - [ ] g\n")
    assert titles(reading.ready) == ["b", "c", "g"]
    assert titles(reading.done) == ["d"]
    assert reading.counts["stories_blocked"] == 0
    assert "open until their subtasks are done" in reading.warnings[-1]


def test_a_filter_takes_a_tasks_parts_with_it():
    text = "- [ ] 1. a\n  - [ ] 1.1 b\n- [ ] 2. c\n  - [ ] 2.1 d\n"
    assert [story.id for story in reading_of(text, story_filter="2").stories] == ["2", "2.1"]


def test_only_whole_headings_from_the_settings_are_exempt():
    text = "## Now\n- [x] a\n## 🔮 Future\n### Far\n- [ ] b\n## Future work\n- [ ] c\n"
    assert titles(reading_of(text).ready) == ["b", "c"]
    write("ralph-check.toml", 'optional_headings = ["future"]')
    reading = reading_of(text)
    assert titles(reading.ready) == ["c"]
    assert "exempts 🔮 Future" in reading.warnings[0]


@pytest.mark.parametrize(
    ("texts", "ids"),
    [
        (["T001 [P] a", "T002 b"], ["T001", "T002"]),
        (["1. a", "1.1 b", "**7.3** c"], ["1", "1.1", "7.3"]),
        (["**US-1: a**", "[US-2] b", "`US-3a` c"], ["US-1", "US-2", "US-3a"]),
        (["5 verbs work", "10 fixtures", "S3 upload"], [None] * 3),
        (["T1 a", "T1 b", "T2 c"], [None, None, "T2"]),
    ],
)
def test_a_files_own_ids_are_used(texts, ids):
    stories = reading_of("".join(f"- [ ] {each}\n" for each in texts)).stories
    assert [None if story.id.startswith("t-") else story.id for story in stories] == ids


def test_other_tasks_are_known_by_their_text_wherever_they_stand():
    def ids(text):
        return {(story.title, story.section): story.id for story in reading_of(text).stories}

    before = ids("## A\n- [ ] Test it\n- [ ] Add CSV\n## B\n- [ ] Test it\n")
    after = ids("## B\n- [ ] New\n- [ ] Test it\n## A\n- [x] Add CSV\n- [ ] Test it\n")
    assert len(set(before.values())) == 3
    assert before.items() <= after.items()
    assert len(reading_of("- [ ] a\n- [ ] a\n- [ ] 🙂\n- [ ] 🙁\n").stories) == 4


def test_the_lines_under_a_task_are_its_detail():
    text = "---\ntitle: x\n---\nPhase\n-----\n- [ ] a\nwraps\n  - note\n\n  ```\n  code\n  ```\n  - [ ] b\n\nprose\n"
    whole, part = reading_of(text).stories
    assert whole.description == "wraps\n- note\n\n```\ncode\n```"
    assert (part.description, part.section, part.part_of) == ("", "Phase", whole.id)


def test_under_ralphexs_headings_the_boxes_are_steps():
    reading = reading_of(RALPHEX)
    assert titles(reading.ready) == [
        "Quote",
        "Task 2: Notes only",
        "Ship",
        "a criterion outside the tasks",
        "celebrate",
    ]
    assert [story.id for story in reading.ready[:3]] == ["1", "2", "3"]
    assert [each.text for each in reading.next.criteria] == ["write it", "test it", "keep the form [ ] in the plan"]
    assert "Files: csv.py" in reading.next.description
    ticked = RALPHEX.replace("[ ] tag", "[x] tag").replace("[ ] publish", "[x] publish")
    assert with_marks(RALPHEX, Path("plan.md"), Selection(), ["3"], True) == ticked


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_marking_keeps_every_other_byte_and_the_files_own_x(encoding, newline):
    text = "# É\n- [X] T001 a \n\t- [~] T002 é [ ] 𝄞\n- [ ] T003 c".replace("\n", newline)
    file = saved(text.encode(encoding))
    file.mark([file.read().stories["T002"]])
    assert file.path.read_bytes() == text.replace("[~]", "[X]").encode(encoding)


_PREFIXES = st.lists(st.sampled_from(["- ", "* ", "1. ", "1) ", "-   ", "> ", "  ", "  ", "   ", " "]), max_size=3)
_OTHER_LINES = [
    "text",
    "",
    "",
    "```",
    "````",
    "~~~",
    "``` py",
    "<!--",
    "-->",
    "<!-- c -->",
    "# h",
    "---",
    "===",
    "[a](b)",
]
_BODIES = st.sampled_from(["[ ] task", "[x] task"] * 4 + _OTHER_LINES)
_DOCUMENTS = st.lists(st.tuples(_PREFIXES.map("".join), _BODIES).map("".join), max_size=12)


def commonmark_tasks(text):
    """For each list item that begins with a box, by its line: whether it is ticked, and the line of the one above."""
    tokens, tasks, around = MarkdownIt("commonmark").parse(text), {}, [None]
    for index, token in enumerate(tokens):
        if token.type == "list_item_open":
            # A line of dashes under it makes the text a heading.
            first = tokens[index + 2] if tokens[index + 1].type in ("paragraph_open", "heading_open") else None
            line = token.map[0] + 1
            if first and first.map[0] == token.map[0] and re.match(r"\[[ x]\] ", first.content):
                tasks[line] = (first.content[1] == "x", around[-1])
                around.append(line)
            else:
                around.append(around[-1])
        elif token.type == "list_item_close":
            around.pop()
    return tasks


def differs_on_purpose(text):
    """docs/plans.md lists these: a list marker counts at any indent, and whatever comes before it."""
    tokens = MarkdownIt("commonmark").parse(text)
    is_marker = re.compile(r"(?m)^ *(>|([-*]|1[.)])( |$))").search
    has_marker_as_text = any(each.type in ("code_block", "inline") and is_marker(each.content) for each in tokens)
    has_box_as_code = any(each.type == "code_block" and "] task" in each.content for each in tokens)
    # An item with nothing on its first line ends at a blank one, and ours goes on.
    return has_marker_as_text or has_box_as_code or bool(re.search(r"(?m)([-*]|1[.)]) *\n[ >]*\n", f"{text}\n"))


@pytest.mark.slow
@given(st.lists(_DOCUMENTS, min_size=10, max_size=10))
def test_the_reader_agrees_with_commonmark(documents):
    for text in ("\n".join(["", *lines, ""]) for lines in documents):
        if not differs_on_purpose(text):
            boxes = Outline(text, "plan").boxes
            ours = {box.line: (box.is_ticked, box.parent and box.parent.line) for box in boxes}
            assert ours == commonmark_tasks(text), text


@given(_DOCUMENTS, st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_marking_any_task_changes_one_character(lines, newline, has_tabs):
    text, path = newline.join(lines).replace("  ", "\t" if has_tabs else "  "), Path("plan.md")
    try:
        marks = parse_checklist(text, path, Selection()).marks
    except RalphError:
        return
    for story_id, box in ((story_id, box) for story_id, own in marks.items() for box in own.boxes):
        changed = with_marks(text, path, Selection(), [story_id], not box.is_ticked)
        assert sum(old != new for old, new in zip(text, changed, strict=True)) == 1
        assert parse_checklist(changed, path, Selection()).marks[story_id].boxes[0].is_ticked != box.is_ticked


@given(st.lists(st.text("-[] x*#>`1.:\n\r\tT!<é", max_size=20) | st.just("\n- [ ] T"), max_size=6).map("".join))
def test_any_text_is_refused_or_read_and_can_be_finished(text):
    try:
        plan = parse_checklist(text, Path("plan.md"), Selection()).plan
    except RalphError:
        return
    finished = parse_checklist(
        with_marks(text, plan.path, Selection(), plan.stories, True), plan.path, Selection()
    ).plan
    assert [story.status for story in finished.stories.values()] == ["complete"] * len(plan.stories)
