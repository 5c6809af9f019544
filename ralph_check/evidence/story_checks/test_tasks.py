"""Plans that put tests first: which task writes tests that are meant to fail, and which is to make them pass."""

import re
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from ralph_check.evidence.story_words import distinctive_words, is_checkpoint, text_of
from ralph_check.plans.model import PENDING, Story

_WRITES_TESTS = re.compile(
    r"""(?ix) ^(\W*(\[[^\]]*\]|(step\ |task\ |[a-z]{1,3}-?)?\d[\w.]*|red\b|tdd\b))*\W*
    ( (write|add|create|draft|update|extend)\ ((?!(and|with|for|to|of|in)\ )\S+\ ){0,4}
    | ((contract|integration|unit|e2e|end-to-end|acceptance|component|failing|api)\ )* )
    (tests?|specs?)\b(?!\ (runner|framework|command|script|helper|fixture|data|infra|mode|coverage))"""
)
_MEANT_TO_FAIL = re.compile(r"(?i)\b(fail(s|ing)?|red|tdd|first|before)\b|\[US\d+\]|tests for user story")
_USER_STORY = re.compile(r"\[US\d+\]")
_MAKES_THEM_PASS = re.compile(r"(?i)\b(make|get|until|so) (\S+ ){1,4}(pass|green)")
_KINDS_OF_TEST = distinctive_words("unit contract integration acceptance")


def _writes_tests(story: Story) -> bool:
    return bool(_WRITES_TESTS.search(story.title[:300]))


def _builders_after(story: Story, among: Sequence[Story]) -> list[Story]:
    """The tasks between a group of test tasks and the next one. In spec-kit they are those of the same user story."""
    in_order = sorted((each for each in among if not each.parts), key=lambda each: each.priority)
    later = [each for each in dropwhile(lambda each: each.key != story.key, in_order) if not is_checkpoint(each)]
    builders = list(takewhile(lambda each: not _writes_tests(each), dropwhile(_writes_tests, later)))
    label = _USER_STORY.search(story.title)
    return [each for each in builders if label and label[0] in each.title] or builders


def last_builder(story: Story, among: Sequence[Story]) -> Story | None:
    """The open story by whose end a task's tests must pass; None unless they are meant to fail at first."""
    if not _writes_tests(story):
        return None
    builders = _builders_after(story, among)
    if not _MEANT_TO_FAIL.search(f"{story.section}\n{text_of(story)}"):
        # "Add tests for the parser" is for code that is there, unless a later task is about the same thing.
        words = distinctive_words(story.title) - _KINDS_OF_TEST
        builders = [
            each for each in builders if words & distinctive_words(each.title) or _MAKES_THEM_PASS.search(each.title)
        ]
    return next((each for each in reversed(builders) if each.status == PENDING), None)


def note_on_test_task(story: Story, among: Sequence[Story]) -> str:
    """What the agent should know if a task is one of those; otherwise nothing."""
    builder = last_builder(story, among)
    if builder is None:
        return ""
    return (
        f"{story.ref} only writes tests, and is done although they fail. Build no code for them yet. "
        f"They must pass, as you leave them, once {builder.ref} is done."
    )
