import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.completion.traversal import traverse
from ralph_check.plans.prd.marks import mark_story, with_marks
from ralph_check.plans.prd.reader import json_start, parse_prd, read_prd
from ralph_check.plans.scope import resolve_scope
from ralph_check.system.errors import RalphError
from tests.support import outside
from tests.support.commands import marks, write, write_prd


def read(document):
    plan = parse_prd(document if isinstance(document, str) else json.dumps(document), Path("prd.json"))
    return traverse(plan, resolve_scope(plan))


@pytest.mark.parametrize(
    ("document", "following"),
    [
        ([{"description": "a", "complete": True}, {"description": "b", "started": True}], "#2"),
        ({"tasks": [{"id": 1, "status": "Completed"}, {"id": 2, "status": "pending"}]}, "2"),
        ({"features": [{"id": "a"}]}, "a"),
        ({"UserStories": [{"ID": "a", "Passes": True}, {"ID": "b"}]}, "b"),
        ({"stories": [{"id": "a", "priority": "low"}, {"id": "b", "priority": "medium"}]}, "b"),
        ({"stories": [{"id": "a", "priority": "P1-High"}, {"id": "b", "priority": "P0-Critical"}]}, "b"),
        (
            {
                "stories": [
                    {"id": "a"},
                    {"id": "b", "priority": 2},
                    {"id": "c", "priority": 1.5},
                    {"id": "d", "priority": 1.5},
                ]
            },
            "c",
        ),
        *(
            ({"stories": [{"id": "a", key: ["b"]}, {"id": "b"}]}, "b")
            for key in ("dependsOn", "dependencies", "depends_on", "blockedBy")
        ),
        ({"stories": [{"id": "a", "blocked": True}, {"id": "b"}]}, "b"),
        ({"stories": [{"id": "a", "passes": False, "status": "done"}]}, "a"),
        ({"stories": [{"id": "a", "passes": "false"}]}, "a"),
        ('Here is the plan:\n{"stories": [{"id": "a"}]}', "a"),
    ],
)
def test_dialects(document, following):
    assert read(document).next.id == following


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ('{\n "stories": [1,]}', "invalid JSON at line 2, column 1[56]"),
        ({"prd": {}}, "no story list"),
        ([{"id": "a"}, {"id": "a"}], "duplicate id a"),
        ([{"id": "a", "dependsOn": ["z"]}], "dangling dependency on z"),
        (
            [{"id": "a", "dependsOn": ["b"], "passes": True}, {"id": "b", "dependsOn": ["a"], "passes": True}],
            "circular dependency: . -> . -> .",
        ),
        ({"userStories": [{"passes": True}], "tasks": [{"passes": False}]}, "two story lists"),
        ([{"id": "a\0"}], "has the id"),
        (["text"], "story 1 is not an object"),
        ("[" * 200 + "]" * 200, "nested deeper"),
        ("[" * 100_000, "nested deeper"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_plan_gets_its_cause(document, cause):
    with pytest.raises(RalphError, match=f"prd.json.*{cause}"):
        read(document)


def test_contradictions_warn():
    stories = [{"id": "a", "passes": "true"}, {"id": "b", "passes": True, "dependsOn": ["a"]}]
    warnings = " ".join(read({"stories": stories, "metadata": {"completedStories": 2}}).warnings)
    assert all(text in warnings for text in ("only true is a pass", "b is done before", "metadata counts 2"))


@pytest.mark.slow
def test_the_public_files():
    folder = outside.shared("data/prd")
    for name, expected in json.loads((folder / "expected.json").read_text())["files"].items():
        if expected["stories"] is None:
            with pytest.raises(
                RalphError, match={"invalid_json": "line 24, column 48"}.get(expected["state"], "no story list")
            ):
                read_prd(folder / name)
            continue
        text = (folder / name).read_bytes().decode()
        reading = read(text)
        found = {
            "state": reading.verdict.removeprefix("stop_"),
            "stories": reading.counts["stories"],
            "done": reading.counts["stories_done"],
            "next": reading.next and reading.next.id,
            "blocked": [item.id for item in reading.open if item.kind == "blocked"],
        }
        assert found.items() <= expected.items(), name
        for position, story in enumerate(reading.plan.stories.values()):
            assert_only_the_mark_changes(text, position, story.status != "complete")


def marked_at(text, positions, done):
    ids = list(read(text).plan.stories)
    return with_marks(text, Path("prd.json"), [ids[each] for each in positions], done)


def assert_only_the_mark_changes(text, position, done):
    before, changed = list(read(text).plan.stories.values()), marked_at(text, [position], done)
    before[position] = before[position]._replace(status="complete" if done else "pending")
    after = list(read(changed).plan.stories.values())
    after[position] = after[position]._replace(is_begun=before[position].is_begun)
    assert after == before
    start = next(
        (index for index, pair in enumerate(zip(text, changed, strict=False)) if pair[0] != pair[1]), len(text)
    )
    assert any(changed.endswith(text[start + replaced :]) for replaced in range(len('"completed"') + 1))
    assert len(changed) - len(text) < 40
    assert json_start(changed) == json_start(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_marking_keeps_every_other_byte(encoding):
    text = (
        '{\r\n\t"x": 1.50, "stories": [\r\n\t\t{"id": "é", "notes": '
        '"\\u00e9 \\"passes\\": false", "passes" : false}\r\n\t]\r\n}'
    )
    path = write("prd.json", text.encode(encoding))
    mark_story(path, "é")
    assert path.read_bytes() == text.replace('"passes" : false', '"passes" : true').encode(encoding)


def test_a_status_takes_the_files_own_word():
    text = '[{"status": "done"}, {"status": "todo"}, {}]'
    assert marked_at(text, [2, 1], True) == '[{"status": "done"}, {"status": "done"}, {"status": "done"}]'


def test_marks_made_at_once_are_all_kept():
    path = write_prd(12)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: mark_story(path, f"US-{n}"), range(1, 13)))
    assert all(marks())


_KEYS = st.sampled_from(
    ["id", "title", "passes", "status", "priority", "dependsOn", "acceptanceCriteria", "stories", "metadata", "text"]
)
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
_JSON = st.recursive(
    _LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=4), max_leaves=12
)


_STORIES = st.builds(
    lambda more, title: {"title": title, "passes": False} | more,
    st.dictionaries(_KEYS, _JSON, max_size=2),
    st.text(min_size=1),
)


@pytest.mark.slow
@given(
    st.lists(_STORIES | st.dictionaries(_KEYS, _JSON, max_size=5), max_size=4) | _JSON, st.sampled_from([None, 2, "\t"])
)
def test_any_json_is_refused_or_read_and_can_be_marked(document, indent):
    text = json.dumps(document, indent=indent)
    try:
        reading = read(text)
    except RalphError:
        return
    assert reading.verdict != "complete" or reading.counts["stories"] > 0
    for position in range(reading.counts["stories"]):
        text = marked_at(text, [position], True)
    assert read(text).verdict in ("complete", "stop_empty")
