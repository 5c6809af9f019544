import json
import os
from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.conclusion import Cause, Conclusion, Remedy
from ralph_check.ledger import codec, evidence, evidence_codec
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.records import (
    Attempt,
    Baseline,
    Consents,
    CriterionAtLaunch,
    FileAtLaunch,
    Run,
    RunOptions,
    StoryAtLaunch,
    Terms,
)
from ralph_check.plans.model import Scope
from ralph_check.vocabulary import Author, Ending, Grade, ReviewKind, RunKind, ScopeMode, WorkspaceKind
from tests.support.agents import run
from tests.support.commands import STATE, arm_unprobed, cli, cli_json, query_ledger, stop, write_prd

LATER = {"added": ["by", "a later release"]}
# Each JSON column of a run, with the objects inside it that a later release may add a key to.
PLACES = [
    ("terms", "$"),
    ("terms", "$.scope"),
    ("terms", "$.consents"),
    ("terms", "$.runner"),
    ("baseline", "$"),
    ("baseline", '$.stories."US-1"'),
    ("checkpoint", "$"),
    ("checkpoint", "$.evidence"),
]


def add_unknown_keys():
    for column, path in PLACES:
        query_ledger(f"UPDATE runs SET {column} = json_set({column}, ?, json(?))", f"{path}.later", json.dumps(LATER))
    query_ledger("UPDATE iterations SET details = json_set(details, '$.later', json(?))", json.dumps(LATER))
    for table in ("runs", "iterations", "skips"):
        query_ledger(f"ALTER TABLE {table} ADD COLUMN later TEXT")


def kept_in_each_run(column, path):
    found = query_ledger(f"SELECT json_extract({column}, ?) FROM runs", f"{path}.later")
    return [json.loads(text or "null") for (text,) in found]


def test_unknown_keys_and_columns_stop_no_command_and_outlive_a_resume():
    write_prd()
    run("echo x >> churn", "-i", "1")
    add_unknown_keys()
    assert cli_json("status")["iterations"][0]["later"] == LATER
    assert cli_json("report")["ending"] == "max_iterations"
    assert cli_json("resume", "-i", "2")["iteration"] == 2
    assert cli("cancel", "--force").returncode == 0
    for column, path in PLACES:
        assert kept_in_each_run(column, path) == [LATER, LATER], (column, path)


def test_a_loop_goes_on_over_unknown_keys_and_is_cancelled():
    write_prd()
    arm_unprobed()
    add_unknown_keys()
    assert stop(command="ralph-check-hook")["decision"] == "block"
    assert cli("skip", "US-1", "--reason", "vague").returncode == 0
    assert cli("resume", "--allow-unsafe-hook", "--max-iterations", "9").returncode == 0
    assert cli("cancel").returncode == 0
    assert cli_json("status")["ending"] == "cancelled"
    for column, path in [("terms", "$"), ("terms", "$.scope"), ("terms", "$.consents"), ("baseline", "$")]:
        assert kept_in_each_run(column, path) == [LATER, LATER], (column, path)


@pytest.mark.parametrize("damage", ["terms = '{'", "terms = '{}'", "baseline = '[]'", "ending = 'stop_later'"])
def test_a_row_that_cannot_be_read_is_named_and_keeps_no_loop_armed(damage):
    write_prd()
    arm_unprobed()
    query_ledger(f"UPDATE runs SET {damage}")
    status = cli_json("status")
    assert status["exit"] == 2
    assert "runs.db holds a row that cannot be read" in status["action"]
    assert "could not be recorded" in cli_json("cancel")["action"]
    assert not os.path.exists(STATE)


def test_whether_a_finish_was_verified_does_not_depend_on_its_words():
    write_prd(done=2)
    run("true", "--verify-command", "true")
    query_ledger("UPDATE runs SET reason = 'no test confirmed that, since there is no verify command'")
    assert "(marked, not verified)" not in cli_json("status")["action"]
    run("true")
    query_ledger("UPDATE runs SET reason = 'verified by 1 command'")
    assert "(marked, not verified)" in cli_json("status")["action"]


@pytest.mark.parametrize(
    ("record", "keys"),
    [
        (Scope._fields, codec._SCOPE),
        (Terms._fields, codec._TERMS),
        (Consents._fields, codec._CONSENTS),
        (RunOptions._fields, codec._RUN_OPTIONS),
        (Baseline._fields, codec._BASELINE),
        (StoryAtLaunch._fields, codec._STORY),
        (Attempt._fields, codec._ATTEMPT),
        ([field.name for field in fields(Checkpoint)], codec._CHECKPOINT),
        (evidence.EvidenceTerms._fields, evidence_codec.EVIDENCE_TERMS),
        (evidence.EvidenceLog._fields, evidence_codec.EVIDENCE_LOG),
        (evidence.BoundCheck._fields, evidence_codec._BOUND_CHECK),
        (evidence.StoryEvidence._fields, evidence_codec._STORY),
        (evidence.ReviewItem._fields, evidence_codec._REVIEW_ITEM),
        (evidence.Refusal._fields, evidence_codec._REFUSAL),
        (evidence.Evidence._fields, evidence_codec._SHOWN),
    ],
)
def test_every_field_has_a_stored_key_of_its_own(record, keys):
    assert set(record) - {"unknown"} == set(keys)
    assert len({key.name for key in keys.values()}) == len(keys)


TEXTS = st.lists(st.text(max_size=5), max_size=2)
UNKNOWN = st.dictionaries(st.sampled_from(["later", "é"]), st.none() | st.integers() | TEXTS)
CRITERIA = st.lists(
    st.builds(CriterionAtLaunch, st.text(), st.text(), st.integers(0, 9), st.integers(0, 9)), max_size=2
)


def evidence_log(text, grade, kind, author, unknown):
    item = evidence.ReviewItem(kind, "US-1", text, unknown=unknown)
    story = evidence.StoryEvidence("US-1", grade, tests=(text,), authors=(author,), review=(item,), unknown=unknown)
    return evidence.EvidenceLog(
        checks={text: (evidence.BoundCheck(text, author, failed_then=True, files=(text,), unknown=unknown),)},
        stories={text: story},
        control=evidence.Control(WorkspaceKind.COPY, (text,), unknown),
        users_work=(evidence.UsersWork(text, text, unknown),),
        discarded=(text,),
        refusal=evidence.Refusal((text,), (text,), unknown=unknown),
        shown=evidence.Evidence((story,), (item,), unknown),
        unknown=unknown,
    )


LOGS = st.builds(evidence_log, st.text(max_size=5), *map(st.sampled_from, (Grade, ReviewKind, Author)), UNKNOWN)
RUNS = st.builds(
    Run,
    evidence=st.none() | LOGS,
    id=st.just("id"),
    kind=st.sampled_from(RunKind),
    started_at=st.just(1.5),
    updated_at=st.just(2.5),
    session_id=st.just("session"),
    predecessor=st.none(),
    conclusion=st.none(),
    interruption=st.none(),
    terms=st.builds(
        lambda mode, texts, consent, runner, unknown: Terms(
            Scope(mode, epic_ids=texts, story_ids=texts, optional_headings=texts, unknown=unknown),
            request="".join(texts),
            verify=texts,
            hooks=texts,
            consents=Consents(plan_gates=consent, unknown=unknown),
            runner=RunOptions(stall_after=runner, unknown=unknown) if runner is not None else None,
            unknown=unknown,
        ),
        st.sampled_from(ScopeMode),
        TEXTS,
        st.none() | st.booleans(),
        st.none() | st.integers(0, 9),
        UNKNOWN,
    ),
    baseline=st.builds(
        lambda head, criteria, unknown: Baseline(
            head,
            stories={"a": StoryAtLaunch("a", "A", False, criteria, unknown)},
            tests={"t": FileAtLaunch([1, 2, 3], "digest")},
            unknown=unknown,
        ),
        st.none() | st.text(max_size=3),
        CRITERIA,
        UNKNOWN,
    ),
    checkpoint=st.none()
    | st.builds(lambda in_order, unknown: Checkpoint(is_in_order=in_order, unknown=unknown), st.booleans(), UNKNOWN),
)


@given(RUNS, st.sampled_from(Ending), st.sampled_from(Cause), st.none() | st.sampled_from(Remedy), st.booleans())
def test_any_run_and_its_ending_come_back_as_they_were_stored(stored, ending, cause, remedy, verified):
    row = codec.encode_run(stored)
    assert codec.decode_run(row) == stored
    conclusion = Conclusion(ending, cause, remedy, verified, recorded_as="why")
    row |= codec.conclusion_change(row, conclusion, "why")
    assert codec.decode_run(row) == stored._replace(conclusion=conclusion)
    row |= codec.conclusion_change(row, None, "")
    assert codec.decode_run(row) == stored
