import pytest

from ralph_check.plans.dpm.reader import read_dpm
from ralph_check.plans.prd.reader import read_prd
from ralph_check.plans.scope import resolve_scope
from ralph_check.system.errors import RalphError
from tests.support.commands import cli_json, write_prd
from tests.support.dpm import Dpm


@pytest.fixture
def plan():
    return read_dpm(Dpm().epic(2, status="complete").spec(2).epic(1, 2).epic(2, 2).epic(3, 2).save())


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ("", "e1 s2e1 s2e2 s2e3"),
        ("e2 02-03", "e2 s2e3"),
        ("1-3", "s2e1 s2e2 s2e3"),
        ("epics 2-3", "s2e2 s2e3"),
        ("3", "s2e3"),
        *((spelling, "s2") for spelling in ("s2", "02", "spec:2", "spec 2")),
    ],
)
def test_the_arguments_select_the_mode(plan, given, chosen):
    scope = resolve_scope(plan, given.split())
    assert " ".join(scope.epic_ids or [scope.spec_id]) == chosen
    assert scope.mode == ("spec" if chosen == "s2" else "epic")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("s1 s2", "two specs"),
        ("s1 e1", "spec together with epics"),
        ("nope", "no spec or epic"),
        ("1-2", "ambiguous"),
        ("1", "ambiguous"),
        ("1-999999999", "no spec"),
    ],
)
def test_a_bad_scope_is_repeated_back(plan, given, cause):
    with pytest.raises(RalphError, match=f"scope '{given}'.*{cause}"):
        resolve_scope(plan, given.split())


def test_a_story_filter_takes_ids_numbers_and_ranges():
    plan = read_prd(write_prd(6))
    assert resolve_scope(plan, (), "us-6, 1,3-4").story_ids == ["US-6", "US-1", "US-3", "US-4"]
    for bad in ("9", ""):
        with pytest.raises(RalphError, match="matches no story"):
            resolve_scope(plan, (), bad)


def test_several_plans_are_listed_and_refused():
    write_prd(path="tasks/prd.json")
    assert cli_json("check", cwd="tasks")["next"] == "US-1"
    write_prd(path="scripts/ralph/PRD.json", done=2)
    document = cli_json("check")
    assert document["exit"] == 2
    assert "tasks/prd.json, scripts/ralph/PRD.json" in document["action"]
    assert cli_json("check", "--prd", "PRD.json", cwd="scripts/ralph")["exit"] == 0
