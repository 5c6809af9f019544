"""The table of the merge answer."""

import pytest

from ralph_check.model import findings as found
from ralph_check.model.evidence import Evidence, StoryEvidence
from ralph_check.model.merge import merge_answer, story_answers
from ralph_check.model.opinions import CriterionRead, Opinion
from ralph_check.vocabulary import Ending, Grade, ReadBy

MET = Opinion(ReadBy.REVIEWER, [CriterionRead(1, "It works", True)], needs_test=True)
UNMET = MET._replace(criteria=[CriterionRead(1, "It works", False)])
PERSON = Opinion(ReadBy.PERSON)
GOOD = StoryEvidence("S1", Grade.TESTED, "Good", tests=["test_one"], was_built=True, opinion=MET, accepted_in=1)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "yes"),
        ({"grade": Grade.PROVEN}, "yes"),
        ({"grade": Grade.PROVEN, "opinion": None}, "read"),
        ({"opinion": UNMET}, "read"),
        ({"opinion": MET._replace(is_outdated=True)}, "read"),
        ({"opinion": MET._replace(unseen=["big.py"])}, "read"),
        ({"grade": Grade.PASSING}, "read"),
        ({"grade": Grade.PASSING, "opinion": MET._replace(needs_test=False)}, "yes"),
        ({"grade": Grade.MARKED, "opinion": MET._replace(needs_test=False)}, "read"),
        ({"grade": Grade.PASSING, "has_nothing_to_test": True}, "yes"),
        ({"grade": Grade.PASSING, "has_nothing_to_test": True, "opinion": None}, "read"),
        ({"grade": Grade.MARKED, "opinion": PERSON}, "yes"),
        ({"opinion": PERSON._replace(is_outdated=True)}, "read"),
        ({"is_refused": True}, "no"),
    ],
)
def test_a_story_and_so_its_run(changes, expected):
    evidence = Evidence([GOOD._replace(id="S0"), GOOD._replace(**changes)])
    assert [each.merge for each in story_answers(evidence)] == ["yes", expected]
    assert merge_answer(evidence, Ending.COMPLETE).merge == expected


@pytest.mark.parametrize("ending", [None, *(each for each in Ending if each is not Ending.COMPLETE)])
def test_a_run_that_is_not_complete_is_no(ending):
    assert merge_answer(Evidence([GOOD]), ending).merge == "no"


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (Evidence(), "read"),
        (Evidence([GOOD], is_red=True), "no"),
        (Evidence([GOOD._replace(opinion=PERSON)], is_red=True), "no"),
        (Evidence([GOOD], [found.NothingChanged(story="S1")]), "read"),
        (Evidence([GOOD], [found.CommandDropped(command="lint")]), "read"),
        (Evidence([GOOD], earlier=[GOOD._replace(id="S0", opinion=None)]), "read"),
        (Evidence([GOOD, StoryEvidence("done before any run", Grade.PASSING)]), "yes"),
        (Evidence([StoryEvidence("done before any run", Grade.PASSING)]), "read"),
    ],
)
def test_the_whole(evidence, expected):
    assert merge_answer(evidence, Ending.COMPLETE).merge == expected


def test_a_story_whose_tests_a_later_one_broke_is_to_be_read():
    item = found.EarlierTestBroken(story="S3", tests=["test_one"], messages=[""])
    stories = [GOOD, GOOD._replace(id="S2", tests=["test_two"]), GOOD._replace(id="S3", accepted_in=3)]
    assert [each.merge for each in story_answers(Evidence(stories, [item]))] == ["read", "yes", "read"]


def test_the_most_doubtful_story_comes_first_and_is_named_by_its_title():
    stories = [
        GOOD,
        GOOD._replace(id="S2", title="Unread", opinion=None),
        GOOD._replace(id="S3", title="Untested", opinion=None, grade=Grade.PASSING),
        GOOD._replace(id="S4", title="Unmet", opinion=UNMET),
    ]
    answer = merge_answer(Evidence(stories), Ending.COMPLETE)
    assert [each.story.title for each in answer.to_read] == ["Unmet", "Untested", "Unread"]
    assert answer.note() == 'merge: read "Unmet" and 2 more first'
