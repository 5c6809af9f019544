"""Which stories a message names, and whose work each step is."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.evidence.changes.patches import line_afterwards
from ralph_check.plans.model import PENDING, Story
from ralph_check.plans.story_names import Names, name_of, naming
from ralph_check.review.branches.spans import Said, spans_of

TITLES = {
    "US-1": "Export",
    "US-10": "Import rows",
    "TAX": "Tax",
    "3": "Cache",
    "t-17c318": "Join the words",
    "fix": "Mend",
}
STORIES = [Story(key, key, 0, title, PENDING) for key, title in TITLES.items()]


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ("feat(us-1): export", ["US-1"]),
        ("feat: [US-10] - rows", ["US-10"]),
        ("US-1, US-10: both", ["US-1", "US-10"]),
        ("US-1.2 and US-100", []),
        ("Add TAX", ["TAX"]),
        ("fix the tax rounding", []),
        ("Finish task 3", ["3"]),
        ("Bump to 3 workers (#3)", []),
        ("feat: join the words", ["t-17c318"]),
        ("3 Cache", ["3"]),
        ("work\n\nNext is US-1.", []),
        ("Prepare for US-1\r\n\r\nStory: US-10\r\n", ["US-10"]),
        ("", []),
    ],
)
def test_what_a_message_names(message, named):
    assert Names(STORIES).in_message(message) == named


@given(st.text(), st.sampled_from(STORIES))
def test_any_message_can_be_made_to_name_its_story_alone(message, story):
    named = naming(message, story, STORIES)
    assert named.startswith(message.rstrip())
    assert Names(STORIES).in_message(named) == [story.key]


def test_a_made_up_id_is_no_part_of_a_name():
    assert [name_of("t-17c318", "Join"), name_of("T1", "T1 Join"), name_of("US-1", "Join")] == [
        "Join",
        "T1 Join",
        "US-1 Join",
    ]


def steps(text):
    """`w` is work, an upper-case letter a tick, and any other letter a name."""
    return [
        Said("w" in word, [each.lower() for each in word if each.isupper()], [each for each in word if each in "abc"])
        for word in text.split()
    ]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ("wA wB", "0-0:a 1-1:b"),
        ("w w A w B -", "0-2:a 3-5:b"),
        ("wa A wb B", "0-1:a 2-3:b"),
        ("wa wb AB", "0-0:a 1-2:b"),
        ("w w AB", "0-2:ab"),
        ("w wb AB", "0-0:a 1-2:b"),
        ("wAab wB", "0-0:a 1-1:b"),
        ("wA wBa", "0-0:a 1-1:b"),
        ("wA wB wa", "0-0:a 1-1:b 2-2:a"),
        ("wA wB - wA", "0-0:a 1-2:b 3-3:a"),
        ("wA wa", "0-1:a"),
        ("wA B wC", "0-0:a 1-1:b(idle) 2-2:c"),
        ("b wA w -", "0-1:a"),
        ("w w", ""),
    ],
)
def test_whose_work_each_step_is(history, expected):
    spans = spans_of(steps(history))
    shown = [f"{each.first}-{each.last}:{''.join(each.stories)}{'' if each.has_work else '(idle)'}" for each in spans]
    assert " ".join(shown) == expected


KEYS = st.lists(st.sampled_from("abcd"), unique=True, max_size=3)


@given(st.lists(st.builds(Said, st.booleans(), KEYS, KEYS), max_size=8))
def test_spans_leave_no_step_out_and_give_every_tick_one(history):
    spans = spans_of(history)
    covered = [number for span in spans for number in range(span.first, span.last + 1)]
    assert covered == list(range(len(covered)))
    assert {key for step in history for key in step.ticked} <= {key for span in spans for key in span.stories}
    for span in spans:
        assert span.stories
        assert span.has_work == any(step.has_work for step in history[span.first : span.last + 1])


@pytest.mark.parametrize(
    ("hunk", "line"), [("-2,0 +3,4", 9), ("-5,0 +6,4", 5), ("-1,2 +0,0", 3), ("-5 +5,3", 5), ("-7 +7,3", 5)]
)
def test_a_line_moves_with_what_is_added_or_removed_above_it(hunk, line):
    assert line_afterwards(f"--- a/x\n+++ b/x\n@@ {hunk} @@\n", 5) == line
