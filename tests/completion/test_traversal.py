import gzip
import json

import pytest

from ralph_check.completion.traversal import traverse
from ralph_check.model.conclusion import action_text
from ralph_check.plans.dpm.reader import read_dpm
from ralph_check.plans.scope import resolve_scope
from tests.support import outside
from tests.support.commands import write
from tests.support.dpm import Dpm, restore


def done():
    return Dpm().story("complete")


# A plan, the verdict for its epic e1, the verdict for its spec, and what the spec's action names.
RULES = {
    "all marked": (done, "complete", "complete", "no test confirmed that"),
    "a ready story": (lambda: done().story(), "work", "work", "01-01.2"),
    "pending with its row marked": (lambda: Dpm().story(marked=True), "work", "work", "01-01.1"),
    "pending with only a target row": (lambda: Dpm().story(tags=["target"]), "work", "work", "01-01.1"),
    "an open row on a complete story": (lambda: Dpm().story("complete", False), "work", "work", "Check 1"),
    "an untagged row": (lambda: Dpm().story("complete", False, ["tdd"]), "work", "work", "untagged"),
    "target with unit": (lambda: Dpm().story("complete", False, ["target", "unit"]), "work", "work", "Check 1"),
    "target with tdd": (
        lambda: Dpm().story("complete", False, ["target", "tdd"]),
        "stop_unverifiable",
        "stop_unverifiable",
        "1 open row",
    ),
    "a project's own level": (
        lambda: Dpm().story("complete", False, ["soak"]),
        "stop_unverifiable",
        "stop_unverifiable",
        "1 open row",
    ),
    "a stale hash": (lambda: done().sql("UPDATE story_criterion SET text = 'Other'"), "work", "work", "another text"),
    "an untraced requirement": (lambda: done().requirement("FR2", "could"), "complete", "plan", "FR2"),
    "ruled-out requirements": (
        lambda: done().requirement("FR2", "wont").requirement("FR3", exclusion="deferred"),
        "complete",
        "complete",
        "",
    ),
    "claimed only by retired work": (
        lambda: done().requirement("FR2").story("withdrawn", covers="FR2"),
        "complete",
        "plan",
        "FR2",
    ),
    "a retired row": (lambda: done().sql("UPDATE coverage SET retired_at = 'x'"), "complete", "plan", "FR1"),
    "a superseded criterion": (
        lambda: done().story("complete", False).sql("UPDATE story_criterion SET superseded_at = 'x' WHERE id = 'c2'"),
        "complete",
        "complete",
        "",
    ),
    "an open row in an archived epic": (
        lambda: done().requirement("FR2").epic(2, archived="x").story(epic="e2", covers="FR2"),
        "complete",
        "plan",
        "FR2",
    ),
    "a finished epic, archived": (
        lambda: done().sql("UPDATE document SET archived_at = 'x' WHERE id = 'e1'"),
        "no_epics",
        "complete",
        "",
    ),
    "an epic with no stories": (Dpm, "stop_empty", "plan", "FR1"),
    "only withdrawn stories": (lambda: Dpm().story("withdrawn"), "stop_empty", "plan", "FR1"),
    "nothing at all": (
        lambda: Dpm().sql("DELETE FROM requirement; UPDATE document SET status = 'withdrawn' WHERE id = 'e1'"),
        "no_epics",
        "stop_empty",
        "",
    ),
    "held by another epic": (
        lambda: Dpm().story().epic(2).story(epic="e2").edge("e2", "e1"),
        "stop_blocked",
        "work",
        "01-02.2",
    ),
    "held by an epic whose stories are done": (
        lambda: Dpm().story().epic(2).story("complete", epic="e2").edge("e2", "e1"),
        "work",
        "work",
        "close epic 01-02 Epic 2, whose stories are done: set its status to complete with update_epic (epic id e2)",
    ),
    "held by a finished epic with a target row": (
        lambda: Dpm().story().epic(2).story("complete", False, ["target"], epic="e2").edge("e2", "e1"),
        "work",
        "work",
        "close epic 01-02",
    ),
    "released by a closed epic": (
        lambda: Dpm().story().epic(2, status="complete").story("complete", epic="e2").edge("e2", "e1"),
        "work",
        "work",
        "(epic id e1, story id t1)",
    ),
    "held by an epic with only withdrawn stories": (
        lambda: Dpm().story().epic(2).story("withdrawn", epic="e2").edge("e2", "e1"),
        "stop_blocked",
        "plan",
        "(spec id s1, epic id e2)",
    ),
    "a withdrawn blocker": (
        lambda: Dpm().story("withdrawn").story().edge("t1", "t2"),
        "stop_blocked",
        "stop_blocked",
        "01-01.1 Story 1 (withdrawn)",
    ),
    "an edge that does not gate": (
        lambda: Dpm().story("withdrawn").story().edge("t1", "t2", "builds_on"),
        "work",
        "work",
        "",
    ),
    "a story cannot hold an epic": (lambda: Dpm().story("withdrawn").story().edge("t1", "e1"), "work", "work", ""),
    "a cycle": (
        lambda: Dpm().story().story().edge("t1", "t2").edge("t2", "t1"),
        "stop_blocked",
        "stop_blocked",
        "cycle 01-01.",
    ),
    "an open row in another spec": (
        lambda: done().spec(2).epic(1, 2).story(epic="s2e1"),
        "complete",
        "stop_blocked",
        "outside this spec",
    ),
}


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("file", ["dpm.db", "dpm.sql"])
def test_the_ordered_rules(name, file):
    build, for_epic, for_spec, named = RULES[name]
    plan = read_dpm(build().save(file))
    epic, spec = (traverse(plan, resolve_scope(plan, [each])) for each in ("e1", "s1"))
    assert epic.verdict == for_epic
    assert spec.verdict == for_spec
    assert named in action_text(spec.conclusion)
    assert "spec" not in action_text(epic.conclusion) or for_epic == "no_epics"


def test_what_is_set_apart_stays_in_sight():
    plan = read_dpm(done().story("withdrawn").story("complete", covers=None).requirement("FR2", "wont").save())
    counts = traverse(plan, resolve_scope(plan, ["s1"])).counts
    assert [
        counts[key] for key in ("stories", "stories_retired", "criteria_without_row", "requirements_ruled_out")
    ] == [2, 1, 1, 1]


def test_a_filter_speaks_for_its_stories_only():
    plan = read_dpm(done().story().requirement("FR2").save())
    reading = traverse(plan, resolve_scope(plan, ["s1"], "1"))
    assert reading.verdict == "complete"
    assert "the others were not looked at" in action_text(reading.conclusion)


@pytest.mark.parametrize("source", ["dump", "database"])
def test_the_labelled_cases(source):
    folder, cases = outside.shared("data/dpm"), 0
    for name, entry in json.loads((folder / "expected.json").read_text())["dumps"].items():
        dump = gzip.decompress((folder / name).read_bytes())
        plan = read_dpm(write("dpm.sql", dump) if source == "dump" else restore(dump.decode(), "dpm.db"))
        for case in entry["cases"]:
            reading, facts = (
                traverse(plan, resolve_scope(plan, case.get("epics") or [case.get("spec", "")])),
                case["facts"],
            )
            counts = reading.counts
            assert reading.verdict == case["verdict"], name
            assert counts["rows"] - counts["rows_marked"] == facts.get("open_rows", 0), name
            assert counts["criteria_without_row"] == facts.get("unbound_criteria", 0), name
            assert counts["requirements_untraced"] == len(facts.get("untraced", [])), name
            cases += 1
    assert cases == 110
