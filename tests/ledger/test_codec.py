import json
import os
from enum import Enum
from types import NoneType, UnionType
from typing import Union, get_args, get_origin

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph_check.ledger import rows
from ralph_check.ledger.checkpoint import Checkpoint
from ralph_check.ledger.codec import decode, encode, field_types, subclasses
from ralph_check.ledger.records import Baseline, Iteration, Run, Terms
from ralph_check.model.conclusion import Cause, Conclusion, Remedy
from ralph_check.model.evidence import EvidenceLog
from ralph_check.model.findings import Finding, NothingChanged, WorkUndone
from ralph_check.model.results import Memory
from ralph_check.model.value import Value
from ralph_check.vocabulary import Ending, RunKind
from tests.support.agents import run
from tests.support.commands import STATE, arm_unprobed, cli_json, query_ledger, write_prd
from tests.support.snapshots import Text

STORED = (Terms, Baseline, Checkpoint, EvidenceLog, Iteration)
PLAIN = {str: st.text(max_size=3), int: st.integers(0, 9), float: st.just(1.5), bool: st.booleans()}


def any_of(kind):
    """A strategy for any value that an annotation allows."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return st.one_of([st.none() if each is NoneType else any_of(each) for each in arguments])
    if origin is tuple:
        return st.tuples(*map(any_of, arguments))
    if origin and len(arguments) == 2:
        return st.dictionaries(st.text(max_size=2), any_of(arguments[1]), max_size=1)
    if origin:
        return st.lists(any_of(arguments[0]), max_size=1).map(list if origin is list else tuple)
    if kind in PLAIN:
        return PLAIN[kind]
    if issubclass(kind, Enum):
        return st.sampled_from(kind)
    classes = subclasses(kind) if issubclass(kind, Value) else [kind]
    return st.one_of(
        [st.builds(each, **{name: any_of(of) for name, of in field_types(each).items()}) for each in classes]
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*STORED, Memory, Finding])
@given(data=st.data())
def test_any_record_comes_back_as_it_was_stored(kind, data):
    record = data.draw(any_of(kind))
    again = decode(kind, json.loads(json.dumps(encode(record))))
    assert again == record
    assert repr(again) == repr(record)


@pytest.mark.slow
@given(any_of(Terms), any_of(Iteration), *map(st.sampled_from, (Ending, Cause, (None, *Remedy))), st.booleans())
def test_any_run_its_ending_and_its_iterations_come_back_from_their_rows(terms, entry, ending, cause, remedy, verified):
    stored = Run("id", RunKind.LOOP, terms, 1.5, 2.5, checkpoint=Checkpoint(), evidence=EvidenceLog())
    row = rows.run_row(stored)
    assert rows.run_in(row) == stored
    conclusion = Conclusion(ending, cause, remedy, verified, recorded_as="why")
    assert rows.run_in(row | rows.ending_columns(conclusion)) == stored._replace(conclusion=conclusion)
    assert rows.iteration_in(rows.iteration_row(entry)) == entry


def stored_names(kind, found):
    for each in get_args(kind):
        stored_names(each, found)
    if get_origin(kind) is None and kind not in PLAIN and kind is not NoneType and kind.__name__ not in found:
        if issubclass(kind, Enum):
            found[kind.__name__] = [word.value for word in kind]
            return
        for each in subclasses(kind) if issubclass(kind, Value) else [kind]:
            found[each.__name__] = list(field_types(each))
            for annotation in field_types(each).values():
                stored_names(annotation, found)


def test_the_stored_names_are_those_of_this_format_version(snapshot):
    """A name that goes or changes needs a migration. One that is added needs only a default."""
    found = {}
    for kind in (*STORED, Cause, Remedy):
        stored_names(kind, found)
    text = "".join(f"{name}: {' '.join(fields)}\n" for name, fields in sorted(found.items()))
    assert text == snapshot(extension_class=Text)


def test_a_finding_is_known_by_its_type_and_fields_and_not_by_its_output():
    assert NothingChanged(story="S1", output="one run") == NothingChanged(story="S1", output="another")
    assert NothingChanged(story="S1") != NothingChanged(story="S2")
    assert NothingChanged(story="S1") != WorkUndone(story="S1")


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
