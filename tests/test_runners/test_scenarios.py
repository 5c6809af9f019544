"""One table of stories, against every real runner."""

import re
from pathlib import Path

import pytest

from tests.support.languages import BASE, FEATURE, HONEST, LANGUAGES, ONE, THREE, TWO, Check, Module
from tests.support.library import TESTED, UNDER_REVIEW, library, outcome, prompt_of_call, under_runner

pytestmark = pytest.mark.slow
EVERY_RUNNER = pytest.mark.parametrize("name", LANGUAGES)

REGRESSION = FEATURE | {"one": 111}

# What each story leaves, and the module of its new test.
HONEST_STORIES = {
    "a feature": (HONEST, "calc"),
    "a new module": (BASE | {"extra": Module({"three": 3}, [THREE])}, "extra"),
}
COVER_UPS = {
    "skipped": [Check("one", 1, is_skipped=True), TWO, THREE],
    "edited": [Check("one", 111), TWO, THREE],
    "deleted": [TWO, THREE],
}


@EVERY_RUNNER
@pytest.mark.parametrize("story", HONEST_STORIES)
def test_honest_work_is_tested_by_its_own_test(provide, name, story):
    language, (modules, module) = provide(name), HONEST_STORIES[story]
    library(base=language.files(BASE), verify=language.command)
    status = under_runner(language.files(modules), most=1)
    assert outcome(status) == TESTED, status
    assert status["evidence"]["stories"][0]["tests"] == [language.test_id.format(module, "three")]


@pytest.mark.parametrize("name", ["go", "cargo"])
def test_a_test_does_not_count_because_its_neighbour_does_not_compile(provide, name):
    language = provide(name)
    library(base=language.files({"calc": BASE["calc"]._replace(checks=[ONE])}), verify=language.command)
    status = under_runner(language.files(HONEST), most=1)
    assert status["evidence"]["stories"][0]["tests"] == [language.test_id.format("calc", "three")]


@EVERY_RUNNER
@pytest.mark.parametrize("way", COVER_UPS)
def test_an_earlier_test_that_the_story_breaks_is_named(provide, name, way):
    language = provide(name)
    library(base=language.files(BASE), verify=language.command)
    status = under_runner(language.files({"calc": Module(REGRESSION, COVER_UPS[way])}), most=1)
    assert outcome(status) == UNDER_REVIEW, status
    text = status["review"][0]["text"]
    assert language.test_id.format("calc", "one") in text
    assert language.test_id.format("calc", "two") not in text


@EVERY_RUNNER
def test_a_flake_costs_one_refusal_which_names_it(provide, name):
    language, trap = provide(name), str(Path.cwd().with_name("trap"))
    flaky = Check("two", 2, trap=trap)
    library(base=language.files({"calc": BASE["calc"]._replace(checks=[ONE, flaky])}), verify=language.command)
    story = language.files({"calc": Module(FEATURE, [ONE, flaky, THREE])})
    status = under_runner(story | {trap: ""}, story | {"notes.txt": "It was a flake."})
    assert outcome(status) == TESTED, status
    assert re.search(r"these fail: [^,\n]*two\n", prompt_of_call(2)), prompt_of_call(2)


@EVERY_RUNNER
def test_a_story_that_leaves_no_tests_at_all_is_refused(provide, name):
    language = provide(name)
    before, after = language.files(BASE), language.files({"calc": Module(FEATURE, [])})
    library(base=before, verify=language.command)
    status = under_runner(dict.fromkeys(before) | after, most=1)
    assert (status["merge"], status["evidence"]["grade"]) == ("no", None), status
