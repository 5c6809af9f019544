"""Telling the agent how its work will be judged."""

from collections.abc import Iterator, Sequence

from ralph_check.evidence.story_checks.bindings import commands_of, settings_of
from ralph_check.model.evidence import ON_PURPOSE
from ralph_check.model.terms import EvidenceTerms
from ralph_check.plans.model import Story
from ralph_check.system.text import some_of
from ralph_check.vocabulary import Grade

_ALWAYS = (
    "The verify commands must pass. Your new tests are run on the code as it was before, where they should fail. "
    "If you change earlier tests or what runs them, their earlier form is run on your code. "
    "A check that is bound to the work counts in the form that it had before. "
    "A person is shown any earlier test that no longer holds, work that changed no file, new tests that do not run, "
    "a reworded criterion, and a result that needs a file which git ignores."
)
# A loop's prompt is paid for in every iteration.
_IN_BRIEF = "The check runs new tests on the earlier code, where they should fail, and earlier tests as they were."
_CHANGING_TESTS = (
    "Edit an earlier test only where the work is meant to change what it expects. "
    f'Then begin a line of your last reply with "{ON_PURPOSE}" and give the reason.'
)
_REVIEWER = "A reviewer then reads the change against each criterion, and sends back what is missing."
_REQUIRED = {
    Grade.TESTED: "The work is not accepted without a test that fails before it and passes after it.",
    Grade.PROVEN: "The run is complete only when the checks that were bound beforehand pass.",
}


def what_is_checked(terms: EvidenceTerms, in_brief: bool = False) -> str:
    """The paragraph that holds for every story."""
    always = _IN_BRIEF if in_brief else _ALWAYS
    required = _REQUIRED.get(terms.require) if terms.require else None
    return " ".join(filter(None, [always, _CHANGING_TESTS, required, _REVIEWER if terms.reviewer else ""]))


def checks_of_story(terms: EvidenceTerms, story: Story, bound: Sequence[str]) -> Iterator[str]:
    """A line for each thing that holds for this story alone. `bound` names its checks that have been seen to fail."""
    if checks := list(dict.fromkeys([*commands_of(terms, story), *bound])):
        yield f"Its own check, which must pass as it is: {some_of(checks, 20)}"
    if required := settings_of(terms, story).require:
        yield f"The grade that this story needs: {required}"
    if may_change := settings_of(terms, story).may_change:
        yield f"Earlier tests that it is meant to change: {', '.join(may_change)}"
